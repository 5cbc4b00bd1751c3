// One query's way through a filter: which rows it reranks, and when.
//
// A row is dropped only when its bound is above the threshold, the radius or the k-th best exact
// score so far. No true neighbour scores above that, so it is lost only if its own bound is wrong.
#pragma once

#include "kernels/kernels.hpp"
#include "runtime/scratch.hpp"
#include "search/filter.hpp"
#include "search/scorer.hpp"

namespace jlsketch {

class Pursuit {
 public:
  /// It reranks `batch` rows at a time.
  Pursuit(size_t query, Ranking& ranking, const Scorer& scorer, const Filter& filter, size_t batch)
      : query_(query), ranking_(&ranking), scorer_(&scorer), filter_(&filter), batch_(batch) {}

  [[nodiscard]] size_t query() const { return query_; }
  [[nodiscard]] Ranking& ranking() const { return *ranking_; }
  [[nodiscard]] size_t reranked() const { return reranked_; }
  /// The rows that have been reranked, or may have to be.
  [[nodiscard]] size_t unresolved() const { return reranked_ + doubtful_.size(); }

  /// Where a scan adds its candidates.
  [[nodiscard]] std::vector<Candidate>& doubtful() { return doubtful_; }

  /// Takes a first threshold from the candidates so far, and forgets them all. The scan will come
  /// across those rows again, and skip the ones that were reranked.
  void start() {
    rerank_promising(/*once=*/true);
    for (const Candidate& each : doubtful_) {
      if (each.bound == kDone) started_from_.push_back(each.row);
    }
    std::ranges::sort(started_from_);
    doubtful_.clear();
  }

  /// Tightens the threshold with the new candidates, and forgets those that it rules out. The
  /// others wait, since a later threshold will rule out most of them too.
  void settle() {
    if (ranking_->top() == kAllRows) return;  // a radius never tightens
    rerank_promising(/*once=*/false);
    size_t kept = 0;
    for (const Candidate& each : doubtful_) {  // without a branch, which could not be foreseen
      const bool out = is_out(each);
      doubtful_[kept] = each;
      kept += out ? 0 : 1;
    }
    doubtful_.resize(settled_ = kept);
  }

  /// Whether so many rows wait that they should be reranked now, to bound the memory.
  [[nodiscard]] bool is_crowded() const { return doubtful_.size() > 1 << 15; }

  void finish() {
    rerank(doubtful_);
    doubtful_.resize(settled_ = 0);
  }

 private:
  /// The bound of a row that has been dealt with.
  static constexpr double kDone = kInfinity;

  [[nodiscard]] bool is_out(const Candidate& each) const {
    return each.bound > std::min(ranking_->threshold(), std::numeric_limits<double>::max());
  }

  [[nodiscard]] bool is_new(size_t row) const {
    const bool seen = !started_from_.empty() && row <= started_from_.back() &&
                      std::ranges::binary_search(started_from_, row);
    return !seen && row >= ranking_->first_row();
  }

  /// Reranks the new rows that look better than the threshold, best first, while that lowers it.
  void rerank_promising(bool once) {
    const double before = ranking_->threshold();
    const auto fresh = std::span(doubtful_).subspan(settled_);
    const Scratch<Scored> promising(fresh.size());  // estimates, and places in `fresh`
    size_t count = 0;
    for (size_t i = 0; i < fresh.size(); ++i) {
      promising[count] = {fresh[i].estimate, i};
      count += fresh[i].estimate < before ? 1 : 0;
    }
    std::vector<Candidate> best;
    for (std::span rest(promising.data(), count); !rest.empty(); rest = rest.subspan(best.size())) {
      const double threshold = ranking_->threshold();
      best.resize(std::min(std::max(batch_, ranking_->top()), rest.size()));
      std::ranges::nth_element(rest, rest.begin() + std::ssize(best));
      for (size_t i = 0; i < best.size(); ++i) {
        best[i] = fresh[rest[i].row];
        fresh[rest[i].row].bound = kDone;
      }
      rerank(best);
      if (once || (ranking_->threshold() == threshold && !std::isinf(threshold))) break;
    }
  }

  void rerank(std::span<const Candidate> candidates) {
    std::array<Candidate, kMostScored> taken;
    std::array<Scored, kMostScored> rows;
    for (size_t done = 0; done < candidates.size();) {
      size_t count = 0;
      for (; done < candidates.size() && count < batch_; ++done) {
        const Candidate& each = candidates[done];
        if (!is_out(each) && is_new(each.row)) taken[count++] = each;
      }
      if (count > 0) filter_->refine(query_, {taken.data(), count});
      size_t left = 0;
      for (const Candidate& each : std::span(taken.data(), count)) {
        if (!is_out(each)) rows[left++].row = each.row;
      }
      if (left == 0) continue;
      scorer_->score(query_, {rows.data(), left});
      for (const Scored& each : std::span(rows.data(), left)) ranking_->add(each);
      reranked_ += left;
    }
  }

  size_t query_;
  Ranking* ranking_;
  const Scorer* scorer_;
  const Filter* filter_;
  size_t batch_;
  size_t reranked_ = 0;
  std::vector<size_t> started_from_;
  std::vector<Candidate> doubtful_;
  size_t settled_ = 0;  // the candidates before this have been through settle()
};

}  // namespace jlsketch
