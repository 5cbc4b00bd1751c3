// Exact scores of dense rows, of any type and layout.
#include "maps/finite.hpp"
#include "search/corpus.hpp"
#include "search/scorer.hpp"
#include "search/screen.hpp"

namespace jlsketch {
namespace {

template <class T>
class DenseScorer final : public Scorer {
 public:
  DenseScorer(const Corpus& corpus, const QueryGroup& group)
      : corpus_(corpus),
        products_(corpus.metric == Metric::inner_product),
        cosine_(corpus.metric == Metric::cosine),
        width_(width_of(corpus)),
        padded_(round_up(width_, kPerCacheLine<T>)),
        values_(group.members.size() * padded_ * sizeof(T)) {
    const auto& given = std::get<DenseView>(group.queries);
    const Steps<T> steps(steps_of(corpus));
    for (const size_t member : group.members) {
      T* query = values_.as<T>() + queries_.size() * padded_;
      std::fill(query + width_, query + padded_, 0);
      copy_view<T>(slice(given, {member, member + 1}, {0, width_}), rows(query, 1, width_));
      zeros_.push_back(!steps.apply(query, query, width_));
      queries_.push_back(query);
      require_measurable(given, member, group.first_number + member,
                         squared_norm(queries_.size() - 1));
    }
  }

  void scan(Range rows, std::span<const double> limits, ScoreSink sink) const override {
    // Many queries read a tile from the L2 cache. A few read it once, and best from L1.
    const size_t bytes = queries_.size() > kFewQueries ? 192 << 10 : 16 << 10;
    const size_t tile = std::clamp<size_t>(vectors_in<T>(bytes, padded_) / 8 * 8, 8, kMostScored);
    const size_t slab =
        has_reader(corpus_) ? std::max(tile, vectors_in<T>(8 << 20, padded_)) : tile;
    PreparedRows<T> loaded(corpus_, std::min(slab, rows.size()));
    const Scratch<T> scores(queries_.size() * kMostScored);
    std::optional<Screen<T>> screen;
    if (Screen<T>::pays(corpus_, queries_.size())) screen.emplace(corpus_, queries_, tile);

    // A screen that passes too many rows is left out, for longer each time.
    size_t screened_from = 0;
    size_t failures = 0;
    for (size_t piece = 0; piece * slab < rows.size(); ++piece) {
      if (piece % 16 == 15 || slab > tile) checkpoint();
      const Range held = rows.piece(piece, slab);
      const Range next{held.end, std::min(rows.end, held.end + tile)};
      check_rows(corpus_, held);
      if (screen && piece >= screened_from) {
        screen->measure(held, next);
        const size_t passed = score_passing(*screen, held, loaded, limits, sink);
        if (4 * passed > held.size() * queries_.size()) screened_from = piece + 2 * ++failures;
        continue;
      }
      loaded.load(held);
      for_each_aligned({0, held.size()}, tile, [&](Range part) {
        kernels<T>().score({queries_.data(), queries_.size(), loaded.rows() + part.begin,
                            part.size(), loaded.length(), products_, scores.data(), kMostScored,
                            upcoming_rows(corpus_, next)});
        std::array<uint32_t, kMostScored> places;
        for (size_t q = 0; q < queries_.size(); ++q) {
          const T* line = &scores[q * kMostScored];
          const size_t count =
              kernels<T>().select(line, part.size(), loosened(limits[q]), places.data());
          for (const size_t place : std::span(places.data(), count)) {
            const size_t at = part.begin + place;
            sink(q, {settled(line[place], q, loaded, at, held.begin + at), held.begin + at});
          }
        }
      });
    }
  }

  void score(size_t query, std::span<Scored> rows) const override {
    fetch(rows);
    for (const Scored& each : rows) check_rows(corpus_, {each.row, each.row + 1});
    PreparedRows<T> loaded(corpus_, rows.size());
    score_through(loaded, query, rows);
  }

  [[nodiscard]] std::vector<double> prepared(size_t query) const override {
    return {queries_[query], queries_[query] + width_};
  }

  [[nodiscard]] double squared_norm(size_t query) const override {
    const T square = kernels<T>().dot(queries_[query], queries_[query], padded_);
    if (is_reliable(square)) return square;
    const std::vector<double> wide = prepared(query);
    return kernels<double>().dot(wide.data(), wide.data(), width_);
  }

 private:
  /// Below this, a sum of float squares may have lost terms to underflow.
  static constexpr double kTiny = std::is_same_v<T, float> ? 1e-30 : 0;

  static bool is_reliable(T sum) {
    return std::abs(sum) >= kTiny && std::abs(sum) <= std::numeric_limits<T>::max();
  }

  void score_through(PreparedRows<T>& loaded, size_t query, std::span<Scored> rows) const {
    loaded.gather(rows.size(), [&](size_t place) { return rows[place].row; });
    std::array<T, kMostScored> scores;
    kernels<T>().score({&queries_[query], 1, loaded.rows(), rows.size(), loaded.length(), products_,
                        scores.data(), kMostScored});
    for (size_t i = 0; i < rows.size(); ++i) {
      rows[i].score = settled(scores[i], query, loaded, i, rows[i].row);
    }
  }

  /// Scores the rows of a tile that pass the screen, and counts them.
  size_t score_passing(const Screen<T>& screen, Range tile, PreparedRows<T>& loaded,
                       std::span<const double> limits, ScoreSink sink) const {
    std::array<uint32_t, kMostScored> places;
    std::array<Scored, kMostScored> rows;
    size_t passed = 0;
    for (size_t q = 0; q < queries_.size(); ++q) {
      const size_t count = screen.select(q, loosened(limits[q]), places.data());
      if (count == 0) continue;
      for (size_t i = 0; i < count; ++i) rows[i].row = tile.begin + places[i];
      score_through(loaded, q, {rows.data(), count});
      for (const Scored& each : std::span(rows.data(), count)) sink(q, each);
      passed += count;
    }
    return passed;
  }

  /// A limit on the kernel's scores that lets through all that `settled` could bring under it.
  [[nodiscard]] T loosened(double limit) const {
    if (limit >= std::numeric_limits<T>::max() / 2) return std::numeric_limits<T>::infinity();
    if (!products_ && limit < kTiny) return limit < 0 ? -1 : static_cast<T>(kTiny);
    const auto nearest = static_cast<T>(limit);
    return nearest > limit ? std::nextafter(nearest, -std::numeric_limits<T>::infinity()) : nearest;
  }

  /// The kernel's score, unless a zero vector or the range of float calls for another.
  double settled(T score, size_t query, const PreparedRows<T>& loaded, size_t place,
                 size_t row) const {
    if (cosine_ && (zeros_[query] || loaded.is_zero(place))) return kRightAngle;
    if (is_reliable(score)) return score;
    double sum = 0;
    for (size_t i = 0; i < width_; ++i) {
      const double q = queries_[query][i];
      const double x = loaded.rows()[place][i];
      sum += products_ ? -q * x : (q - x) * (q - x);
    }
    if (!std::isfinite(sum)) refuse_changed_row(row);
    return sum;
  }

  /// Asks for scattered rows all at once, so that their cache misses overlap.
  void fetch(std::span<const Scored> rows) const {
    for (const Scored& each : rows) {
      const Upcoming memory = upcoming_rows(corpus_, {each.row, each.row + 1});
      if (memory.lines == 1) kernel_set().fetch(memory.first, std::min<size_t>(memory.bytes, 4096));
    }
  }

  const Corpus& corpus_;
  bool products_;
  bool cosine_;
  size_t width_;
  size_t padded_;
  Buffer values_;
  std::vector<const T*> queries_;
  std::vector<bool> zeros_;
};

}  // namespace

std::unique_ptr<Scorer> dense_scorer(const Corpus& corpus, const QueryGroup& group, bool precise) {
  const DType queries = std::get<DenseView>(group.queries).dtype;
  const bool cancels = corpus.metric == Metric::inner_product;
  if (!precise && !cancels && fits_float(dtype_in(corpus)) && fits_float(queries)) {
    return std::make_unique<DenseScorer<float>>(corpus, group);
  }
  return std::make_unique<DenseScorer<double>>(corpus, group);
}

}  // namespace jlsketch
