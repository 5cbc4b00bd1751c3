// What a family implements. Projection checks the arguments; a Map only computes.
#pragma once

#include <string_view>
#include <variant>

#include "maps/job.hpp"

namespace jlsketch {

/// The longest Hadamard transform inside a map.
inline constexpr uint64_t kWidestMix = uint64_t{1} << 30U;

/// A stream's tag is 256 * family + purpose. These numbers are part of the format.
enum class FamilyNumber : std::uint8_t {
  gaussian = 1,
  rademacher = 2,
  achlioptas = 3,
  sparse_jl = 4,
  srht = 5,
  fjlt = 6,
  rotation = 7,
  quantizer = 8,
};

inline Stream stream_of(uint64_t seed, FamilyNumber family, unsigned purpose = 0) {
  return {seed, 256 * static_cast<uint32_t>(family) + purpose};
}

/// Refuses sizes beyond the family's limits.
void check_shape(std::string_view family, uint64_t n_features, uint64_t n_components);

/// Every scale is rounded in these steps, and then to the result's type.
double inverse_root(auto value) { return 1 / std::sqrt(static_cast<double>(value)); }

enum class Direction : std::uint8_t { forward, adjoint };

using AnyCsr = std::variant<CsrMatrix<float>, CsrMatrix<double>>;

class Map {
 public:
  struct Traits {
    bool skips_inputs = false;     ///< A row or column may be empty, and so hide a NaN.
    bool cheaper_by_rows = false;  ///< Its matrix is best made by the adjoint.
  };

  Map(uint64_t n_features, uint64_t n_components, Traits its_traits)
      : d(n_features), k(n_components), traits(its_traits) {}
  Map(const Map&) = delete;
  Map& operator=(const Map&) = delete;
  virtual ~Map() = default;

  virtual void apply(Direction direction, const DenseJob& job) const = 0;

  /// Unless a family knows better, sparse input is made dense a tile at a time.
  virtual void apply_sparse(Direction direction, const SparseJob& job) const {
    apply_as_dense(direction, job);
  }
  void apply_as_dense(Direction direction, const SparseJob& job) const;

  /// The result of sparse input as a sparse matrix of job.y's type, for the sparse families.
  [[nodiscard]] virtual AnyCsr apply_to_csr(const SparseJob& job) const;

  [[nodiscard]] virtual double nonzeros_per_column() const { return static_cast<double>(k); }

  const uint64_t d;
  const uint64_t k;
  const Traits traits;
};

/// Into how many bands to cut CSC or COO input that must be sorted by vector: each costs a scan,
/// and each thread holds one in memory.
inline size_t scans_to_sort(const SparseView& x, unsigned threads) {
  return threads * std::clamp<size_t>(x.values.size >> 20U, 1, 8);
}

}  // namespace jlsketch
