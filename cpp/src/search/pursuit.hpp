// One query's way through a filter: which rows it reranks, and when.
//
// A row is dropped only when its bound is above the threshold, the radius or the k-th best exact
// score so far. No true neighbour scores above that, so it is lost only if its own bound is wrong.
#pragma once

#include "kernels/kernels.hpp"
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

  /// Reranks the best `top` of these. The scan will come across them again, and skip them.
  void start_from(std::vector<Candidate>& suggested, size_t top) {
    const auto best = suggested.begin() + static_cast<ptrdiff_t>(std::min(top, suggested.size()));
    std::nth_element(suggested.begin(), best, suggested.end(), by_estimate);
    suggested.erase(best, suggested.end());
    for (const Candidate& each : suggested) started_from_.push_back(each.row);
    std::ranges::sort(started_from_);
    rerank(suggested, false);
  }

  void add(std::span<const Candidate> found) {
    for (const Candidate& each : found) {
      const bool seen = !started_from_.empty() && each.row <= started_from_.back() &&
                        std::ranges::binary_search(started_from_, each.row);
      if (!seen && each.row >= ranking_->first_row()) doubtful_.push_back(each);
    }
  }

  /// Reranks the rows that look better than the threshold, best first. The others wait, since a
  /// later threshold will rule most of them out.
  void settle() {
    const auto promising = std::partition(doubtful_.begin(), doubtful_.end(), [&](const auto& c) {
      return c.estimate >= ranking_->threshold();
    });
    std::sort(promising, doubtful_.end(), by_estimate);
    const auto reranked = rerank({promising, doubtful_.end()}, true);
    doubtful_.erase(promising, promising + static_cast<ptrdiff_t>(reranked));
    std::erase_if(doubtful_, [&](const Candidate& each) { return is_out(each); });
    if (doubtful_.size() > kMostDoubtful) finish();
  }

  void finish() {
    rerank(doubtful_, false);
    doubtful_.clear();
  }

 private:
  static constexpr size_t kMostDoubtful = 1 << 15;  // bounds the memory of a large corpus

  static bool by_estimate(const Candidate& a, const Candidate& b) {
    return std::tie(a.estimate, a.row) < std::tie(b.estimate, b.row);
  }

  [[nodiscard]] bool is_out(const Candidate& each) const {
    return each.bound > ranking_->threshold();
  }

  /// Goes through the candidates in order, and returns how many it has dealt with.
  size_t rerank(std::span<const Candidate> candidates, bool only_promising) {
    std::array<Candidate, kMostScored> taken;
    std::array<Scored, kMostScored> rows;
    size_t done = 0;
    while (done < candidates.size()) {
      if (only_promising && candidates[done].estimate >= ranking_->threshold()) break;
      size_t count = 0;
      for (; done < candidates.size() && count < batch_; ++done) {
        if (!is_out(candidates[done])) taken[count++] = candidates[done];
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
    return done;
  }

  size_t query_;
  Ranking* ranking_;
  const Scorer* scorer_;
  const Filter* filter_;
  size_t batch_;
  size_t reranked_ = 0;
  std::vector<size_t> started_from_;
  std::vector<Candidate> doubtful_;
};

}  // namespace jlsketch
