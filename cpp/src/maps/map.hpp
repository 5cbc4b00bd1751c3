// What a family implements. Projection checks the arguments; a Map only computes.
#pragma once

#include "maps/job.hpp"

namespace jlsketch {

inline constexpr uint64_t kMostFeatures = uint64_t{1} << 62U;
inline constexpr uint64_t kMostComponents = (uint64_t{1} << 31U) - 1;
/// The longest Hadamard transform inside a map.
inline constexpr uint64_t kWidestMix = uint64_t{1} << 30U;

/// A stream's tag is 256 * family + purpose. These numbers are part of the format.
enum class Family : std::uint8_t {
  gaussian = 1,
  rademacher = 2,
  achlioptas = 3,
  sparse_jl = 4,
  srht = 5,
  fjlt = 6,
  rotation = 7,
};

inline Stream stream_of(uint64_t seed, Family family, unsigned purpose = 0) {
  return {seed, 256 * static_cast<uint32_t>(family) + purpose};
}

inline void check_shape(uint64_t n_features, uint64_t n_components,
                        uint64_t most_features = kMostFeatures,
                        uint64_t most_components = kMostComponents) {
  require_between("n_features", n_features, 1, most_features);
  require_between("n_components", n_components, 1, most_components);
}

/// Every scale is rounded in these steps, and then to the result's type.
double inverse_root(auto value) { return 1 / std::sqrt(static_cast<double>(value)); }

enum class Direction : std::uint8_t { forward, adjoint };

class Map {
 public:
  struct Traits {
    bool skips_inputs = false;     ///< A row or column may be empty, and so hide a NaN.
    bool sparse = false;           ///< It is a ColumnMap whose results may be sparse.
    bool orthogonal = false;       ///< Its adjoint is its inverse, and both work in place.
    bool cheaper_by_rows = false;  ///< Its matrix is best made by the adjoint.
  };

  Map(uint64_t n_features, uint64_t n_components, Traits its_traits)
      : d(n_features), k(n_components), traits(its_traits) {}
  Map(const Map&) = delete;
  Map& operator=(const Map&) = delete;
  virtual ~Map() = default;

  virtual void apply(Direction direction, const DenseJob& job) const = 0;

  /// Unless a family knows better, sparse input is made dense a tile at a time.
  virtual void apply_sparse(Direction direction, const SparseJob& job) const;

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
