// Gives the scores that results are made of, for one group of queries.
#pragma once

#include <memory>
#include <span>

#include "jlsketch/search.hpp"
#include "search/ranking.hpp"

namespace jlsketch {

/// Takes a query's place in its group, and a row with its score.
using ScoreSink = Callback<size_t, Scored>;

/// Any number of threads may use one, unless its corpus has a reader.
class Scorer {
 public:
  Scorer() = default;
  Scorer(const Scorer&) = delete;
  Scorer& operator=(const Scorer&) = delete;
  virtual ~Scorer() = default;

  /// Hands over every pair that scores at most its query's limit, and perhaps a few more. The sink
  /// may lower the limits meanwhile.
  virtual void scan(Range rows, std::span<const double> limits, ScoreSink sink) const = 0;

  /// Fills in the scores of up to kMostScored rows.
  virtual void score(size_t query, std::span<Scored> rows) const = 0;

  /// The query after its preprocessing, if it is dense.
  [[nodiscard]] virtual std::vector<double> prepared(size_t query) const = 0;
  [[nodiscard]] virtual double squared_norm(size_t query) const = 0;
};

/// Some of a call's queries.
struct QueryGroup {
  const Queries& queries;
  std::span<const size_t> members;
  size_t first_number = 0;  ///< What errors call the call's first query.
};

/// With `precise`, and for inner products, it works in double even where rows and queries are
/// floats.
std::unique_ptr<Scorer> dense_scorer(const Corpus& corpus, const QueryGroup& group, bool precise);
std::unique_ptr<Scorer> sparse_scorer(const Corpus& corpus, const QueryGroup& group);

/// The score of a pair with a zero vector, which is at right angles to everything.
inline constexpr double kRightAngle = 2;

[[noreturn]] inline void refuse_changed_row(size_t row) {
  refuse("row ", row, " of the corpus holds NaN, infinity or too large a value");
}

}  // namespace jlsketch
