// A cheaper first look at the rows of an exact scan. It passes every row that could score within a
// limit, and only those are then scored.
#pragma once

#include "search/corpus.hpp"

namespace jlsketch {

/// Up to this many queries wait for the rows. More are bound by arithmetic.
inline constexpr size_t kFewQueries = 4;

/// The memory of these rows, if they can be read straight from it.
inline Upcoming upcoming_rows(const Corpus& corpus, Range rows) {
  const auto* view = std::get_if<DenseView>(&corpus.rows);
  if (view == nullptr || rows.size() == 0 || (corpus.subset && rows.size() > 1)) return {};
  const size_t first = stored_row(corpus, rows.begin);
  Upcoming memory = upcoming(*view, {first, first + rows.size()}, {0, view->width()});
  if (memory.stride != static_cast<ptrdiff_t>(memory.bytes)) return memory;
  return {memory.first, 0, 1, memory.lines * memory.bytes};
}

/// It reads rows as they are stored, so it neither normalises them nor copies float16. For many
/// queries it expands |q - x|^2 into |q|^2 - 2 <q, x> + |x|^2, which takes half the arithmetic.
template <class T>
class Screen {
 public:
  static bool pays(const Corpus& corpus, size_t query_count) {
    if (has_reader(corpus) || corpus.steps.scale || corpus.metric == Metric::inner_product) {
      return false;
    }
    if (query_count > kFewQueries) return width_of(corpus) >= 96;
    return steps_of(corpus).normalize || holds_halves(corpus);
  }

  /// The queries are preprocessed, and padded as PreparedRows pads.
  Screen(const Corpus& corpus, std::span<const T* const> queries, size_t tile)
      : stored_{corpus.rows, Metric::euclidean, {}, corpus.subset},
        queries_(queries),
        normalizes_(steps_of(corpus).normalize),
        expands_(normalizes_ || queries.size() > kFewQueries),
        reads_halves_(queries.size() <= kFewQueries && holds_halves(corpus)),
        loaded_(stored_, tile),
        slack_(static_cast<T>(loaded_.length() + 64) * std::numeric_limits<T>::epsilon()),
        origin_(loaded_.length()),
        scores_(queries.size() * kMostScored) {
    std::fill_n(origin_.data(), loaded_.length(), 0);
    for (const T* query : queries) {
      query_squares_.push_back(kernels<T>().dot(query, query, loaded_.length()));
    }
  }

  /// Compares every query with a tile of rows, while it fetches the next.
  void measure(Range rows, Range next) {
    count_ = rows.size();
    if (reads_halves_) {
      const auto& view = std::get<DenseView>(stored_.rows);
      const std::byte* first = address(view, rows.begin);
      for (size_t i = 0; i < count_; ++i) {
        halves_[i] =
            reinterpret_cast<const T*>(first + static_cast<ptrdiff_t>(i) * view.vectors.stride);
      }
    } else {
      loaded_.load(rows);
    }
    score(queries_, expands_, scores_.data(), upcoming_rows(stored_, next));
    if (!expands_) return;

    const T* origin = origin_.data();
    score({&origin, 1}, false, terms_.data(), {});
    kernels<T>().square_terms(terms_.data(), count_, normalizes_, (1 - slack_) / 2);
  }

  /// Lists the places in the tile that may score within the limit, and counts them.
  size_t select(size_t query, T limit, uint32_t* places) const {
    T* line = &scores_[query * kMostScored];
    const T square = query_squares_[query];
    if (normalizes_) {
      kernels<T>().multiply(line, terms_.data(), line, count_);
      limit = (limit - square - 1) / 2 + 2 * slack_;
    } else if (expands_) {
      std::transform(line, line + count_, terms_.begin(), line, std::plus{});
      limit = std::isinf(square) ? square : (limit * (1 + slack_) - square * (1 - slack_)) / 2;
    }
    return kernels<T>().select(line, count_, limit, places);
  }

 private:
  static bool holds_halves(const Corpus& corpus) {
    const auto& view = std::get<DenseView>(corpus.rows);
    const auto bits = reinterpret_cast<std::intptr_t>(view.data) | view.vectors.stride;
    return std::is_same_v<T, float> && view.dtype == DType::float16 && !view.byte_swapped &&
           view.entries.stride == 2 && bits % 2 == 0 && view.outer.empty() && !corpus.subset &&
           view.width() >= kPerCacheLine<T>;
  }

  void score(std::span<const T* const> queries, bool products, T* scores, Upcoming next) const {
    kernels<T>().score({queries.data(), queries.size(),
                        reads_halves_ ? halves_.data() : loaded_.rows(), count_, loaded_.length(),
                        products, scores, kMostScored, next, reads_halves_});
  }

  Corpus stored_;
  std::span<const T* const> queries_;
  bool normalizes_;
  bool expands_;
  bool reads_halves_;
  PreparedRows<T> loaded_;
  T slack_;  // bounds the rounding of a sum, beside the squares of its vectors
  Scratch<T> origin_;
  Scratch<T> scores_;
  std::vector<T> query_squares_;
  size_t count_ = 0;
  std::array<const T*, kMostScored> halves_{};
  std::array<T, kMostScored>
      terms_{};  // what each row's length adds to a score, or multiplies it by
};

}  // namespace jlsketch
