// The fast Walsh-Hadamard transform.
#pragma once

#include <cstddef>
#include <cstdint>
#include <ranges>

#include "jlsketch/export.hpp"
#include "jlsketch/runtime.hpp"
#include "jlsketch/views.hpp"

namespace jlsketch {

/// Which direction is divided by the length; `ortho` divides both by its square root.
enum class Norm : std::uint8_t { backward, ortho, forward };

/// The order of the coefficients: Sylvester's, by number of sign changes, or Paley's.
enum class Order : std::uint8_t { natural, sequency, dyadic };

struct Convention {
  Norm norm = Norm::backward;
  Order order = Order::natural;
};

/// Throws unless fwht() takes this length, for callers that have yet to allocate the result.
JLSKETCH_API void check_fwht_length(std::size_t n);

/// Transforms each vector of x, zero-padded or cut to y's width, which must be a power of two.
/// x and y are the same view or do not overlap.
JLSKETCH_API void fwht(const DenseView& x, const OutputView& y, Convention convention = {},
                       const Options& options = {});

inline void ifwht(const DenseView& x, const OutputView& y, Convention convention = {},
                  const Options& options = {}) {
  // In every order the matrix is symmetric and squares to n I, so only the scale differs.
  if (convention.norm != Norm::ortho) {
    convention.norm = convention.norm == Norm::backward ? Norm::forward : Norm::backward;
  }
  fwht(x, y, convention, options);
}

/// One vector, in place.
void fwht(Numbers auto&& x, Convention convention = {}, const Options& options = {}) {
  const OutputView view = rows(std::ranges::data(x), 1, std::ranges::size(x));
  fwht(view, view, convention, options);
}

void ifwht(Numbers auto&& x, Convention convention = {}, const Options& options = {}) {
  const OutputView view = rows(std::ranges::data(x), 1, std::ranges::size(x));
  ifwht(view, view, convention, options);
}

}  // namespace jlsketch
