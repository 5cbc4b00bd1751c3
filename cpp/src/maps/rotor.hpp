// An orthogonal map of any width, from orthogonal steps and no padding.
//
// A step gives a window of t coordinates random signs and a Hadamard transform, where t is the
// largest power of two that fits. A width of t takes three steps. Any other takes the first window
// and then the last, three times over, with a fold of the two halves into their sums and
// differences in between. The windows may share a single coordinate: the folds are what carries
// energy between them. With only two transforms a coordinate, parts of the matrix stay uneven.
#pragma once

#include "maps/mixing.hpp"

namespace jlsketch {

/// One thread's signs and working memory. It rotates one vector at a time, or 8 or 16
/// interleaved ones.
template <class T>
class Rotor {
 public:
  Rotor(uint64_t seed, size_t d, size_t lanes, Direction direction)
      : lanes_(lanes),
        size_(d * lanes),
        window_(std::bit_floor(d) * lanes),
        half_(d / 2 * lanes),
        steps_(window_ == size_ ? 3 : 6),
        forward_(direction == Direction::forward),
        scale_(static_cast<T>(inverse_root(std::bit_floor(d)))),
        signs_(8, window_),
        work_(size_) {
    for (unsigned purpose = 0; purpose < (window_ == size_ ? 3 : 8); ++purpose) {
      signs_.draw(purpose, stream_of(seed, FamilyNumber::rotation, purpose), 0, window_ / lanes);
      if (lanes == 8) signs_.template repeat_each<8>(purpose, window_ / lanes);
      if (lanes == 16) signs_.template repeat_each<16>(purpose, window_ / lanes);
    }
  }

  [[nodiscard]] T* work() const { return work_.data(); }

  /// The first step reads x, the last writes y, and the others stay in work().
  void rotate(const T* x, T* y, std::span<const std::byte> next = {}, unsigned threads = 1) const {
    for (unsigned done = 0; done < steps_; ++done) {
      if (done > 0 && done % 2 == 0 && window_ < size_) {
        fold(signs_[5 + (forward_ ? done : steps_ - done) / 2]);
      }
      const unsigned step = forward_ ? done : steps_ - 1 - done;
      const size_t inside = step % 2 == 0 ? 0 : size_ - window_;
      const size_t outside = step % 2 == 0 ? window_ : 0;
      const T* from = done == 0 ? x : work();
      T* to = done + 1 == steps_ ? y : work();
      if (from != to) std::copy_n(from + outside, size_ - window_, to + outside);

      Butterflies<T> pass{from + inside, (forward_ ? to : work()) + inside, window_,
                          exponent_of(window_), exponent_of(lanes_)};
      fetch_meanwhile(pass, next, done, steps_);
      if (forward_) {
        pass.signs = signs_[step];
        pass.scale = scale_;
      }
      hadamard(pass, threads);
      if (!forward_) kernels<T>().flip(work() + inside, to + inside, window_, signs_[step], scale_);
    }
  }

 private:
  /// Without signs of its own, a fold would partly undo the transform before it.
  void fold(const std::uint8_t* signs) const {
    const auto apart = static_cast<ptrdiff_t>(size_ - half_);
    if (forward_) kernels<T>().flip(work(), work(), half_, signs, 1);
    kernels<T>().row_butterflies(
        {work(), apart, work(), apart, half_, 1, static_cast<T>(inverse_root(2))});
    if (!forward_) kernels<T>().flip(work(), work(), half_, signs, 1);
  }

  size_t lanes_;
  size_t size_;
  size_t window_;
  size_t half_;
  unsigned steps_;
  bool forward_;
  T scale_;
  SignStrings signs_;  // of the steps, then of the folds
  Scratch<T> work_;
};

}  // namespace jlsketch
