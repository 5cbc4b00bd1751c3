// Products with a sign matrix, by additions alone. A table holds every signed sum of a few inputs,
// so one load and one addition give an output all of their terms. A round uses six tables, which
// fit the L1 cache, and one 32-bit code an output picks an entry of each.
#pragma once

#include "kernels/simd.hpp"

namespace jlsketch::JLSKETCH_TARGET {

inline constexpr uint32_t kEntryBits = 5;
inline constexpr size_t kEntries = size_t{1} << kEntryBits;

/// An entry's number has one digit an input: 0, 1 for +, - or, with zeros, 0, 1, 2 for 0, +, -.
template <class Cell>
inline constexpr uint32_t kBase = std::is_same_v<Cell, SignCell> ? 2 : 3;

template <class Cell>
void encode(Strips<const Cell> w, size_t depth, size_t outputs, uint32_t* codes) {
  constexpr size_t kSize = kLanes<uint32_t>;
  static constexpr auto kPlaces = [] {
    std::array<uint32_t, kInputsPerCode<Cell>> places{};
    for (size_t i = 0; i < places.size(); ++i) {
      places[i] = i % Cell::kInputsPerTable == 0 ? 1U << kEntryBits * (i / Cell::kInputsPerTable)
                                                 : places[i - 1] * kBase<Cell>;
    }
    return places;
  }();
  const size_t padded = round_up(outputs, kCellWidth);
  for (size_t first = 0; first < depth; first += kPlaces.size(), codes += padded) {
    const size_t inputs = std::min(kPlaces.size(), depth - first);
    for (size_t output = 0; output < padded; output += kSize) {
      const Cell* cells = w.cells + output / kCellWidth * w.stride + first;
      const size_t lane = output % kCellWidth;
      Words code(0);
      for (size_t i = 0; i < inputs; ++i) {
        Words digit = keep(uint32_t{cells[i].minus} >> lane, Words(kPlaces[i]));
        if constexpr (kBase<Cell> == 3) {
          digit += keep(uint32_t{cells[i].nonzero} >> lane, Words(kPlaces[i]));
        }
        code += digit;
      }
      store(codes + output, code);
    }
  }
}

/// Stores `sum` plus every signed sum of the first Left inputs, from entry Number on.
template <class Cell, size_t Left, size_t Number, class T, size_t N>
JLSKETCH_INLINE void fill_table(const Vec<T> (&x)[N], Vec<T> sum, T* table) {
  if constexpr (Left == 0) {
    store(table + Number * kLookupVectors<T>, sum);
  } else {
    constexpr size_t kFirst = Number * kBase<Cell>;
    if constexpr (kBase<Cell> == 3) fill_table<Cell, Left - 1, kFirst>(x, sum, table);
    fill_table<Cell, Left - 1, kFirst + kBase<Cell> - 2>(x, sum + x[Left - 1], table);
    fill_table<Cell, Left - 1, kFirst + kBase<Cell> - 1>(x, sum - x[Left - 1], table);
  }
}

template <class T, class Cell>
void look_up(const Product<T>& product, const uint32_t* codes) {
  constexpr size_t kLine = kLookupVectors<T>;
  constexpr size_t kWidth = kLine / kLanes<T>;
  constexpr size_t kInputs = Cell::kInputsPerTable;
  const Product<T> job = product;  // which stores cannot alias
  alignas(64) T tables[kTablesPerCode][kEntries * kLine];

  for (size_t first = 0; first < job.depth; first += kInputsPerCode<Cell>) {
    for (size_t table = 0; table < kTablesPerCode; ++table) {
      for (size_t lane = 0; lane < kLine; lane += kLanes<T>) {
        const T* lines = job.x + (first + table * kInputs) * kLine + lane;
        Vec<T> x[kInputs];
        unroll<kInputs>([&](auto i) JLSKETCH_LAMBDA { x[i] = load(lines + i * kLine); });
        fill_table<Cell, kInputs, 0>(x, Vec<T>(0), &tables[table][lane]);
      }
    }

    const auto add_entries = [&](bool accumulate, bool scaled) JLSKETCH_LAMBDA {
      for (size_t output = 0; output < job.outputs; ++output) {
        const size_t code = codes[output];
        T* y = job.y + output * kLine;
        Vec<T> sums[kWidth];
        unroll<kTablesPerCode>([&](auto table) JLSKETCH_LAMBDA {
          const T* entry = &tables[table][(code >> kEntryBits * table) % kEntries * kLine];
          unroll<kWidth>([&](auto v) JLSKETCH_LAMBDA {
            const Vec<T> term = load(entry + v * kLanes<T>);
            sums[v] = table == 0 ? term : sums[v] + term;
          });
        });
        unroll<kWidth>([&](auto v) JLSKETCH_LAMBDA {
          if (accumulate) sums[v] += load(y + v * kLanes<T>);
          store(y + v * kLanes<T>, scaled ? sums[v] * job.scale : sums[v]);
        });
      }
    };
    const bool accumulate = job.accumulate || first > 0;
    const bool scaled = job.scale != 1 && first + kInputsPerCode<Cell> >= job.depth;
    if (accumulate && !scaled) {
      add_entries(true, false);  // nearly every round, so it gets a loop without branches
    } else {
      add_entries(accumulate, scaled);
    }
    codes += round_up(job.outputs, kCellWidth);
  }
}

}  // namespace jlsketch::JLSKETCH_TARGET
