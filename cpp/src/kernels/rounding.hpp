// Rounds rotated rows to codes, and reads codes back. A lane holds a row, so that permuting the
// coordinates costs nothing and every instruction set sums in the same order.
#pragma once

#include "kernels/elementwise.hpp"

namespace jlsketch::JLSKETCH_TARGET {

template <class T>
std::array<float, 2> centre_row(const T* __restrict x, const T* __restrict centre,
                                const float* direction, float* __restrict y, size_t count) {
  constexpr size_t kTerms = OrderedSum<float>::kTerms;
  const auto subtract = [&](size_t first, size_t size) JLSKETCH_LAMBDA {
    for (size_t i = 0; i < size; ++i)
      y[first + i] = static_cast<float>(x[first + i] - centre[first + i]);
  };
  OrderedSum<float> square;
  OrderedSum<float> lean;
  size_t i = 0;
  for (; i + kTerms <= count; i += kTerms) {
    subtract(i, kTerms);
    square.add(y + i, y + i);
    lean.add(y + i, direction + i);
  }
  subtract(i, count - i);
  return {square.finish(y + i, y + i, count - i), lean.finish(y + i, direction + i, count - i)};
}

/// One word of every plane, for one vector of rows.
template <unsigned Bits>
JLSKETCH_INLINE void round_word(const Rounding& job, size_t word, size_t lane) {
  using Floats = Vec<float>;
  constexpr uint32_t kTop = 1U << 31U;
  constexpr uint32_t kHalf = 1U << (Bits - 1);
  const size_t count = std::min<size_t>(32, job.count - 32 * word);
  const uint32_t* order = job.order + 32 * word;
  const Floats inverse_step = load(job.inverse_steps + lane);
  Floats sizes(0);
  Floats products(0);
  Floats squares(0);
  Words planes[Bits];
  unroll<Bits>([&](auto p) JLSKETCH_LAMBDA { planes[p] = Words(0); });

  for (size_t i = 0; i < count; ++i) {
    // Adding +0 turns -0 into +0, so that the sign bit says whether the value is below zero.
    const Floats r = load(job.lines + order[i] * kInterleaved<float> + lane) + Floats(0);
    const Floats size = xsimd::abs(r);
    const Words sign = xsimd::bitwise_cast<uint32_t>(r) & kTop;
    sizes += size;
    planes[0] = planes[0] >> 1 | sign;
    if constexpr (Bits > 1) {
      const auto level = xsimd::to_int(xsimd::min(size * inverse_step, Floats(kHalf - 1)));
      const Floats y = xsimd::to_float(level + level + 1);
      products += size * y;
      squares += y * y;
      // A set bit counts minus, so the lower planes hold the level's complement if r is positive.
      const auto negative = xsimd::bitwise_cast<std::int32_t>(r) >> 31;
      const Words rest = xsimd::bitwise_cast<uint32_t>(~(level ^ negative));
      unroll<Bits - 1>([&](auto p) JLSKETCH_LAMBDA {
        planes[p + 1] = planes[p + 1] >> 1 | (rest << static_cast<int>(33 - Bits + p) & kTop);
      });
    }
  }

  WordSums& sums = job.sums[word];
  store(&sums.sizes[lane], sizes);
  store(&sums.products[lane], products);
  store(&sums.squares[lane], squares);
  unroll<Bits>([&](auto p) JLSKETCH_LAMBDA {
    store(job.words + (word * Bits + p) * kRowsRounded + lane,
          planes[p] >> static_cast<int>(32 - count));
  });
}

inline void round_rows(const Rounding& job) {
  unroll<4>([&](auto exponent) {
    if (job.bits != 1U << exponent) return;
    for (size_t word = 0; 32 * word < job.count; ++word) {
      for (size_t lane = 0; lane < kInterleaved<float>; lane += kLanes<float>) {
        round_word<1U << exponent>(job, word, lane);
      }
    }
  });
}

/// It may read one byte past the last plane.
inline void unpack(const std::uint8_t* planes, size_t plane_bytes, unsigned bits, size_t count,
                   float* y) {
  unroll<4>([&](auto exponent) {
    constexpr unsigned kBits = 1U << exponent;
    if (bits != kBits) return;
    for (size_t at = 0; at < count; at += kLanes<float>) {
      Vec<float> sum(0);
      unroll<kBits>([&](auto p) JLSKETCH_LAMBDA {
        const Vec<float> weight(static_cast<float>(1U << (kBits - 1 - p)));
        sum += negate(bits_at<float>(planes + p * plane_bytes, at), weight);
      });
      store(y + at, sum);
    }
  });
}

}  // namespace jlsketch::JLSKETCH_TARGET
