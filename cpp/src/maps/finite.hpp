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

/// Throws if the check has seen anything.
template <class Input>
void refuse_if_reported(const FiniteCheck& check, const Input& x, DType result,
                        const Options& options);

}  // namespace jlsketch
