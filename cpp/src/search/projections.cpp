// Rules rows out by their projections. For a Gaussian map to k dimensions, a projected squared
// distance is the true one times a chi-square value over k, so it is rarely much too large.
#include "search/corpus.hpp"
#include "search/driver.hpp"

namespace jlsketch {
namespace {

/// What a chi-square value over k exceeds with this chance (Wilson and Hilferty, 1931).
double largest_ratio(double k, double chance) {
  const double variance = 2 / (9 * k);
  return std::pow(1 - variance + normal_quantile(chance) * std::sqrt(variance), 3);
}

/// Bounds the relative error of a vector that is computed in, or rounded to, this type.
double rounding_of(DType dtype) {
  return dtype == DType::bfloat16  ? 0x1p-8
         : dtype == DType::float16 ? 0x1p-11
         : dtype == DType::float32 ? 0x1p-20
                                   : 0x1p-49;
}

class ProjectionFilter final : public Filter {
 public:
  ProjectionFilter(const Projections& given, bool products, double recall, const QueryGroup& group,
                   const Scorer& originals, const Allowed& allowed)
      : given_(given),
        allowed_(allowed),
        products_(products),
        stored_{given.rows},
        queries_(given.queries),
        members_(group.members),
        ratio_(largest_ratio(static_cast<double>(given.rows.width()), allowed_loss(recall))),
        error_(given.error + rounding_of(given.rows.dtype) + rounding_of(given.queries.dtype)) {
    const auto scorer = dense_scorer(stored_, {queries_, members_, group.first_number}, false);
    // Below its normal range, float16 rounds to steps of 2^-24.
    const double coarse = given.rows.dtype == DType::float16 ? 0x1p-25 : 0;
    for (size_t q = 0; q < members_.size(); ++q) {
      blurs_.push_back(error_ * std::sqrt(scorer->squared_norm(q)) +
                       coarse * std::sqrt(static_cast<double>(given.rows.width())));
      squares_.push_back(originals.squared_norm(q));
    }
  }

  [[nodiscard]] size_t granule() const override { return 512; }
  [[nodiscard]] double cycles_per_row() const override {
    return 2 + static_cast<double>(given_.rows.width()) / 8;
  }

  void scan(Range rows, std::span<const Probe> probes) const override {
    double longest = 0;
    if (products_)
      longest = std::ranges::max(given_.squared_norms.subspan(rows.begin, rows.size()));
    std::vector<size_t> members;
    std::vector<double> limits;
    for (const Probe& probe : probes) {
      members.push_back(members_[probe.query]);
      const double square =
          products_ ? 2 * probe.threshold + squares_[probe.query] + longest : probe.threshold;
      limits.push_back(largest_projected(square, probe.query));
    }
    dense_scorer(stored_, {queries_, members}, false)->scan(rows, limits, [&](size_t i, Scored at) {
      if (!allowed_.has(at.row)) return;
      const Probe& probe = probes[i];
      Candidate candidate{at.row, at.score * given_.unit * given_.unit,
                          least_true(at.score, probe.query)};
      if (products_) {
        const double squares = squares_[probe.query] + given_.squared_norms[at.row];
        candidate.estimate = (candidate.estimate - squares) / 2;
        candidate.bound = (candidate.bound - squares) / 2;
      }
      if (candidate.bound <= probe.threshold) probe.found->push_back(candidate);
    });
  }

 private:
  // A stored row is off by at most error_ times its length, which is at most the query's plus
  // their distance. These two functions are each other's inverse.

  [[nodiscard]] double least_true(double projected, size_t query) const {
    const double distance = std::sqrt(projected) * (1 - error_) - blurs_[query];
    return distance > 0 ? distance * distance * given_.unit * given_.unit / ratio_ : 0;
  }

  [[nodiscard]] double largest_projected(double square, size_t query) const {
    const double distance = std::sqrt(std::max(0.0, square) * ratio_) / given_.unit;
    return std::pow((distance + blurs_[query]) / (1 - error_), 2);
  }

  const Projections& given_;
  Allowed allowed_;
  bool products_;
  Corpus stored_;
  Queries queries_;
  std::span<const size_t> members_;
  double ratio_;
  double error_;
  std::vector<double> blurs_;
  std::vector<double> squares_;  // of the original queries
};

}  // namespace

bool follows_chi_square(const Projection& map) {
  const std::string_view family = map.family();
  if (family == "gaussian" || family == "rademacher" || map.traits().orthogonal) return true;
  return (family == "srht" || family == "sparsejl") &&
         map == Projection::make(family, map.n_features(), map.n_components(), map.seed());
}

Store store_of(const ProjectedCorpus& projected, const Queries& queries, double recall) {
  const Corpus& corpus = projected.corpus;
  const Projections& projections = projected.projections;
  check_corpus(corpus);
  check_corpus({projections.rows});
  const Projection& map = projections.map;
  if (!follows_chi_square(map)) {
    refuse("no recall can be promised for the map ", quoted(map.spec()));
  }
  const bool products = corpus.metric == Metric::inner_product;
  if (projections.rows.count() != count_of(corpus) ||
      projections.queries.count() != count_of(queries) ||
      projections.rows.width() != map.n_components() ||
      projections.queries.width() != map.n_components() ||
      (products && projections.squared_norms.size() != count_of(corpus))) {
    refuse("the projections must hold ", map.n_components(), " values for each of ",
           count_of(corpus), " rows and ", count_of(queries),
           " queries, and for inner products each row's squared norm");
  }
  if (!(projections.unit > 0 && projections.error >= 0 && projections.error < 0.5)) {
    refuse("the projections' unit must be positive, and their error in [0, 0.5)");
  }
  Store store = store_of(corpus, queries, is_bunched(corpus));
  if (recall < 1) {
    store.filter = [&projections, products, recall](
                       const QueryGroup& group, const Scorer& originals, const Allowed& allowed) {
      return std::make_unique<ProjectionFilter>(projections, products, recall, group, originals,
                                                allowed);
    };
  }
  return store;
}

}  // namespace jlsketch
