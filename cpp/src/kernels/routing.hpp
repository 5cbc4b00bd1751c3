// Applies a sparse sign matrix to dense lines. Products are rounded before they are added, so that
// SSE2 gives the same bits.
#pragma once

#include <span>

#include "kernels/simd.hpp"

namespace jlsketch::JLSKETCH_TARGET {

/// N consecutive vectors of a line or, if N is 0, one number.
template <class T, size_t N>
struct Span {
  std::conditional_t<N == 0, T, Vec<T>> part[N == 0 ? 1 : N];

  JLSKETCH_INLINE explicit Span(const T* from) {
    if constexpr (N == 0) part[0] = *from;
    if constexpr (N > 0)
      unroll<N>([&](auto v) JLSKETCH_LAMBDA { part[v] = load(from + v * kLanes<T>); });
  }
  JLSKETCH_INLINE void add(const Span& x, T weight) {
    if constexpr (N == 0) keep_scalar();
    unroll<N == 0 ? 1 : N>([&](auto v) JLSKETCH_LAMBDA { part[v] += x.part[v] * weight; });
  }
  JLSKETCH_INLINE void write(T* to) const {
    if constexpr (N == 0) *to = part[0];
    if constexpr (N > 0)
      unroll<N>([&](auto v) JLSKETCH_LAMBDA { store(to + v * kLanes<T>, part[v]); });
  }
};

inline constexpr size_t kVectorsPerCacheLine = kCacheLine / sizeof(Words);

template <size_t N, bool Transposed, class T>
void scatter_narrow(const Routing<T> job, const Nonzeros batch) {
  const T weight[2] = {job.scale, -job.scale};
  Prefetcher prefetcher(job.upcoming);
  for (size_t c = 0; c < batch.count; ++c) {
    if constexpr (N > 0) prefetcher.step();
    T* own = Transposed ? row_of(job.y, batch.columns[c], job.y_stride) : nullptr;
    Span<T, N> column(Transposed ? own : row_of(job.x, batch.columns[c], job.x_stride));
    for (size_t t = 0; t < batch.depth; ++t) {
      const uint32_t target = batch.targets[t * batch.count + c];
      if constexpr (Transposed) {
        column.add(Span<T, N>(row_of(job.x, target / 2, job.x_stride)), weight[target % 2]);
      } else {
        T* y = row_of(job.y, target / 2, job.y_stride);
        Span<T, N> sum(y);
        sum.add(column, weight[target % 2]);
        sum.write(y);
      }
    }
    if constexpr (Transposed) column.write(own);
  }
}

/// Long lines stream in from main memory, and go to rows that lie beyond the L1 cache.
template <bool Transposed, class T>
void scatter_wide(const Routing<T> job, const Nonzeros batch) {
  using Line = Span<T, kVectorsPerCacheLine>;
  const size_t lead =
      ceil_div(2048, job.width * sizeof(T));  // lines; main memory needs 8 times that
  const auto step = static_cast<ptrdiff_t>(8 * lead * sizeof(T));
  for (size_t c = 0; c < batch.count; ++c) {
    const size_t later = std::min(c + lead, batch.count - 1);
    for (size_t t = 0; t < batch.depth; ++t) {
      const uint32_t* targets = batch.targets + t * batch.count;
      const T weight = targets[c] % 2 == 0 ? job.scale : -job.scale;
      const T* x = row_of(job.x, Transposed ? targets[c] / 2 : batch.columns[c], job.x_stride);
      T* y = row_of(job.y, Transposed ? batch.columns[c] : targets[c] / 2, job.y_stride);
      const T* next_row = Transposed ? row_of(job.x, targets[later] / 2, job.x_stride)
                                     : row_of(job.y, targets[later] / 2, job.y_stride);
      size_t at = 0;
      for (; at + kPerCacheLine<T> <= job.width; at += kPerCacheLine<T>) {
        if (!Transposed && t == 0) prefetch(x + at, step * job.x_stride);
        prefetch(next_row + at);
        Line sum(y + at);
        sum.add(Line(x + at), weight);
        sum.write(y + at);
      }
      for (; at < job.width; ++at) y[at] += x[at] * weight;
    }
  }
}

template <class T>
void scatter(const Routing<T>& job, Nonzeros batch, bool transposed) {
  unroll<2>([&](auto way) {
    constexpr bool kTransposed = way == 1;
    if (kTransposed != transposed) return;
    if (job.width == 1) return scatter_narrow<0, kTransposed>(job, batch);
    if (job.width > 2 * kPerCacheLine<T>) return scatter_wide<kTransposed>(job, batch);
    if (job.width == kPerCacheLine<T>)
      return scatter_narrow<kVectorsPerCacheLine, kTransposed>(job, batch);
    scatter_narrow<2 * kVectorsPerCacheLine, kTransposed>(job, batch);
  });
}

/// Calls visit(line of y, its sources, their number). Lines with equally many sources come
/// together, so that the exit of a loop over them is foreseen.
template <class Visit>
JLSKETCH_INLINE void for_each_target(const uint32_t* next, const uint32_t* end,
                                     const Visit& visit) {
  while (next < end) {
    const size_t length = *next++;
    for (size_t count = *next++; count > 0; --count, next += length + 1)
      visit(*next, next + 1, length);
  }
}

template <size_t N, class T>
void gather_spans(const Routing<T> job, const uint32_t* bundles, const uint32_t* end) {
  const T weight[2] = {job.scale, -job.scale};
  Prefetcher prefetcher(job.upcoming);
  for_each_target(
      bundles, end, [&](uint32_t line, const uint32_t* sources, size_t length) JLSKETCH_LAMBDA {
        prefetcher.step();
        T* y = row_of(job.y, line, job.y_stride);
        Span<T, N> sum(y);
        for (const uint32_t source : std::span(sources, length)) {
          sum.add(Span<T, N>(row_of(job.x, source / 2, job.x_stride)), weight[source % 2]);
        }
        sum.write(y);
      });
}

/// One core gets more from main memory by many streams than by one.
inline constexpr size_t kStreams = 12;

/// Adds up to kStreams sources to y, reading them abreast.
template <class T>
JLSKETCH_INLINE void add_abreast(const Routing<T>& job, std::span<const uint32_t> sources, T* y) {
  const size_t count = sources.size();
  const T* x[kStreams];
  T weights[kStreams];
  for (size_t i = 0; i < count; ++i) {
    x[i] = row_of(job.x, sources[i] / 2, job.x_stride);
    weights[i] = sources[i] % 2 == 0 ? job.scale : -job.scale;
  }
  size_t at = 0;
  const auto add_spans = [&]<size_t N>() JLSKETCH_LAMBDA {
    constexpr size_t kSize = N == 0 ? 1 : N * kLanes<T>;
    for (; at + kSize <= job.width; at += kSize) {
      Span<T, N> sum(y + at);
      for (size_t i = 0; i < count; ++i) sum.add(Span<T, N>(x[i] + at), weights[i]);
      sum.write(y + at);
    }
  };
  add_spans.template operator()<2 * kVectorsPerCacheLine>();
  add_spans.template operator()<1>();
  add_spans.template operator()<0>();
}

template <class T>
void gather_wide(const Routing<T> job, const uint32_t* bundles, const uint32_t* end) {
  const auto add_line = [&](uint32_t line, const uint32_t* sources, size_t length) JLSKETCH_LAMBDA {
    const size_t abreast = ceil_div(length, ceil_div(length, kStreams));
    for (size_t first = 0; first < length; first += abreast) {
      add_abreast(job, {sources + first, std::min(abreast, length - first)},
                  row_of(job.y, line, job.y_stride));
    }
  };
  for_each_target(bundles, end, add_line);
}

/// Adds the terms of `Lines` lines in turn, since each addition waits for the one before.
template <size_t Lines, class T>
JLSKETCH_INLINE void add_terms(const T* terms, const uint32_t* first, size_t length, T* y,
                               ptrdiff_t y_stride) {
  const uint32_t* lines[Lines];
  T sums[Lines];
  unroll<Lines>([&](auto i) JLSKETCH_LAMBDA {
    lines[i] = first + i * (length + 1);
    sums[i] = *row_of(y, *lines[i], y_stride);
  });
  for (size_t at = 1; at <= length; ++at) {
    keep_scalar();
    unroll<Lines>([&](auto i) JLSKETCH_LAMBDA { sums[i] += terms[lines[i][at]]; });
  }
  unroll<Lines>([&](auto i) JLSKETCH_LAMBDA { *row_of(y, *lines[i], y_stride) = sums[i]; });
}

template <class T>
void gather_numbers(const Routing<T> job, const uint32_t* next, const uint32_t* end) {
  while (next < end) {
    const size_t length = *next++;
    size_t count = *next++;
    for (; count >= 4; count -= 4, next += 4 * (length + 1))
      add_terms<4>(job.x, next, length, job.y, job.y_stride);
    for (; count > 0; --count, next += length + 1)
      add_terms<1>(job.x, next, length, job.y, job.y_stride);
  }
}

template <class T>
void gather(const Routing<T>& job, const uint32_t* bundles, const uint32_t* end) {
  if (job.width == 1) return gather_numbers(job, bundles, end);
  if (job.width == kPerCacheLine<T>) return gather_spans<kVectorsPerCacheLine>(job, bundles, end);
  if (job.width != 2 * kPerCacheLine<T>) return gather_wide(job, bundles, end);
  gather_spans<2 * kVectorsPerCacheLine>(job, bundles, end);
}

}  // namespace jlsketch::JLSKETCH_TARGET
