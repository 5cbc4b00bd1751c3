// The steps that an artifact takes before its map. docs/production.md defines their arithmetic.
#pragma once

#include <optional>
#include <span>

#include "jlsketch/export.hpp"
#include "jlsketch/runtime.hpp"
#include "jlsketch/views.hpp"

namespace jlsketch {

struct Preprocessing {
  std::optional<ArrayView> scale = std::nullopt;  ///< One factor, or one for each feature.
  bool normalize = false;
};

/// Converts each vector of x to y's type, scales it, and then normalises it. y may be x.
JLSKETCH_API void preprocess(const DenseView& x, const OutputView& y, const Preprocessing& steps,
                             const Options& options = {});

/// Divides a vector by its length, however large or small. Zeros, and a vector that holds NaN or
/// infinity, stay as they are.
JLSKETCH_API void normalize(std::span<float> x);
JLSKETCH_API void normalize(std::span<double> x);

}  // namespace jlsketch
