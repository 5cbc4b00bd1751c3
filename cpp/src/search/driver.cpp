// Rows are scanned in rounds. Within one, every threshold stands still, so a result depends neither
// on the threads nor on the other queries of the call.
#include "search/driver.hpp"

#include <atomic>

#include "data/sparse.hpp"
#include "search/corpus.hpp"
#include "search/pursuit.hpp"

namespace jlsketch {
namespace {

/// The queries that share one pass over a filter's rows, or over the originals.
constexpr size_t kFilteredTogether = 64;
constexpr size_t kScannedTogether = 128;
/// Bounds the memory of a round's candidates.
constexpr size_t kLongestRound = 1 << 15;
/// Reranking a row here and there costs a query about eight times what a row of an exact scan does.
constexpr size_t kRerankCost = 8;
/// The same where all the rows are likely to be in the cache.
constexpr size_t kCachedRerankCost = 3;
constexpr size_t kCachedValues = 4 << 20;
/// With fewer rows than this for each result, exact search was quicker on all the data tried.
constexpr size_t kRowsPerResult = 64;
/// Where fewer than one row in this many is allowed, scoring just those beats scanning codes.
constexpr size_t kSparsestFiltered = 1024;

class Search {
 public:
  Search(const Store& store, const Queries& queries, const Request& request, const Options& options,
         Progress& earlier)
      : store_(store),
        queries_(queries),
        request_(request),
        earlier_(earlier),
        first_number_(options.first_vector),
        threads_(checked_threads(options)),
        rows_(count_of(store.corpus)),
        allowed_(store.allowed.bits != nullptr ? store.allowed.count : rows_) {
    for (Ranking& ranking : earlier.rankings)
      results_ += request.radius ? ranking.kept().size() : 0;
    for (size_t q = 0; q < count_of(queries); ++q) rankings_.push_back(new_ranking(q));
  }

  void run() {
    std::vector<size_t> hard(rankings_.size());
    std::iota(hard.begin(), hard.end(), 0);
    const bool are_many = request_.radius || request_.top <= allowed_ / kRowsPerResult;
    if (store_.filter && are_many && allowed_ >= rows_ / kSparsestFiltered) {
      std::vector<char> finished(hard.size());
      for_each_group(hard, kFilteredTogether, [&](const QueryGroup& group, unsigned threads) {
        filter(group, threads, finished);
      });
      std::erase_if(hard, [&](size_t q) { return finished[q] != 0; });
    }
    // Each pass over a reader is costly, so it serves more queries.
    for_each_group(hard, (store_.serial ? 8 : 1) * kScannedTogether,
                   [&](const QueryGroup& group, unsigned threads) { scan(group, threads); });
  }

  void rerank(std::span<const std::int64_t> listed) {
    std::vector<size_t> all(rankings_.size());
    std::iota(all.begin(), all.end(), 0);
    for_each_group(all, kFilteredTogether, [&](const QueryGroup& group, unsigned /*threads*/) {
      const auto scorer = store_.scorer(group);
      const size_t length = listed.size() / all.size();
      for (size_t q = 0; q < group.members.size(); ++q) {
        checkpoint();
        std::vector<Scored> rows;
        for (const std::int64_t row : listed.subspan(group.members[q] * length, length)) {
          if (row < -1 || row >= static_cast<std::int64_t>(rows_)) {
            refuse("row ", row, " is listed, but the corpus has ", rows_);
          }
          if (row >= 0) rows.push_back({0, static_cast<size_t>(row)});
        }
        std::sort(rows.begin(), rows.end());  // disks like rising offsets
        for_each_aligned({0, rows.size()}, rerank_batch(), [&](Range part) {
          scorer->score(q, std::span(rows).subspan(part.begin, part.size()));
        });
        for (const Scored& each : rows) rankings_[group.members[q]].add(each);
        reranked_ += rows.size();
      }
    });
  }

  void add_to(Progress& progress) {
    for (size_t q = 0; q < rankings_.size(); ++q) {
      if (progress.rows == 0) {
        progress.rankings[q] = std::move(rankings_[q]);
        continue;
      }
      for (const auto [score, row] : rankings_[q].kept()) {
        progress.rankings[q].add({score, progress.rows + row});
      }
    }
    progress.rows += rows_;
    progress.reranked += reranked_;
  }

 private:
  /// A row must beat what the earlier stores gave.
  [[nodiscard]] Ranking new_ranking(size_t query) const {
    const Ranking& earlier = earlier_.rankings[query];
    return {earlier.top(), earlier.threshold(), request_.pairs ? first_number_ + query + 1 : 0};
  }

  /// Enough rows for their cache misses to overlap, or for a reader's call to pay.
  [[nodiscard]] size_t rerank_batch() const { return store_.serial ? kMostScored : 16; }

  /// Threads take groups of queries if there are enough, and otherwise share the rows of each.
  template <class Work>
  void for_each_group(std::span<const size_t> members, size_t most, const Work& work) {
    if (members.empty()) return;
    const bool by_queries = !store_.serial && members.size() >= 2 * kQueriesScanned * threads_;
    const size_t groups = round_up(ceil_div(members.size(), most), by_queries ? threads_ : 1);
    const size_t size = round_up(ceil_div(members.size(), groups), kQueriesScanned);
    parallel_pieces(members.size(), size, by_queries ? threads_ : 1, [&](Range part) {
      work({queries_, members.subspan(part.begin, part.size()), first_number_},
           by_queries ? 1 : threads_);
    });
  }

  /// Counts new results against the request's limit.
  void tally(size_t added) {
    if (!request_.radius || results_.fetch_add(added) + added <= request_.most_results) return;
    throw TooManyResults(text("there are more than ", request_.most_results,
                              " results within the radius: lower it, or raise the limit"));
  }

  /// The first row that any of these queries looks at.
  [[nodiscard]] size_t first_row(const QueryGroup& group) const {
    return std::min(rows_, rankings_[group.members.front()].first_row());
  }

  /// Compares the queries with every row.
  void scan(const QueryGroup& group, unsigned threads) {
    const auto scorer = store_.scorer(group);
    const Range rows{first_row(group), rows_};
    if (rows.size() == 0) return;
    const size_t scored = are_few_allowed() ? allowed_ : rows.size();
    const double cycles = static_cast<double>(scored * (group.members.size() + 4)) *
                          static_cast<double>(std::min<size_t>(width_of(store_.corpus), 4096)) / 16;
    const unsigned parts = store_.serial ? 1 : threads_worth(cycles, threads);
    std::vector<std::vector<Ranking>> own(parts);
    parallel_for(parts, parts, [&](size_t part) {
      std::vector<double> limits;
      for (const size_t member : group.members) {
        limits.push_back(own[part].emplace_back(new_ranking(member)).threshold());
      }
      const size_t begin = rows.begin + rows.size() * part / parts;
      const size_t end = rows.begin + rows.size() * (part + 1) / parts;
      size_t added = 0;
      scan_allowed(*scorer, {begin, end}, limits, [&](size_t q, Scored found) {
        if (!store_.allowed.has(found.row)) return;
        Ranking& ranking = own[part][q];
        const size_t before = ranking.kept().size();
        ranking.add(found);
        // Rows come in order, so one that only ties with the last of the best stays out.
        if (!request_.radius) limits[q] = std::nextafter(ranking.threshold(), -kInfinity);
        added += ranking.kept().size() - before;
        if (added == 4096) tally(std::exchange(added, 0));
      });
      tally(added);
    });
    for (size_t q = 0; q < group.members.size(); ++q) {
      Ranking& ranking = rankings_[group.members[q]] = std::move(own[0][q]);
      for (size_t part = 1; part < parts; ++part) {
        for (const Scored& found : own[part][q].kept()) ranking.add(found);
      }
    }
    reranked_ += scored * group.members.size();
  }

  [[nodiscard]] bool are_few_allowed() const { return allowed_ < rows_ / kRerankCost; }

  /// As Scorer::scan, but it reads only the allowed rows if those are few.
  void scan_allowed(const Scorer& scorer, Range rows, std::span<const double> limits,
                    ScoreSink sink) const {
    if (!are_few_allowed()) return scorer.scan(rows, limits, sink);
    std::vector<Scored> listed;
    for (size_t row = rows.begin; row < rows.end;) {
      for (listed.clear(); row < rows.end && listed.size() < rerank_batch(); ++row) {
        while (row % 8 == 0 && row + 8 < rows.end && store_.allowed.bits[row / 8] == 0) row += 8;
        if (store_.allowed.has(row)) listed.push_back({0, row});
      }
      checkpoint();
      for (size_t q = 0; q < limits.size() && !listed.empty(); ++q) {
        scorer.score(q, listed);
        for (const Scored& each : listed) sink(q, each);
      }
    }
  }

  /// Searches through the filter. A query that it does not help enough is left unfinished.
  void filter(const QueryGroup& group, unsigned threads, std::span<char> finished) {
    const auto scorer = store_.scorer(group);
    const auto filter = store_.filter(group, *scorer, store_.allowed);
    std::vector<Pursuit> active;
    for (size_t q = 0; q < group.members.size(); ++q) {
      active.emplace_back(q, rankings_[group.members[q]], *scorer, *filter, rerank_batch());
      const bool has_threshold = active.back().ranking().threshold() < kInfinity;
      if (request_.radius || request_.pairs || (has_threshold && earlier_.rows >= rows_)) continue;
      filter->suggest(q, request_.top, active.back().doubtful());
      active.back().start();
    }

    const size_t granule = filter->granule();
    std::vector<std::vector<Candidate>> found((threads - 1) * group.members.size());
    for (size_t begin = first_row(group) / granule * granule; begin < rows_ && !active.empty();) {
      checkpoint();
      // Thresholds fall quickly at first, so rounds start short and then grow.
      const size_t length =
          std::clamp((earlier_.rows + begin) / 2 / granule * granule, granule, kLongestRound);
      const Range round{begin, std::min(rows_, begin + length)};
      scan_round(*filter, round, threads, active, found);
      begin = round.end;
      std::erase_if(active, [&](const Pursuit& pursuit) {
        if (!is_hopeless(pursuit, round.end)) return false;
        reranked_ += pursuit.reranked();
        results_ -= request_.radius ? pursuit.ranking().kept().size() : 0;
        pursuit.ranking().kept() = {};
        return true;
      });
      for (Pursuit& pursuit : active) {
        if (pursuit.is_crowded()) finish(pursuit);
      }
    }
    for (Pursuit& pursuit : active) {
      checkpoint();
      finish(pursuit);
      reranked_ += pursuit.reranked();
      finished[group.members[pursuit.query()]] = 1;
    }
  }

  void scan_round(Filter& filter, Range round, unsigned threads, std::span<Pursuit> active,
                  std::span<std::vector<Candidate>> found) {
    for (const Pursuit& each : active) filter.plan(each.query(), each.ranking().threshold());
    const size_t granules = ceil_div(round.size(), filter.granule());
    const double cycles =
        static_cast<double>(round.size() * active.size()) * filter.cycles_per_row();
    const size_t length = ceil_div(granules, threads_worth(cycles, threads)) * filter.granule();
    const size_t parts = ceil_div(round.size(), length);
    parallel_for(parts, threads, [&](size_t part) {
      std::vector<Probe> probes;
      for (size_t i = 0; i < active.size(); ++i) {
        auto* list = part == 0 ? &active[i].doubtful() : &found[(part - 1) * active.size() + i];
        probes.push_back({active[i].query(), active[i].ranking().threshold(), list});
      }
      filter.scan(round.piece(part, length), probes);
    });
    for (size_t i = 0; i < active.size(); ++i) {
      std::vector<Candidate>& doubtful = active[i].doubtful();
      for (size_t part = 1; part < parts; ++part) {
        std::vector<Candidate>& more = found[(part - 1) * active.size() + i];
        doubtful.insert(doubtful.end(), more.begin(), more.end());
        more.clear();
      }
      active[i].settle();
    }
  }

  void finish(Pursuit& pursuit) {
    const size_t before = pursuit.ranking().kept().size();
    pursuit.finish();
    tally(pursuit.ranking().kept().size() - before);
  }

  /// Whether exact search would be quicker than going on. Early thresholds are loose, so early on
  /// that takes stronger evidence.
  [[nodiscard]] bool is_hopeless(const Pursuit& pursuit, size_t reached) const {
    const size_t first = std::min(reached, pursuit.ranking().first_row());
    const size_t scanned = reached - first;
    const bool cached = !store_.serial && rows_ <= kCachedValues / width_of(store_.corpus);
    const size_t cost = cached ? kCachedRerankCost : kRerankCost;
    const size_t all = std::min(rows_ - first, cost * allowed_);
    const bool telling = scanned >= (rows_ - first) / 16 &&
                         (request_.radius || scanned >= kRowsPerResult * request_.top);
    return pursuit.unresolved() > all / cost || (telling && pursuit.unresolved() > scanned / 2);
  }

  const Store& store_;
  const Queries& queries_;
  const Request& request_;
  const Progress& earlier_;
  size_t first_number_;
  unsigned threads_;
  size_t rows_;
  size_t allowed_;
  std::vector<Ranking> rankings_;
  std::atomic<size_t> reranked_ = 0;
  std::atomic<size_t> results_ = 0;
};

}  // namespace

size_t count_of(const Queries& queries) {
  const auto* dense = std::get_if<DenseView>(&queries);
  return dense != nullptr ? dense->count() : std::get<SparseView>(queries).count;
}

Store store_of(const Corpus& corpus, const Queries& queries, bool precise) {
  const auto* sparse = std::get_if<SparseView>(&queries);
  if ((sparse != nullptr) != std::holds_alternative<SparseView>(corpus.rows)) {
    refuse("the queries and the corpus must both be dense, or both sparse");
  }
  const size_t width = sparse != nullptr ? sparse->width : std::get<DenseView>(queries).width();
  if (width != width_of(corpus)) {
    refuse("the queries have ", width, " features, but the corpus has ", width_of(corpus));
  }
  if (sparse != nullptr) {
    check_sparse(*sparse);
    if (sparse->layout != SparseView::Layout::csr) refuse("sparse queries must be CSR");
  }
  const DType type = sparse != nullptr ? sparse->values.dtype : std::get<DenseView>(queries).dtype;
  return {corpus, fits_float(type) && fits_float(dtype_in(corpus)), has_reader(corpus),
          [&corpus, sparse, precise](const QueryGroup& group) {
            return sparse != nullptr ? sparse_scorer(corpus, group)
                                     : dense_scorer(corpus, group, precise);
          }};
}

void search_store(const Store& store, const Queries& queries, const Request& request,
                  const Options& options, Progress& progress) {
  Search search(store, queries, request, options, progress);
  search.run();
  search.add_to(progress);
}

void rerank_store(const Store& store, const Queries& queries, std::span<const std::int64_t> listed,
                  const Options& options, Progress& progress) {
  const Request request;
  Search search(store, queries, request, options, progress);
  search.rerank(listed);
  search.add_to(progress);
}

}  // namespace jlsketch
