// Random linear maps from n_features to n_components dimensions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "jlsketch/export.hpp"
#include "jlsketch/families.hpp"
#include "jlsketch/runtime.hpp"
#include "jlsketch/views.hpp"

namespace jlsketch {

class Map;

struct SrhtParameters {
  std::optional<std::uint64_t> rounds = std::nullopt;
  std::optional<std::uint64_t> block_size = std::nullopt;
};

/// An immutable map, scaled so that E|Ax|^2 = |x|^2. Copies are cheap and share their tables, and
/// any number of threads may use one map. A caller's mistake throws std::invalid_argument.
class JLSKETCH_API Projection {
 public:
  using Size = std::uint64_t;
  using Seed = std::uint64_t;

  static Projection gaussian(Size n_features, Size n_components, Seed seed);
  static Projection rademacher(Size n_features, Size n_components, Seed seed);
  static Projection achlioptas(Size n_features, Size n_components, Seed seed,
                               std::optional<Density> density = std::nullopt);
  static Projection sparse_jl(Size n_features, Size n_components, Seed seed,
                              std::optional<Size> nonzeros = std::nullopt);
  static Projection count_sketch(Size n_features, Size n_components, Seed seed);
  static Projection srht(Size n_features, Size n_components, Seed seed,
                         SrhtParameters parameters = {});
  static Projection fjlt(Size n_features, Size n_components, Seed seed,
                         std::optional<Density> density = std::nullopt);
  static Projection rotation(Size n_features, Seed seed);

  /// A map of the family with this name. Parameters that are left out take their defaults.
  static Projection make(std::string_view family, Size n_features, Size n_components, Seed seed,
                         std::span<const Parameter> parameters = {});

  /// The map that spec() describes. White space around the line is ignored.
  static Projection from_spec(std::string_view line);

  // Copy only: a moved-from map would be an empty one, which does not exist.
  Projection(const Projection&) = default;
  Projection& operator=(const Projection&) = default;
  ~Projection() = default;

  [[nodiscard]] const std::string& spec() const;
  [[nodiscard]] std::string_view family() const;
  [[nodiscard]] Size n_features() const;
  [[nodiscard]] Size n_components() const;
  [[nodiscard]] Seed seed() const;
  /// All of the family's parameters, with their defaults worked out.
  [[nodiscard]] std::span<const Parameter> parameters() const;
  [[nodiscard]] const Family& traits() const;
  /// The expected number of non-zeros in a column of the matrix.
  [[nodiscard]] double nonzeros_per_column() const;

  bool operator==(const Projection& other) const { return spec() == other.spec(); }

  /// y = A x for each vector, computed in y's type. Only a rotation allows y to be x.
  void transform(const DenseView& x, const OutputView& y, const Options& options = {}) const;
  void transform(const SparseView& x, const OutputView& y, const Options& options = {}) const;

  /// The share of the result that comes from features start .. start + x's width. The shares of
  /// any split add up to the whole.
  void share(Size start, const DenseView& x, const OutputView& y,
             const Options& options = {}) const;
  void share(Size start, const SparseView& x, const OutputView& y,
             const Options& options = {}) const;

  /// transform(), or with `start` share(), to a sparse result of float or double. For the
  /// families with sparse matrices: sparse_jl, count_sketch and achlioptas.
  template <class T>
  [[nodiscard]] CsrMatrix<T> transform_to_csr(const SparseView& x,
                                              std::optional<Size> start = std::nullopt,
                                              const Options& options = {}) const;

  /// x = A^T y for each vector.
  void adjoint(const DenseView& y, const OutputView& x, const Options& options = {}) const;
  void adjoint(const SparseView& y, const OutputView& x, const Options& options = {}) const;

  /// Undoes transform(). Only rotations have an inverse.
  void inverse(const DenseView& y, const OutputView& x, const Options& options = {}) const;

  /// Writes the matrix: n_components vectors of width n_features.
  void to_dense(const OutputView& matrix, const Options& options = {}) const;

  /// Whether to_dense() is faster into columns() of a transposed matrix than into rows().
  [[nodiscard]] bool prefers_column_major() const;

  // The same on whole rows, laid end to end in spans, vectors or arrays.
  void transform(const Numbers auto& x, Numbers auto&& y, const Options& options = {}) const {
    transform(whole_rows(x, n_features()), whole_rows(y, n_components()), options);
  }
  void transform(const SparseView& x, Numbers auto&& y, const Options& options = {}) const {
    transform(x, whole_rows(y, n_components()), options);
  }
  void adjoint(const Numbers auto& y, Numbers auto&& x, const Options& options = {}) const {
    adjoint(whole_rows(y, n_components()), whole_rows(x, n_features()), options);
  }
  void inverse(const Numbers auto& y, Numbers auto&& x, const Options& options = {}) const {
    inverse(whole_rows(y, n_components()), whole_rows(x, n_features()), options);
  }
  void to_dense(Numbers auto&& matrix, const Options& options = {}) const {
    to_dense(whole_rows(matrix, n_features()), options);
  }

 private:
  struct State;

  Projection(std::string_view family, Seed seed, std::unique_ptr<const Map> map,
             std::vector<Parameter> parameters = {});

  static std::size_t count_rows(std::size_t size, Size width);

  template <class R>
  static auto whole_rows(R& numbers, Size width)
      -> decltype(rows(std::ranges::data(numbers), 0, 0)) {
    return rows(std::ranges::data(numbers), count_rows(std::ranges::size(numbers), width), width);
  }

  std::shared_ptr<const State> state_;
};

}  // namespace jlsketch

template <>
struct std::hash<jlsketch::Projection> {
  std::size_t operator()(const jlsketch::Projection& p) const {
    return std::hash<std::string>{}(p.spec());
  }
};
