// check_finite: finds the first vector that is not finite, before or after the map, and says why.
#pragma once

#include "jlsketch/runtime.hpp"
#include "maps/job.hpp"

namespace jlsketch {

/// Reports the first vector with a value that, as a T, is NaN or beyond +-limit.
template <class T>
void inspect_input(const DenseView& x, T limit, unsigned threads, Watch& watch);
template <class T>
void inspect_input(const SparseView& x, T limit, unsigned threads, Watch& watch);

/// Throws if the watch has seen anything.
template <class Input>
void refuse_if_reported(const Watch& watch, const Input& x, DType result, const Options& options);

}  // namespace jlsketch
