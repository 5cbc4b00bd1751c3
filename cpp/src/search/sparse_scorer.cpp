// Exact scores of sparse rows. The queries are indexed by feature, so that one look-up for each
// entry of a row serves them all.
#include "data/sparse.hpp"
#include "maps/finite.hpp"
#include "search/corpus.hpp"
#include "search/scorer.hpp"

namespace jlsketch {
namespace {

struct SparseVector {
  std::vector<uint64_t> features;
  std::vector<double> values;
  double square = 0;
};

/// Calls visit(row, its entries after preprocessing) on each of these CSR rows.
template <class Visit>
void for_each_prepared(const SparseView& x, Range rows, const Preprocessing& steps,
                       const Visit& visit) {
  SparseVector vector;
  size_t row = rows.begin;
  const auto finish = [&] {
    double* values = vector.values.data();
    const size_t count = vector.values.size();
    if (steps.normalize) normalize(values, values, count);
    vector.square = std::inner_product(values, values + count, values, 0.0);
    visit(row++, vector);
    vector.features.clear();
    vector.values.clear();
  };
  const auto factor = [&](uint64_t feature) {
    const size_t place = steps.scale->size > 1 ? feature : 0;
    double value = 0;
    copy_view<double>(slice(as_vector(*steps.scale), {0, 1}, {place, place + 1}),
                      jlsketch::rows(&value, 1, 1));
    return value;
  };
  read_entries<double>(x, rows, [&](std::span<Entry<double>> entries) {
    for (const Entry<double>& entry : entries) {
      while (rows.begin + entry.vector > row) finish();
      if (!vector.features.empty() && entry.feature <= vector.features.back()) {
        refuse("the indices of sparse row ", row, " must rise");
      }
      vector.features.push_back(entry.feature);
      vector.values.push_back(steps.scale ? entry.value * factor(entry.feature) : entry.value);
    }
  });
  while (row < rows.end) finish();
}

/// Calls visit(a's value, b's value) for each feature that either has.
template <class Visit>
void merge(const SparseVector& a, const SparseVector& b, const Visit& visit) {
  constexpr uint64_t kEnd = std::numeric_limits<uint64_t>::max();
  for (size_t i = 0, j = 0; i < a.values.size() || j < b.values.size();) {
    const uint64_t left = i < a.values.size() ? a.features[i] : kEnd;
    const uint64_t right = j < b.values.size() ? b.features[j] : kEnd;
    visit(left <= right ? a.values[i] : 0, right <= left ? b.values[j] : 0);
    i += left <= right ? 1 : 0;
    j += right <= left ? 1 : 0;
  }
}

/// For each feature, the queries that have it, in an open-addressing hash table.
class Postings {
 public:
  struct Posting {
    uint64_t feature;
    size_t query;
    double value;
  };

  explicit Postings(std::span<const SparseVector> queries) {
    for (size_t q = 0; q < queries.size(); ++q) {
      for (size_t i = 0; i < queries[q].values.size(); ++i) {
        postings_.push_back({queries[q].features[i], q, queries[q].values[i]});
      }
    }
    std::ranges::sort(postings_, {}, &Posting::feature);
    // Most look-ups find nothing, and in a nearly empty table they see that at once.
    slots_.assign(std::bit_ceil(std::max<size_t>(1024, 8 * postings_.size())), 0);
    for (size_t i = 0; i < postings_.size(); ++i) {
      if (i == 0 || postings_[i].feature != postings_[i - 1].feature) {
        slots_[slot_of(postings_[i].feature)] = i + 1;
      }
    }
  }

  template <class Visit>
  void for_each(uint64_t feature, const Visit& visit) const {
    // An empty slot holds 0, which leads past the end.
    for (size_t i = slots_[slot_of(feature)] - 1;
         i < postings_.size() && postings_[i].feature == feature; ++i) {
      visit(postings_[i]);
    }
  }

 private:
  [[nodiscard]] size_t slot_of(uint64_t feature) const {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    size_t slot = feature * kGoldenRatio >> (64 - exponent_of(slots_.size()));
    while (slots_[slot] != 0 && postings_[slots_[slot] - 1].feature != feature) {
      slot = (slot + 1) & (slots_.size() - 1);
    }
    return slot;
  }

  std::vector<Posting> postings_;
  std::vector<size_t> slots_;  // one more than the place of a feature's first posting
};

class SparseScorer final : public Scorer {
 public:
  SparseScorer(const Corpus& corpus, const QueryGroup& group)
      : x_(std::get<SparseView>(corpus.rows)), metric_(corpus.metric), steps_(steps_of(corpus)) {
    const auto& given = std::get<SparseView>(group.queries);
    for (const size_t member : group.members) {
      for_each_prepared(
          given, {member, member + 1}, steps_, [&](size_t, const SparseVector& query) {
            require_measurable(given, member, group.first_number + member, query.square);
            queries_.push_back(query);
          });
    }
  }

  void scan(Range rows, std::span<const double> limits, ScoreSink sink) const override {
    const Postings postings(queries_);
    std::vector<double> products(queries_.size());
    constexpr size_t kBand = 1 << 20;  // entries number their rows in 32 bits
    for_each_aligned(rows, kBand, [&](Range band) {
      for_each_prepared(x_, band, steps_, [&](size_t row, const SparseVector& x) {
        for (size_t i = 0; i < x.values.size(); ++i) {
          postings.for_each(x.features[i], [&](const Postings::Posting& posting) {
            products[posting.query] += posting.value * x.values[i];
          });
        }
        for (size_t q = 0; q < queries_.size(); ++q) {
          const double score = score_of(queries_[q], x, std::exchange(products[q], 0), row);
          if (score <= limits[q]) sink(q, {score, row});
        }
      });
    });
  }

  void score(size_t query, std::span<Scored> rows) const override {
    for (Scored& each : rows) {
      for_each_prepared(x_, {each.row, each.row + 1}, steps_, [&](size_t, const SparseVector& x) {
        double product = 0;
        merge(queries_[query], x, [&](double a, double b) { product += a * b; });
        each.score = score_of(queries_[query], x, product, each.row);
      });
    }
  }

  [[nodiscard]] std::vector<double> prepared(size_t /*query*/) const override { return {}; }
  [[nodiscard]] double squared_norm(size_t query) const override { return queries_[query].square; }

 private:
  [[nodiscard]] double score_of(const SparseVector& query, const SparseVector& x, double product,
                                size_t row) const {
    if (!(x.square < kInfinity)) refuse_changed_row(row);
    if (metric_ == Metric::inner_product) return -product;
    // Unit rows count as exactly that, so that all those with nothing in common tie.
    const double squares = metric_ == Metric::cosine ? kRightAngle : query.square + x.square;
    double score = squares - 2 * product;
    if (score >= 1e-6 * squares) return score;  // that keeps about nine digits
    score = 0;
    merge(query, x, [&](double a, double b) { score += (a - b) * (a - b); });
    return score;
  }

  const SparseView& x_;
  Metric metric_;
  Preprocessing steps_;
  std::vector<SparseVector> queries_;
};

}  // namespace

std::unique_ptr<Scorer> sparse_scorer(const Corpus& corpus, const QueryGroup& group) {
  return std::make_unique<SparseScorer>(corpus, group);
}

}  // namespace jlsketch
