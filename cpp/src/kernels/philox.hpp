// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), with one counter in each lane.
#pragma once

#include "kernels/simd.hpp"

namespace jlsketch::JLSKETCH_TARGET {

struct Counter {
  Words word[4];
};

/// Turns N counters into random words. A round is one long chain of dependent instructions, so
/// it takes several counters to keep the multipliers busy.
template <size_t N>
JLSKETCH_INLINE void philox(Counter (&counters)[N], uint64_t seed) {
  auto key_low = static_cast<uint32_t>(seed);
  auto key_high = static_cast<uint32_t>(seed >> 32U);
  for (int round = 0; round < 10; ++round) {
    unroll<N>([&](auto i) JLSKETCH_LAMBDA {
      Words(&c)[4] = counters[i].word;
      const WideProduct first = multiply_wide(c[0], 0xD2511F53);
      const WideProduct second = multiply_wide(c[2], 0xCD9E8D57);
      c[0] = second.high ^ c[1] ^ key_low;
      c[1] = second.low;
      c[2] = first.high ^ c[3] ^ key_high;
      c[3] = first.low;
    });
    key_low += 0x9E3779B9;
    key_high += 0xBB67AE85;
  }
}

JLSKETCH_INLINE Words lane_numbers() {
  return xsimd::make_iota_batch_constant<uint32_t, Arch>().as_batch();
}

template <size_t N>
JLSKETCH_INLINE void words_at(Stream stream, const Columns& columns, size_t at, uint32_t group,
                              WordGroup& out) {
  Counter counters[N];
  unroll<N>([&](auto i) JLSKETCH_LAMBDA {
    const size_t column = at + i * kLanes<uint32_t>;
    counters[i] = {{load(&columns.low[column]), load(&columns.high[column]), group, stream.tag}};
  });
  philox(counters, stream.seed);
  unroll<4 * N>([&](auto i) JLSKETCH_LAMBDA {
    store(&out.word[i % 4][at + i / 4 * kLanes<uint32_t>], counters[i / 4].word[i % 4]);
  });
}

/// Fills whole cells' worth of columns.
inline void words(Stream stream, const Columns& columns, uint32_t group, WordGroup& out) {
  constexpr size_t kChains = kRegisters / 8;
  constexpr size_t kStep = kChains * kLanes<uint32_t>;
  for (size_t at = 0; at < round_up(columns.count, kCellWidth); at += kStep) {
    if (kStep > kCellWidth && columns.count - at <= kCellWidth) {
      words_at<1>(stream, columns, at, group, out);
    } else {
      words_at<kChains>(stream, columns, at, group, out);
    }
  }
}

inline void sequence(Stream stream, uint64_t column, uint32_t first_group, size_t count,
                     uint32_t* out) {
  constexpr size_t kSize = kLanes<uint32_t>;
  for (size_t at = 0; at < count; at += 4 * kSize) {
    Counter counter[1] = {
        {{static_cast<uint32_t>(column), static_cast<uint32_t>(column >> 32U),
          lane_numbers() + first_group + static_cast<uint32_t>(at / 4), stream.tag}}};
    philox(counter, stream.seed);
    const Words(&w)[4] = counter[0].word;
    const Words even[2] = {xsimd::zip_lo(w[0], w[2]), xsimd::zip_hi(w[0], w[2])};
    const Words odd[2] = {xsimd::zip_lo(w[1], w[3]), xsimd::zip_hi(w[1], w[3])};
    for (size_t half = 0; half < 2; ++half) {
      store(out + at + 2 * half * kSize, xsimd::zip_lo(even[half], odd[half]));
      store(out + at + (2 * half + 1) * kSize, xsimd::zip_hi(even[half], odd[half]));
    }
  }
}

}  // namespace jlsketch::JLSKETCH_TARGET
