// Walsh-Hadamard butterflies. Stages always run from the nearest pairs to the farthest, and a
// multiplication by +-1 is exact, so every instruction set gives the same bits.
#pragma once

#include "kernels/simd.hpp"

namespace jlsketch::JLSKETCH_TARGET {

/// Half the registers hold data; the rest are for constants and temporaries.
inline constexpr size_t kGroup = kRegisters / 2;

/// Fetches memory at an even pace without a branch, which would cost a tenth of a group's time.
/// A slow pace asks for each line several times.
template <size_t Lines>
struct Pacer {
  std::uintptr_t next;
  size_t step;

  JLSKETCH_INLINE void advance() {
    unroll<Lines>([&](auto) JLSKETCH_LAMBDA {
      prefetch(nullptr, static_cast<ptrdiff_t>(next));
      next += step;
    });
  }
};

template <size_t Distance, class V, size_t N>
JLSKETCH_INLINE void stage_across(V (&v)[N]) {
  unroll<N>([&](auto i) JLSKETCH_LAMBDA {
    if constexpr ((i & Distance) == 0) {
      const V a = v[i];
      v[i] = a + v[i + Distance];
      v[i + Distance] = a - v[i + Distance];
    }
  });
}

/// The same, off the adders.
template <size_t Distance, class T, size_t N>
JLSKETCH_INLINE void stage_across_by_products(Vec<T> (&v)[N]) {
  const SpareAdder<T> spare;
  unroll<N>([&](auto i) JLSKETCH_LAMBDA {
    if constexpr ((i & Distance) == 0) {
      const Vec<T> a = v[i];
      v[i] = spare.add(a, v[i + Distance]);
      v[i + Distance] = spare.subtract(a, v[i + Distance]);
    }
  });
}

/// -1 in the second lane of each pair, and 1 in the first.
template <size_t Distance, class T>
JLSKETCH_INLINE Vec<T> pair_signs() {
  return []<size_t... I>(std::index_sequence<I...>) JLSKETCH_LAMBDA {
    return Vec<T>(((I & Distance) != 0 ? T{-1} : T{1})...);
  }(std::make_index_sequence<kLanes<T>>{});
}

template <size_t Distance, class T, size_t N>
JLSKETCH_INLINE void stage_within(Vec<T> (&v)[N]) {
  unroll<N>([&](auto i) JLSKETCH_LAMBDA {
    v[i] = xsimd::fma(v[i], pair_signs<Distance, T>(), shuffle<Partner<Distance>>(v[i], v[i]));
  });
}

template <bool Scaled, class T, size_t N>
JLSKETCH_INLINE void store_all(Vec<T> (&v)[N], T scale, T* y, ptrdiff_t stride) {
  unroll<N>([&](auto i)
                JLSKETCH_LAMBDA { store(row_of(y, i, stride), Scaled ? v[i] * scale : v[i]); });
}

/// The stages that fit in N registers, on the whole groups of x from `at` on. `wanted` has one bit
/// a stage. Returns where it stopped.
template <size_t N, bool Scaled, class T, class Ahead>
JLSKETCH_INLINE size_t first_pass(const Butterflies<T> job, size_t at, unsigned wanted,
                                  Ahead& ahead) {
  constexpr size_t kSize = kLanes<T>;
  for (; at + N * kSize <= job.length; at += N * kSize) {
    ahead.advance();
    Vec<T> v[N];
    with_signs_from(job.signs, at, [&](Signs<T> signs) JLSKETCH_LAMBDA {
      const size_t first = N * kSize < 8 && signs.bits != nullptr ? at % 8 : 0;
      unroll<N>([&](auto i) JLSKETCH_LAMBDA {
        v[i] = negate(signs, first + i * kSize, load(job.x + at + i * kSize));
      });
    });
    unroll<exponent_of(N * kSize)>([&](auto stage) JLSKETCH_LAMBDA {
      constexpr size_t kDistance = size_t{1} << stage;
      if ((wanted & kDistance) == 0) return;
      if constexpr (kDistance < kSize) {
        stage_within<kDistance>(v);
      } else if (!Scaled && kDistance == 2 * kSize &&
                 wanted % kSize == 0) {  // nothing else multiplies
        stage_across_by_products<kDistance / kSize>(v);
      } else {
        stage_across<kDistance / kSize>(v);
      }
    });
    store_all<Scaled>(v, job.scale, job.y + at, kSize);
  }
  return at;
}

/// The stage between the halves of each vector, and those across a group, in place. Loads can pair
/// the halves, which is quicker than the shuffle that AVX2 has for it.
template <class T, class Ahead>
JLSKETCH_INLINE void pass_from_halves(T* y, size_t length, Ahead& ahead) {
  constexpr size_t kHalf = kLanes<T> / 2;
  for (T* group = y; group < y + length; group += kGroup * kLanes<T>) {
    ahead.advance();
    Vec<T> v[kGroup];
    unroll<kGroup>([&](auto i) JLSKETCH_LAMBDA {
      const T* low = group + i * kLanes<T>;
      v[i] = xsimd::fma(load_twice(low + kHalf), pair_signs<kHalf, T>(), load_twice(low));
    });
    unroll<exponent_of(kGroup)>([&](auto stage)
                                    JLSKETCH_LAMBDA { stage_across<size_t{1} << stage>(v); });
    store_all<false>(v, T{1}, group, kLanes<T>);
  }
}

/// log2(N) stages across N rows, on the vector at column `at`.
template <size_t N, bool Scaled, class T>
JLSKETCH_INLINE void column_across(const RowButterflies<T>& job, size_t at) {
  Vec<T> v[N];
  unroll<N>([&](auto i) JLSKETCH_LAMBDA {
    v[i] = load(row_of(job.x + at, i, job.x_stride));
    keep_in_order(v[i]);  // loaded once, not for the sum and again for the difference
  });
  unroll<exponent_of(N)>([&](auto stage) JLSKETCH_LAMBDA {
    if constexpr (N >= 8 && stage == 1) {
      stage_across_by_products<2>(v);
    } else {
      stage_across<size_t{1} << stage>(v);
    }
  });
  store_all<Scaled>(v, job.scale, job.y + at, job.y_stride);
}

template <size_t N, class T>
void numbers_across(const RowButterflies<T>& job, Range columns) {
  for (size_t at = columns.begin; at < columns.end; ++at) {
    T v[N];
    unroll<N>([&](auto i) JLSKETCH_LAMBDA { v[i] = *row_of(job.x + at, i, job.x_stride); });
    unroll<exponent_of(N)>([&](auto stage)
                               JLSKETCH_LAMBDA { stage_across<size_t{1} << stage>(v); });
    unroll<N>([&](auto i)
                  JLSKETCH_LAMBDA { *row_of(job.y + at, i, job.y_stride) = v[i] * job.scale; });
  }
}

template <class T>
void row_butterflies(const RowButterflies<T>& given) {
  const RowButterflies<T> job = given;  // which no store can change
  // On long rows it pays to reach an aligned address first.
  const size_t offset = reinterpret_cast<std::uintptr_t>(job.y) / sizeof(T) % kLanes<T>;
  const size_t head = job.width >= 64 * kLanes<T> && offset > 0 ? kLanes<T> - offset : 0;
  unroll<kMostStagesAcross>([&](auto i) JLSKETCH_LAMBDA {
    if (job.stages != i + 1) return;
    size_t at = head;
    for (; at + kLanes<T> <= job.width; at += kLanes<T>) column_across<(2U << i), true>(job, at);
    if (head > 0) numbers_across<(2U << i)>(given, {0, head});
    if (at < job.width) numbers_across<(2U << i)>(given, {at, job.width});
  });
}

template <class T>
JLSKETCH_INLINE unsigned stages_of(const Butterflies<T>& job) {
  return (1U << job.last) - (1U << job.first);
}

/// A pacer that takes `steps` to fetch what the job asks for.
template <size_t Lines, class T>
JLSKETCH_INLINE Pacer<Lines> pacer_of(const Butterflies<T>& job, size_t steps) {
  // With nothing to fetch, it asks for a line that is in the cache: a bad address would be slow.
  if (job.ahead_bytes == 0) return {reinterpret_cast<std::uintptr_t>(&job), 0};
  return {job.ahead, ceil_div(job.ahead_bytes, steps * Lines)};
}

inline constexpr size_t kGroupLines = kGroup * sizeof(Words) / kCacheLine;

/// Blocks that fit in registers, many at a time.
template <class T>
void short_blocks(Butterflies<T> job) {
  auto ahead = pacer_of<kGroupLines>(job, ceil_div(job.length, kGroup * kLanes<T>));
  if (job.valid < job.length) {
    std::memmove(job.y, job.x, job.valid * sizeof(T));
    std::memset(job.y + job.valid, 0, (job.length - job.valid) * sizeof(T));
    job.x = job.y;
  }
  size_t at = 0;
  unroll<exponent_of(kGroup) + 1>([&](auto i) JLSKETCH_LAMBDA {
    at = first_pass<(kGroup >> i), true>(job, at, stages_of(job), ahead);
  });
  if (at == job.length) return;

  T padded[kLanes<T>] = {};
  std::uint8_t signs[2] = {};
  std::memcpy(padded, job.x + at, (job.length - at) * sizeof(T));
  if (job.signs.bits != nullptr) {
    const uint32_t bits = bits_at<T>(job.signs.bits, at);
    std::memcpy(signs, &bits, sizeof(signs));
  }
  const Butterflies<T> rest{padded,    padded,    kLanes<T>, job.last,
                            job.first, kLanes<T>, {signs},   job.scale};
  first_pass<1, true>(rest, 0, stages_of(job), ahead);
  std::memcpy(job.y + at, padded, (job.length - at) * sizeof(T));
}

/// Without signs to apply, the shuffle between halves has time to spare.
template <class T>
JLSKETCH_INLINE bool goes_by_halves(const Butterflies<T>& job) {
  return kAvx2 && job.first == 0 && job.signs.bits != nullptr;
}

/// The stages within each group of a long block.
template <class T, class Ahead>
JLSKETCH_INLINE void within_groups(Butterflies<T> job, Ahead& ahead) {
  constexpr size_t kGroupSize = kGroup * kLanes<T>;
  const bool in_halves = goes_by_halves(job);
  const size_t whole = job.valid / kGroupSize * kGroupSize;
  const size_t used = round_up(job.valid, kGroupSize);
  if (job.valid < job.length) {
    std::memmove(job.y + whole, job.x + whole, (job.valid - whole) * sizeof(T));
    std::memset(job.y + job.valid, 0, (job.length - job.valid) * sizeof(T));
  }
  // First from x, then the group that x ends in. The usual cases get loops free of branches.
  job.length = whole;
  for (size_t at = 0; at < used; job.x = job.y, job.length = used) {
    if (job.signs.lines != nullptr) {
      at = first_pass<kGroup, false>(job, at, ~0U << exponent_of(kInterleaved<T>), ahead);
    } else if (in_halves) {
      at = first_pass<kGroup, false>(job, at, kLanes<T> / 2 - 1, ahead);
    } else if (job.first == 0) {
      at = first_pass<kGroup, false>(job, at, ~0U, ahead);
    } else {
      at = first_pass<kGroup, false>(job, at, stages_of(job), ahead);
    }
  }
  if (in_halves) pass_from_halves(job.y, used, ahead);
}

/// Stages across groups, up to stage Done.
template <unsigned Stages, unsigned Done, bool Scaled, class T, class Ahead>
JLSKETCH_INLINE void across_groups(const T* x, T* y, size_t length, T scale, Ahead& ahead) {
  constexpr size_t kRows = size_t{1} << Stages;
  constexpr size_t kWidth = size_t{1} << (Done - Stages);
  for (size_t first = 0; first < length; first += kRows * kWidth) {
    const RowButterflies<T> rows{x + first, kWidth, y + first, kWidth, kWidth, Stages, scale};
    for (size_t at = 0; at < kWidth; at += kGroup / kRows * kLanes<T>) {
      ahead.advance();
      unroll<kGroup / kRows>(
          [&](auto i) JLSKETCH_LAMBDA { column_across<kRows, Scaled>(rows, at + i * kLanes<T>); });
    }
  }
}

/// Blocks of several passes.
template <class T>
void long_blocks(const Butterflies<T>& job) {
  constexpr unsigned kInRegisters = exponent_of(kGroup * kLanes<T>);
  constexpr unsigned kPerPass = exponent_of(kGroup);
  const size_t block = size_t{1} << job.last;
  const size_t steps = ceil_div(job.last - kInRegisters, kPerPass) * job.length +
                       (goes_by_halves(job) ? 2 : 1) * job.valid;
  auto ahead = pacer_of<kGroupLines / 2>(job, steps >> kInRegisters);
  // A misaligned vector spans two cache lines, so only the last pass writes such memory.
  alignas(64) T aligned[kLeafBytes / sizeof(T)];
  const bool direct = reinterpret_cast<std::uintptr_t>(job.y) % sizeof(Vec<T>) == 0;

  for (size_t at = 0; at < job.length; at += block) {
    Butterflies<T> first = part_of(job, at, block);
    T* work = first.y = direct ? first.y : aligned;
    within_groups(first, ahead);
    // Each pass that a block can need is compiled apart, which makes its strides constants.
    unroll<exponent_of(kLeafBytes / sizeof(T)) - kInRegisters>([&](auto extra) JLSKETCH_LAMBDA {
      constexpr unsigned kStages = extra % kPerPass + 1;
      constexpr unsigned kDone = kInRegisters + extra + 1;
      if (job.last == kDone) {
        across_groups<kStages, kDone, true>(work, job.y + at, block, job.scale, ahead);
      } else if (kStages == kPerPass && job.last > kDone) {
        across_groups<kStages, kDone, false>(work, work, block, T{1}, ahead);
      }
    });
  }
}

template <class T>
void butterflies(const Butterflies<T>& job) {
  size_t{1} << job.last <= kGroup * kLanes<T> ? short_blocks(job) : long_blocks(job);
}

}  // namespace jlsketch::JLSKETCH_TARGET
