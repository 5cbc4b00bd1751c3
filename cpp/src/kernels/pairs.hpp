// The distortion of pairs, from their squared distances.
#pragma once

#include "kernels/simd.hpp"

namespace jlsketch::JLSKETCH_TARGET {

/// An inner product comes from a distance, which hides it where one row is this much the longer.
inline constexpr double kMostLengthRatio = 1e6;

inline size_t sum_pairs(const PairLine& given, PairSums& sums) {
  using V = Vec<double>;
  constexpr size_t kSize = kLanes<double>;
  const PairLine line = given;  // which stores cannot alias
  const V zeros(0);
  const V square(*line.own.squares);
  const V gain(*line.own.gains);
  const V inverse_length(*line.own.inverse_lengths);
  const V reach(*line.own.reaches);
  V deviations = zeros;
  V squares = zeros;
  V products = zeros;
  V product_squares = zeros;
  V worst_product = zeros;
  size_t noted = 0;

  const auto add = [&](size_t at, V before, V after) JLSKETCH_LAMBDA {
    const auto apart = before > line.zero;
    const V ratio = divide(after, before);
    const V deviation = xsimd::select(apart, ratio - 1.0, zeros);
    deviations += deviation;
    squares = xsimd::fma(deviation, deviation, squares);
    store(line.ratios + at,
          xsimd::select(apart, ratio, V(std::numeric_limits<double>::quiet_NaN())));

    // 2 <a, b> = |a|^2 + |b|^2 - |a - b|^2, before as after.
    const V weight = inverse_length * load(line.others.inverse_lengths + at);
    const auto clear =
        apart && (square + load(line.others.squares + at)) * weight < kMostLengthRatio;
    const V change = gain + load(line.others.gains + at) - (after - before);
    const V error = xsimd::select(clear, 0.5 * change * weight, zeros);
    products += xsimd::select(clear, V(1), zeros);
    product_squares = xsimd::fma(error, error, product_squares);
    worst_product = xsimd::max(worst_product, xsimd::abs(error));

    const auto usual = apart && before >= xsimd::max(reach, load(line.others.reaches + at)) &&
                       ratio >= line.low && ratio <= line.high;
    if (xsimd::all(usual)) return;
    const uint64_t bits = usual.mask();
    for (size_t lane = 0; lane < kSize && at + lane < line.count; ++lane) {
      line.noted[noted] = static_cast<uint32_t>(at + lane);
      noted += 1 - (bits >> lane & 1U);
    }
  };

  size_t at = 0;
  for (; at + kSize <= line.count; at += kSize)
    add(at, load(line.before + at), load(line.after + at));
  if (at < line.count) {
    double before[kSize] = {};
    double after[kSize] = {};
    std::memcpy(before, line.before + at, (line.count - at) * sizeof(double));
    std::memcpy(after, line.after + at, (line.count - at) * sizeof(double));
    add(at, load(before), load(after));
  }
  sums.deviations += xsimd::reduce_add(deviations);
  sums.squares += xsimd::reduce_add(squares);
  sums.products += xsimd::reduce_add(products);
  sums.product_squares += xsimd::reduce_add(product_squares);
  const double worst = xsimd::reduce_max(worst_product);
  if (worst > sums.worst_product) sums.worst_product = worst;
  return noted;
}

}  // namespace jlsketch::JLSKETCH_TARGET
