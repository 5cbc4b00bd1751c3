// One query's results so far. A score is lower for a nearer row: the squared distance (between unit
// rows, for cosine), or minus the inner product.
#pragma once

#include <compare>
#include <limits>
#include <vector>

#include "common.hpp"

namespace jlsketch {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr size_t kAllRows = std::numeric_limits<size_t>::max();

struct Scored {
  double score;
  size_t row;

  auto operator<=>(const Scored& other) const = default;
  /// The same order without a branch, which heaps and selections could not foresee.
  bool operator<(const Scored& other) const {
    return (static_cast<int>(score < other.score) |
            (static_cast<int>(score == other.score) & static_cast<int>(row < other.row))) != 0;
  }
};

class Ranking {
 public:
  /// Keeps the best `top`, or kAllRows, of the rows from `first_row` on that score at most `limit`.
  Ranking(size_t top, double limit, size_t first_row)
      : top_(top), threshold_(limit), first_row_(first_row) {}

  /// A row that scores above this cannot be a result.
  [[nodiscard]] double threshold() const { return threshold_; }
  [[nodiscard]] size_t top() const { return top_; }
  [[nodiscard]] size_t first_row() const { return first_row_; }
  /// In no order.
  [[nodiscard]] std::vector<Scored>& kept() { return kept_; }

  void add(Scored found) {
    if (found.score > threshold_ || found.row < first_row_) return;
    if (kept_.size() < top_) {
      kept_.push_back(found);
      if (kept_.size() < top_) return;
      std::make_heap(kept_.begin(), kept_.end());
    } else if (found < kept_.front()) {
      std::pop_heap(kept_.begin(), kept_.end());
      kept_.back() = found;
      std::push_heap(kept_.begin(), kept_.end());
    }
    threshold_ = kept_.front().score;
  }

 private:
  size_t top_;
  double threshold_;
  size_t first_row_;
  std::vector<Scored> kept_;  // a heap, worst first, once it is full
};

}  // namespace jlsketch
