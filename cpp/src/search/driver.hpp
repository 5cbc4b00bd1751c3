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
  std::function<std::unique_ptr<Filter>(const QueryGroup&, const Scorer&)> filter = nullptr;
};

size_t count_of(const Queries& queries);

/// Checks the queries against the corpus. The store scores its original rows.
Store store_of(const Corpus& corpus, const Queries& queries, bool precise);

Neighbours run_search(const Store& store, const Queries& queries, const Request& request,
                      const Options& options);

}  // namespace jlsketch
