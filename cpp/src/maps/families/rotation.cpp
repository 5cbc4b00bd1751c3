// Rotation: an orthogonal map of any width, from orthogonal steps and no padding.
//
// A step gives a window of t coordinates random signs and a Hadamard transform, where t is the
// largest power of two that fits. A width of t takes three steps. Any other takes the first window
// and then the last, three times over, with a fold of the two halves into their sums and
// differences in between. The windows may share a single coordinate: the folds are what carries
// energy between them. With only two transforms a coordinate, parts of the matrix stay uneven.
#include "jlsketch/projection.hpp"
#include "maps/mixing.hpp"

namespace jlsketch {
namespace {

class Rotation final : public Map {
 public:
  Rotation(uint64_t n_features, uint64_t seed)
      : Map(n_features, n_features, {.orthogonal = true}),
        seed_(seed),
        window_(std::bit_floor(n_features)),
        steps_(window_ == n_features ? 3 : 6) {}

  void apply(Direction direction, const DenseJob& job) const override {
    const size_t count = job.x.count();
    const unsigned threads = threads_to_mix(count, d, steps_, job.threads);
    const unsigned inner = count == 1 ? threads_to_mix(1, window_, 1, threads) : 1;
    with_result_type(job.y, [&]<class T>(T) {
      parallel_pieces(count, vectors_per_task<T>(count, d, threads), threads, [&](Range vectors) {
        const unsigned strings = steps_ + (window_ < d ? 2 : 0);  // the steps, then the folds
        const SignStrings signs(strings, window_);
        for (unsigned purpose = 0; purpose < strings; ++purpose) {
          signs.draw(purpose, stream_of(seed_, Family::rotation, purpose), 0, window_);
        }
        const Scratch<T> work(d);
        const Window<T> y(job.y, {vectors, {0, d}});
        const size_t given = job.x.width();
        for_each_row<T>(job.x, vectors, {0, given},
                        [&](size_t vector, const T* row, std::span<const std::byte> next) {
                          if (given < d) {
                            std::fill_n(work.data(), d, 0);
                            std::copy_n(row, given, &work[job.start]);
                            row = work.data();
                          }
                          rotate(direction, signs, row, work.data(), y.line(vector - vectors.begin),
                                 next, inner);
                        });
        job.deliver(y);
      });
    });
  }

 private:
  /// The first step reads x, the last writes y, and the others stay in `work`.
  template <class T>
  void rotate(Direction direction, const SignStrings& signs, const T* x, T* work, T* y,
              std::span<const std::byte> next, unsigned threads) const {
    const auto scale = static_cast<T>(inverse_root(window_));
    const bool forward = direction == Direction::forward;
    for (unsigned done = 0; done < steps_; ++done) {
      if (done > 0 && done % 2 == 0 && window_ < d) {
        fold(work, signs[steps_ - 1 + (forward ? done : steps_ - done) / 2], forward);
      }
      const unsigned step = forward ? done : steps_ - 1 - done;
      const size_t inside = step % 2 == 0 ? 0 : d - window_;
      const size_t outside = step % 2 == 0 ? window_ : 0;
      const T* from = done == 0 ? x : work;
      T* to = done + 1 == steps_ ? y : work;
      if (from != to) std::copy_n(from + outside, d - window_, to + outside);

      Butterflies<T> pass{from + inside, (forward ? to : work) + inside, window_,
                          exponent_of(window_)};
      fetch_meanwhile(pass, next, done, steps_);
      if (forward) {
        pass.signs = signs[step];
        pass.scale = scale;
      }
      hadamard(pass, threads);
      if (!forward) kernels<T>().flip(work + inside, to + inside, window_, signs[step], scale);
    }
  }

  /// Without signs of its own, a fold would partly undo the transform before it.
  template <class T>
  void fold(T* work, const std::uint8_t* signs, bool forward) const {
    const auto half = static_cast<ptrdiff_t>(d - d / 2);
    if (forward) kernels<T>().flip(work, work, d / 2, signs, 1);
    kernels<T>().row_butterflies(
        {work, half, work, half, d / 2, 1, static_cast<T>(inverse_root(2))});
    if (!forward) kernels<T>().flip(work, work, d / 2, signs, 1);
  }

  uint64_t seed_;
  size_t window_;
  unsigned steps_;
};

}  // namespace

Projection Projection::rotation(Size n_features, Seed seed) {
  check_shape(n_features, n_features, kWidestMix);
  return {"rotation", seed, std::make_unique<Rotation>(n_features, seed)};
}

}  // namespace jlsketch
