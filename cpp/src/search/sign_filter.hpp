// The two uses of an index's codes: ruling rows out, and standing in for originals that are gone.
#pragma once

#include "search/code_table.hpp"
#include "search/filter.hpp"
#include "search/scorer.hpp"

namespace jlsketch {

/// Below this width a rotation mixes too little for the law of the estimates' errors.
inline constexpr size_t kNarrowestFiltered = 32;

/// `refines` says whether to tighten the bounds with the whole codes, where those say more.
std::unique_ptr<Filter> sign_filter(const CodeTable& table, const Scorer& queries, size_t count,
                                    double recall, bool refines, const Allowed& allowed);

/// Scores the rows by their codes' estimates. `queries` gives only the prepared queries.
std::unique_ptr<Scorer> estimate_scorer(const CodeTable& table, Metric metric,
                                        std::unique_ptr<Scorer> queries, size_t count);

}  // namespace jlsketch
