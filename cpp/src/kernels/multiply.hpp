// Products with a dense matrix, whose cells are decoded as they are used.
#pragma once

#include "kernels/cells.hpp"

namespace jlsketch::JLSKETCH_TARGET {

/// The weights of vector V of a panel, from the cell that holds the panel's first output.
template <class T, size_t Width, size_t V, class Cell>
JLSKETCH_INLINE Vec<T> panel_weights(const Cell* cell, size_t strip_stride, size_t output) {
  constexpr size_t kOffset = V * kLanes<T>;
  const size_t lane = Width * kLanes<T> < kCellWidth ? output % kCellWidth : 0;
  return weights<T>(cell[kOffset / kCellWidth * strip_stride], lane + kOffset % kCellWidth);
}

/// Calls panel(width, first output) on panels of Widest vectors, then on ever narrower ones.
template <class T, size_t Widest, class Panel>
JLSKETCH_INLINE void for_each_panel(size_t outputs, const Panel& panel) {
  const size_t padded = round_up(outputs, kLanes<T>);
  size_t at = 0;
  unroll<exponent_of(Widest) + 1>([&](auto level) JLSKETCH_LAMBDA {
    constexpr size_t kWidth = Widest >> level;
    for (; at + kWidth * kLanes<T> <= padded; at += kWidth * kLanes<T>) {
      panel(std::integral_constant<size_t, kWidth>{}, at);
    }
  });
}

template <size_t Rows, size_t Width, class T, class Cell>
void multiply_panel(const Product<T>& job, Strips<const Cell> w, size_t row, size_t output) {
  const T* x[Rows];
  unroll<Rows>([&](auto r) JLSKETCH_LAMBDA { x[r] = row_of(job.x, row + r, job.x_stride); });
  const Cell* cells = w.cells + output / kCellWidth * w.stride;

  // Few sums would each wait for their last addition, so they take turns over the inputs. Panels
  // this narrow lie only at the end of the whole product, however that was cut into tasks.
  constexpr size_t kSums = Rows * Width;
  constexpr size_t kChains = Width <= 2 && kSums <= 4 ? std::min<size_t>(4, 8 / kSums) : 1;
  Vec<T> sums[kChains * kSums];
  unroll<kChains * kSums>([&](auto i) JLSKETCH_LAMBDA { sums[i] = Vec<T>(0); });
  const auto add_input = [&](size_t input, size_t chain) JLSKETCH_LAMBDA {
    Vec<T> weight[Width];
    unroll<Width>([&](auto v) JLSKETCH_LAMBDA {
      weight[v] = panel_weights<T, Width, v>(cells + input, w.stride, output);
    });
    unroll<kSums>([&](auto i) JLSKETCH_LAMBDA {
      Vec<T>& sum = sums[chain * kSums + i];
      sum = xsimd::fma(Vec<T>(x[i / Width][input]), weight[i % Width], sum);
    });
  };
  const size_t depth = job.depth;
  size_t input = 0;
  for (; input + kChains <= depth; input += kChains) {
    unroll<kChains>([&](auto chain) JLSKETCH_LAMBDA { add_input(input + chain, chain); });
  }
  for (; kChains > 1 && input < depth; ++input) add_input(input, 0);
  unroll<(kChains - 1) * kSums>([&](auto i)
                                    JLSKETCH_LAMBDA { sums[i % kSums] += sums[kSums + i]; });

  const Product<T> end = job;  // which stores cannot alias
  unroll<Rows * Width>([&](auto i) JLSKETCH_LAMBDA {
    T* y = row_of(end.y, row + i / Width, end.y_stride) + output + i % Width * kLanes<T>;
    const Vec<T> sum = sums[i] * (T{1} / kDecodedUnit<Cell>);
    store(y, (end.accumulate ? sum + load(y) : sum) * end.scale);
  });
}

template <size_t Rows, size_t Widest, class T, class Cell>
size_t multiply_rows(const Product<T>& job, Strips<const Cell> w, size_t row) {
  const size_t bytes = job.depth * sizeof(T);
  const size_t rows_a_panel = std::min(Rows, ceil_div(Rows * Widest * kLanes<T>, job.outputs));
  for (; row + Rows <= job.rows; row += Rows) {
    // Each panel fetches its part of the next rows, which come from main memory.
    const size_t count = std::min(Rows, job.rows - row - Rows);
    const T* next = row_of(job.x, count > 0 ? row + Rows : row, job.x_stride);
    Prefetcher prefetcher({reinterpret_cast<std::uintptr_t>(next),
                           job.x_stride * ptrdiff_t{sizeof(T)}, count, bytes});
    for_each_panel<T, Widest>(job.outputs, [&](auto width, size_t output) JLSKETCH_LAMBDA {
      for (size_t i = 0; i < rows_a_panel; ++i) prefetcher.finish_line();
      multiply_panel<Rows, width>(job, w, row, output);
    });
  }
  return row;
}

template <class T, class Cell>
void multiply(const Product<T>& job, Strips<const Cell> w) {
  constexpr size_t kWidth = kRegisters / 8;
  size_t row = multiply_rows<6, kWidth>(job, w, 0);
  row = multiply_rows<4, kWidth>(job, w, row);
  row = multiply_rows<2, 2 * kWidth>(job, w, row);
  multiply_rows<1, 8>(job, w, row);
}

template <class T, class Cell>
void add_columns(const Entry<T>* entries, const Cell* const* cells, size_t count,
                 size_t strip_stride, T* y, ptrdiff_t y_stride, size_t outputs) {
  for (size_t begin = 0, end = 0; begin < count; begin = end) {
    while (end < count && entries[end].vector == entries[begin].vector) ++end;
    T* row = row_of(y, entries[begin].vector, y_stride);
    for_each_panel<T, 8>(outputs, [&](auto width, size_t output) JLSKETCH_LAMBDA {
      constexpr size_t kWidth = width;
      Vec<T> sums[kWidth];
      unroll<kWidth>([&](auto v) JLSKETCH_LAMBDA { sums[v] = load(row + output + v * kLanes<T>); });
      for (size_t i = begin; i < end; ++i) {
        const Vec<T> value(entries[i].value / kDecodedUnit<Cell>);
        const Cell* cell = cells[i] + output / kCellWidth * strip_stride;
        unroll<kWidth>([&](auto v) JLSKETCH_LAMBDA {
          sums[v] =
              xsimd::fma(value, panel_weights<T, kWidth, v>(cell, strip_stride, output), sums[v]);
        });
      }
      unroll<kWidth>([&](auto v) JLSKETCH_LAMBDA { store(row + output + v * kLanes<T>, sums[v]); });
    });
  }
}

}  // namespace jlsketch::JLSKETCH_TARGET
