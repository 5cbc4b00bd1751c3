// Products with a sign matrix, by additions alone. A table holds every signed sum of a few inputs,
// so one load and one addition give an output all of their terms. The tables of one round fit the
// L1 cache, and one 64-bit code an output picks an entry of each.
#pragma once

#include "kernels/simd.hpp"

namespace jlsketch::JLSKETCH_TARGET {

/// An entry's number has one digit an input: its cell's two bits or, without zeros, its sign.
template <bool Zeros>
struct Tables {
  static constexpr size_t kDigitBits = Zeros ? 2 : 1;
  static constexpr size_t kInputs = Zeros ? 3 : 5;  // 27 or 32 sums
  static constexpr size_t kEntryBits = kInputs * kDigitBits;
  static constexpr size_t kRound = inputs_per_round(Zeros);
  static constexpr size_t kCount = kRound / kInputs;
  // With zeros some numbers are unused, and the odd stride spreads the others over the cache.
  static constexpr size_t kStride = Zeros ? 71 : 32;

  /// Each half of a code holds 30 bits of digits, above two spare ones.
  static constexpr size_t shift(size_t table) {
    return 2 + table * kEntryBits + (table < kCount / 2 ? 0 : 2);
  }
};

template <bool Zeros>
void encode_as(Strips<const SignCell> w, size_t depth, size_t outputs, uint64_t* codes) {
  using Layout = Tables<Zeros>;
  constexpr size_t kSize = kLanes<uint32_t>;
  const size_t padded = round_up(outputs, kCellWidth);
  for (size_t first = 0; first < depth; first += Layout::kRound, codes += padded) {
    for (size_t output = 0; output < padded; output += kSize) {
      const SignCell* cells = w.cells + output / kCellWidth * w.stride + first;
      const size_t inputs = depth - first;
      Words halves[2] = {Words(0), Words(0)};
      for (size_t i = 0; i < Layout::kRound / 2; ++i) {
        unroll<2>([&](auto half) JLSKETCH_LAMBDA {
          const size_t input = i + half * Layout::kRound / 2;
          const Words field = top_fields<uint32_t, 2>(input < inputs ? cells[input].fields : 0,
                                                      output % kCellWidth);
          halves[half] = halves[half] >> Layout::kDigitBits | (Zeros ? field : field & 0x80000000U);
        });
      }
      const Words pairs[2] = {xsimd::zip_lo(halves[0], halves[1]),
                              xsimd::zip_hi(halves[0], halves[1])};
      std::memcpy(codes + output, static_cast<const void*>(pairs), sizeof(pairs));
    }
  }
}

inline void encode(Strips<const SignCell> w, bool zeros, size_t depth, size_t outputs,
                   uint64_t* codes) {
  (zeros ? encode_as<true> : encode_as<false>)(w, depth, outputs, codes);
}

/// Stores `sum` plus every signed sum of the first Left inputs, at the entries that Prefix starts.
template <bool Zeros, size_t Left, size_t Prefix, class T, size_t N>
JLSKETCH_INLINE void fill_table(const Vec<T> (&x)[N], Vec<T> sum, T* table) {
  if constexpr (Left == 0) {
    store(table + Prefix * kPerCacheLine<T>, sum);
  } else {
    constexpr size_t kFirst = Prefix << Tables<Zeros>::kDigitBits;
    if constexpr (Zeros) fill_table<Zeros, Left - 1, kFirst>(x, sum, table);
    fill_table<Zeros, Left - 1, kFirst + (Zeros ? 1 : 0)>(x, sum + x[Left - 1], table);
    fill_table<Zeros, Left - 1, kFirst + (Zeros ? 3 : 1)>(x, sum - x[Left - 1], table);
  }
}

template <bool Zeros, class T>
void look_up_as(const Product<T> job, const uint64_t* codes) {
  using Layout = Tables<Zeros>;
  constexpr size_t kLine = kPerCacheLine<T>;
  constexpr size_t kWidth = kLine / kLanes<T>;
  alignas(64) T tables[Layout::kCount][Layout::kStride * kLine];
  Prefetcher prefetcher(job.upcoming);
  const SpareAdder<T> spare;
  const size_t padded = round_up(job.outputs, kCellWidth);

  for (size_t first = 0; first < job.depth; first += Layout::kRound, codes += padded) {
    for (size_t table = 0; table < Layout::kCount; ++table) {
      for (size_t lane = 0; lane < kLine; lane += kLanes<T>) {
        const T* lines = job.x + (first + table * Layout::kInputs) * kLine + lane;
        Vec<T> x[Layout::kInputs];
        unroll<Layout::kInputs>([&](auto i) JLSKETCH_LAMBDA { x[i] = load(lines + i * kLine); });
        fill_table<Zeros, Layout::kInputs, 0>(x, Vec<T>(0), &tables[table][lane]);
      }
    }

    const auto add_to = [&](size_t output, bool accumulate, bool scaled) JLSKETCH_LAMBDA {
      const uint64_t code = codes[output];
      T* y = job.y + output * kLine;
      Vec<T> sums[2][kWidth];  // two chains, since each addition waits for the one before
      unroll<Layout::kCount>([&](auto table) JLSKETCH_LAMBDA {
        // A rotation and a mask give the entry's offset in bytes, in two instructions.
        constexpr int kTurn = static_cast<int>(Layout::shift(table)) - std::countr_zero(kCacheLine);
        const size_t offset =
            std::rotr(code, kTurn) & ((1U << Layout::kEntryBits) - 1) * kCacheLine;
        const auto* entry =
            reinterpret_cast<const T*>(reinterpret_cast<const std::byte*>(tables[table]) + offset);
        unroll<kWidth>([&](auto v) JLSKETCH_LAMBDA {
          const Vec<T> term = load(entry + v * kLanes<T>);
          Vec<T>& sum = sums[table % 2][v];
          sum = table < 2 ? term : table % 2 == 0 ? sum + term : spare.add(sum, term);
        });
      });
      unroll<kWidth>([&](auto v) JLSKETCH_LAMBDA {
        Vec<T> sum = sums[0][v] + sums[1][v];
        if (accumulate) sum += load(y + v * kLanes<T>);
        store(y + v * kLanes<T>, scaled ? sum * job.scale : sum);
      });
    };
    const auto add_entries = [&](bool accumulate, bool scaled) JLSKETCH_LAMBDA {
      size_t output = 0;
      for (; output + 4 <= job.outputs; output += 4) {
        prefetcher.step();
        unroll<4>([&](auto i) JLSKETCH_LAMBDA { add_to(output + i, accumulate, scaled); });
      }
      for (; output < job.outputs; ++output) add_to(output, accumulate, scaled);
    };
    const bool accumulate = job.accumulate || first > 0;
    const bool scaled = job.scale != 1 && first + Layout::kRound >= job.depth;
    if (accumulate && !scaled) {
      add_entries(true, false);  // nearly every round, so it gets a loop without branches
    } else {
      add_entries(accumulate, scaled);
    }
  }
}

template <class T>
void look_up(const Product<T>& job, bool zeros, const uint64_t* codes) {
  (zeros ? look_up_as<true, T> : look_up_as<false, T>)(job, codes);
}

}  // namespace jlsketch::JLSKETCH_TARGET
