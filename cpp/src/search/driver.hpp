// The search loop that every store shares.
#pragma once

#include <functional>

#include "search/filter.hpp"
#include "search/scorer.hpp"

namespace jlsketch {

/// What a search runs on.
struct Store {
  const Corpus& corpus;
  /// Whether results are rounded to float.
  bool narrow;
  /// Whether its scorers may only be used on the calling thread.
  bool serial;
  std::function<std::unique_ptr<Scorer>(const QueryGroup&)> scorer;
  /// Without this, the search is exact.
  std::function<std::unique_ptr<Filter>(const QueryGroup&, const Scorer&, const Allowed&)> filter =
      nullptr;
  Allowed allowed{};
};

size_t count_of(const Queries& queries);

/// Each checks the queries against the corpus. The first scores the original rows, and no more.
Store store_of(const Corpus& corpus, const Queries& queries, bool precise);
Store store_of(const ProjectedCorpus& projected, const Queries& queries, double recall);
Store store_of(const Index& index, const Queries& queries, double recall, bool estimates);

/// What the stores searched so far have given. Their rows are numbered on from one to the next.
struct Progress {
  std::vector<Ranking> rankings;  ///< One for each query.
  size_t rows = 0;
  size_t reranked = 0;
};

void search_store(const Store& store, const Queries& queries, const Request& request,
                  const Options& options, Progress& progress);
void rerank_store(const Store& store, const Queries& queries, std::span<const std::int64_t> listed,
                  const Options& options, Progress& progress);

}  // namespace jlsketch
