// Scores rows by their codes alone, for an index that keeps no originals.
#include "codes/products.hpp"
#include "search/sign_filter.hpp"

namespace jlsketch {
namespace {

class EstimateScorer final : public Scorer {
 public:
  EstimateScorer(const CodeTable& table, Metric metric, std::unique_ptr<Scorer> queries,
                 size_t count)
      : table_(table), metric_(metric), queries_(std::move(queries)) {
    for (size_t q = 0; q < count; ++q) {
      rotated_.push_back(table.codec.rotate(prepared(q).data()));
      zeros_.push_back(squared_norm(q) == 0);
    }
  }

  void scan(Range rows, std::span<const double> limits, ScoreSink sink) const override {
    for_each_aligned(rows, codes_a_tile(table_.codec), [&](Range part) {
      checkpoint();
      estimate(
          {0, rotated_.size()}, part.size(), [&](size_t i) { return part.begin + i; },
          [&](size_t q, size_t i, double score) {
            if (score <= limits[q]) sink(q, {score, part.begin + i});
          });
    });
  }

  void score(size_t query, std::span<Scored> rows) const override {
    estimate(
        {query, query + 1}, rows.size(), [&](size_t i) { return rows[i].row; },
        [&](size_t /*q*/, size_t i, double score) { rows[i].score = score; });
  }

  [[nodiscard]] std::vector<double> prepared(size_t query) const override {
    return queries_->prepared(query);
  }
  [[nodiscard]] double squared_norm(size_t query) const override {
    return queries_->squared_norm(query);
  }

 private:
  /// Calls visit(query, i, score) for rows row_at(0) .. row_at(count - 1).
  template <class RowAt, class Visit>
  void estimate(Range queries, size_t count, const RowAt& row_at, const Visit& visit) const {
    const Codec& codec = table_.codec;
    const Scratch<std::uint8_t> codes(count * codec.code_size());
    for (size_t i = 0; i < count; ++i) table_.copy_code(row_at(i), &codes[i * codec.code_size()]);
    const CodeProducts products(codec, std::span(rotated_).subspan(queries.begin, queries.size()),
                                codes.data(), count);
    for (size_t i = 0; i < count; ++i) {
      const Factors row = codec.factors(&codes[i * codec.code_size()]);
      for (size_t q = queries.begin; q < queries.end; ++q) {
        const double score = score_of(row, q, products.at(q - queries.begin, i));
        if (std::isnan(score)) refuse("the code of row ", row_at(i), " is damaged");
        visit(q, i, score);
      }
    }
  }

  [[nodiscard]] double score_of(const Factors& row, size_t query, double product) const {
    const Codec& codec = table_.codec;
    if (metric_ == Metric::inner_product) {
      return -codec.estimate(Quantity::inner_product, row, rotated_[query], product).value;
    }
    const double square =
        codec.estimate(Quantity::squared_distance, row, rotated_[query], product).value;
    if (metric_ == Metric::euclidean) return std::max(0.0, square);
    // The factors give the row's own squared length, which is 0 or 1.
    const double centre = codec.centre_norm;
    const bool zero = double{row.norm} * row.norm + (2.0 * row.lean + centre) * centre < 0.5;
    return zero || zeros_[query] ? kRightAngle : std::clamp(square, 0.0, 2 * kRightAngle);
  }

  const CodeTable& table_;
  Metric metric_;
  std::unique_ptr<Scorer> queries_;
  std::vector<RotatedQuery> rotated_;
  std::vector<bool> zeros_;
};

}  // namespace

std::unique_ptr<Scorer> estimate_scorer(const CodeTable& table, Metric metric,
                                        std::unique_ptr<Scorer> queries, size_t count) {
  return std::make_unique<EstimateScorer>(table, metric, std::move(queries), count);
}

}  // namespace jlsketch
