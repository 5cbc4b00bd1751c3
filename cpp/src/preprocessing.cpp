#include "jlsketch/preprocessing.hpp"

#include "data/steps.hpp"

namespace jlsketch {
namespace {

template <class T>
void preprocess_as(const DenseView& x, const OutputView& y, const Preprocessing& wanted,
                   Range vectors) {
  const Steps<T> steps(wanted);
  const Window<T> result(y, {vectors, {0, x.width()}});
  for_each_row<T>(x, vectors, {0, x.width()}, [&](size_t vector, const T* row, auto /*next*/) {
    steps.apply(row, result.line(vector - vectors.begin), x.width());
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
  check_steps(steps, d);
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
