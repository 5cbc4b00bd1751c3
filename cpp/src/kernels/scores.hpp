// Exact scores of queries against rows. Distances are summed from differences, so nothing cancels.
#pragma once

#include "kernels/simd.hpp"

namespace jlsketch::JLSKETCH_TARGET {

/// The pairs scored at once: enough to hide the latency of a multiply-add, and whole vectors.
template <class T>
inline constexpr size_t kPairs = std::max<size_t>(8, kLanes<T>);

/// Four queries' pieces of this many bytes stay in the L1 cache while the rows pass by.
inline constexpr size_t kScoredBytes = 2048;

/// Leaves the total of v[i] in lane i % lanes of v[i / lanes]. All totals are summed in one order.
template <class T>
JLSKETCH_INLINE void sum_each(Vec<T> (&v)[kPairs<T>]) {
  unroll<exponent_of(kLanes<T>)>([&](auto level) JLSKETCH_LAMBDA {
    constexpr size_t kRun = size_t{1} << level;
    unroll<kPairs<T> / 2 / kRun>([&](auto i) JLSKETCH_LAMBDA {
      v[i] = shuffle<Halves<kRun, false>>(v[2 * i], v[2 * i + 1]) +
             shuffle<Halves<kRun, true>>(v[2 * i], v[2 * i + 1]);
    });
  });
}

template <bool Narrow, class T>
JLSKETCH_INLINE Vec<T> load_stored(const T* row, size_t at) {
  if constexpr (Narrow) {
    return load_halves(reinterpret_cast<const std::uint16_t*>(row) + at);
  } else {
    return load(row + at);
  }
}

/// All bits set in the last `count` lanes, and none in the others.
template <class T>
JLSKETCH_INLINE Vec<T> last_lanes(size_t count) {
  alignas(64) T lanes[kLanes<T>];
  for (size_t i = 0; i < kLanes<T>; ++i) lanes[i] = static_cast<T>(kLanes<T> - i);
  return xsimd::bitwise_cast(load(lanes) <= static_cast<T>(count));
}

/// Scores Queries queries from `first` on. Past the last query or row, that one is repeated.
template <size_t Queries, bool Products, bool Narrow = false, class T>
void score_queries(const Scoring<T>& job, size_t first, Prefetcher& prefetcher) {
  constexpr size_t kRows = kPairs<T> / Queries;
  const T* queries[Queries];
  unroll<Queries>([&](auto q) JLSKETCH_LAMBDA {
    queries[q] = job.queries[std::min(first + q, job.query_count - 1)];
  });
  const size_t groups = ceil_div(job.row_count, kRows);
  alignas(64) T totals[kMostScored / kRows][kPairs<T>];
  // A row's last vector ends where the row does, so it may overlap the one before.
  const Vec<T> unread = last_lanes<T>(job.width % kLanes<T>);

  for (size_t begin = 0; begin < job.width; begin += kScoredBytes / sizeof(T)) {
    const size_t end = std::min(job.width, begin + kScoredBytes / sizeof(T));
    for (size_t group = 0; group < groups; ++group) {
      if constexpr (Queries > 1) prefetcher.advance();
      const T* rows[kRows];
      unroll<kRows>([&](auto r) JLSKETCH_LAMBDA {
        rows[r] = job.rows[std::min(group * kRows + r, job.row_count - 1)];
      });
      Vec<T> sums[kPairs<T>];
      unroll<kPairs<T>>([&](auto i) JLSKETCH_LAMBDA { sums[i] = Vec<T>(0); });
      const auto add_vector = [&](size_t at, const auto& kept) JLSKETCH_LAMBDA {
        if constexpr (Queries == 1) prefetcher.advance();
        Vec<T> query[Queries];
        unroll<Queries>([&](auto q) JLSKETCH_LAMBDA { query[q] = kept(load(queries[q] + at)); });
        unroll<kRows>([&](auto r) JLSKETCH_LAMBDA {
          Vec<T> row = kept(load_stored<Narrow>(rows[r], at));
          if constexpr (Queries > 1) keep_in_order(row);  // so that it is loaded only once
          unroll<Queries>([&](auto q) JLSKETCH_LAMBDA {
            Vec<T>& sum = sums[q * kRows + r];
            const Vec<T> gap = query[q] - row;
            sum = Products ? xsimd::fnma(query[q], row, sum) : xsimd::fma(gap, gap, sum);
          });
        });
      };
      size_t at = begin;
      for (; at + kLanes<T> <= end; at += kLanes<T>) {
        add_vector(at, [](Vec<T> v) JLSKETCH_LAMBDA { return v; });
      }
      if (at < end) {
        add_vector(end - kLanes<T>, [&](Vec<T> v) JLSKETCH_LAMBDA { return v & unread; });
      }
      sum_each(sums);
      unroll<kPairs<T> / kLanes<T>>([&](auto v) JLSKETCH_LAMBDA {
        T* total = totals[group] + v * kLanes<T>;
        store(total, begin == 0 ? sums[v] : sums[v] + load(total));
      });
    }
  }

  for (size_t q = 0; q < std::min(Queries, job.query_count - first); ++q) {
    T* scores = job.scores + (first + q) * job.stride;
    for (size_t group = 0; group < groups; ++group) {
      std::memcpy(scores + group * kRows, totals[group] + q * kRows, kRows * sizeof(T));
    }
  }
}

template <bool Products, class T>
void score_all(const Scoring<T>& job) {
  const size_t steps = ceil_div(job.query_count * job.row_count, kPairs<T>) *
                       ceil_div(job.width * sizeof(T), kScoredBytes);
  // One query waits for memory, so it fetches as evenly as it reads.
  const size_t read_a_step = kPairs<T> * sizeof(Vec<T>) / (job.halves ? 2 : 1);
  const bool singly = job.query_count == 1 || job.halves;
  Prefetcher prefetcher(job.upcoming, singly ? read_a_step : ceil_div(job.upcoming.bytes, steps));
  size_t first = 0;
  if constexpr (std::is_same_v<T, float>) {
    for (; job.halves && first < job.query_count; ++first) {
      score_queries<1, Products, true>(job, first, prefetcher);
    }
  }
  for (; first + 2 <= job.query_count; first += 4) {
    score_queries<4, Products>(job, first, prefetcher);
  }
  if (first < job.query_count) score_queries<1, Products>(job, first, prefetcher);
}

template <class T>
void score(const Scoring<T>& job) {
  job.products ? score_all<true>(job) : score_all<false>(job);
}

inline void fetch(std::uintptr_t first, size_t bytes) {
  Prefetcher({first, 0, 1, bytes}).finish_line();
}

template <class T>
void square_terms(T* squares, size_t count, bool invert, T factor) {
  using Limits = std::numeric_limits<T>;
  constexpr T kLeast = Limits::min() / Limits::epsilon();
  constexpr T kMost = Limits::max() / 4;
  constexpr T kUnknown = Limits::quiet_NaN();
  for (size_t at = 0; at < count; at += kLanes<T>) {
    const Vec<T> square = load(squares + at);
    const Vec<T> term = invert ? divide(Vec<T>(1), square_root(square)) : square * factor;
    const auto reliable = square >= (invert ? kLeast : 0) && square <= kMost;
    store(squares + at, xsimd::select(reliable, term, Vec<T>(kUnknown)));
  }
}

/// It reads whole vectors.
template <class T>
size_t select_scores(const T* scores, size_t count, T limit, uint32_t* places) {
  size_t found = 0;
  for (size_t at = 0; at < count; at += kLanes<T>) {
    if (xsimd::all(load(scores + at) > limit)) continue;
    for (size_t i = at; i < std::min(count, at + kLanes<T>); ++i) {
      places[found] = static_cast<uint32_t>(i);
      found += scores[i] > limit ? 0 : 1;
    }
  }
  return found;
}

}  // namespace jlsketch::JLSKETCH_TARGET
