// Non-owning descriptions of the caller's data: batches of dense or sparse vectors.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

#include "jlsketch/export.hpp"

namespace jlsketch {

enum class DType : std::uint8_t {
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  boolean,
  float16,
  bfloat16,
  float32,
  float64,
};

template <class T>
concept Number = std::is_arithmetic_v<T> && !std::is_same_v<std::remove_cv_t<T>, long double>;

template <Number T>
inline constexpr DType dtype_of =
    std::is_same_v<std::remove_cv_t<T>, bool> ? DType::boolean
    : std::is_floating_point_v<T>
        ? (sizeof(T) == 4 ? DType::float32 : DType::float64)
        : static_cast<DType>(std::countr_zero(sizeof(T)) + (std::is_signed_v<T> ? 0 : 4));

/// A span, vector or array of numbers.
template <class R>
concept Numbers = std::ranges::contiguous_range<R> && std::ranges::sized_range<R> &&
                  Number<std::ranges::range_value_t<R>>;

struct Axis {
  std::size_t extent;
  std::ptrdiff_t stride;  ///< In bytes; may be zero or negative.
};

/// Dense vectors of one width, at any strides. Make one with rows(), columns() or strided().
template <class Byte>
struct Vectors {
  Byte* data;
  DType dtype;
  Axis vectors;
  Axis entries;
  /// Further axes of the batch, outermost first. Vectors are numbered in row-major order.
  std::span<const Axis> outer{};
  bool byte_swapped = false;

  [[nodiscard]] std::size_t width() const { return entries.extent; }

  [[nodiscard]] std::size_t count() const {
    std::size_t total = vectors.extent;
    for (const Axis& axis : outer) total *= axis.extent;
    return total;
  }

  operator Vectors<const std::byte>() const  // only adds const
    requires(!std::is_const_v<Byte>)
  {
    return {data, dtype, vectors, entries, outer, byte_swapped};
  }
};

using DenseView = Vectors<const std::byte>;
using OutputView = Vectors<std::byte>;  ///< Results are float or double.

/// Entry j of vector i is data[i * vector_stride + j * entry_stride].
template <Number T>
auto strided(T* data, std::size_t count, std::size_t width, std::ptrdiff_t vector_stride,
             std::ptrdiff_t entry_stride) {
  using Byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;
  constexpr auto size = static_cast<std::ptrdiff_t>(sizeof(T));
  return Vectors<Byte>{reinterpret_cast<Byte*>(data),
                       dtype_of<T>,
                       {count, vector_stride * size},
                       {width, entry_stride * size}};
}

/// The rows of a row-major matrix.
template <Number T>
auto rows(T* data, std::size_t n_rows, std::size_t n_columns) {
  return strided(data, n_rows, n_columns, static_cast<std::ptrdiff_t>(n_columns), 1);
}

/// The columns of a row-major matrix.
template <Number T>
auto columns(T* data, std::size_t n_rows, std::size_t n_columns) {
  return strided(data, n_columns, n_rows, 1, static_cast<std::ptrdiff_t>(n_columns));
}

/// Contiguous numbers of any one type.
struct ArrayView {
  const std::byte* data;
  DType dtype;
  std::size_t size;

  ArrayView(const void* first, DType type, std::size_t count)
      : data(static_cast<const std::byte*>(first)), dtype(type), size(count) {}

  template <Numbers R>
  ArrayView(const R& numbers)  // converts as a span does
      : ArrayView(std::ranges::data(numbers), dtype_of<std::ranges::range_value_t<R>>,
                  std::ranges::size(numbers)) {}
};

/// Sparse vectors, the rows of a count x width matrix. Indices are 32 or 64 bits wide and are
/// checked as they are read. They may be unsorted; duplicates add.
struct SparseView {
  enum class Layout : std::uint8_t { csr, csc, coo };

  Layout layout;
  std::size_t count;
  std::uint64_t width;
  ArrayView major;  ///< csr, csc: indptr. coo: each entry's row.
  ArrayView minor;  ///< csr, coo: each entry's column. csc: its row.
  ArrayView values;
};

inline SparseView csr(std::size_t n_rows, std::uint64_t n_columns, ArrayView indptr,
                      ArrayView indices, ArrayView values) {
  return {SparseView::Layout::csr, n_rows, n_columns, indptr, indices, values};
}

inline SparseView csc(std::size_t n_rows, std::uint64_t n_columns, ArrayView indptr,
                      ArrayView indices, ArrayView values) {
  return {SparseView::Layout::csc, n_rows, n_columns, indptr, indices, values};
}

inline SparseView coo(std::size_t n_rows, std::uint64_t n_columns, ArrayView row_indices,
                      ArrayView column_indices, ArrayView values) {
  return {SparseView::Layout::coo, n_rows, n_columns, row_indices, column_indices, values};
}

/// Throws std::invalid_argument at the first bad index. Maps do not need this; it is for data that
/// goes on to code which trusts its indices.
JLSKETCH_API void validate(const SparseView& x);

/// A sparse result: sorted indices, no duplicates, no stored zeros.
template <class T>
struct CsrMatrix {
  std::uint64_t width = 0;
  std::vector<std::int64_t> indptr{0};
  std::vector<std::int32_t> indices{};
  std::vector<T> values{};

  [[nodiscard]] SparseView view() const {
    return csr(indptr.size() - 1, width, indptr, indices, values);
  }
};

}  // namespace jlsketch
