// Reads sparse views as entries. Every index is copied and checked before it is used, so that no
// array, even one that changes meanwhile, can lead outside memory.
#pragma once

#include <span>

#include "common.hpp"
#include "jlsketch/runtime.hpp"
#include "jlsketch/views.hpp"
#include "kernels/kernels.hpp"

namespace jlsketch {

/// Entries come at most this many at a time.
inline constexpr size_t kEntryChunk = 256;

template <class T>
using EntrySink = Callback<std::span<Entry<T>>>;

template <class T, class Visit>
void for_each_chunk(std::span<Entry<T>> entries, const Visit& visit) {
  for_each_aligned({0, entries.size()}, kEntryChunk,
                   [&](Range chunk) { visit(entries.subspan(chunk.begin, chunk.size())); });
}

/// Checks what needs no pass over the arrays: their types and lengths.
void check_sparse(const SparseView& x);

/// Whether x is valid CSR with rising indices in each row. If not, validate() says what is wrong.
bool is_canonical(const SparseView& x, const Options& options);

/// How many vectors one task reads: a multiple of `tile`. Each task on CSC or COO input scans all
/// of it, so those layouts get only `scans` tasks.
size_t band_length(const SparseView& x, size_t tile, size_t scans);

/// The entries of a band of vectors, in storage order.
template <class T>
void read_entries(const SparseView& x, Range band, EntrySink<T> sink);

/// How many entries x has. It checks the whole of indptr.
size_t count_entries(const SparseView& x);

/// Some of those entries, by their places in storage. x has fewer than 2^32 vectors.
template <class T>
void read_part(const SparseView& x, Range stored, EntrySink<T> sink);

/// Calls visit(vectors, all their entries by vector) on each `tile` of the band. The entries count
/// vectors from the start of the tile.
template <class T>
void read_tiles(const SparseView& x, Range band, size_t tile,
                Callback<Range, std::span<Entry<T>>> visit);

/// Takes the entries of `vector` off the front of entries that are sorted by vector.
template <class T>
std::span<Entry<T>> take_vector(std::span<Entry<T>>& entries, size_t vector) {
  size_t count = 0;
  while (count < entries.size() && entries[count].vector == vector) ++count;
  return std::exchange(entries, entries.subspan(count)).first(count);
}

}  // namespace jlsketch
