// Scans the signs of codes. One byte shuffle looks up four signs of many rows in a query's table,
// as in the fast scan of André, Kermarrec and Le Scouarnec (2015).
#pragma once

#include "kernels/simd.hpp"

namespace jlsketch::JLSKETCH_TARGET {

using Shorts = Vec<std::int16_t>;

/// The vectors that span a block.
inline constexpr size_t kSpan = kBlockRows / Bytes::size;

/// Adds some sections of one block to the penalties of Queries queries.
template <size_t Queries>
JLSKETCH_INLINE void add_sections(SignRun run, size_t block, Range sections,
                                  const std::uint8_t* const* tables, BlockPenalties* sums) {
  // With few registers, the block is covered in several passes.
  constexpr size_t kWidth = std::min(kSpan, kRegisters / 2 / Queries);
  for (size_t section = sections.begin; section < sections.end; ++section) {
    const std::uint8_t* signs = run.signs + (section * run.blocks + block) * kSectionBytes;
    for (size_t first = 0; first < kSpan; first += kWidth) {
      Bytes partial[Queries * kWidth];
      unroll<kSectionSigns / 8>([&](auto byte) JLSKETCH_LAMBDA {
        const std::uint8_t* line = signs + byte * kBlockRows + first * Bytes::size;
        Bytes nibbles[2][kWidth];
        unroll<kWidth>([&](auto v) JLSKETCH_LAMBDA {
          const Bytes both = load(line + v * Bytes::size);
          const auto shifted = xsimd::bitwise_cast<std::uint16_t>(both) >> 4;
          nibbles[0][v] = both & 15;
          nibbles[1][v] = xsimd::bitwise_cast<std::uint8_t>(shifted) & 15;
        });
        unroll<2 * Queries * kWidth>([&](auto i) JLSKETCH_LAMBDA {
          constexpr size_t kHalf = i / (Queries * kWidth);
          constexpr size_t kSum = i % (Queries * kWidth);
          const std::uint8_t* table =
              tables[kSum / kWidth] + section * kSectionTableBytes + (2 * byte + kHalf) * 16;
          const Bytes penalty = look_up_bytes(table, nibbles[kHalf][kSum % kWidth]);
          partial[kSum] = byte == 0 && kHalf == 0 ? penalty : partial[kSum] + penalty;
          keep_in_order(partial[kSum]);
        });
      });
      unroll<Queries * kWidth>([&](auto i) JLSKETCH_LAMBDA {
        std::int16_t* even = &sums[i / kWidth].of[(first + i % kWidth) * Shorts::size];
        std::int16_t* odd = even + kBlockRows / 2;
        const auto pairs = xsimd::bitwise_cast<std::uint16_t>(partial[i]);
        store(even, load(even) + xsimd::bitwise_cast<std::int16_t>(pairs & 255));
        store(odd, load(odd) + xsimd::bitwise_cast<std::int16_t>(pairs >> 8));
      });
    }
  }
}

JLSKETCH_INLINE Shorts least_of(const BlockPenalties& sums) {
  Shorts least = load(sums.of.data());
  unroll<2 * kSpan - 1>([&](auto v) JLSKETCH_LAMBDA {
    least = xsimd::min(least, load(&sums.of[(v + 1) * Shorts::size]));
  });
  return least;
}

JLSKETCH_INLINE std::int16_t least_lane(Shorts v) {
  unroll<exponent_of(Words::size)>([&](auto level) JLSKETCH_LAMBDA {
    const Vec<float> pairs = xsimd::bitwise_cast<float>(v);
    v = xsimd::min(v,
                   xsimd::bitwise_cast<std::int16_t>(shuffle<Partner<1U << level>>(pairs, pairs)));
  });
  const uint32_t pair = xsimd::bitwise_cast<uint32_t>(v).first();
  return static_cast<std::int16_t>(std::min(pair & 0xFFFFU, pair >> 16U));
}

JLSKETCH_INLINE bool any_within(const BlockPenalties& sums, std::int16_t limit) {
  return !xsimd::all(least_of(sums) > limit);
}

JLSKETCH_INLINE void clear(BlockPenalties& sums) {
  unroll<2 * kSpan>([&](auto v) JLSKETCH_LAMBDA { store(&sums.of[v * Shorts::size], Shorts(0)); });
}

JLSKETCH_INLINE void prefetch_block(SignRun run, size_t block, Range sections) {
  for (size_t section = sections.begin; section < sections.end; ++section) {
    const auto offset = static_cast<ptrdiff_t>((section * run.blocks + block) * kSectionBytes);
    unroll<kSectionBytes / kCacheLine>([&](auto line) JLSKETCH_LAMBDA {
      prefetch(run.signs, offset + static_cast<ptrdiff_t>(line * kCacheLine));
    });
  }
}

inline void add_penalties(SignRun run, Range sections, const std::uint8_t* tables,
                          BlockPenalties* sums, BlockLimits& least) {
  for (size_t block = 0; block < run.blocks; ++block) {
    add_sections<1>(run, block, sections, &tables, sums + block);
    least[block] = least_lane(least_of(sums[block]));
  }
}

/// A block whose prefix has a row within the limit.
struct OpenBlock {
  BlockPenalties sums;
  SignQuery* query;
  size_t block;
};

inline void finish_block(SignRun run, Range rest, OpenBlock& open) {
  SignQuery& query = *open.query;
  add_sections<1>(run, open.block, rest, &query.tables, &open.sums);
  const std::int16_t limit = query.limits[open.block];
  if (!any_within(open.sums, limit)) return;
  uint64_t slots = 0;
  unroll<2 * kSpan>([&](auto v) JLSKETCH_LAMBDA {
    slots |= (load(&open.sums.of[v * Shorts::size]) <= limit).mask() << v * Shorts::size;
  });
  for (; slots != 0; slots &= slots - 1) {
    const auto slot = static_cast<size_t>(std::countr_zero(slots));
    query.hits[query.hit_count++] = {static_cast<std::uint16_t>(open.block * kBlockRows + slot),
                                     open.sums.of[slot]};
  }
}

template <size_t Queries>
void scan_signs_for(SignRun run, size_t prefix, size_t sections, SignQuery* queries) {
  const std::uint8_t* tables[Queries];
  unroll<Queries>([&](auto q) JLSKETCH_LAMBDA { tables[q] = queries[q].tables; });
  // Open blocks wait a little, while the rest of their signs is fetched.
  constexpr size_t kWaiting = 16;
  OpenBlock open[kWaiting + Queries];
  size_t count = 0;
  const auto finish = [&] {
    for (size_t i = 0; i < count; ++i) finish_block(run, {prefix, sections}, open[i]);
    count = 0;
  };
  for (size_t block = 0; block < run.blocks; ++block) {
    bool wanted = false;
    unroll<Queries>([&](auto q)
                        JLSKETCH_LAMBDA { wanted |= queries[q].prefix_limits[block] >= 0; });
    if (!wanted) continue;
    if constexpr (Queries == 1) prefetch_block(run, block + 2, {0, prefix});
    BlockPenalties sums[Queries];
    unroll<Queries>([&](auto q) JLSKETCH_LAMBDA { clear(sums[q]); });
    add_sections<Queries>(run, block, {0, prefix}, tables, sums);
    for (size_t q = 0; q < Queries; ++q) {
      if (!any_within(sums[q], queries[q].prefix_limits[block])) continue;
      open[count++] = {sums[q], queries + q, block};
      prefetch_block(run, block, {prefix, std::min(sections, prefix + 4)});
    }
    if (count >= kWaiting) finish();
  }
  finish();
}

inline void scan_signs(SignRun run, size_t prefix, size_t sections, SignQuery* queries,
                       size_t count) {
  unroll<kQueriesScanned>([&](auto i) {
    if (count == i + 1) scan_signs_for<i + 1>(run, prefix, sections, queries);
  });
}

inline void block_limits(const BlockBounds& bounds, BlockLimits& limits) {
  using Floats = Vec<float>;
  constexpr float kEveryRow = 32767;
  alignas(64) std::int32_t whole[kRunBlocks];
  for (size_t at = 0; at < kRunBlocks; at += kLanes<float>) {
    const Floats cosine = (load(bounds.least_base + at) + bounds.shift) *
                          load(bounds.inverse_norm + at) * bounds.gain;
    const Floats alignment = load(bounds.least_alignment + at);
    const Floats spread = (1 - alignment * alignment) * xsimd::max(1 - cosine * cosine, Floats(0));
    const Floats least =
        alignment * cosine - square_root(spread * bounds.row_variance + bounds.table_variance);
    Floats limit = xsimd::clip(bounds.best_penalty - least * bounds.penalty_slope, Floats(-1),
                               Floats(kEveryRow));
    limit = xsimd::select(cosine > 1, Floats(-1), limit);
    limit = xsimd::select(cosine >= 0, limit, Floats(kEveryRow));  // NaN too
    store(whole + at, xsimd::to_int(limit));
  }
  for (size_t i = 0; i < kRunBlocks; ++i) limits[i] = static_cast<std::int16_t>(whole[i]);
}

}  // namespace jlsketch::JLSKETCH_TARGET
