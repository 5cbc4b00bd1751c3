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

/// One thread's signs and working memory. It rotates one vector at a time, or as many as the
/// kernels interleave.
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
        length_(std::bit_floor(d)),
        bits_(8, length_),
        line_signs_(lanes > 1 ? 8 * length_ : 0),
        work_(size_) {
    for (unsigned purpose = 0; purpose < (window_ == size_ ? 3 : 8); ++purpose) {
      bits_.draw(purpose, stream_of(seed, FamilyNumber::rotation, purpose), 0, length_);
      if (lanes == 1) continue;
      T* zeros = &line_signs_[purpose * length_];
      std::fill_n(zeros, length_, 0);
      kernels<T>().flip(zeros, zeros, length_, {bits_[purpose]}, 1);
    }
  }

  /// Memory to fetch meanwhile.
  struct Needed {
    Memory input;
    Memory output{};
  };

  [[nodiscard]] T* work() const { return work_.data(); }

  /// The first step reads x, the last writes y, and the others stay in work().
  void rotate(const T* x, T* y, Needed needed = {}, unsigned threads = 1) const {
    for (unsigned done = 0; done < steps_; ++done) {
      if (done > 0 && done % 2 == 0 && window_ < size_) {
        // Without signs of its own, a fold would partly undo the transform before it.
        kernels<T>().fold(work(), work() + size_ - half_, half_,
                          signs(5 + (forward_ ? done : steps_ - done) / 2),
                          static_cast<T>(inverse_root(2)), !forward_);
      }
      const unsigned step = forward_ ? done : steps_ - 1 - done;
      const size_t inside = step % 2 == 0 ? 0 : size_ - window_;
      const size_t outside = step % 2 == 0 ? window_ : 0;
      const T* from = done == 0 ? x : work();
      T* to = done + 1 == steps_ ? y : work();
      if (from != to) std::copy_n(from + outside, size_ - window_, to + outside);

      Butterflies<T> pass{from + inside, (forward_ ? to : work()) + inside, window_,
                          exponent_of(window_), exponent_of(lanes_)};
      const unsigned early = needed.output.empty() ? 0 : steps_ / 2;
      if (done < early) {
        fetch_meanwhile(pass, needed.output, done, early);
      } else {
        fetch_meanwhile(pass, needed.input, done - early, steps_ - early);
      }
      if (forward_) {
        pass.signs = signs(step);
        pass.scale = scale_;
      }
      hadamard(pass, threads);
      if (!forward_) kernels<T>().flip(work() + inside, to + inside, window_, signs(step), scale_);
    }
  }

 private:
  [[nodiscard]] Signs<T> signs(unsigned purpose) const {
    if (lanes_ == 1) return {.bits = bits_[purpose]};
    return {.lines = &line_signs_[purpose * length_]};
  }

  size_t lanes_;
  size_t size_;
  size_t window_;
  size_t half_;
  unsigned steps_;
  bool forward_;
  T scale_;
  size_t length_;     // of a window, in lines
  SignStrings bits_;  // of the steps, then of the folds
  Scratch<T> line_signs_;
  Scratch<T> work_;
};

}  // namespace jlsketch
