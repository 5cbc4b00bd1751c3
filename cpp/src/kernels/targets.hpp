// Draws where the non-zeros of SparseJL lie.
#pragma once

#include "kernels/philox.hpp"

namespace jlsketch::JLSKETCH_TARGET {

/// Draw `index` of a group: its lowest bit is the sign, and the others a fraction of the block.
template <unsigned Bits>
JLSKETCH_INLINE Words target_in_block(const WordGroup& drawn, size_t index, size_t at,
                                      uint32_t size) {
  Words draw = load(&drawn.word[index * Bits / 32][at]);
  Words row;
  if constexpr (Bits == 16) {
    draw = index % 2 == 0 ? draw & 0xFFFFU : draw >> 16;
    row = ((draw >> 1) * size) >> 15;
  } else {
    row = multiply_wide(draw & ~1U, size).high;
  }
  if constexpr (Bits == 64) {
    const WideProduct upper = multiply_wide(load(&drawn.word[2 * index + 1][at]), size);
    row = upper.high + xsimd::select(upper.low + row < row, Words(1), Words(0));
  }
  return row << 1 | (draw & 1U);
}

template <unsigned Bits>
void block_targets_of(Stream stream, const Columns& columns, const RowBlocks layout, Range blocks,
                      uint32_t* targets) {
  constexpr size_t kDrawsPerGroup = 128 / Bits;
  const size_t count = columns.count;
  WordGroup drawn;
  for (auto block = static_cast<uint32_t>(blocks.begin); block < blocks.end; ++block) {
    const size_t index = block % kDrawsPerGroup;
    if (index == 0) words(stream, columns, block / kDrawsPerGroup, drawn);
    const uint32_t size = layout.short_size + (block < layout.long_count ? 1 : 0);
    const uint32_t first_row = block * layout.short_size + std::min(block, layout.long_count);
    // The last vector may run over; the next block then writes over its excess.
    for (size_t at = 0; at < count; at += kLanes<uint32_t>) {
      store(targets + at, target_in_block<Bits>(drawn, index, at, size) + 2 * first_row);
    }
    targets += count;
  }
}

inline void block_targets(Stream stream, const Columns& columns, const RowBlocks& layout,
                          Range blocks, uint32_t* targets) {
  const auto draw = layout.draw_bits == 16   ? block_targets_of<16>
                    : layout.draw_bits == 32 ? block_targets_of<32>
                                             : block_targets_of<64>;
  draw(stream, columns, layout, blocks, targets);
}

}  // namespace jlsketch::JLSKETCH_TARGET
