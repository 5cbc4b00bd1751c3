// Random Fourier features, from the projections that are their angles.
#pragma once

#include "jlsketch/runtime.hpp"
#include "jlsketch/views.hpp"

namespace jlsketch {

/// The first half of each row, rounded up, holds values t. They become the cosines of
/// rate t + phase, and the rest of the row as many of their sines as fit, all times `scale`.
template <class T>
void to_waves(std::span<T> rows, size_t width, double rate, double phase, double scale,
              const Options& options);

}  // namespace jlsketch
