#include "jlsketch/preprocessing.hpp"

#include <cmath>
#include <limits>

#include "data/tiles.hpp"

namespace jlsketch {
namespace {

/// y may be x.
template <class T>
void normalize(const T* x, T* y, size_t count) {
  using Limits = std::numeric_limits<T>;
  const Kernels<T>& kernel = kernels<T>();
  T square = kernel.dot(x, x, count);
  if (square >= Limits::min() / Limits::epsilon() && square <= Limits::max()) {
    return kernel.divide(x, std::sqrt(square), y, count);
  }

  if (x != y) std::copy_n(x, count, y);
  T peak = 0;
  for (size_t i = 0; i < count; ++i) peak = std::max(peak, std::abs(x[i]));
  if (peak == 0 || !kernel.within(x, count, Limits::max())) return;
  // The squares overflow or vanish. A power of two moves them into range without rounding.
  const int exponent = std::ilogb(peak);
  for (size_t i = 0; i < count; ++i) y[i] = std::scalbn(y[i], -exponent);
  square = kernel.dot(y, y, count);
  kernel.divide(y, std::sqrt(square), y, count);
}

template <class T>
void preprocess_as(const DenseView& x, const OutputView& y, const Preprocessing& steps,
                   Range vectors) {
  const size_t d = x.width();
  const T one = 1;
  const DenseView scale = steps.scale ? as_vector(*steps.scale) : rows(&one, 1, 1);
  const InputTile<T> factors(scale, {{0, 1}, {0, scale.width()}});
  const Window<T> result(y, {vectors, {0, d}});
  for_each_row<T>(x, vectors, {0, d}, [&](size_t vector, const T* row, auto /*next*/) {
    T* out = result.line(vector - vectors.begin);
    if (scale.width() > 1) {
      kernels<T>().multiply(std::exchange(row, out), factors.data, out, d);
    } else if (steps.scale || !steps.normalize) {
      kernels<T>().flip(std::exchange(row, out), out, d, nullptr, *factors.data);
    }
    if (steps.normalize) normalize(row, out, d);
  });
  result.write_to(y);
}

}  // namespace

void normalize(std::span<float> x) { normalize(x.data(), x.data(), x.size()); }
void normalize(std::span<double> x) { normalize(x.data(), x.data(), x.size()); }

void preprocess(const DenseView& x, const OutputView& y, const Preprocessing& steps,
                const Options& options) {
  const size_t count = x.count();
  const size_t d = x.width();
  if (steps.scale && steps.scale->size != 1 && steps.scale->size != d) {
    refuse("scale must be one number or ", d, ", not ", steps.scale->size);
  }
  check_output(y, count, d);
  const bool in_place = check_overlap(x, y, true);
  const unsigned threads =
      threads_worth(static_cast<double>(count) * static_cast<double>(d), checked_threads(options));
  if (count == 0 || d == 0) return;
  const Interruptible scope(in_place ? nullptr : &options.interrupt);
  with_result_type(y, [&]<class T>(T) {
    parallel_pieces(count, vectors_per_task<T>(count, d, threads), threads,
                    [&](Range vectors) { preprocess_as<T>(x, y, steps, vectors); });
  });
}

}  // namespace jlsketch
