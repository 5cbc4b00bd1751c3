// Walsh-Hadamard butterflies. Stages always run from the nearest pairs to the farthest, and a
// multiplication by +-1 is exact, so every instruction set gives the same bits.
#pragma once

#include "kernels/simd.hpp"

namespace jlsketch::JLSKETCH_TARGET {

/// Half the registers hold data; the rest are for constants and temporaries.
inline constexpr size_t kGroup = kRegisters / 2;

/// -1, hidden from the optimiser. Subtracting with it runs on the multiply-add units, which would
/// otherwise idle beside the adders.
template <class T>
JLSKETCH_INLINE T opaque_minus_one() {
  static const volatile T kMinusOne = -1;
  return kMinusOne;
}

template <size_t Distance, class V, size_t N>
JLSKETCH_INLINE void stage_across(V (&v)[N], V minus_one) {
  unroll<N>([&](auto i) JLSKETCH_LAMBDA {
    if constexpr ((i & Distance) == 0) {
      const V a = v[i];
      const V b = v[i + Distance];
      v[i] = a + b;
      if constexpr (kHasFma && !std::is_arithmetic_v<V>) {
        v[i + Distance] = xsimd::fma(b, minus_one, a);
      } else {
        v[i + Distance] = a - b;
      }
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
  if (scale != 1) unroll<N>([&](auto i) JLSKETCH_LAMBDA { v[i] *= scale; });
  unroll<N>([&](auto i) JLSKETCH_LAMBDA { store(row_of(y, i, stride), v[i]); });
}

/// Spreads the fetching of the next input evenly over the work on this one.
struct Lookahead {
  const std::byte* next = nullptr;
  size_t lines = 0;
  size_t lines_per_step = 0;

  JLSKETCH_INLINE void step() {
    for (size_t i = 0; i < lines_per_step && lines > 0; ++i, --lines, next += kCacheLine) {
      prefetch(next);
    }
  }
};

/// The stages that fit in N registers, on as many whole groups as lie between `at` and `end`.
template <size_t N, class T>
JLSKETCH_INLINE size_t first_pass(const Butterflies<T>& job, T* y, size_t at, size_t end, T scale,
                                  Lookahead& ahead) {
  constexpr size_t kSize = kLanes<T>;
  const Vec<T> minus_one(opaque_minus_one<T>());
  const unsigned wanted = (1U << job.last) - (1U << job.first);
  const size_t valid = job.valid;
  for (; at + N * kSize <= end; at += N * kSize) {
    ahead.step();
    Vec<T> v[N];
    if (at + N * kSize <= valid) {
      const T* x = job.x + at;
      unroll<N>([&](auto i) JLSKETCH_LAMBDA { v[i] = load(x + i * kSize); });
    } else {
      if (at < valid) std::memmove(y + at, job.x + at, (valid - at) * sizeof(T));
      const size_t padding = std::max(at, valid);
      std::memset(y + padding, 0, (at + N * kSize - padding) * sizeof(T));
      if (at >= valid) continue;
      unroll<N>([&](auto i) JLSKETCH_LAMBDA { v[i] = load(y + at + i * kSize); });
    }
    if (job.signs != nullptr) {
      const std::uint8_t* signs = job.signs + at / 8;
      const size_t bit = N * kSize < 8 ? at % 8 : 0;
      unroll<N>([&](auto i)
                    JLSKETCH_LAMBDA { v[i] = negate(bits_at<T>(signs, bit + i * kSize), v[i]); });
    }
    unroll<exponent_of(N * kSize)>([&](auto stage) JLSKETCH_LAMBDA {
      constexpr size_t kDistance = size_t{1} << stage;
      if ((wanted & kDistance) == 0) return;
      if constexpr (kDistance < kSize) {
        stage_within<kDistance>(v);
      } else {
        stage_across<kDistance / kSize>(v, minus_one);
      }
    });
    store_scaled(v, scale, y + at, kSize);
  }
  return at;
}

/// log2(N) stages across N rows, on whole vectors from column `at`. Returns where it stopped.
template <size_t N, class T>
JLSKETCH_INLINE size_t pass_across(const RowButterflies<T> job, size_t at, Lookahead& ahead) {
  const Vec<T> minus_one(opaque_minus_one<T>());
  for (; at + kLanes<T> <= job.width; at += kLanes<T>) {
    ahead.step();
    Vec<T> v[N];
    unroll<N>([&](auto i) JLSKETCH_LAMBDA { v[i] = load(row_of(job.x + at, i, job.x_stride)); });
    unroll<exponent_of(N)>([&](auto stage)
                               JLSKETCH_LAMBDA { stage_across<size_t{1} << stage>(v, minus_one); });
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
                               JLSKETCH_LAMBDA { stage_across<size_t{1} << stage>(v, T{-1}); });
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
    Lookahead none;
    columns_across<(2U << i)>(job, {0, head});
    columns_across<(2U << i)>(job, {pass_across<(2U << i)>(job, head, none), job.width});
  });
}

/// Blocks that fit in registers, many at a time.
template <class T>
void short_blocks(const Butterflies<T>& job, Lookahead ahead) {
  size_t at = 0;
  unroll<exponent_of(kGroup) + 1>([&](auto i) JLSKETCH_LAMBDA {
    at = first_pass<(kGroup >> i)>(job, job.y, at, job.length, job.scale, ahead);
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
  first_pass<1>(rest, padded, 0, kLanes<T>, job.scale, ahead);
  std::memcpy(job.y + at, padded, (job.length - at) * sizeof(T));
}

/// One block of several passes.
template <class T>
void long_block(const Butterflies<T>& job, Lookahead& lookahead) {
  Lookahead ahead = lookahead;  // a local copy stays in registers
  // A misaligned vector spans two cache lines, so only the last pass writes such memory.
  alignas(64) T aligned[kLeafBytes / sizeof(T)];
  T* work = reinterpret_cast<std::uintptr_t>(job.y) % sizeof(Vec<T>) == 0 ? job.y : aligned;
  first_pass<kGroup>(job, work, 0, job.length, T{1}, ahead);
  for (unsigned done = exponent_of(kGroup * kLanes<T>); done < job.last;) {
    const unsigned stages = std::min(job.last - done, exponent_of(kGroup));
    const size_t width = size_t{1} << done;
    const auto stride = static_cast<ptrdiff_t>(width);
    done += stages;
    T* y = done == job.last ? job.y : work;
    const T scale = done == job.last ? job.scale : 1;
    unroll<exponent_of(kGroup)>([&](auto i) JLSKETCH_LAMBDA {
      if (stages != i + 1) return;
      for (size_t at = 0; at < job.length; at += width << stages) {
        pass_across<(2U << i), T>({work + at, stride, y + at, stride, width, stages, scale}, 0,
                                  ahead);
      }
    });
  }
  lookahead = ahead;
}

template <class T>
void butterflies(const Butterflies<T>& job) {
  constexpr size_t kGroupSize = kGroup * kLanes<T>;
  const size_t block = size_t{1} << job.last;
  Lookahead ahead{job.ahead, ceil_div(job.ahead_bytes, kCacheLine)};
  if (ahead.lines > 0) {
    const size_t steps = ceil_div(job.length, kGroupSize) * (block > kGroupSize ? 2 : 1);
    ahead.lines_per_step = ceil_div(ahead.lines, steps);
  }
  if (block <= kGroupSize) return short_blocks(job, ahead);
  for (size_t at = 0; at < job.length; at += block) long_block(part_of(job, at, block), ahead);
}

}  // namespace jlsketch::JLSKETCH_TARGET
