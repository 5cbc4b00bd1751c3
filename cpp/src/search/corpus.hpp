// Reads a corpus's rows in the form that its metric compares.
#pragma once

#include <numeric>

#include "data/steps.hpp"
#include "jlsketch/search.hpp"

namespace jlsketch {

size_t count_of(const Corpus& corpus);
size_t width_of(const Corpus& corpus);
DType dtype_in(const Corpus& corpus);
inline bool has_reader(const Corpus& corpus) {
  return std::holds_alternative<RowReader>(corpus.rows);
}

inline size_t stored_row(const Corpus& corpus, size_t row) {
  return corpus.subset ? static_cast<size_t>((*corpus.subset)[row]) : row;
}

inline void check_rows(const Corpus& corpus, Range rows) {
  for (size_t row = rows.begin; corpus.checks != nullptr && row < rows.end; ++row) {
    corpus.checks->check(std::get<DenseView>(corpus.rows), stored_row(corpus, row));
  }
}

/// Refuses what would lead outside memory, or cannot be searched.
void check_corpus(const Corpus& corpus);

inline Preprocessing steps_of(const Corpus& corpus) {
  return {corpus.steps.scale, corpus.steps.normalize || corpus.metric == Metric::cosine};
}

struct Spread {
  std::vector<double> mean;
  double radius;  ///< The root mean square distance from it.
};

/// Of up to `most` evenly spaced dense rows. It leaves out any that are not finite.
Spread sample_spread(const Corpus& corpus, size_t most);

/// Whether rows lie so close together that scaling or normalising them in float would blur their
/// differences.
bool is_bunched(const Corpus& corpus);

/// Dense rows after their preprocessing. Those shorter than a cache line are padded with zeros.
template <class T>
class PreparedRows {
 public:
  PreparedRows(const Corpus& corpus, size_t capacity, bool always_copy = false)
      : corpus_(corpus),
        view_(std::get_if<DenseView>(&corpus.rows)),
        width_(width_of(corpus)),
        padded_(round_up(width_, kPerCacheLine<T>)),
        steps_(steps_of(corpus)),
        usable_(view_ != nullptr && holds<T>(*view_) && view_->entries.stride == sizeof(T)),
        direct_(usable_ && width_ >= kPerCacheLine<T> && !steps_.any() && !always_copy),
        copies_(direct_ ? 0 : capacity * padded_),
        rows_(capacity),
        zeros_(capacity) {
    if (width_ < kPerCacheLine<T>) std::fill_n(copies_.data(), capacity * padded_, 0);
    std::fill_n(zeros_.data(), capacity, false);
  }

  [[nodiscard]] size_t length() const { return std::max(width_, kPerCacheLine<T>); }
  [[nodiscard]] const T* const* rows() const { return rows_.data(); }
  /// Whether a row could not be normalised, being all zeros.
  [[nodiscard]] bool is_zero(size_t place) const { return zeros_[place]; }
  /// The first `count` rows, if they are always copied.
  [[nodiscard]] DenseView view(size_t count) const { return copies(count); }

  void load(Range rows) {
    if (view_ == nullptr || corpus_.subset || (usable_ && width_ >= kPerCacheLine<T>)) {
      return gather(rows.size(), [&](size_t place) { return rows.begin + place; });
    }
    // One call converts them all, and transposes them if need be.
    copy_view<T>(slice(*view_, rows, {0, width_}), copies(rows.size()));
    for (size_t place = 0; place < rows.size(); ++place) finish(place, copy(place));
  }

  /// Loads row_at(0) .. row_at(count - 1).
  template <class RowAt>
  void gather(size_t count, const RowAt& row_at) {
    const auto stored = [&](size_t place) { return stored_row(corpus_, row_at(place)); };
    if (view_ == nullptr) {
      std::vector<std::int64_t> wanted(count);
      for (size_t i = 0; i < count; ++i) wanted[i] = static_cast<std::int64_t>(stored(i));
      read(wanted);
    }
    for (size_t place = 0; place < count; ++place) {
      if (usable_) {
        finish(place, reinterpret_cast<const T*>(address(*view_, stored(place))));
        continue;
      }
      if (view_ != nullptr) {
        const DenseView row = slice(*view_, {stored(place), stored(place) + 1}, {0, width_});
        copy_view<T>(row, jlsketch::rows(copy(place), 1, width_));
      }
      finish(place, copy(place));
    }
  }

 private:
  [[nodiscard]] T* copy(size_t place) const { return &copies_[place * padded_]; }
  [[nodiscard]] OutputView copies(size_t count) const {
    return strided(copies_.data(), count, width_, static_cast<ptrdiff_t>(padded_), 1);
  }

  void read(std::span<const std::int64_t> wanted) const {
    const auto& reader = std::get<RowReader>(corpus_.rows);
    if (reader.dtype == dtype_of<T>) return reader.read(wanted, copies(wanted.size()));
    const Scratch<float> narrow(wanted.size() * width_);
    const OutputView out = jlsketch::rows(narrow.data(), wanted.size(), width_);
    reader.read(wanted, out);
    copy_view<T>(out, copies(wanted.size()));
  }

  void finish(size_t place, const T* row) {
    rows_[place] = direct_ ? row : copy(place);
    if (row == rows_[place] && !steps_.any()) return;
    zeros_[place] = !steps_.apply(row, copy(place), width_);
  }

  const Corpus& corpus_;
  const DenseView* view_;
  size_t width_;
  size_t padded_;
  Steps<T> steps_;
  bool usable_;  // the view's rows can be read as T
  bool direct_;  // and need nothing more
  Scratch<T> copies_;
  Scratch<const T*> rows_;
  Scratch<bool> zeros_;
};

}  // namespace jlsketch
