// Matrices of independent entries that are +-1 with some probability and else 0.
#pragma once

#include <memory>

#include "jlsketch/projection.hpp"
#include "maps/map.hpp"

namespace jlsketch {

/// The probability with which an entry is really drawn non-zero.
double drawn_probability(Density density);

std::unique_ptr<const Map> make_ternary_map(uint64_t n_features, uint64_t n_components,
                                            Stream stream, Density density, double scale);

}  // namespace jlsketch
