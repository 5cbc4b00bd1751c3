// The public API. Buffers have their exact size, so that the sanitizers see any stray access.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <string>
#include <unordered_set>

#include "support.hpp"

namespace jlsketch::testing {
namespace {

template <class T>
double largest_difference(const std::vector<T>& a, const std::vector<double>& b) {
  double largest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double difference = std::abs(a[i] - b.at(i));
    if (!(difference <= largest)) largest = std::isnan(difference) ? HUGE_VAL : difference;
  }
  return largest;
}

TEST_CASE_TEMPLATE("transform and adjoint are the matrix and its transpose", T, float, double) {
  using Shape = std::array<std::size_t, 3>;
  for (const auto& [n, d, wanted] : {Shape{1, 1, 1}, {3, 17, 5}, {35, 301, 67}, {17, 1030, 130}}) {
    for (const Projection& p : every_map(d, wanted)) {
      INFO(p.spec());
      const std::size_t k = p.n_components();
      std::vector<double> matrix(k * d);
      p.to_dense(matrix);
      const auto x = noise<T>(n * d);
      const auto z = noise<T>(n * k);
      std::vector<double> forward(n * k);
      std::vector<double> back(n * d);
      for (std::size_t at = 0; at < n * k * d; ++at) {
        const std::size_t row = at / d / k;
        forward[at / d] += matrix[at % (k * d)] * x[row * d + at % d];
        back[row * d + at % d] += matrix[at % (k * d)] * z[at / d];
      }

      std::vector<T> y(n * k);
      std::vector<T> w(n * d);
      p.transform(x, y, {.threads = 3});
      p.adjoint(z, w, {.threads = 3});
      CHECK(largest_difference(y, forward) < 500 * std::numeric_limits<T>::epsilon());
      CHECK(largest_difference(w, back) < 500 * std::numeric_limits<T>::epsilon());
    }
  }
}

TEST_CASE("sparse views, shares and sparse results") {
  const auto p = Projection::sparse_jl(4, 3, 7);
  const std::vector dense{0.0, 2.0, 0.0, 5.0, 1.0, 0.0, 0.0, 0.0};
  std::vector<double> expected(6);
  p.transform(dense, expected);

  const std::vector values{2.0, 5.0, 1.0};
  const std::vector indptr{0, 2, 3};
  const std::vector<std::size_t> indices{1, 3, 0};
  std::vector<double> y(6);
  p.transform(csr(2, 4, indptr, indices, values), y);
  CHECK(y == expected);
  p.transform(coo(2, 4, std::array{0, 0, 1}, indices, values), y);
  CHECK(y == expected);

  const auto sparse = p.transform_to_csr<double>(csr(2, 4, indptr, indices, values));
  REQUIRE(sparse.indptr.size() == 3);
  CHECK(sparse.values.back() == expected[3 + static_cast<std::size_t>(sparse.indices.back())]);

  p.share(1, strided(dense.data() + 1, 1, 3, 4, 1), rows(y.data(), 1, 3));
  CHECK(y == expected);
}

TEST_CASE("a rotation works in place, and back") {
  const auto p = Projection::rotation(100, 1);
  const auto original = noise<double>(300);
  auto x = original;
  p.transform(x, x);
  CHECK(largest_difference(x, original) > 0.5);
  p.inverse(x, x);
  CHECK(largest_difference(x, original) < 1e-14);
}

TEST_CASE("fwht") {
  std::vector x{1.0F, 2.0F, 3.0F, 4.0F};
  fwht(x, {.order = Order::sequency});
  CHECK(x == std::vector{10.0F, -4.0F, 0.0F, -2.0F});
  ifwht(x, {.order = Order::sequency});
  CHECK(x == std::vector{1.0F, 2.0F, 3.0F, 4.0F});
}

TEST_CASE("token hashing") {
  CHECK(static_cast<std::int32_t>(murmur3("foo", 42)) == -1322301282);
  const std::vector<std::vector<std::string_view>> words{{"foo", "foo"}, {}, {"hello"}};
  const CsrMatrix<float> counts = hash_tokens(words, {.n_features = 1000});
  CHECK(counts.indptr == std::vector<std::int64_t>{0, 1, 1, 2});
  CHECK(counts.indices == std::vector{512, 351});
  CHECK(counts.values == std::vector{-2.0F, 1.0F});
  const std::vector<std::map<std::string, int>> weighted{{{"foo", 3}}};
  CHECK(hash_tokens<double>(weighted, {.signed_values = false}).values == std::vector{3.0});
}

TEST_CASE("maps are values") {
  std::unordered_set<Projection> seen;
  for (const Projection& p : every_map(9, 4)) seen.insert({p, Projection::from_spec(p.spec())});
  CHECK(seen.size() == every_map(9, 4).size());
}

TEST_CASE("mistakes throw std::invalid_argument") {
  const auto p = Projection::srht(8, 4, 0);
  std::vector<float> x(8);
  std::vector<float> y(4);
  std::vector<int> whole(4);
  const auto refused = [](const char* cause, const auto& call) {
    CHECK_THROWS_WITH_AS(call(), doctest::Contains(cause), std::invalid_argument);
  };
  refused("whole rows of 8", [&] { p.transform(y, y); });
  refused("holds 2", [&] { p.transform(x, x); });
  refused("overlaps", [&] { p.transform(x, std::span(x).first(4)); });
  refused("float32 or float64", [&] { p.transform(x, whole); });
  refused("threads", [&] { p.transform(x, y, {.threads = 0}); });
  refused("only a rotation", [&] { p.inverse(y, x); });
  refused("dense", [&] { return p.transform_to_csr<float>(CsrMatrix<float>{8}.view()); });
  refused("power of two", [&] { fwht(std::span(x).first(7)); });
  refused("density", [] { return Density(3, 2); });
  x[5] = NAN;
  refused("vector 10 of the input contains NaN", [&] { p.transform(x, y, {.first_vector = 10}); });
}

}  // namespace
}  // namespace jlsketch::testing
