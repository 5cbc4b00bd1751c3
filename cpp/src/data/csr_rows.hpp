// Turns the unsorted terms of a row into the next row of a CSR matrix.
#pragma once

#include <numeric>
#include <span>

#include "common.hpp"
#include "jlsketch/views.hpp"
#include "runtime/scratch.hpp"

namespace jlsketch {

template <class T>
using Term = std::pair<uint32_t, T>;

/// Sorts stably by column. Hashed columns are uniform, so a bucket holds about one term, and
/// this is several times faster than comparing.
template <class T>
void sort_terms(std::span<const Term<T>> terms, uint64_t width, Term<T>* sorted) {
  const size_t buckets = std::min<size_t>(2 * terms.size(), width);
  const uint64_t slope = (uint64_t{buckets} << 32U) / width;
  const auto bucket = [&](const Term<T>& term) { return term.first * slope >> 32U; };
  const Scratch<size_t> starts(buckets + 1);
  std::fill_n(starts.data(), buckets + 1, 0);
  for (const Term<T>& term : terms) ++starts[bucket(term) + 1];
  std::partial_sum(starts.data(), starts.data() + buckets, starts.data());
  for (const Term<T>& term : terms) sorted[starts[bucket(term)]++] = term;

  size_t moves_left = 16 * terms.size();  // crowded buckets must not make this quadratic
  for (size_t i = 1; i < terms.size(); ++i) {
    for (size_t at = i; at > 0 && sorted[at].first < sorted[at - 1].first; --at) {
      std::swap(sorted[at], sorted[at - 1]);
      if (--moves_left > 0) continue;
      std::stable_sort(sorted, sorted + terms.size(),
                       [](const Term<T>& a, const Term<T>& b) { return a.first < b.first; });
      return;
    }
  }
}

/// Terms of one column add in the order given. Zeros are not stored.
template <class T>
void append_row(std::span<const Term<T>> terms, CsrMatrix<T>& matrix) {
  const Scratch<Term<T>> scratch(terms.size());
  const Term<T>* sorted = scratch.data();
  sort_terms(terms, matrix.width, scratch.data());
  for (size_t i = 0; i < terms.size();) {
    const uint32_t column = sorted[i].first;
    T sum = sorted[i].second;
    for (++i; i < terms.size() && sorted[i].first == column; ++i) sum += sorted[i].second;
    if (sum == 0) continue;
    matrix.indices.push_back(static_cast<std::int32_t>(column));
    matrix.values.push_back(sum);
  }
  matrix.indptr.push_back(static_cast<std::int64_t>(matrix.values.size()));
}

}  // namespace jlsketch
