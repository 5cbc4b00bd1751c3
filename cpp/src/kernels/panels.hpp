// Products of dense or sparse rows, and of their transposes, with a panel of vectors.
#pragma once

#include "kernels/simd.hpp"

namespace jlsketch::JLSKETCH_TARGET {

template <class T>
inline constexpr size_t kPanelVectors = kPerCacheLine<T> / kLanes<T>;

/// A matrix at any strides, whose lines are each multiplied by a whole panel.
template <class T>
struct Lines {
  const T* first;
  ptrdiff_t line_stride;
  ptrdiff_t step_stride;
  size_t count;
  size_t steps;
  ptrdiff_t ahead;
};

/// c += a b, for as many groups of Count lines as are left from `line` on.
template <size_t Count, bool Fetches, class T>
size_t add_lines(const Lines<T>& a, size_t line, const T* b, T* c) {
  constexpr size_t kVectors = kPanelVectors<T>;
  const ptrdiff_t line_stride = Fetches ? 1 : a.line_stride;
  const ptrdiff_t step_stride = Fetches ? a.step_stride : 1;
  const size_t steps = a.steps;
  const ptrdiff_t ahead = a.ahead;
  for (; line + Count <= a.count; line += Count) {
    const T* first = row_of(a.first, line, line_stride);
    T* out = c + line * kPerCacheLine<T>;
    Vec<T> sums[Count * kVectors];
    unroll<Count * kVectors>([&](auto i) JLSKETCH_LAMBDA { sums[i] = Vec<T>(0); });
    for (size_t step = 0; step < steps; ++step) {
      const T* entries = row_of(first, step, step_stride);
      if constexpr (Fetches) prefetch(entries, ahead);
      Vec<T> panel[kVectors];
      unroll<kVectors>([&](auto v) JLSKETCH_LAMBDA {
        panel[v] = load(b + step * kPerCacheLine<T> + v * kLanes<T>);
      });
      unroll<Count * kVectors>([&](auto i) JLSKETCH_LAMBDA {
        const Vec<T> entry(*row_of(entries, i / kVectors, line_stride));
        sums[i] = xsimd::fma(entry, panel[i % kVectors], sums[i]);
      });
    }
    unroll<Count * kVectors>([&](auto i) JLSKETCH_LAMBDA {
      store(out + i * kLanes<T>, load(out + i * kLanes<T>) + sums[i]);
    });
  }
  return line;
}

/// With Transposed, the lines are columns.
template <bool Transposed, class T>
void add_all_lines(const Lines<T>& a, const T* b, T* c) {
  // Twelve sums hide the latency of a multiply-add, and leave registers for the operands.
  constexpr size_t kCount = kPanelVectors<T> == 4 ? 2 : 12 / kPanelVectors<T>;
  add_lines<1, Transposed>(a, add_lines<kCount, Transposed>(a, 0, b, c), b, c);
}

template <size_t Count, class T>
size_t add_dots(const DenseRows<T>& a, size_t row, const T* v, T* y) {
  const size_t whole = a.width / kLanes<T> * kLanes<T>;
  for (; row + Count <= a.count; row += Count) {
    const T* first = row_of(a.first, row, a.stride);
    Vec<T> sums[Count];
    unroll<Count>([&](auto r) JLSKETCH_LAMBDA { sums[r] = Vec<T>(0); });
    for (size_t at = 0; at < whole; at += kLanes<T>) {
      unroll<Count>([&](auto r) JLSKETCH_LAMBDA {
        sums[r] = xsimd::fma(load(row_of(first, r, a.stride) + at), load(v + at), sums[r]);
      });
    }
    T totals[Count];
    unroll<Count>([&](auto r) JLSKETCH_LAMBDA { totals[r] = xsimd::reduce_add(sums[r]); });
    for (size_t at = whole; at < a.width; ++at) {
      keep_scalar();
      unroll<Count>([&](auto r)
                        JLSKETCH_LAMBDA { totals[r] += row_of(first, r, a.stride)[at] * v[at]; });
    }
    unroll<Count>([&](auto r) JLSKETCH_LAMBDA { y[row + r] += totals[r]; });
  }
  return row;
}

template <size_t Count, class T>
size_t add_multiples(const DenseRows<T>& given, size_t row, const T* y, T* z) {
  const DenseRows<T> a = given;  // which stores cannot alias
  const size_t whole = a.width / kLanes<T> * kLanes<T>;
  for (; row + Count <= a.count; row += Count) {
    const T* first = row_of(a.first, row, a.stride);
    Vec<T> factors[Count];
    unroll<Count>([&](auto r) JLSKETCH_LAMBDA { factors[r] = Vec<T>(y[row + r]); });
    for (size_t at = 0; at < whole; at += kLanes<T>) {
      Vec<T> sum(0);
      unroll<Count>([&](auto r) JLSKETCH_LAMBDA {
        const T* entries = row_of(first, r, a.stride) + at;
        if (r % 2 == at / kLanes<T> % 2 || kPanelVectors<T> == 1) prefetch(entries, a.ahead);
        sum = xsimd::fma(load(entries), factors[r], sum);
      });
      store(z + at, load(z + at) + sum);
    }
    for (size_t at = whole; at < a.width; ++at) {
      keep_scalar();
      T sum = 0;
      unroll<Count>([&](auto r)
                        JLSKETCH_LAMBDA { sum += row_of(first, r, a.stride)[at] * y[row + r]; });
      z[at] += sum;
    }
  }
  return row;
}

template <class T>
void dense_forward(const DenseRows<T>& a, size_t panel_width, const T* v, T* y) {
  if (panel_width > 1)
    return add_all_lines<false, T>({a.first, a.stride, 1, a.count, a.width, 0}, v, y);
  add_dots<1>(a, add_dots<6>(a, 0, v, y), v, y);
}

template <class T>
void dense_backward(const DenseRows<T>& a, size_t panel_width, const T* y, T* z) {
  if (panel_width > 1) {
    return add_all_lines<true, T>({a.first, 1, a.stride, a.width, a.count, a.ahead}, y, z);
  }
  add_multiples<1>(a, add_multiples<6>(a, 0, y, z), y, z);
}

template <class T, class Index>
void gather_panel(const SparseRows<T>& given, const Index* columns, const T* v, T* y) {
  constexpr size_t kVectors = kPanelVectors<T>;
  constexpr size_t kChains = kVectors == 4 ? 2 : 4;
  const SparseRows<T> a = given;
  for (size_t row = 0; row < a.count; ++row, y += kPerCacheLine<T>) {
    Vec<T> sums[kChains * kVectors];
    unroll<kChains * kVectors>([&](auto i) JLSKETCH_LAMBDA {
      sums[i] = i < kVectors ? load(y + i * kLanes<T>) : Vec<T>(0);
    });
    const auto add = [&](size_t entry, size_t chain) JLSKETCH_LAMBDA {
      const T* line = v + static_cast<size_t>(columns[entry]) * kPerCacheLine<T>;
      unroll<kVectors>([&](auto i) JLSKETCH_LAMBDA {
        Vec<T>& sum = sums[chain * kVectors + i];
        sum = xsimd::fma(Vec<T>(a.values[entry]), load(line + i * kLanes<T>), sum);
      });
    };
    size_t entry = a.starts[row];
    const size_t end = a.starts[row + 1];
    for (; entry + kChains <= end; entry += kChains) {
      unroll<kChains>([&](auto chain) JLSKETCH_LAMBDA { add(entry + chain, chain); });
    }
    for (; entry < end; ++entry) add(entry, 0);
    unroll<(kChains - 1) * kVectors>(
        [&](auto i) JLSKETCH_LAMBDA { sums[i % kVectors] += sums[kVectors + i]; });
    unroll<kVectors>([&](auto i) JLSKETCH_LAMBDA { store(y + i * kLanes<T>, sums[i]); });
  }
}

template <class T, class Index>
void scatter_panel(const SparseRows<T>& given, const Index* columns, const T* y, T* z) {
  constexpr size_t kVectors = kPanelVectors<T>;
  const SparseRows<T> a = given;
  for (size_t row = 0; row < a.count; ++row, y += kPerCacheLine<T>) {
    Vec<T> factors[kVectors];
    unroll<kVectors>([&](auto i) JLSKETCH_LAMBDA { factors[i] = load(y + i * kLanes<T>); });
    for (size_t entry = a.starts[row], end = a.starts[row + 1]; entry < end; ++entry) {
      T* line = z + static_cast<size_t>(columns[entry]) * kPerCacheLine<T>;
      const Vec<T> value(a.values[entry]);
      unroll<kVectors>([&](auto i) JLSKETCH_LAMBDA {
        store(line + i * kLanes<T>, xsimd::fma(value, factors[i], load(line + i * kLanes<T>)));
      });
    }
  }
}

/// For one vector, each entry needs a load of its own, so there is nothing to vectorise.
template <bool Forward, class T, class Index>
void sparse_by(const SparseRows<T> a, const Index* columns, size_t panel_width, const T* from,
               T* to) {
  if (panel_width > 1) {
    return Forward ? gather_panel(a, columns, from, to) : scatter_panel(a, columns, from, to);
  }
  for (size_t row = 0; row < a.count; ++row) {
    constexpr size_t kChains = 4;
    T sums[kChains] = {};
    const T factor = Forward ? 0 : from[row];
    const auto add = [&](size_t entry, size_t chain) JLSKETCH_LAMBDA {
      keep_scalar();
      if constexpr (Forward) {
        sums[chain] += a.values[entry] * from[columns[entry]];
      } else {
        to[columns[entry]] += a.values[entry] * factor;
      }
    };
    size_t entry = a.starts[row];
    const size_t end = a.starts[row + 1];
    for (; entry + kChains <= end; entry += kChains) {
      unroll<kChains>([&](auto chain) JLSKETCH_LAMBDA { add(entry + chain, chain); });
    }
    for (; entry < end; ++entry) add(entry, 0);
    if constexpr (Forward) to[row] += (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
}

template <bool Forward, class T>
void sparse_product(const SparseRows<T>& a, size_t panel_width, const T* from, T* to) {
  if (a.wide_columns) {
    return sparse_by<Forward>(a, static_cast<const uint64_t*>(a.columns), panel_width, from, to);
  }
  sparse_by<Forward>(a, static_cast<const uint32_t*>(a.columns), panel_width, from, to);
}

}  // namespace jlsketch::JLSKETCH_TARGET
