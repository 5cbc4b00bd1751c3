// Cosines and sines. xsimd's call a helper that is shared between instruction sets.
#pragma once

#include <numbers>

#include "kernels/simd.hpp"

namespace jlsketch::JLSKETCH_TARGET {

/// The Taylor series of cos x for First = 0, or of sin x / x for 1. It serves for |x| <= pi / 2.
template <size_t First, class T>
JLSKETCH_INLINE Vec<T> series(Vec<T> square) {
  constexpr size_t kTerms = sizeof(T) == 4 ? 7 : 11;
  Vec<T> sum(0);
  unroll<kTerms>([&](auto done) JLSKETCH_LAMBDA {
    constexpr size_t kTerm = kTerms - 1 - done;
    constexpr double kCoefficient = [] {
      double value = kTerm % 2 == 0 ? 1 : -1;
      for (size_t i = 2; i <= 2 * kTerm + First; ++i) value /= static_cast<double>(i);
      return value;
    }();
    sum = xsimd::fma(sum, square, Vec<T>(static_cast<T>(kCoefficient)));
  });
  return sum;
}

/// It works on whole vectors, and `cosines` may be x.
template <class T>
void waves(const T* x, size_t count, T rate, T phase, T scale, T* cosines, T* sines) {
  for (size_t at = 0; at < count; at += kLanes<T>) {
    const Vec<T> turns = xsimd::fma(load(x + at), Vec<T>(rate), Vec<T>(phase));
    const Vec<T> half = (turns - xsimd::nearbyint(turns)) * std::numbers::pi_v<T>;
    const Vec<T> sine = half * series<1>(half * half);
    const Vec<T> twice = sine * (2 * scale);
    store(sines + at, twice * series<0>(half * half));
    store(cosines + at, xsimd::fnma(twice, sine, Vec<T>(scale)));
  }
}

}  // namespace jlsketch::JLSKETCH_TARGET
