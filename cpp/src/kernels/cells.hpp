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

inline void generate(const Distribution& distribution, const Columns& columns, Range strips,
                     Strips<NormalCell> out) {
  const size_t count = round_up(columns.count, kCellWidth);
  WordGroup drawn;
  alignas(64) float normals[kCellWidth * kMostColumns];
  for (size_t strip = strips.begin; strip < strips.end; ++strip) {
    for (size_t row = 0; row < kCellWidth; row += 4) {
      words(distribution.stream, columns, static_cast<uint32_t>(4 * strip + row / 4), drawn);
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

/// One bit a weight, and no zeros.
inline void generate_signs(Stream stream, const Columns& columns, size_t strip, bool fresh,
                           WordGroup& drawn, uint32_t* fields) {
  constexpr size_t kStripsPerGroup = 8;
  if (fresh || strip % kStripsPerGroup == 0) {
    words(stream, columns, static_cast<uint32_t>(strip / kStripsPerGroup), drawn);
  }
  for (size_t at = 0; at < round_up(columns.count, kCellWidth); at += kLanes<uint32_t>) {
    const Words word = load(&drawn.word[strip / 2 % 4][at]);
    Words bits = strip % 2 == 0 ? word & 0xFFFFU : word >> 16;
    unroll<4>([&](auto level) JLSKETCH_LAMBDA {  // moves bit i to place 2i
      constexpr int kShift = 8 >> level;
      bits = (bits | bits << kShift) & (0xFFFFFFFFU / ((1U << kShift) + 1));
    });
    store(fields + at, bits << 1 | 0x55555555U);
  }
}

/// One word a weight.
inline void generate_ternary(const Distribution& distribution, const Columns& columns, size_t strip,
                             WordGroup& drawn, uint32_t* fields) {
  for (uint32_t group = 0; group < 4; ++group) {
    words(distribution.stream, columns, static_cast<uint32_t>(4 * strip) + group, drawn);
    for (size_t at = 0; at < round_up(columns.count, kCellWidth); at += kLanes<uint32_t>) {
      Words cell = group == 0 ? Words(0) : load(fields + at);
      unroll<4>([&](auto row) JLSKETCH_LAMBDA {
        const Words word = load(&drawn.word[row][at]);
        const Words nonzero = ((word >> 1) - distribution.threshold) & 0x80000000U;
        cell = cell >> 2 | nonzero >> 1 | (nonzero & word << 31);
      });
      store(fields + at, cell);
    }
  }
}

inline void generate(const Distribution& distribution, const Columns& columns, Range strips,
                     Strips<SignCell> out) {
  WordGroup drawn;
  for (size_t strip = strips.begin; strip < strips.end; ++strip) {
    auto* fields = reinterpret_cast<uint32_t*>(out.cells + (strip - strips.begin) * out.stride);
    if (distribution.threshold == 0) {
      generate_signs(distribution.stream, columns, strip, strip == strips.begin, drawn, fields);
    } else {
      generate_ternary(distribution, columns, strip, drawn, fields);
    }
  }
}

inline void transpose_cells(const NormalCell* from, NormalCell* to) {
  transpose_cell_square(from->weights.data(), kCellWidth, to);
}

/// Swaps ever smaller off-diagonal squares.
inline void transpose_cells(const SignCell* from, SignCell* to) {
  uint32_t rows[kCellWidth];
  std::memcpy(rows, from, sizeof(rows));
  unroll<4>([&](auto level) JLSKETCH_LAMBDA {
    constexpr uint32_t kSide = 8U >> level;
    constexpr uint32_t kLow = 0xFFFFFFFFU / ((1U << 2 * kSide) + 1);
    unroll<kCellWidth>([&](auto i) JLSKETCH_LAMBDA {
      if constexpr ((i & kSide) == 0) {
        const uint32_t differences = (rows[i] >> 2 * kSide ^ rows[i + kSide]) & kLow;
        rows[i] ^= differences << 2 * kSide;
        rows[i + kSide] ^= differences;
      }
    });
  });
  std::memcpy(to, rows, sizeof(rows));
}

/// At the top of a float or a double, a sign cell's two bits are already the number 0, 2 or -2.
template <class Cell>
inline constexpr int kDecodedUnit = std::is_same_v<Cell, SignCell> ? 2 : 1;

/// One vector of a cell's weights, times kDecodedUnit, from output `lane` on.
template <class T, class Cell>
JLSKETCH_INLINE Vec<T> weights(const Cell& cell, size_t lane) {
  if constexpr (std::is_same_v<Cell, NormalCell>) {
    return load_floats<T>(cell.weights.data() + lane);
  } else {
    return xsimd::bitwise_cast<T>(top_fields<UnsignedLike<T>, 2>(cell.fields, lane));
  }
}

}  // namespace jlsketch::JLSKETCH_TARGET
