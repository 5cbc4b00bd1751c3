// Preprocessing, applied to one vector at a time.
#pragma once

#include <cmath>
#include <limits>

#include "data/tiles.hpp"
#include "jlsketch/preprocessing.hpp"

namespace jlsketch {

/// y may be x. False for a vector of zeros.
template <class T>
bool normalize(const T* x, T* y, size_t count) {
  using Limits = std::numeric_limits<T>;
  const Kernels<T>& kernel = kernels<T>();
  T square = kernel.dot(x, x, count);
  if (square >= Limits::min() / Limits::epsilon() && square <= Limits::max()) {
    kernel.divide(x, std::sqrt(square), y, count);
    return true;
  }

  if (x != y) std::copy_n(x, count, y);
  T peak = 0;
  for (size_t i = 0; i < count; ++i) peak = std::max(peak, std::abs(x[i]));
  if (!kernel.within(x, count, Limits::max())) return true;
  if (peak == 0) return false;
  // The squares overflow or vanish. A power of two moves them into range without rounding.
  const int exponent = std::ilogb(peak);
  for (size_t i = 0; i < count; ++i) y[i] = std::scalbn(y[i], -exponent);
  square = kernel.dot(y, y, count);
  kernel.divide(y, std::sqrt(square), y, count);
  return true;
}

inline void check_steps(const Preprocessing& steps, uint64_t width) {
  if (steps.scale && steps.scale->size != 1 && steps.scale->size != width) {
    refuse("scale must be one number or ", width, ", not ", steps.scale->size);
  }
}

template <class T>
class Steps {
 public:
  explicit Steps(const Preprocessing& steps)
      : factors_(steps.scale ? as_vector(*steps.scale) : rows(&kOne, 1, 1),
                 {{0, 1}, {0, steps.scale ? steps.scale->size : 1}}),
        scales_(steps.scale.has_value()),
        normalizes_(steps.normalize) {}

  [[nodiscard]] bool any() const { return scales_ || normalizes_; }

  /// y may be x. False if the vector was to be normalised, but is all zeros.
  bool apply(const T* x, T* y, size_t count) const {
    if (factors_.shape.length() > 1) {
      kernels<T>().multiply(std::exchange(x, y), factors_.data, y, count);
    } else if (scales_ || (!normalizes_ && x != y)) {
      kernels<T>().flip(std::exchange(x, y), y, count, {}, *factors_.data);
    }
    return !normalizes_ || normalize(x, y, count);
  }

 private:
  static constexpr T kOne = 1;

  InputTile<T> factors_;
  bool scales_;
  bool normalizes_;
};

}  // namespace jlsketch
