// Tiles: cache-sized parts of a view, as the float or double lines that kernels want. A tile is the
// caller's own memory where that has the right form, and a converted copy otherwise.
#pragma once

#include <span>

#include "data/dense.hpp"
#include "runtime/isa.hpp"
#include "runtime/parallel.hpp"
#include "runtime/scratch.hpp"

namespace jlsketch {

/// What one contiguous line of a tile holds: a vector, or one entry of every vector.
enum class Line : std::uint8_t { vector, entry };

struct TileShape {
  Range vectors;
  Range entries;
  Line line = Line::vector;
  size_t multiple = 1;  ///< Lines are padded to a multiple of this.

  [[nodiscard]] size_t lines() const { return (line == Line::vector ? vectors : entries).size(); }
  [[nodiscard]] size_t length() const { return (line == Line::vector ? entries : vectors).size(); }
  [[nodiscard]] size_t padded_length() const { return round_up(length(), multiple); }
};

template <class T>
struct Tile {
  TileShape shape;
  T* data;
  ptrdiff_t stride;

  [[nodiscard]] T* line(size_t index) const {
    return data + static_cast<ptrdiff_t>(index) * stride;
  }
  [[nodiscard]] ptrdiff_t vector_stride() const { return shape.line == Line::vector ? stride : 1; }
  [[nodiscard]] ptrdiff_t entry_stride() const { return shape.line == Line::vector ? 1 : stride; }

  /// Its vectors, numbered from zero.
  [[nodiscard]] auto view() const {
    return strided(data, shape.vectors.size(), shape.entries.size(), vector_stride(),
                   entry_stride());
  }

  /// Calls visit(first, count) on its elements from `from` to `to` along each line.
  template <class Visit>
  void for_each_span(size_t from, size_t to, const Visit& visit) const {
    if (from == to) return;
    if (stride == static_cast<ptrdiff_t>(to - from)) return visit(data, shape.lines() * to);
    for (size_t index = 0; index < shape.lines(); ++index) visit(line(index) + from, to - from);
  }

  void clear(size_t from = 0) const {
    for_each_span(from, shape.padded_length(),
                  [](T* first, size_t n) { std::fill_n(first, n, 0); });
  }
};

/// Calls copy(vectors, entries, their part of the tile) on pieces that each lie in one run of the
/// view, and are short enough for Ctrl-C.
template <class T, class Copy>
void for_each_piece(const Tile<T>& tile, const DenseView& view, const Copy& copy) {
  constexpr size_t kLongest = 1 << 20;
  const TileShape& shape = tile.shape;
  for_each_aligned(shape.vectors, view.vectors.extent, [&](Range run) {
    for_each_aligned(shape.entries, kLongest, [&](Range entries) {
      if (entries.begin > shape.entries.begin) checkpoint();
      copy(run, entries,
           slice(tile.view(), run.from(shape.vectors.begin), entries.from(shape.entries.begin)));
    });
  });
}

template <class T>
void copy_view(const DenseView& from, const OutputView& to) {
  constexpr auto kSize = static_cast<ptrdiff_t>(sizeof(T));
  kernels<T>().copy(from, reinterpret_cast<T*>(to.data), to.vectors.stride / kSize,
                    to.entries.stride / kSize);
}

/// Fills a tile, its padding with zeros.
template <class T>
void load(const DenseView& x, const Tile<T>& tile) {
  if (tile.shape.padded_length() > tile.shape.length()) {
    tile.clear(tile.shape.line == Line::vector ? tile.shape.length() : 0);
  }
  for_each_piece(tile, x, [&](Range vectors, Range entries, const OutputView& part) {
    copy_view<T>(slice(x, vectors, entries), part);
  });
}

template <class T>
void store(const Tile<T>& tile, const OutputView& y) {
  for_each_piece(tile, y, [&](Range vectors, Range entries, const DenseView& part) {
    copy_view<T>(part, slice(y, vectors, entries));
  });
}

/// Whether the view's own memory can serve as this tile.
template <class T>
bool is_direct(const DenseView& view, const TileShape& shape) {
  const Axis& along = shape.line == Line::vector ? view.entries : view.vectors;
  const size_t run = view.vectors.extent;
  // Lines of one number are a tile only if they follow each other.
  const Axis& across = shape.line == Line::vector ? view.vectors : view.entries;
  return holds<T>(view) && (shape.length() == 1 ? across : along).stride == sizeof(T) &&
         shape.length() == shape.padded_length() &&
         (view.outer.empty() || shape.vectors.begin / run == (shape.vectors.end - 1) / run);
}

/// Tiles that are added to many times are worth a copy, to have them aligned and together.
enum class Use : std::uint8_t { once, sums };

/// A tile of a view: direct, or else in scratch memory that starts out unset.
template <class T>
class Window : public Tile<T> {
 public:
  Window(const DenseView& view, const TileShape& wanted, Use use = Use::once)
      : Tile<T>{wanted, nullptr, spaced(wanted.padded_length())},
        direct_(is_direct<T>(view, wanted) && (use == Use::once || wanted.length() == 1)),
        scratch_(direct_ ? 0 : wanted.lines() * static_cast<size_t>(this->stride)) {
    this->data = scratch_.data();
    if (!direct_) return;
    const std::byte* first = address(view, wanted.vectors.begin, wanted.entries.begin);
    // NOLINTNEXTLINE(*-const-cast): the windows of inputs are only read
    this->data = reinterpret_cast<T*>(const_cast<std::byte*>(first));
    const Axis& across = wanted.line == Line::vector ? view.vectors : view.entries;
    this->stride = across.stride / ptrdiff_t{sizeof(T)};
  }

  /// Makes what the view holds appear in the tile.
  void read_from(const DenseView& x) const {
    if (!direct_) load(x, *this);
  }

  /// Makes what was written to the tile appear in the view.
  void write_to(const OutputView& y) const {
    if (!direct_) store(*this, y);
  }

 private:
  // Lines a multiple of 1 KB apart would compete for a few cache sets.
  static ptrdiff_t spaced(size_t length) {
    return static_cast<ptrdiff_t>(length + (length * sizeof(T) % 1024 == 0 ? kPerCacheLine<T> : 0));
  }

  bool direct_;
  Scratch<T> scratch_;
};

template <class T>
struct InputTile : Window<T> {
  InputTile(const DenseView& x, const TileShape& wanted) : Window<T>(x, wanted) {
    this->read_from(x);
  }
};

/// The memory of a tile that is about to be copied, as far as the view has it in lines.
inline Upcoming upcoming(const DenseView& view, Range vectors, Range entries) {
  entries.end = std::min(entries.end, view.width());
  if (entries.begin >= entries.end || !view.outer.empty()) return {};
  const DenseView part = slice(view, vectors, entries);
  const bool columnar = is_columnar(view);
  const Axis& along = columnar ? part.vectors : part.entries;
  const Axis& across = columnar ? part.entries : part.vectors;
  if (along.stride <= 0 || along.stride > 16) return {};
  return {reinterpret_cast<std::uintptr_t>(part.data), across.stride, across.extent,
          along.extent * static_cast<size_t>(along.stride)};
}

using Memory = std::span<const std::byte>;

/// The memory of those of the vectors that exist, if it is all in one piece.
inline Memory packed_bytes(const DenseView& view, Range vectors) {
  const size_t item = size_of(view.dtype);
  const size_t row = view.width() * item;
  if (vectors.begin >= view.vectors.extent || !view.outer.empty() ||
      std::cmp_not_equal(view.entries.stride, item) ||
      std::cmp_not_equal(view.vectors.stride, row)) {
    return {};
  }
  return {address(view, vectors.begin),
          row * std::min(vectors.size(), view.vectors.extent - vectors.begin)};
}

/// How many vectors of `width` make a tile of at most `bytes`: at least one, and a whole number
/// of transposable squares where that is possible.
template <class T>
size_t vectors_in(size_t bytes, size_t width) {
  const size_t count = std::max<size_t>(1, bytes / sizeof(T) / std::max<size_t>(1, width));
  return count < 16 ? count : count / 16 * 16;
}

/// The most vectors of one task: enough for the L2 cache, and, while memory allows, enough to use
/// whole cache lines of a columnar view.
template <class T>
size_t most_vectors_per_task(size_t width) {
  return std::max(vectors_in<T>(256 << 10, width),
                  std::min<size_t>(16, vectors_in<T>(2 << 20, width)));
}

/// Fewer than that, so that the threads get equal shares.
template <class T>
size_t vectors_per_task(size_t count, size_t width, unsigned threads) {
  const size_t most = most_vectors_per_task<T>(width);
  const size_t share = ceil_div(count, round_up(ceil_div(count, most), threads));
  return std::min(most, share < 16 ? share : round_up(share, 16));
}

/// Calls visit(vector, its entries, the memory that the next call will read).
template <class T, class Visit>
void for_each_row(const DenseView& x, Range vectors, Range entries, const Visit& visit) {
  const size_t item = size_of(x.dtype);
  const size_t count = x.count();
  const bool contiguous = x.entries.stride == static_cast<ptrdiff_t>(item);
  // Rows that need only converting go through L1, a few at a time.
  const size_t batch = is_columnar(x) ? vectors_per_task<T>(vectors.size(), entries.size(), 1)
                                      : vectors_in<T>(8 << 10, entries.size());
  const size_t length = is_direct<T>(x, {vectors, entries}) ? vectors.size() : batch;
  for (size_t piece = 0; piece * length < vectors.size(); ++piece) {
    const InputTile<T> tile(x, {vectors.piece(piece, length), entries});
    for (size_t vector = tile.shape.vectors.begin; vector < tile.shape.vectors.end; ++vector) {
      Memory next;
      if (contiguous && vector + 1 < count) {
        next = {address(x, vector + 1, entries.begin), entries.size() * item};
      }
      visit(vector, tile.line(vector - tile.shape.vectors.begin), next);
    }
  }
}

}  // namespace jlsketch
