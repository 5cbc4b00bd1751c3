#include "data/sparse.hpp"

#include <array>
#include <atomic>
#include <cstring>
#include <numeric>

#include "data/clusters.hpp"
#include "data/dense.hpp"
#include "runtime/isa.hpp"
#include "runtime/parallel.hpp"
#include "runtime/scratch.hpp"

namespace jlsketch {
namespace {

using Layout = SparseView::Layout;
using Indices = std::array<uint64_t, kEntryChunk>;

constexpr size_t kCheckpointEvery = 64 * kEntryChunk;

template <class Stored>
void widen(const ArrayView& array, Range range, uint64_t* out) {
  for (size_t i = 0; i < range.size(); ++i) {
    Stored index = 0;
    std::memcpy(&index, array.data + (range.begin + i) * sizeof(Stored), sizeof(Stored));
    out[i] = static_cast<uint64_t>(index);  // negative indices become huge
  }
}

void widen_any(const ArrayView& array, Range range, uint64_t* out) {
  (array.dtype == DType::int32    ? widen<std::int32_t>
   : array.dtype == DType::uint32 ? widen<uint32_t>
                                  : widen<uint64_t>)(array, range, out);
}

void read_indices(const ArrayView& array, Range range, uint64_t bound, const char* name,
                  uint64_t* out) {
  widen_any(array, range, out);
  uint64_t signs = 0;
  for (size_t i = 0; i < range.size(); ++i) signs |= out[i] | (bound - 1 - out[i]);
  if (static_cast<std::int64_t>(signs) >= 0) return;
  for (size_t i = 0; i < range.size(); ++i) {
    if (out[i] < bound) continue;
    refuse("the sparse input's ", name, " is ", static_cast<std::int64_t>(out[i]), " at position ",
           range.begin + i, ", out of the range [0, ", bound, ")");
  }
}

/// The stored entries of some rows of CSR, or columns of CSC.
Range stored_range(const SparseView& x, Range lines) {
  const auto pointer = [&](size_t line) {
    uint64_t value = 0;
    read_indices(x.major, {line, line + 1}, x.values.size + 1, "indptr", &value);
    return value;
  };
  const Range stored{pointer(lines.begin), pointer(lines.end)};
  if (lines.begin == 0 && stored.begin != 0) {
    refuse("the sparse input's indptr must start at 0, not ", stored.begin);
  }
  if (stored.end < stored.begin) {
    refuse("the sparse input's indptr falls from ", stored.begin, " at position ", lines.begin,
           " to ", stored.end, " at position ", lines.end);
  }
  return stored;
}

/// Walks along indptr, to name the row or column of each stored entry in turn.
class LineWalker {
 public:
  LineWalker(const SparseView& x, Range lines, size_t first_stored)
      : x_(x), unread_(lines), line_(lines.begin), reached_(first_stored) {}

  void name_lines(Range stored, uint64_t* out) {
    // Marking where each line starts, and then filling in, needs no branch a line.
    std::fill_n(out, stored.size(), 0);
    uint64_t line = line_;
    uint64_t marked = line_;
    while (refill()) {
      size_t at = next_;
      const size_t filled = filled_;
      const bool mostly_empty = reached_ - ends_[at] < (filled - at) / 16;
      for (; at < filled && ends_[at] < stored.end; ++at) {
        for (; mostly_empty && at + 8 < filled && ends_[at + 8] == ends_[at]; at += 8) marked += 8;
        out[ends_[at] - stored.begin] = ++marked;
      }
      next_ = at;
      if (at < filled_) break;
    }
    if (next_ == filled_) refuse("the sparse input's indptr changed during the call");
    for (size_t i = 0; i < stored.size(); ++i) out[i] = line = std::max(line, out[i]);
    line_ = marked;
  }

  void check_rest() {
    while (refill()) next_ = filled_;
  }

 private:
  [[noreturn]] void refuse_pointers(Range pointers) {
    read_indices(x_.major, pointers, x_.values.size + 1, "indptr", ends_.data());
    for (size_t i = 0; i < pointers.size(); reached_ = ends_[i++]) {
      if (ends_[i] >= reached_) continue;
      refuse("the sparse input's indptr falls from ", reached_, " to ", ends_[i], " at position ",
             pointers.begin + i);
    }
    refuse("the sparse input's indptr changed during the call");
  }

  bool refill() {
    if (next_ < filled_) return true;
    if (unread_.size() == 0) return false;
    const Range lines = unread_.piece(0, kEntryChunk);
    const Range pointers{lines.begin + 1, lines.end + 1};
    widen_any(x_.major, pointers, ends_.data());
    const uint64_t last = ends_[lines.size() - 1];
    uint64_t signs = (ends_[0] - reached_) | ends_[0] | (x_.values.size - last);
    for (size_t i = 1; i < lines.size(); ++i) signs |= (ends_[i] - ends_[i - 1]) | ends_[i];
    if (static_cast<std::int64_t>(signs) < 0) refuse_pointers(pointers);
    reached_ = last;
    unread_.begin = lines.end;
    next_ = 0;
    filled_ = lines.size();
    return true;
  }

  const SparseView& x_;
  Range unread_;
  uint64_t line_;
  uint64_t reached_;
  Indices ends_{};
  size_t next_ = 0;
  size_t filled_ = 0;
};

/// Those of the stored entries that lie in the band.
template <class T>
void read_stored(const SparseView& x, Range stored, LineWalker& walker, Range band,
                 EntrySink<T> sink) {
  Indices vectors;
  Indices features;
  std::array<T, kEntryChunk> numbers;
  std::array<Entry<T>, kEntryChunk> entries;
  size_t count = 0;
  for (size_t piece = 0; piece * kEntryChunk < stored.size(); ++piece) {
    const Range chunk = stored.piece(piece, kEntryChunk);
    if (x.layout == Layout::csr) {
      walker.name_lines(chunk, vectors.data());
    } else {
      read_indices(x.layout == Layout::coo ? x.major : x.minor, chunk, x.count, "index",
                   vectors.data());
    }
    if (x.layout == Layout::csc) {
      walker.name_lines(chunk, features.data());
    } else {
      read_indices(x.minor, chunk, x.width, "index", features.data());
    }
    kernels<T>().copy(slice(as_vector(x.values), {0, 1}, chunk), numbers.data(), 0, 1);

    const auto add = [&](size_t i) {
      entries[count] = {features[i], static_cast<uint32_t>(vectors[i] - band.begin), numbers[i]};
      if (++count == kEntryChunk) sink({entries.data(), std::exchange(count, 0)});
    };
    if (x.layout == Layout::csr || band.size() == x.count) {
      for (size_t i = 0; i < chunk.size(); ++i) add(i);
    } else {
      std::array<std::uint16_t, kEntryChunk> inside;
      size_t found = 0;
      for (size_t i = 0; i < chunk.size(); ++i) {
        inside[found] = static_cast<std::uint16_t>(i);
        found += vectors[i] - band.begin < band.size() ? 1 : 0;
      }
      for (size_t i = 0; i < found; ++i) add(inside[i]);
    }
    if ((piece + 1) * kEntryChunk % kCheckpointEvery == 0) checkpoint();
  }
  if (count > 0) sink({entries.data(), count});
}

}  // namespace

void check_sparse(const SparseView& x) {
  for (const ArrayView& indices : {x.major, x.minor}) {
    if (indices.dtype >= DType::boolean || size_of(indices.dtype) < 4) {
      refuse("sparse indices must be 32-bit or 64-bit integers");
    }
  }
  require_between("the number of sparse vectors", x.count, 0, uint64_t{1} << 62U);
  const size_t pointers = (x.layout == Layout::csr ? x.count : x.width) + 1;
  if (x.layout != Layout::coo && (x.major.size != pointers || pointers == 0)) {
    refuse("the sparse input's indptr must have ", pointers, " elements, not ", x.major.size);
  }
  for (const size_t size : {x.minor.size, (x.layout == Layout::coo ? x.major : x.minor).size}) {
    if (size != x.values.size) {
      refuse("the sparse input has ", size, " indices for ", x.values.size, " values");
    }
  }
}

size_t band_length(const SparseView& x, size_t tile, size_t scans) {
  constexpr size_t kLongest = size_t{1} << 30U;  // entries number their vectors in 32 bits
  if (x.layout == Layout::csr) return tile;
  return round_up(std::clamp<size_t>(ceil_div(x.count, scans), 1, kLongest), tile);
}

template <class T>
void read_entries(const SparseView& x, Range band, EntrySink<T> sink) {
  const Range lines = x.layout == Layout::csr ? band : Range{0, x.width};
  const Range stored = x.layout == Layout::coo ? Range{0, x.values.size} : stored_range(x, lines);
  LineWalker walker(x, lines, stored.begin);
  read_stored(x, stored, walker, band, sink);
  if (x.layout != Layout::coo) walker.check_rest();
}

size_t count_entries(const SparseView& x) {
  if (x.layout == Layout::coo) return x.values.size;
  const Range lines{0, x.layout == Layout::csr ? x.count : x.width};
  const Range stored = stored_range(x, lines);
  LineWalker(x, lines, 0).check_rest();
  return stored.size();
}

template <class T>
void read_part(const SparseView& x, Range stored, EntrySink<T> sink) {
  Range lines{0, x.layout == Layout::csr ? x.count : x.width};
  // Bisects for the line that the first entry lies in.
  for (size_t beyond = lines.end; x.layout != Layout::coo && lines.begin + 1 < beyond;) {
    const size_t middle = std::midpoint(lines.begin, beyond);
    (stored_range(x, {middle, middle}).begin <= stored.begin ? lines.begin : beyond) = middle;
  }
  LineWalker walker(x, lines, stored.begin);
  read_stored(x, stored, walker, {0, x.count}, sink);
}

template <class T>
void read_tiles(const SparseView& x, Range band, size_t tile,
                Callback<Range, std::span<Entry<T>>> visit) {
  size_t count = 0;
  if (x.layout == Layout::csr) {
    count = stored_range(x, band).size();
  } else {
    read_entries<T>(x, band, [&](std::span<Entry<T>> chunk) { count += chunk.size(); });
  }
  const Scratch<Entry<T>> stored(count);
  const Scratch<Entry<T>> sorted(x.layout == Layout::csr ? 0 : count);
  std::span entries =
      collect<T>({stored.data(), count}, [&](EntrySink<T> sink) { read_entries(x, band, sink); });
  if (x.layout != Layout::csr) {
    const Scratch<size_t> ends(band.size() + 1);
    sort_by_vector<T>(entries, 0, {ends.data(), band.size() + 1}, sorted.data());
    entries = {sorted.data(), entries.size()};
  }
  for_each_aligned({0, band.size()}, tile, [&](Range part) {
    if (part.begin > 0) checkpoint();
    size_t taken = 0;
    for (; taken < entries.size() && entries[taken].vector < part.end; ++taken) {
      entries[taken].vector -= static_cast<uint32_t>(part.begin);
    }
    visit({band.begin + part.begin, band.begin + part.end}, entries.first(taken));
    entries = entries.subspan(taken);
  });
}

bool is_canonical(const SparseView& x, const Options& options) {
  check_sparse(x);
  if (x.layout != Layout::csr) return false;
  std::atomic<bool> canonical = true;
  const auto check = [&]<class Index>(Range rows) {
    const auto at = [&](size_t entry) {
      Index index = 0;
      std::memcpy(&index, x.minor.data + entry * sizeof(Index), sizeof(Index));
      return index;
    };
    std::array<uint64_t, kEntryChunk + 1> starts;
    read_indices(x.major, {rows.begin, rows.end + 1}, x.values.size + 1, "indptr", starts.data());
    unsigned faults = rows.begin == 0 && starts[0] != 0 ? 1 : 0;
    for (size_t row = 0; row < rows.size(); ++row) {
      const Range own{starts[row], starts[row + 1]};
      faults |= own.end < own.begin ? 1 : 0;
      if (own.end <= own.begin) continue;
      faults |= at(own.begin) < 0 || std::cmp_greater_equal(at(own.end - 1), x.width) ? 1 : 0;
      for (size_t i = own.begin + 1; i < own.end; ++i) faults |= at(i) <= at(i - 1) ? 1 : 0;
    }
    if (faults != 0) canonical = false;
  };
  const unsigned threads = threads_worth(static_cast<double>(x.values.size) / 4, options.threads);
  parallel_pieces(x.count, kEntryChunk, threads, [&](Range rows) {
    size_of(x.minor.dtype) == 4 ? check.operator()<std::int32_t>(rows)
                                : check.operator()<std::int64_t>(rows);
  });
  return canonical;
}

void validate(const SparseView& x) {
  check_sparse(x);
  read_entries<float>(x, {0, x.count}, [](std::span<Entry<float>> /*entries*/) {});
}

template void read_entries(const SparseView&, Range, EntrySink<float>);
template void read_entries(const SparseView&, Range, EntrySink<double>);
template void read_part(const SparseView&, Range, EntrySink<float>);
template void read_part(const SparseView&, Range, EntrySink<double>);
template void read_tiles(const SparseView&, Range, size_t,
                         Callback<Range, std::span<Entry<float>>>);
template void read_tiles(const SparseView&, Range, size_t,
                         Callback<Range, std::span<Entry<double>>>);

}  // namespace jlsketch
