// Searches stores one after the other, and turns their scores into results.
#include "maps/finite.hpp"
#include "runtime/parallel.hpp"
#include "search/corpus.hpp"
#include "search/driver.hpp"

namespace jlsketch {
namespace {

double score_limit(Metric metric, double radius) {
  if (std::isnan(radius) || (radius < 0 && metric != Metric::inner_product)) {
    refuse("radius must be a number, and for a distance at least 0");
  }
  const double score = metric == Metric::euclidean ? radius * radius
                       : metric == Metric::cosine  ? 2 * radius
                                                   : -radius;
  // A little more, for rows whose value only rounds to the radius.
  return std::isinf(score) ? score : score + 1e-6 * std::abs(score);
}

Progress start(Metric metric, const Queries& queries, const Request& request) {
  if (!(request.recall > 0 && request.recall <= 1)) refuse("recall must lie in (0, 1]");
  if (!request.radius) require_between("top", request.top, 1, kAllRows - 1);
  const Ranking empty = request.radius ? Ranking(kAllRows, score_limit(metric, *request.radius), 0)
                                       : Ranking(request.top, kInfinity, 0);
  return {std::vector(count_of(queries), empty)};
}

/// In the metric's values, which are rounded to float if `narrow`.
Neighbours results(Progress progress, Metric metric, bool narrow, const Request& request,
                   const Options& options) {
  const auto rounded = [&](double value) { return narrow ? static_cast<float>(value) : value; };
  const double sign = metric == Metric::inner_product ? -1 : 1;
  Neighbours found{.reranked = progress.reranked};
  size_t total = 0;
  for (Ranking& ranking : progress.rankings) total += ranking.kept().size();
  found.rows.reserve(total);
  found.values.reserve(total);
  for (size_t query = 0; query < progress.rankings.size(); ++query) {
    std::vector<Scored> kept = std::move(progress.rankings[query].kept());
    for (Scored& each : kept) {
      if (metric == Metric::euclidean) each.score = std::sqrt(each.score);
      each.score = rounded(metric == Metric::cosine ? each.score / 2 : each.score);
      if (std::isinf(each.score)) refuse_overflow(options.first_vector + query, DType::float32);
    }
    std::sort(kept.begin(), kept.end());  // after rounding, which can make values equal
    for (const Scored& each : kept) {
      if (request.radius && each.score > rounded(sign * *request.radius)) break;
      found.rows.push_back(static_cast<std::int64_t>(each.row));
      found.values.push_back(sign * each.score + 0.0);
    }
    found.starts.push_back(static_cast<std::int64_t>(found.rows.size()));
  }
  return found;
}

Store checked_store(const Corpus& corpus, const Queries& queries) {
  check_corpus(corpus);
  return store_of(corpus, queries, is_bunched(corpus));
}

Store store_of(const Part& part, const Queries& queries, double recall) {
  const auto* index = std::get_if<Index>(&part.rows);
  const auto* projected = std::get_if<ProjectedCorpus>(&part.rows);
  Store store = index != nullptr       ? store_of(*index, queries, recall, part.estimates)
                : projected != nullptr ? store_of(*projected, queries, recall)
                                       : checked_store(std::get<Corpus>(part.rows), queries);
  const size_t rows = count_of(store.corpus);
  if ((part.allowed && part.allowed->size() != ceil_div(rows, 8)) ||
      (!part.placed.empty() && part.placed.size() != ceil_div(rows, 64)) ||
      (!part.numbers.empty() && part.numbers.size() != rows)) {
    refuse("a part's bits and numbers must be those of its ", rows, " rows");
  }
  if (part.allowed) {
    store.allowed = {part.allowed->data(), std::min(rows, part.allowed_count),
                     part.placed.empty() ? nullptr : part.placed.data()};
  }
  return store;
}

}  // namespace

Neighbours search_parts(std::span<const Part> parts, const Queries& queries, const Request& request,
                        const Options& options) {
  if (parts.empty() || (request.pairs && parts.size() > 1)) {
    refuse("a search takes one part or more, and pairs just one, not ", parts.size());
  }
  const Interruptible scope(&options.interrupt);
  std::vector<Store> stores;
  for (const Part& part : parts) stores.push_back(store_of(part, queries, request.recall));
  const Metric metric = stores[0].corpus.metric;
  Progress progress = start(metric, queries, request);
  std::vector<size_t> firsts;
  for (const Store& store : stores) {
    if (store.corpus.metric != metric) refuse("the parts of a search must share their metric");
    firsts.push_back(progress.rows);
    search_store(store, queries, request, options, progress);
  }
  const bool narrow = std::ranges::all_of(stores, &Store::narrow);
  Neighbours found = results(std::move(progress), metric, narrow, request, options);
  for (std::int64_t& row : found.rows) {
    const auto after = std::ranges::upper_bound(firsts, static_cast<size_t>(row));
    const Part& part = parts[static_cast<size_t>(after - firsts.begin() - 1)];
    row -= static_cast<std::int64_t>(*(after - 1));
    row = part.numbers.empty() ? part.first_number + row : part.numbers[static_cast<size_t>(row)];
  }
  return found;
}

Neighbours search_exactly(const Corpus& corpus, const Queries& queries, const Request& request,
                          const Options& options) {
  return search_parts(std::array{Part{corpus}}, queries, request, options);
}

Neighbours search_projections(const Corpus& corpus, const Projections& projections,
                              const Queries& queries, const Request& request,
                              const Options& options) {
  const Part part{ProjectedCorpus{corpus, projections}};
  return search_parts({&part, 1}, queries, request, options);
}

Neighbours rerank(const Corpus& corpus, const Queries& queries,
                  std::span<const std::int64_t> listed, size_t top, const Options& options) {
  const Interruptible scope(&options.interrupt);
  const Store store = checked_store(corpus, queries);
  if (count_of(queries) > 0 && listed.size() % count_of(queries) != 0) {
    refuse(listed.size(), " rows do not make equal lists for ", count_of(queries), " queries");
  }
  const Request request{.top = top};
  Progress progress = start(corpus.metric, queries, request);
  rerank_store(store, queries, listed, options, progress);
  return results(std::move(progress), corpus.metric, store.narrow, request, options);
}

}  // namespace jlsketch
