// Generates the non-zeros of SparseJL, and applies any sparse sign matrix to dense lines.
#pragma once

#include "kernels/philox.hpp"

namespace jlsketch::JLSKETCH_TARGET {

struct Placement {
  Words row;
  Words negative;
};

/// Draw `index` of a group: its lowest bit is the sign, and the others a fraction of the block.
template <unsigned Bits>
JLSKETCH_INLINE Placement place(const WordGroup& drawn, size_t index, size_t at, uint32_t size) {
  Words draw = load(&drawn.word[index * Bits / 32][at]);
  if constexpr (Bits == 16) {
    draw = index % 2 == 0 ? draw & 0xFFFFU : draw >> 16;
    return {((draw >> 1) * size) >> 15, draw & 1U};
  } else if constexpr (Bits == 32) {
    return {multiply_wide(draw & ~1U, size).high, draw & 1U};
  } else {
    const WideProduct upper = multiply_wide(load(&drawn.word[2 * index + 1][at]), size);
    const Words middle = upper.low + multiply_wide(draw & ~1U, size).high;
    return {upper.high + xsimd::select(middle < upper.low, Words(1), Words(0)), draw & 1U};
  }
}

template <unsigned Bits>
void block_links_of(Stream stream, const Columns& columns, const RowBlocks layout, Range blocks,
                    uint32_t* sources, uint32_t* rows) {
  constexpr size_t kDrawsPerGroup = 128 / Bits;
  const size_t count = columns.count;
  WordGroup drawn;
  for (auto block = static_cast<uint32_t>(blocks.begin); block < blocks.end; ++block) {
    const size_t index = block % kDrawsPerGroup;
    if (index == 0) words(stream, columns, block / kDrawsPerGroup, drawn);
    const uint32_t size = layout.short_size + (block < layout.long_count ? 1 : 0);
    const uint32_t first_row = block * layout.short_size + std::min(block, layout.long_count);
    // The last vector may run over; the next block then writes over its excess.
    for (uint32_t at = 0; at < count; at += kLanes<uint32_t>) {
      const Placement link = place<Bits>(drawn, index, at, size);
      store(sources + at, (lane_numbers() + at) << 1 | link.negative);
      store(rows + at, link.row + first_row);
    }
    sources += count;
    rows += count;
  }
}

inline void block_links(Stream stream, const Columns& columns, const RowBlocks& layout,
                        Range blocks, uint32_t* sources, uint32_t* rows) {
  const auto generate = layout.draw_bits == 16   ? block_links_of<16>
                        : layout.draw_bits == 32 ? block_links_of<32>
                                                 : block_links_of<64>;
  generate(stream, columns, layout, blocks, sources, rows);
}

template <bool Transposed, class T, class AddLine>
JLSKETCH_INLINE void for_each_link(const Routing<T> job, const Links links, const AddLine& add) {
  const T weight[2] = {job.scale, -job.scale};
  for (size_t i = 0; i < links.count; ++i) {
    const uint32_t column = links.sources[i] / 2;
    const uint32_t row = links.rows[i];
    add(row_of(job.x, Transposed ? row : column, job.x_stride), weight[links.sources[i] % 2],
        row_of(job.y, Transposed ? column : row, job.y_stride));
  }
}

/// Products are rounded before they are added, so that SSE2 gives the same bits.
template <bool Transposed, class T>
void route_as(const Routing<T>& job, Links links) {
  constexpr size_t kSize = kLanes<T>;
  constexpr size_t kLine = kPerCacheLine<T>;
  const auto add_line = [](const T* x, T weight, T* y) JLSKETCH_LAMBDA {
    unroll<kLine / kSize>([&](auto v) JLSKETCH_LAMBDA {
      store(y + v * kSize, load(y + v * kSize) + load(x + v * kSize) * weight);
    });
  };
  const size_t width = job.width;
  if (width == 1) {
    for_each_link<Transposed>(
        job, links, [](const T* x, T weight, T* y) JLSKETCH_LAMBDA { *y += *x * weight; });
  } else if (width == kLine) {
    for_each_link<Transposed>(job, links, add_line);
  } else {
    // Forwards, consecutive links mostly read consecutive lines, which come from main memory.
    const auto lines_ahead = static_cast<ptrdiff_t>(ceil_div(4096, width * sizeof(T)));
    const ptrdiff_t ahead = lines_ahead * job.x_stride * ptrdiff_t{sizeof(T)};
    for_each_link<Transposed>(job, links, [&](const T* x, T weight, T* y) JLSKETCH_LAMBDA {
      for (size_t at = 0; at < width; at += kLine) {
        if constexpr (!Transposed) prefetch(x + at, ahead);
        add_line(x + at, weight, y + at);
      }
    });
  }
}

template <class T>
void route(const Routing<T>& job, Links links) {
  (job.transposed ? route_as<true, T> : route_as<false, T>)(job, links);
}

}  // namespace jlsketch::JLSKETCH_TARGET
