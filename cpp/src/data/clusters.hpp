// Rearranges the entries of CSC and COO, so that those of nearby vectors come together. Each
// vector's entries keep their order.
#pragma once

#include <numeric>

#include "data/sparse.hpp"
#include "runtime/parallel.hpp"
#include "runtime/scratch.hpp"

namespace jlsketch {

/// The entries that read(sink) gives, copied to `room`.
template <class T, class Read>
std::span<Entry<T>> collect(std::span<Entry<T>> room, const Read& read) {
  size_t count = 0;
  read([&](std::span<Entry<T>> chunk) {
    if (chunk.size() > room.size() - count) refuse("the sparse input changed during the call");
    std::ranges::copy(chunk, room.data() + count);
    count += chunk.size();
  });
  return room.first(count);
}

/// Sorts stably into clusters by vector >> shift. `ends`, which has one place to spare, is left
/// with where each cluster ends.
template <class T>
void sort_by_vector(std::span<const Entry<T>> entries, unsigned shift, std::span<size_t> ends,
                    Entry<T>* sorted) {
  std::ranges::fill(ends, 0);
  for (const Entry<T>& entry : entries) ++ends[(entry.vector >> shift) + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  for (const Entry<T>& entry : entries) sorted[ends[entry.vector >> shift]++] = entry;
}

/// A slab of the input at a time, in pieces that threads sort apart.
template <class T>
class Clusters {
 public:
  /// x has fewer than 2^32 vectors. A cluster has more than half of `least` of them.
  Clusters(const SparseView& x, size_t least)
      : x_(x),
        all_{0, count_entries(x)},
        slabs_(std::max<size_t>(1, ceil_div(all_.size(), kSlabBytes / sizeof(Entry<T>)))),
        slab_(ceil_div(all_.size(), slabs_)),
        shift_(static_cast<unsigned>(std::bit_width(std::max(x.count / kMostClusters, least / 2)))),
        sorted_(slab_),
        ends_(ceil_div(slab_, kPiece) * (count() + 1)) {}

  [[nodiscard]] size_t slabs() const { return slabs_; }
  [[nodiscard]] size_t count() const { return ceil_div(x_.count, size_t{1} << shift_); }
  [[nodiscard]] Range vectors(size_t cluster) const {
    return Range{0, x_.count}.piece(cluster, size_t{1} << shift_);
  }

  void load(size_t slab, unsigned threads) {
    const Range stored = all_.piece(slab, slab_);
    pieces_ = ceil_div(stored.size(), kPiece);
    parallel_for(pieces_, threads, [&](size_t piece) {
      const Scratch<Entry<T>> room(kPiece);
      const auto entries = collect<T>({room.data(), kPiece}, [&](EntrySink<T> sink) {
        read_part(x_, stored.piece(piece, kPiece), sink);
      });
      sort_by_vector<T>(entries, shift_, ends_of(piece), &sorted_[piece * kPiece]);
    });
  }

  /// A cluster's entries in the slab, which count vectors from its first.
  void read(size_t cluster, EntrySink<T> sink) const {
    const auto first = static_cast<uint32_t>(vectors(cluster).begin);
    std::array<Entry<T>, kEntryChunk> chunk;
    size_t filled = 0;
    for (size_t piece = 0; piece < pieces_; ++piece) {
      const std::span ends = ends_of(piece);
      for (size_t at = cluster == 0 ? 0 : ends[cluster - 1]; at < ends[cluster]; ++at) {
        chunk[filled] = sorted_[piece * kPiece + at];
        chunk[filled].vector -= first;
        if (++filled == kEntryChunk) sink({chunk.data(), std::exchange(filled, 0)});
      }
    }
    if (filled > 0) sink({chunk.data(), filled});
  }

 private:
  static constexpr size_t kSlabBytes = 32'000'000;
  static constexpr size_t kPiece = 1 << 16;
  static constexpr size_t kMostClusters = 1024;

  [[nodiscard]] std::span<size_t> ends_of(size_t piece) const {
    return {&ends_[piece * (count() + 1)], count() + 1};
  }

  const SparseView& x_;
  Range all_;
  size_t slabs_;
  size_t slab_;  // entries
  unsigned shift_;
  Scratch<Entry<T>> sorted_;
  Scratch<size_t> ends_;
  size_t pieces_ = 0;
};

}  // namespace jlsketch
