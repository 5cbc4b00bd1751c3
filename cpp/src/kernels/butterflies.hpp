// Walsh-Hadamard butterflies. Stages always run from the nearest pairs to the farthest, and a
// multiplication by +-1 is exact, so every instruction set gives the same bits.
#pragma once

#include "kernels/simd.hpp"

namespace jlsketch::JLSKETCH_TARGET {

/// Half the registers hold data; the rest are for constants and temporaries.
inline constexpr size_t kGroup = kRegisters / 2;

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

template <size_t Distance, class T, size_t N>
JLSKETCH_INLINE void stage_within(Vec<T> (&v)[N]) {
  const Vec<T> signs = []<size_t... I>(std::index_sequence<I...>) JLSKETCH_LAMBDA {
    return Vec<T>(((I & Distance) != 0 ? T{-1} : T{1})...);
  }(std::make_index_sequence<kLanes<T>>{});
  unroll<N>([&](auto i) JLSKETCH_LAMBDA {
    v[i] = xsimd::fma(v[i], signs, shuffle<Partner<Distance>>(v[i], v[i]));
  });
}

template <class T, size_t N>
JLSKETCH_INLINE void store_scaled(Vec<T> (&v)[N], T scale, T* y, ptrdiff_t stride) {
  if (scale != 1) {
    unroll<N>([&](auto i) JLSKETCH_LAMBDA { store(row_of(y, i, stride), v[i] * scale); });
  } else {
    unroll<N>([&](auto i) JLSKETCH_LAMBDA { store(row_of(y, i, stride), v[i]); });
  }
}

/// The stages that fit in N registers, on the whole groups from `at` on. `wanted` has one bit a
/// stage. Returns where it stopped.
template <size_t N, class T>
JLSKETCH_INLINE size_t first_pass(const Butterflies<T> job, T* y, size_t at, unsigned wanted,
                                  T scale, Prefetcher& ahead) {
  constexpr size_t kSize = kLanes<T>;
  for (; at + N * kSize <= job.length; at += N * kSize) {
    ahead.advance();
    const T* x = y + at;
    if (at + N * kSize <= job.valid) {
      x = job.x + at;
    } else {
      if (at >= job.valid) {
        unroll<N>([&](auto i) JLSKETCH_LAMBDA { store(y + at + i * kSize, Vec<T>(0)); });
        continue;
      }
      std::memmove(y + at, job.x + at, (job.valid - at) * sizeof(T));
      std::memset(y + job.valid, 0, (at + N * kSize - job.valid) * sizeof(T));
    }

    Vec<T> v[N];
    if (job.signs == nullptr) {
      unroll<N>([&](auto i) JLSKETCH_LAMBDA { v[i] = load(x + i * kSize); });
    } else {
      const std::uint8_t* signs = job.signs + at / 8;
      const size_t bit = N * kSize < 8 ? at % 8 : 0;
      unroll<N>([&](auto i) JLSKETCH_LAMBDA {
        v[i] = negate(bits_at<T>(signs, bit + i * kSize), load(x + i * kSize));
      });
    }
    unroll<exponent_of(N * kSize)>([&](auto stage) JLSKETCH_LAMBDA {
      constexpr size_t kDistance = size_t{1} << stage;
      if ((wanted & kDistance) == 0) return;
      if constexpr (kDistance < kSize) {
        stage_within<kDistance>(v);
      } else {
        stage_across<kDistance / kSize>(v);
      }
    });
    store_scaled(v, scale, y + at, kSize);
  }
  return at;
}

/// log2(N) stages across N rows, on whole vectors from column `at`. Returns where it stopped.
template <size_t N, class T>
JLSKETCH_INLINE size_t pass_across(const RowButterflies<T> job, size_t at, Prefetcher& ahead) {
  // Narrow passes step once in several columns, so that each step is a whole group's work.
  constexpr size_t kStep = kGroup / N * kLanes<T>;
  for (; at + kLanes<T> <= job.width; at += kLanes<T>) {
    if (at % kStep == 0) ahead.advance();
    Vec<T> v[N];
    unroll<N>([&](auto i) JLSKETCH_LAMBDA { v[i] = load(row_of(job.x + at, i, job.x_stride)); });
    unroll<exponent_of(N)>([&](auto stage)
                               JLSKETCH_LAMBDA { stage_across<size_t{1} << stage>(v); });
    store_scaled(v, job.scale, job.y + at, job.y_stride);
  }
  return at;
}

template <size_t N, class T>
void columns_across(const RowButterflies<T>& job, Range columns) {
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
void row_butterflies(const RowButterflies<T>& job) {
  // On long rows it pays to reach an aligned address first.
  const size_t offset = reinterpret_cast<std::uintptr_t>(job.y) / sizeof(T) % kLanes<T>;
  const size_t head = job.width >= 64 * kLanes<T> && offset > 0 ? kLanes<T> - offset : 0;
  unroll<kMostStagesAcross>([&](auto i) {
    if (job.stages != i + 1) return;
    Prefetcher none;
    columns_across<(2U << i)>(job, {0, head});
    columns_across<(2U << i)>(job, {pass_across<(2U << i)>(job, head, none), job.width});
  });
}

template <class T>
JLSKETCH_INLINE unsigned stages_of(const Butterflies<T>& job) {
  return (1U << job.last) - (1U << job.first);
}

/// Blocks that fit in registers, many at a time.
template <class T>
void short_blocks(const Butterflies<T>& job, Prefetcher& ahead) {
  size_t at = 0;
  unroll<exponent_of(kGroup) + 1>([&](auto i) JLSKETCH_LAMBDA {
    at = first_pass<(kGroup >> i)>(job, job.y, at, stages_of(job), job.scale, ahead);
  });
  if (at == job.length) return;

  T padded[kLanes<T>] = {};
  std::uint8_t signs[2] = {};
  if (at < job.valid) std::memcpy(padded, job.x + at, (job.valid - at) * sizeof(T));
  if (job.signs != nullptr) {
    const uint32_t bits = bits_at<T>(job.signs, at);
    std::memcpy(signs, &bits, sizeof(signs));
  }
  const Butterflies<T> rest{padded, padded, kLanes<T>, job.last, job.first, kLanes<T>, signs};
  first_pass<1>(rest, padded, 0, stages_of(job), job.scale, ahead);
  std::memcpy(job.y + at, padded, (job.length - at) * sizeof(T));
}

/// One block of several passes.
template <class T>
JLSKETCH_INLINE void long_block(const Butterflies<T> job, Prefetcher& ahead) {
  constexpr unsigned kInRegisters = exponent_of(kGroup * kLanes<T>);
  constexpr unsigned kPerPass = exponent_of(kGroup);
  // A misaligned vector spans two cache lines, so only the last pass writes such memory.
  alignas(64) T aligned[kLeafBytes / sizeof(T)];
  T* work = reinterpret_cast<std::uintptr_t>(job.y) % sizeof(Vec<T>) == 0 ? job.y : aligned;
  if (job.first == 0) {
    first_pass<kGroup>(job, work, 0, ~0U, T{1}, ahead);  // the usual case, free of branches
  } else {
    first_pass<kGroup>(job, work, 0, stages_of(job), T{1}, ahead);
  }

  // Each pass that a block can need is compiled apart, which makes its strides constants.
  unroll<exponent_of(kLeafBytes / sizeof(T)) - kInRegisters>([&](auto extra) JLSKETCH_LAMBDA {
    constexpr unsigned kStages = extra % kPerPass + 1;
    constexpr unsigned kDone = kInRegisters + extra + 1;
    constexpr size_t kWidth = size_t{1} << (kDone - kStages);
    const bool last = job.last == kDone;
    if (!last && (job.last < kDone || kStages < kPerPass)) return;
    T* y = last ? job.y : work;
    for (size_t at = 0; at < job.length; at += size_t{1} << kDone) {
      pass_across<size_t{1} << kStages, T>(
          {work + at, kWidth, y + at, kWidth, kWidth, kStages, last ? job.scale : 1}, 0, ahead);
    }
  });
}

template <class T>
void butterflies(const Butterflies<T>& job) {
  constexpr size_t kGroupSize = kGroup * kLanes<T>;
  const size_t block = size_t{1} << job.last;
  // A step is a group, and long blocks have two passes or more.
  const unsigned log_steps = static_cast<unsigned>(std::bit_width(job.length / kGroupSize / 2)) +
                             (block > kGroupSize ? 1 : 0);
  Prefetcher ahead({job.ahead, 0, 1, job.ahead_bytes}, job.ahead_bytes >> log_steps);
  if (block <= kGroupSize) return short_blocks(job, ahead);
  for (size_t at = 0; at < job.length; at += block) long_block(part_of(job, at, block), ahead);
}

}  // namespace jlsketch::JLSKETCH_TARGET
