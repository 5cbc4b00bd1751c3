// One call on a map: what it reads, where it writes, and who hears of results that are not finite.
#pragma once

#include <atomic>
#include <cmath>
#include <limits>

#include "data/tiles.hpp"

namespace jlsketch {

/// Finds the first vector with a value that is too large, from tiles seen in any order.
class FiniteCheck {
 public:
  static constexpr size_t kNone = std::numeric_limits<size_t>::max();

  [[nodiscard]] size_t first() const { return first_; }

  void report(size_t vector) {
    for (size_t seen = first_; vector < seen && !first_.compare_exchange_weak(seen, vector);) {
    }
  }

  /// `offset` is added to the tile's vector numbers.
  template <class T>
  void inspect(const Tile<T>& tile, size_t offset = 0, T limit = std::numeric_limits<T>::max()) {
    bool fine = true;
    tile.for_each_span(0, tile.shape.padded_length(), [&](const T* first, size_t count) {
      fine = fine && kernels<T>().within(first, count, limit);
    });
    for (size_t line = 0; !fine && line < tile.shape.lines(); ++line) {
      for (size_t at = 0; at < tile.shape.length(); ++at) {
        if (std::abs(tile.line(line)[at]) <= limit) continue;
        report(offset + tile.shape.vectors.begin + (tile.shape.line == Line::vector ? line : at));
        break;
      }
    }
  }

 private:
  std::atomic<size_t> first_ = kNone;
};

template <class Input>
struct Job {
  Input x;  ///< Neither empty nor of width zero.
  OutputView y;
  uint64_t start = 0;  ///< The feature that x begins with.
  unsigned threads = 1;
  FiniteCheck* check = nullptr;
  size_t first_vector = 0;  ///< What the check calls x's first vector.
  bool one_off = false;     ///< The call will not be repeated, so tables would not pay.

  /// Hands over a finished part of the result, checking it while it is still in cache.
  template <class T>
  void deliver(const Window<T>& tile) const {
    if (check != nullptr) check->inspect(tile, first_vector);
    tile.write_to(y);
  }

  template <class T>
  void deliver(const Tile<T>& tile) const {
    if (check != nullptr) check->inspect(tile, first_vector);
    store(tile, y);
  }
};

using DenseJob = Job<DenseView>;
using SparseJob = Job<SparseView>;

}  // namespace jlsketch
