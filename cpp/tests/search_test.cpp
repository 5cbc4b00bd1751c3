// Codes and search. Buffers have their exact size, so that the sanitizers see any stray access.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <thread>

#include "support.hpp"

namespace jlsketch::testing {
namespace {

constexpr double kSure = 1 - 1e-9;
constexpr std::array kMetrics{Metric::euclidean, Metric::cosine, Metric::inner_product};

/// Rows near a space of four dimensions, so that codes can rule most of them out.
template <class T>
std::vector<T> structured(std::size_t count, std::size_t width) {
  std::vector<T> x(count * width);
  Projection::gaussian(4, width, 0).transform(noise<T>(4 * count), x);
  return x;
}

TEST_CASE("exact search, by hand") {
  const std::vector x{3.0, 4.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0};
  const std::vector query{2.0, 0.0};
  const auto search = [&](Metric metric, const Request& request) {
    return search_exactly({rows(x.data(), 4, 2), metric}, rows(query.data(), 1, 2), request);
  };
  CHECK(search(Metric::euclidean, {.top = 3}).rows == std::vector<std::int64_t>{1, 3, 2});
  CHECK(search(Metric::euclidean, {.radius = 2}).values == std::vector{1.0, 1.0, 2.0});
  CHECK(search(Metric::inner_product, {}).values == std::vector{6.0, 2.0, 2.0, 0.0});
  CHECK(search(Metric::cosine, {}).values.back() == 1);
  CHECK_THROWS_AS(search(Metric::euclidean, {.radius = 2, .most_results = 2}), TooManyResults);
}

TEST_CASE_TEMPLATE("an index finds what exact search does, from few rows", T, float, double) {
  using Shape = std::array<std::size_t, 3>;
  for (const auto& [n, d, bits] : {Shape{9, 3, 1}, {4200, 33, 2}, {8300, 150, 1}, {700, 300, 8}}) {
    const auto x = structured<T>(n, d);
    const auto queries = rows(x.data() + d, 7, d);
    for (const Metric metric : kMetrics) {
      const Corpus corpus{rows(x.data(), n, d), metric};
      const Index index(corpus, {.bits = static_cast<unsigned>(bits)}, {.threads = 2});
      const Neighbours exact = search_exactly(corpus, queries, {.top = 5});
      const Neighbours found = index.search(queries, {.top = 5, .recall = kSure}, {.threads = 3});
      CHECK(found.rows == exact.rows);
      CHECK(found.values == exact.values);
      if (d > 100) CHECK(found.reranked < exact.reranked / 4);
      const Request within{.radius = exact.values[4], .recall = kSure};
      CHECK(index.search(queries, within).rows == search_exactly(corpus, queries, within).rows);
    }
  }
}

TEST_CASE("parts, filters, copied codes and saved tables") {
  const std::size_t n = 9001;
  const std::size_t cut = 5003;
  const std::size_t d = 150;
  const auto x = structured<float>(n, d);
  const auto queries = rows(x.data(), 6, d);
  const Corpus first{rows(x.data(), cut, d)};
  const Index index(first);
  for (const std::size_t step : std::array<std::size_t, 3>{2, 7, 2000}) {
    std::vector<std::int64_t> wanted;
    std::vector<std::uint8_t> bits((cut + 7) / 8);
    for (std::size_t row = 0; row < cut; row += step) {
      wanted.push_back(static_cast<std::int64_t>(row));
      bits[row / 8] |= static_cast<std::uint8_t>(1U << row % 8);
    }
    const std::vector<std::int64_t> early = wanted;
    for (std::size_t row = cut; row < n; ++row) wanted.push_back(static_cast<std::int64_t>(row));
    const Part exact{.rows = Corpus{.rows = rows(x.data(), n, d), .subset = wanted},
                     .numbers = wanted};
    const Request request{.top = 3, .recall = kSure};
    const Neighbours expected = search_parts({&exact, 1}, queries, request);

    const auto placed = index.placed(bits);
    const Part rest{.rows = Index({rows(x.data() + cut * d, n - cut, d)}), .first_number = cut};
    const Index copied(std::array{Selection{index, early}}, {.rows = first.rows, .subset = early});
    const Index opened(first, {.center = index.center()}, index.table());
    for (const Part& part :
         {Part{index, bits, early.size()}, Part{opened, bits, early.size(), placed},
          Part{.rows = copied, .numbers = early}}) {
      CHECK(search_parts(std::array{part, rest}, queries, request, {.threads = 2}).rows ==
            expected.rows);
    }
  }
  CHECK_THROWS_AS(Index(first, {.center = index.center()}, index.table().first(64)),
                  std::invalid_argument);
}

TEST_CASE("searches go on while another thread makes the next index from this one") {
  const std::size_t n = 4200;
  const std::size_t d = 64;
  const auto x = structured<float>(n, d);
  const auto all = rows(x.data(), n, d);
  const auto sums = row_checksums(all);
  const RowChecks checks(sums, "rows.bin");
  const Index index({.rows = all, .checks = &checks});
  std::array<Neighbours, 2> found;
  const auto search = [&](Neighbours* result) {
    for (int turn = 0; turn < 10; ++turn) {
      *result = index.search(rows(x.data(), 4, d), {.top = 1}, {.threads = 2});
    }
  };
  std::thread first(search, found.data());
  std::thread second(search, found.data() + 1);
  std::vector<std::int64_t> kept(n);
  std::iota(kept.begin(), kept.end(), 0);
  for (int turn = 0; turn < 3; ++turn) {
    kept.pop_back();
    const Index next(std::array{Selection{index, kept}},
                     {.rows = all, .subset = kept, .checks = &checks}, {.threads = 2});
    CHECK(next.search(rows(x.data() + d, 1, d), {.top = 1}).rows[0] == 1);
  }
  first.join();
  second.join();
  for (const Neighbours& each : found) CHECK(each.rows == std::vector<std::int64_t>{0, 1, 2, 3});
}

TEST_CASE("a changed row is refused when it is scored") {
  auto x = structured<float>(50, 20);
  const auto sums = row_checksums(rows(x.data(), 50, 20));
  const RowChecks checks(sums, "rows.bin");
  x[7 * 20 + 3] += 1;
  const Corpus corpus{.rows = rows(x.data(), 50, 20), .checks = &checks};
  const std::array<std::int64_t, 2> listed{6, 8};
  CHECK(rerank(corpus, rows(x.data(), 1, 20), listed, 2).rows.size() == 2);
  CHECK_THROWS_WITH(search_exactly(corpus, rows(x.data(), 1, 20)),
                    doctest::Contains("rows.bin: row 7"));
}

TEST_CASE("projections and sparse rows") {
  const std::size_t n = 900;
  const std::size_t d = 70;
  const auto x = structured<float>(n, d);
  const Corpus corpus{rows(x.data(), n, d)};
  const auto queries = rows(x.data(), 5, d);
  const Neighbours exact = search_exactly(corpus, queries);

  const auto p = Projection::gaussian(d, 21, 1);
  std::vector<float> y(n * 21);
  p.transform(x, y);
  const Projections projections{p, rows(y.data(), n, 21), rows(y.data(), 5, 21)};
  CHECK(search_projections(corpus, projections, queries, {.recall = kSure}).rows == exact.rows);
  CHECK(rerank(corpus, queries, exact.rows, 10).values == exact.values);

  CsrMatrix<float> sparse{d};
  sparse.values = x;
  for (std::size_t i = 0; i < x.size(); ++i) sparse.indices.push_back(static_cast<int>(i % d));
  for (std::size_t i = 1; i <= n; ++i) sparse.indptr.push_back(static_cast<std::int64_t>(i * d));
  CHECK(search_exactly({sparse.view()}, sparse.view(), {.top = 1}).rows[n - 1] == n - 1);
}

TEST_CASE("estimates lie within a few errors, and decoding comes nearer with more bits") {
  const std::size_t n = 37;
  const std::size_t d = 101;
  const auto x = noise<double>(n * d);
  const std::span first(x.data(), d);
  double last_gap = HUGE_VAL;
  for (const unsigned bits : {1U, 2U, 4U, 8U}) {
    const Quantizer q(d, 1, {bits});
    std::vector<std::uint8_t> codes(n * q.code_size());
    q.encode(rows(x.data(), n, d), codes, {.threads = 2});
    std::vector<double> values(n);
    std::vector<double> errors(n);
    q.estimate(rows(x.data(), 1, d), codes, Quantity::inner_product, rows(values.data(), 1, n),
               rows(errors.data(), 1, n));
    for (std::size_t i = 1; i < n; ++i) {
      const double exact = std::inner_product(first.begin(), first.end(), &x[i * d], 0.0);
      CHECK(std::abs(values[i] - exact) < 5 * errors[i]);
    }
    std::vector<double> decoded(n * d);
    q.decode(codes, rows(decoded.data(), n, d));
    double gap = 0;
    for (std::size_t i = 0; i < x.size(); ++i) gap += std::abs(decoded[i] - x[i]);
    CHECK(gap < last_gap / 1.5);
    last_gap = gap;
  }
}

TEST_CASE("mistakes in a search throw std::invalid_argument") {
  auto x = noise<float>(640);
  const Corpus corpus{rows(x.data(), 10, 64)};
  const Index index(corpus);
  const auto query = rows(x.data(), 1, 64);
  const std::array<std::int64_t, 1> beyond{10};
  const auto refused = [](const char* cause, const auto& call) {
    CHECK_THROWS_WITH_AS(call(), doctest::Contains(cause), std::invalid_argument);
  };
  refused("features", [&] { return index.search(rows(x.data(), 1, 63)); });
  refused("recall", [&] { return index.search(query, {.recall = 1.5}); });
  refused("top", [&] { return index.search(query, {.top = 0}); });
  refused("10", [&] { return rerank(corpus, query, beyond, 1); });
  refused("bits", [&] { return Index(corpus, {.bits = 3}); });
  refused("room for 0 bytes", [&] { Quantizer(64, 0).encode(query, {}); });
  x[70] = NAN;
  refused("vector 1 ", [&] { return Index(corpus); });
}

}  // namespace
}  // namespace jlsketch::testing
