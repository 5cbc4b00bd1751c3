// check_finite: finds the first vector that is not finite, before or after the map, and says why.
#pragma once

#include "jlsketch/runtime.hpp"
#include "maps/job.hpp"

namespace jlsketch {

/// Reports the first vector with a value that, as a T, is NaN or beyond +-limit.
template <class T>
void inspect_input(const DenseView& x, T limit, unsigned threads, FiniteCheck& check);
template <class T>
void inspect_input(const SparseView& x, T limit, unsigned threads, FiniteCheck& check);

/// Throws NotFinite if this vector holds NaN or infinity. The message calls it `number`.
template <class Input>
void require_finite(const Input& x, size_t vector, size_t number);

[[noreturn]] void refuse_overflow(size_t number, DType result);

/// Throws NotFinite unless a vector with this squared length leaves room for its distances.
template <class Input>
void require_measurable(const Input& x, size_t vector, size_t number, double square) {
  if (square < 1e290) return;
  require_finite(x, vector, number);
  refuse_overflow(number, DType::float64);
}

/// Throws if the check has seen anything.
template <class Input>
void refuse_if_reported(const FiniteCheck& check, const Input& x, DType result,
                        const Options& options);

}  // namespace jlsketch
