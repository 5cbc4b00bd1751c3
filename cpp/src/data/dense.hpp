// Address arithmetic on dense views, and the checks that make it safe.
#pragma once

#include <cstdlib>

#include "common.hpp"
#include "jlsketch/views.hpp"

namespace jlsketch {

constexpr size_t size_of(DType dtype) {
  switch (dtype) {
    case DType::boolean: return 1;
    case DType::float16:
    case DType::bfloat16: return 2;
    case DType::float32: return 4;
    case DType::float64: return 8;
    default: return size_t{1} << static_cast<unsigned>(dtype) % 4;
  }
}

/// Whether float holds every value of this type.
constexpr bool fits_float(DType dtype) { return dtype == DType::float32 || size_of(dtype) <= 2; }

/// Calls act(float{}) or act(double{}), as the result type asks.
template <class Act>
void with_result_type(const OutputView& y, const Act& act) {
  y.dtype == DType::float32 ? act(float{}) : act(double{});
}

template <class Byte>
Byte* address(const Vectors<Byte>& view, size_t vector, size_t entry = 0) {
  ptrdiff_t offset = static_cast<ptrdiff_t>(entry) * view.entries.stride;
  Axis axis = view.vectors;
  for (size_t level = view.outer.size(); level-- > 0;) {
    offset += static_cast<ptrdiff_t>(vector % axis.extent) * axis.stride;
    vector /= axis.extent;
    axis = view.outer[level];
  }
  return view.data + offset + static_cast<ptrdiff_t>(vector) * axis.stride;
}

/// Part of a view. The vectors lie in one run along its innermost batch axis.
template <class Byte>
Vectors<Byte> slice(const Vectors<Byte>& view, Range vectors, Range entries) {
  return {address(view, vectors.begin, entries.begin),
          view.dtype,
          {vectors.size(), view.vectors.stride},
          {entries.size(), view.entries.stride},
          {},
          view.byte_swapped};
}

inline DenseView as_vector(const ArrayView& array) {
  return {
      array.data, array.dtype, {1, 0}, {array.size, static_cast<ptrdiff_t>(size_of(array.dtype))}};
}

/// Whether the view's memory can be used as T as it is.
template <class T>
bool holds(const DenseView& view) {
  auto bits =
      reinterpret_cast<std::intptr_t>(view.data) | view.vectors.stride | view.entries.stride;
  for (const Axis& axis : view.outer) bits |= axis.stride;
  return view.dtype == dtype_of<T> && !view.byte_swapped && bits % ptrdiff_t{sizeof(T)} == 0;
}

/// Whether neighbours in memory belong to different vectors, as in the columns of a matrix.
inline bool is_columnar(const DenseView& view) {
  return view.vectors.extent > 1 && std::abs(view.vectors.stride) < std::abs(view.entries.stride);
}

/// Refuses a result that is not aligned float or double, has not `count` vectors of `width`, or
/// overlaps itself.
void check_output(const OutputView& y, size_t count, size_t width);

/// Whether y is x itself, where that is allowed. Refuses any other overlap.
bool check_overlap(const DenseView& x, const OutputView& y, bool may_be_same);

}  // namespace jlsketch
