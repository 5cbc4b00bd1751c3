// Generates, transposes and decodes the cells of dense matrices.
#pragma once

#include "kernels/philox.hpp"

namespace jlsketch::JLSKETCH_TARGET {

/// Evaluates c[0] + x (c[1] + x (...)), rounding every product and every sum.
template <size_t N>
JLSKETCH_INLINE Vec<float> polynomial(Vec<float> x, const float (&c)[N]) {
  Vec<float> sum(c[N - 1]);
  unroll<N - 1>([&](auto i) JLSKETCH_LAMBDA { sum = sum * x + c[N - 2 - i]; });
  return sum;
}

/// Two standard normals from two words, by Box and Muller's method. Only correctly rounded
/// operations appear, so the bits are the same everywhere. docs/format.md derives each step.
JLSKETCH_INLINE void normal_pair(Words a, Words b, float* first, float* second) {
  using Floats = Vec<float>;
  using Ints = Vec<std::int32_t>;
  constexpr std::int32_t kRootHalf = 0x3F3504F3;

  const Floats uniform = xsimd::to_float(xsimd::bitwise_cast<std::int32_t>(a >> 1 | 1U));
  const Ints shifted = xsimd::bitwise_cast<std::int32_t>(uniform) - kRootHalf;
  const Floats mantissa = xsimd::bitwise_cast<float>((shifted & 0x7FFFFF) + kRootHalf);
  const Floats halvings = xsimd::to_float(Ints(31) - (shifted >> 23));
  const Floats s = divide(mantissa - 1.0F, mantissa + 1.0F);
  const Floats log = s * polynomial(s * s, {2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9});
  const Floats radius = square_root(halvings * 0x1.62E43p-1F - log);

  const Floats t = xsimd::to_float(xsimd::bitwise_cast<std::int32_t>(b) >> 7 | 1) * 0x1.921FB6p-25F;
  const Floats square = t * t;
  const Floats sin =
      t * polynomial(square, {1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880});
  const Floats cos = polynomial(square, {1.0F, -1.0F / 2, 1.0F / 24, -1.0F / 720, 1.0F / 40320});
  store(first, (radius * (cos - sin)) ^ xsimd::bitwise_cast<float>(b << 31));
  store(second, (radius * (cos + sin)) ^ xsimd::bitwise_cast<float>(b >> 1 << 31));
}

JLSKETCH_INLINE void transpose_cell_square(const float* from, ptrdiff_t stride, NormalCell* to) {
  for (size_t row = 0; row < kCellWidth; row += kLanes<float>) {
    for (size_t column = 0; column < kCellWidth; column += kLanes<float>) {
      transpose_square(row_of(from, row, stride) + column, stride,
                       reinterpret_cast<float*>(to + column) + row, kCellWidth);
    }
  }
}

inline void generate(Stream stream, uint32_t /*threshold*/, const Columns& columns, Range strips,
                     Strips<NormalCell> out) {
  const size_t count = round_up(columns.count, kCellWidth);
  WordGroup drawn;
  alignas(64) float normals[kCellWidth * kMostColumns];
  for (size_t strip = strips.begin; strip < strips.end; ++strip) {
    for (size_t row = 0; row < kCellWidth; row += 4) {
      words(stream, columns, static_cast<uint32_t>(4 * strip + row / 4), drawn);
      for (size_t at = 0; at < count; at += kLanes<float>) {
        unroll<2>([&](auto pair) JLSKETCH_LAMBDA {
          float* first = normals + (row + 2 * pair) * kMostColumns + at;
          normal_pair(load(&drawn.word[2 * pair][at]), load(&drawn.word[2 * pair + 1][at]), first,
                      first + kMostColumns);
        });
      }
    }
    NormalCell* cells = out.cells + (strip - strips.begin) * out.stride;
    for (size_t at = 0; at < count; at += kCellWidth) {
      transpose_cell_square(normals + at, kMostColumns, cells + at);
    }
  }
}

inline void generate(Stream stream, uint32_t /*threshold*/, const Columns& columns, Range strips,
                     Strips<SignCell> out) {
  constexpr size_t kStripsPerGroup = 8;
  const size_t count = round_up(columns.count, kCellWidth);
  WordGroup drawn;
  for (size_t strip = strips.begin; strip < strips.end; ++strip) {
    if (strip == strips.begin || strip % kStripsPerGroup == 0) {
      words(stream, columns, static_cast<uint32_t>(strip / kStripsPerGroup), drawn);
    }
    const uint32_t* word = drawn.word[strip / 2 % 4].data();
    const uint32_t shift = strip % 2 == 0 ? 0 : 16;
    SignCell* cells = out.cells + (strip - strips.begin) * out.stride;
    for (size_t i = 0; i < count; ++i)
      cells[i].minus = static_cast<std::uint16_t>(word[i] >> shift);
  }
}

inline void generate(Stream stream, uint32_t threshold, const Columns& columns, Range strips,
                     Strips<TernaryCell> out) {
  const size_t count = round_up(columns.count, kCellWidth);
  WordGroup drawn;
  for (size_t strip = strips.begin; strip < strips.end; ++strip) {
    ColumnWords packed{};
    for (uint32_t group = 0; group < 4; ++group) {
      words(stream, columns, static_cast<uint32_t>(4 * strip) + group, drawn);
      for (size_t at = 0; at < count; at += kLanes<uint32_t>) {
        Words bits(0);
        unroll<4>([&](auto row) JLSKETCH_LAMBDA {
          const Words word = load(&drawn.word[row][at]);
          const Words nonzero = ((word >> 1) - threshold) >> 31;
          bits |= (nonzero | (nonzero & word) << 16) << static_cast<int>(row);
        });
        store(&packed[at], load(&packed[at]) | bits << static_cast<int>(4 * group));
      }
    }
    std::memcpy(out.cells + (strip - strips.begin) * out.stride, packed.data(),
                count * sizeof(TernaryCell));
  }
}

template <class Cell>
void transpose_cells(const Cell* from, Cell* to) {
  if constexpr (std::is_same_v<Cell, NormalCell>) {
    transpose_cell_square(from->weights.data(), kCellWidth, to);
  } else {
    // Swaps ever smaller off-diagonal squares, in each 16-bit field at once.
    uint32_t rows[kCellWidth] = {};
    for (size_t i = 0; i < kCellWidth; ++i) std::memcpy(&rows[i], from + i, sizeof(Cell));
    unroll<4>([&](auto level) JLSKETCH_LAMBDA {
      constexpr uint32_t kSide = 8U >> level;
      constexpr uint32_t kLow = 0xFFFFFFFFU / ((1U << kSide) + 1);
      unroll<kCellWidth>([&](auto i) JLSKETCH_LAMBDA {
        if constexpr ((i & kSide) == 0) {
          const uint32_t differences = (rows[i] >> kSide ^ rows[i + kSide]) & kLow;
          rows[i] ^= differences << kSide;
          rows[i + kSide] ^= differences;
        }
      });
    });
    for (size_t i = 0; i < kCellWidth; ++i) std::memcpy(to + i, &rows[i], sizeof(Cell));
  }
}

/// One vector of a cell's weights, from output `lane` on.
template <class T, class Cell>
JLSKETCH_INLINE Vec<T> weights(const Cell& cell, size_t lane) {
  if constexpr (std::is_same_v<Cell, NormalCell>) {
    return load_floats<T>(cell.weights.data() + lane);
  } else if constexpr (std::is_same_v<Cell, SignCell>) {
    return negate(uint32_t{cell.minus} >> lane, Vec<T>(1));
  } else {
    return negate(uint32_t{cell.minus} >> lane, keep(uint32_t{cell.nonzero} >> lane, Vec<T>(1)));
  }
}

}  // namespace jlsketch::JLSKETCH_TARGET
