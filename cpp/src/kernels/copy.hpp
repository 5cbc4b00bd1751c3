// Moves numbers of any type and layout into float or double tiles, and back.
#pragma once

#include <cstdlib>

#include "kernels/simd.hpp"

namespace jlsketch::JLSKETCH_TARGET {

/// Reads `count` numbers that lie `stride` bytes apart, at any alignment.
template <class T>
using LineReader = void (*)(const std::byte* from, ptrdiff_t stride, size_t count, T* to);

template <class Stored, bool Swapped>
JLSKETCH_INLINE Stored read(const std::byte* from) {
  std::byte bytes[sizeof(Stored)];
  if constexpr (Swapped) {
    for (size_t i = 0; i < sizeof(Stored); ++i) bytes[i] = from[sizeof(Stored) - 1 - i];
    from = bytes;
  }
  Stored value;
  std::memcpy(&value, from, sizeof(Stored));
  return value;
}

template <class T, class Stored, bool Swapped, DType Type = dtype_of<Stored>>
void read_line(const std::byte* from, ptrdiff_t stride, size_t count, T* to) {
  const auto convert = [](Stored value) JLSKETCH_LAMBDA {
    if constexpr (Type == DType::boolean) {
      return static_cast<T>(value != 0);
    } else if constexpr (Type == DType::bfloat16) {
      return static_cast<T>(std::bit_cast<float>(uint32_t{value} << 16U));
    } else {
      return static_cast<T>(value);
    }
  };
  const auto read_all = [&](ptrdiff_t step) JLSKETCH_LAMBDA {
    for (size_t i = 0; i < count; ++i) {
      to[i] = convert(read<Stored, Swapped>(row_of(from, i, step)));
    }
  };
  // Compilers vectorise the loops whose stride they know.
  constexpr auto kSize = static_cast<ptrdiff_t>(sizeof(Stored));
  if (stride == kSize) {
    read_all(kSize);
  } else if (std::is_same_v<Stored, T> && !Swapped && stride == 2 * kSize) {
    read_all(2 * kSize);
  } else {
    read_all(stride);
  }
}

template <class T, bool Swapped>
void read_halves(const std::byte* from, ptrdiff_t stride, size_t count, T* to) {
  constexpr size_t kSize = kLanes<float>;
  size_t done = 0;
  if (std::is_same_v<T, float> && !Swapped && stride == 2) {
    for (; done + kSize <= count; done += kSize) {
      std::uint16_t halves[kSize];
      std::memcpy(halves, from + 2 * done, sizeof(halves));
      load_halves(halves).store_unaligned(reinterpret_cast<float*>(to) + done);
    }
  }
  constexpr size_t kBatch = 64;
  for (; done < count; done += kBatch) {
    const size_t size = std::min(kBatch, count - done);
    std::uint16_t halves[kBatch] = {};
    float floats[kBatch];
    read_line<std::uint16_t, std::uint16_t, Swapped>(row_of(from, done, stride), stride, size,
                                                     halves);
    for (size_t i = 0; i < size; i += kSize) store(floats + i, load_halves(halves + i));
    for (size_t i = 0; i < size; ++i) to[done + i] = floats[i];
  }
}

template <class T, bool Swapped>
LineReader<T> line_reader(DType dtype) {
  switch (dtype) {
    case DType::int8: return read_line<T, std::int8_t, false>;
    case DType::int16: return read_line<T, std::int16_t, Swapped>;
    case DType::int32: return read_line<T, std::int32_t, Swapped>;
    case DType::int64: return read_line<T, std::int64_t, Swapped>;
    case DType::uint8: return read_line<T, std::uint8_t, false>;
    case DType::uint16: return read_line<T, std::uint16_t, Swapped>;
    case DType::uint32: return read_line<T, uint32_t, Swapped>;
    case DType::uint64: return read_line<T, uint64_t, Swapped>;
    case DType::boolean: return read_line<T, std::uint8_t, false, DType::boolean>;
    case DType::float16: return read_halves<T, Swapped>;
    case DType::bfloat16: return read_line<T, std::uint16_t, Swapped, DType::bfloat16>;
    case DType::float32: return read_line<T, float, Swapped>;
    case DType::float64: break;
  }
  return read_line<T, double, Swapped>;
}

/// Transposes up to one vector's worth of lines.
template <class T>
void transpose_lines(const T* from, ptrdiff_t from_stride, size_t lines, size_t length, T* to,
                     ptrdiff_t to_stride) {
  constexpr size_t kSize = kLanes<T>;
  if (lines == kSize && length >= kSize) {
    for (size_t at = 0; at < length; at += kSize) {
      const size_t first = std::min(at, length - kSize);  // the last square overlaps its neighbour
      transpose_square(from + first, from_stride, row_of(to, first, to_stride), to_stride);
    }
    return;
  }
  for (size_t line = 0; line < lines; ++line) {
    const T* source = row_of(from, line, from_stride);
    for (size_t at = 0; at < length; ++at) row_of(to, at, to_stride)[line] = source[at];
  }
}

/// to[j * to_stride + i] = number j of line i.
template <class T>
void transpose(const std::byte* from, Axis lines, Axis along, LineReader<T> read_into, bool native,
               T* to, ptrdiff_t to_stride) {
  constexpr size_t kSize = kLanes<T>;
  constexpr size_t kPiece = 256;
  const ptrdiff_t span = static_cast<ptrdiff_t>(std::min(along.extent, kPiece)) * along.stride;
  size_t next = 0;
  if (native && along.extent == kSize && lines.stride == sizeof(Vec<T>)) {  // interleaved vectors
    for (; next + kSize <= lines.extent; next += kSize) {
      transpose_square(reinterpret_cast<const T*>(from) + next * kSize, kSize, to + next,
                       to_stride);
    }
  }
  for (; next < lines.extent; next += kSize) {
    const size_t count = std::min(kSize, lines.extent);
    const size_t first = std::min(next, lines.extent - count);
    const std::byte* group = row_of(from, first, lines.stride);
    // The CPU cannot foresee short lines that lie far apart.
    for (size_t line = next + 2 * kSize; line < std::min(next + 3 * kSize, lines.extent); ++line) {
      for (ptrdiff_t at = 0; at < std::min<ptrdiff_t>(span + 63, 512); at += kCacheLine) {
        prefetch(row_of(from, line, lines.stride), at);
      }
    }
    if (native) {
      transpose_lines(reinterpret_cast<const T*>(group), lines.stride / ptrdiff_t{sizeof(T)}, count,
                      along.extent, to + first, to_stride);
      continue;
    }
    for (size_t at = 0; at < along.extent; at += kPiece) {
      const size_t length = std::min(kPiece, along.extent - at);
      alignas(64) T converted[kSize * kPiece];
      for (size_t line = 0; line < count; ++line) {
        read_into(row_of(row_of(group, line, lines.stride), at, along.stride), along.stride, length,
                  converted + line * kPiece);
      }
      transpose_lines(converted, kPiece, count, length, row_of(to, at, to_stride) + first,
                      to_stride);
    }
  }
}

/// The same, for rows of `to` that lie a multiple of 1 KB apart. They compete for a few cache sets,
/// so each is gathered in a buffer and then written in one go.
template <class T>
void transpose_buffered(const std::byte* from, Axis lines, Axis along, LineReader<T> read_into,
                        bool native, T* to, ptrdiff_t to_stride) {
  constexpr size_t kRows = kPerCacheLine<T>;
  constexpr size_t kPiece = 256;
  alignas(64) T rows[kRows][kPiece + kRows];
  for (size_t line = 0; line < lines.extent; line += kPiece) {
    const size_t length = std::min(kPiece, lines.extent - line);
    for (size_t at = 0; at < along.extent; at += kRows) {
      const size_t count = std::min(kRows, along.extent - at);
      transpose(row_of(row_of(from, line, lines.stride), at, along.stride), {length, lines.stride},
                {count, along.stride}, read_into, native, &rows[0][0], kPiece + kRows);
      for (size_t row = 0; row < count; ++row) {
        std::memcpy(row_of(to, at + row, to_stride) + line, rows[row], length * sizeof(T));
      }
    }
  }
}

/// Copies lines of a few vectors each. Lines like these are a slice of much longer ones, and too
/// many for the CPU to follow, so this also fetches the slice that comes next.
template <class T>
void copy_short_lines(const T* from, ptrdiff_t from_stride, size_t lines, size_t length, T* to,
                      ptrdiff_t to_stride) {
  const auto bytes = static_cast<ptrdiff_t>(length * sizeof(T));
  const bool reading_far = std::abs(from_stride) > std::abs(to_stride);
  for (size_t line = 0; line < lines; ++line) {
    const T* source = row_of(from, line, from_stride);
    T* target = row_of(to, line, to_stride);
    for (size_t next = 0; next < length; next += kLanes<T>) {
      const size_t at =
          std::min(next, length - kLanes<T>);  // the last vector overlaps its neighbour
      prefetch((reading_far ? source : target) + at, bytes + kCacheLine);
      store(target + at, load(source + at));
    }
  }
}

/// Converts a piece of every line at a time, for input or output that runs across the lines.
template <class T>
void copy_in_pieces(const std::byte* from, Axis lines, Axis along, LineReader<T> read_into, T* to,
                    ptrdiff_t line_stride, ptrdiff_t stride) {
  constexpr size_t kPiece = 128;
  for (size_t at = 0; at < along.extent; at += kPiece) {
    const size_t length = std::min(kPiece, along.extent - at);
    for (size_t line = 0; line < lines.extent; ++line) {
      T* target = row_of(row_of(to, line, line_stride), at, stride);
      T converted[kPiece];
      read_into(row_of(row_of(from, line, lines.stride), at, along.stride), along.stride, length,
                stride == 1 ? target : converted);
      if (stride == 1) continue;
      for (size_t i = 0; i < length; ++i) *row_of(target, i, stride) = converted[i];
    }
  }
}

template <class T>
void copy(const DenseView& x, T* y, ptrdiff_t outer_stride, ptrdiff_t inner_stride) {
  constexpr auto kItem = static_cast<ptrdiff_t>(sizeof(T));
  Axis outer = x.vectors;
  Axis inner = x.entries;
  const auto swap_axes = [&] {
    std::swap(outer, inner);
    std::swap(outer_stride, inner_stride);
  };
  if (inner.extent == 1 || (outer.extent > 1 && std::abs(outer_stride) < std::abs(inner_stride)))
    swap_axes();
  if (const auto length = static_cast<ptrdiff_t>(inner.extent);
      outer_stride == length * inner_stride && outer.stride == length * inner.stride) {
    inner.extent *= std::exchange(outer.extent, 1);  // the lines are one long line
  }
  const bool native =
      x.dtype == dtype_of<T> && !x.byte_swapped &&
      (reinterpret_cast<std::intptr_t>(x.data) | inner.stride | outer.stride) % kItem == 0;
  if (native && inner.stride == kItem && inner_stride == 1 && inner.extent >= kLanes<T> &&
      inner.extent <= 4 * kPerCacheLine<T>) {
    return copy_short_lines(reinterpret_cast<const T*>(x.data), outer.stride / kItem, outer.extent,
                            inner.extent, y, outer_stride);
  }
  // A call for each short line would cost more than strided writes. A transpose makes none.
  const size_t shortest = std::abs(outer.stride) < std::abs(inner.stride)
                              ? std::max<size_t>(kLanes<T>, 8)
                              : kPerCacheLine<T>;
  if (inner.extent < std::min(outer.extent, shortest)) swap_axes();

  const LineReader<T> read_into =
      x.byte_swapped ? line_reader<T, true>(x.dtype) : line_reader<T, false>(x.dtype);
  const bool across = outer.extent > 1 && std::abs(outer.stride) < std::abs(inner.stride);
  if (inner_stride != 1 || (across && outer.extent < kLanes<T>)) {
    copy_in_pieces(x.data, outer, inner, read_into, y, outer_stride, inner_stride);
  } else if (across) {
    const bool colliding =
        outer_stride * kItem % 1024 == 0 && outer.extent > 8;  // the cache's ways
    (colliding ? transpose_buffered<T> : transpose<T>)(x.data, inner, outer, read_into,
                                                       native && outer.stride == kItem, y,
                                                       outer_stride);
  } else {
    for (size_t line = 0; line < outer.extent; ++line) {
      read_into(row_of(x.data, line, outer.stride), inner.stride, inner.extent,
                row_of(y, line, outer_stride));
    }
  }
}

}  // namespace jlsketch::JLSKETCH_TARGET
