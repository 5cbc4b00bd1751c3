// One pass over a matrix that multiplies by it, by its transpose, or by both in turn.
#pragma once

#include <optional>
#include <variant>

#include "jlsketch/runtime.hpp"
#include "jlsketch/views.hpp"

namespace jlsketch {

/// With M = diag(scales) (A - 1 offset'), it computes Y = B + M V - scales shift', and Z = M' Y.
/// A term that is not given counts as zero, and the scales as ones.
template <class T>
struct Sweep {
  /// Sparse rows are CSR with valid indices, which are not checked again. They take no offset.
  std::variant<DenseView, SparseView> a;
  size_t vectors = 0;  ///< The columns of V, B, Y and Z.
  std::span<const T> offset{};
  std::span<const T> scales{};
  std::optional<DenseView> v{};
  std::span<const T> shift{};
  std::optional<DenseView> b{};
  std::optional<OutputView> y{};
  std::optional<OutputView> z{};
  std::span<double> totals{};   ///< Gets scales' Y.
  std::span<double> squares{};  ///< Gets the squared length of each column of Y.
};

/// The order of its sums depends on the number of threads.
template <class T>
void run(const Sweep<T>& sweep, const Options& options);

/// Adds a matrix H such that H + H' = M' M, for M = diag(scales) A. A is as for a Sweep, and the
/// time goes as the squares of its rows' counts.
void add_half_gram(const SparseView& a, std::span<const double> scales, std::span<double> half,
                   const Options& options);

/// Writes diag(scales) (A - 1 offset'), which is worked out in T and then rounded to its type.
template <class T>
void write_rows(const DenseView& a, std::span<const T> offset, std::span<const T> scales,
                const OutputView& out, const Options& options);

}  // namespace jlsketch
