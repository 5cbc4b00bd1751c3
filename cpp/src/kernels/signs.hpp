// Scans the signs of codes. One byte shuffle looks up four signs of many rows in a query's table,
// as in the fast scan of André, Kermarrec and Le Scouarnec (2015).
#pragma once

#include "kernels/simd.hpp"

namespace jlsketch::JLSKETCH_TARGET {

using Shorts = Vec<std::int16_t>;

/// The vectors that span a block.
inline constexpr size_t kSpan = kBlockRows / Bytes::size;

/// [i][signs] is bit i of a pattern of four signs.
inline constexpr auto kIsSet = [] {
  std::array<std::array<float, 16>, 4> bits{};
  for (size_t i = 0; i < 64; ++i) bits[i / 16][i % 16] = static_cast<float>(i % 16 >> i / 16 & 1U);
  return bits;
}();

inline void penalty_tables(const float* query, size_t groups, float per_size,
                           std::uint8_t* tables) {
  for_each_aligned({0, groups}, 16, [&](Range part) JLSKETCH_LAMBDA {
    alignas(64) std::int32_t whole[16 * 16];
    for (size_t group = 0; group < part.size(); ++group) {
      const float* s = query + 4 * (part.begin + group);
      for (size_t at = 0; at < 16; at += kLanes<float>) {
        Vec<float> penalty(0.5F);
        unroll<4>([&](auto i) JLSKETCH_LAMBDA {
          const Vec<float> step = Vec<float>(s[i]) * per_size;
          penalty += load(&kIsSet[i][at]) * step - xsimd::min(step, Vec<float>(0));
        });
        store(&whole[16 * group + at],
              xsimd::to_int(xsimd::min(penalty, Vec<float>(kMostPenalty))));
      }
    }
    std::uint8_t* own = tables + 16 * part.begin;
    for (size_t i = 0, count = 16 * part.size(); i < count; ++i)
      own[i] = static_cast<std::uint8_t>(whole[i]);
  });
}

/// Adds some sections of one block to the penalties of Queries queries.
template <size_t Queries>
JLSKETCH_INLINE void add_sections(const SignRun run, size_t block, Range sections,
                                  const std::uint8_t* const* tables, BlockPenalties* const* sums) {
  // With few registers, the block is covered in several passes.
  constexpr size_t kWidth = std::min(kSpan, kRegisters / 2 / Queries);
  for (size_t section = sections.begin; section < sections.end; ++section) {
    const std::uint8_t* signs = as_base(run.signs + (section * run.blocks + block) * kSectionBytes);
    const std::uint8_t* own[Queries];
    unroll<Queries>([&](auto q) JLSKETCH_LAMBDA {
      own[q] = as_base(tables[q] + section * kSectionTableBytes);
    });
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
          const std::uint8_t* table = own[kSum / kWidth] + (2 * byte + kHalf) * 16;
          const Bytes penalty = look_up_bytes(table, nibbles[kHalf][kSum % kWidth]);
          partial[kSum] = byte == 0 && kHalf == 0 ? penalty : partial[kSum] + penalty;
          keep_in_order(partial[kSum]);
        });
      });
      unroll<Queries * kWidth>([&](auto i) JLSKETCH_LAMBDA {
        std::int16_t* even = &sums[i / kWidth]->of[(first + i % kWidth) * Shorts::size];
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

JLSKETCH_INLINE void prefetch_block(const SignRun& run, size_t block, Range sections) {
  for (size_t section = sections.begin; section < sections.end; ++section) {
    const auto offset = static_cast<ptrdiff_t>((section * run.blocks + block) * kSectionBytes);
    unroll<kSectionBytes / kCacheLine>([&](auto line) JLSKETCH_LAMBDA {
      prefetch(run.signs, offset + static_cast<ptrdiff_t>(line * kCacheLine));
    });
  }
}

inline void add_penalties(const SignRun& run, Range sections, const std::uint8_t* tables,
                          BlockPenalties* sums, BlockLimits& least) {
  for (size_t block = 0; block < run.blocks; ++block) {
    BlockPenalties* own = sums + block;
    add_sections<1>(run, block, sections, &tables, &own);
    least[block] = least_lane(least_of(sums[block]));
  }
}

inline void block_limits(const SignRun& run, const SignQuery& query, size_t stage,
                         BlockLimits& limits) {
  using Floats = Vec<float>;
  constexpr float kEveryRow = 32767;
  const SignStage test = query.stages[stage];
  alignas(64) std::int32_t whole[kRunBlocks];
  for (size_t at = 0; at < kRunBlocks; at += kLanes<float>) {
    const Floats cosine =
        (load(&(*run.least_base)[at]) + query.shift) * load(&(*run.inverse_norm)[at]) * query.gain;
    const Floats alignment = load(&run.least_alignments[stage][at]);
    const Floats spread = (1 - alignment * alignment) * xsimd::max(1 - cosine * cosine, Floats(0));
    const Floats least =
        alignment * cosine - square_root(spread * test.row_variance + test.table_variance);
    Floats limit =
        xsimd::clip(test.best_penalty - least * test.penalty_slope, Floats(-1), Floats(kEveryRow));
    limit = xsimd::select(cosine > 1, Floats(-1), limit);
    limit = xsimd::select(cosine >= 0, limit, Floats(kEveryRow));  // NaN too
    store(whole + at, xsimd::to_int(limit));
  }
  for (size_t i = 0; i < kRunBlocks; ++i) limits[i] = static_cast<std::int16_t>(whole[i]);
  for (size_t i = 0; run.allowed != nullptr && i < run.blocks; ++i) {
    limits[i] = run.allowed[i] != 0 ? limits[i] : std::int16_t{-1};
  }
}

inline void largest_cosines(const float* found, const float* alignments, size_t count,
                            float row_variance, float table_variance, float* estimates,
                            float* largest) {
  using Floats = Vec<float>;
  for (size_t at = 0; at < count; at += kLanes<float>) {
    const Floats u = load(found + at);
    const Floats a = load(alignments + at);
    const Floats spread = (1 - a) * (1 + a) * row_variance;
    const Floats scale = a * a + spread;
    const Floats root =
        square_root(xsimd::max(scale * (spread + table_variance) - spread * u * u, Floats(0)));
    const Floats cosine = divide(a * u + root, xsimd::max(scale, Floats(1e-30F)));
    store(largest + at, xsimd::select(u < a && a > 0, xsimd::min(cosine, Floats(1)), Floats(1)));
    store(estimates + at, xsimd::select(a > 0, divide(u, a), Floats(0)));
  }
}

/// A bit for each allowed row of the block that is within the limit.
JLSKETCH_INLINE uint64_t rows_within(const SignRun& run, const BlockPenalties& sums, size_t block,
                                     std::int16_t limit) {
  uint64_t rows = 0;
  unroll<kSpan>([&](auto v) JLSKETCH_LAMBDA {
    // The high byte of each row's margin has its sign, and goes where that row's byte was.
    const std::int16_t* even = &sums.of[v * Shorts::size];
    const auto low = xsimd::bitwise_cast<std::uint16_t>(limit - load(even));
    const auto high = xsimd::bitwise_cast<std::uint16_t>(limit - load(even + kBlockRows / 2));
    const auto margins = xsimd::bitwise_cast<std::int8_t>(low >> 8 | (high & 0xFF00));
    rows |= (margins > -1).mask() << v * Bytes::size;
  });
  return run.allowed != nullptr ? rows & run.allowed[block] : rows;
}

inline void list_hits(const SignRun& run, const BlockPenalties& sums, size_t block,
                      std::int16_t limit, SignQuery& query) {
  for (uint64_t rows = rows_within(run, sums, block, limit); rows != 0; rows &= rows - 1) {
    const auto row = static_cast<size_t>(std::countr_zero(rows));
    const size_t place = block * kBlockRows + row;
    prefetch(run.details, static_cast<ptrdiff_t>(16 * place));
    query.hits[query.hit_count++] = {static_cast<std::uint16_t>(place),
                                     sums.of[BlockPenalties::index_of(row)]};
  }
}

inline void select_signs(const SignRun& run, size_t stage, const BlockPenalties* sums,
                         SignQuery& query) {
  BlockLimits limits;
  block_limits(run, query, stage, limits);
  for (size_t block = 0; block < run.blocks; ++block)
    list_hits(run, sums[block], block, limits[block], query);
}

/// The blocks in which one query may still find a row, with their penalties so far. Lists like
/// this are kept without branches, since which blocks stay cannot be foreseen.
struct OpenBlocks {
  struct Open {
    BlockPenalties* sums;
    size_t block;
  };

  BlockPenalties memory[kRunBlocks];
  Open list[kRunBlocks];
  size_t count;
  BlockLimits limits;

  JLSKETCH_INLINE void keep_if_within(const SignRun& run, Open open) {
    list[count] = open;
    const std::int16_t limit = limits[open.block];
    const bool stays = run.allowed != nullptr ? rows_within(run, *open.sums, open.block, limit) != 0
                                              : any_within(*open.sums, limit);
    count += stays ? 1 : 0;
  }
};

/// Takes one query from the end of the first of these stages to its hits.
inline void finish_query(const SignRun& run, Range stages, OpenBlocks& open, SignQuery& query) {
  for (size_t stage = stages.begin + 1; stage < stages.end && open.count > 0; ++stage) {
    const Range sections{query.stages[stage - 1].sections, query.stages[stage].sections};
    const size_t count = std::exchange(open.count, 0);
    constexpr size_t kAhead = 2;
    for (size_t i = 0; i < std::min(kAhead, count); ++i) {
      prefetch_block(run, open.list[i].block, sections);
    }
    block_limits(run, query, stage, open.limits);
    for (size_t i = 0; i < count; ++i) {
      if (i + kAhead < count) prefetch_block(run, open.list[i + kAhead].block, sections);
      const auto each = open.list[i];
      add_sections<1>(run, each.block, sections, &query.tables, &each.sums);
      open.keep_if_within(run, each);
    }
  }
  for (const auto [sums, block] : std::span(open.list, open.count)) {
    list_hits(run, *sums, block, open.limits[block], query);
  }
}

/// The queries go through the first stage together, and share the reading of its signs.
template <size_t Queries>
void scan_signs_for(const SignRun& run, Range stages, SignQuery* queries) {
  const Range prefix{0, queries[0].stages[stages.begin].sections};
  const std::uint8_t* tables[Queries];
  OpenBlocks open[Queries];
  for (size_t q = 0; q < Queries; ++q) {
    tables[q] = queries[q].tables;
    open[q].count = 0;
    block_limits(run, queries[q], stages.begin, open[q].limits);
  }
  for (size_t block = 0; block < run.blocks; ++block) {
    bool wanted = false;
    unroll<Queries>([&](auto q) JLSKETCH_LAMBDA { wanted |= open[q].limits[block] >= 0; });
    if (!wanted) continue;
    BlockPenalties* sums[Queries];
    unroll<Queries>([&](auto q) JLSKETCH_LAMBDA {
      sums[q] = &open[q].memory[open[q].count];
      clear(*sums[q]);
    });
    add_sections<Queries>(run, block, prefix, tables, sums);
    unroll<Queries>([&](auto q) JLSKETCH_LAMBDA { open[q].keep_if_within(run, {sums[q], block}); });
  }
  for (size_t q = 0; q < Queries; ++q) finish_query(run, stages, open[q], queries[q]);
}

inline void scan_signs(const SignRun& run, Range stages, SignQuery* queries, size_t count) {
  unroll<kQueriesScanned>([&](auto i) {
    if (count == i + 1) scan_signs_for<i + 1>(run, stages, queries);
  });
}

}  // namespace jlsketch::JLSKETCH_TARGET
