// Single passes over a vector: checking, changing signs, sampling.
#pragma once

#include "kernels/simd.hpp"

namespace jlsketch::JLSKETCH_TARGET {

template <class T>
bool within(const T* x, size_t count, T limit) {
  // Sizes order as their bits do, with NaN above infinity, so limit - size turns negative.
  using Bits = UnsignedLike<T>;
  constexpr Bits kSize = ~Bits{0} >> 1U;
  const auto bound = std::bit_cast<Bits>(limit);
  Vec<Bits> lanes(0);
  size_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    lanes |= Vec<Bits>(bound) - (xsimd::bitwise_cast<Bits>(load(x + i)) & kSize);
  }
  Bits rest = 0;
  for (; i < count; ++i) rest |= bound - (std::bit_cast<Bits>(x[i]) & kSize);
  return rest <= kSize && xsimd::all((lanes & ~kSize) == 0);
}

template <class T>
JLSKETCH_INLINE Vec<T> signed_lanes(const T* x, const std::uint8_t* signs, size_t position) {
  return signs == nullptr ? load(x) : negate(bits_at<T>(signs, position), load(x));
}

template <class T>
JLSKETCH_INLINE T signed_value(T x, const std::uint8_t* signs, size_t position) {
  if (signs == nullptr) return x;
  const UnsignedLike<T> bit = uint32_t{signs[position / 8]} >> position % 8;
  return std::bit_cast<T>(std::bit_cast<UnsignedLike<T>>(x) ^ bit << (8 * sizeof(T) - 1));
}

template <class T>
void flip(const T* x, T* y, size_t count, const std::uint8_t* signs, T scale) {
  size_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>)
    store(y + i, signed_lanes(x + i, signs, i) * scale);
  for (; i < count; ++i) y[i] = signed_value(x[i], signs, i) * scale;
}

template <class T>
void sample(const T* x, const uint32_t* picks, size_t count, const std::uint8_t* signs, T* y,
            bool accumulate, T scale) {
  size_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    // Plain loads: the gather instructions are slower on many CPUs.
    Vec<T> picked = [&]<size_t... I>(std::index_sequence<I...>) JLSKETCH_LAMBDA {
      return Vec<T>(x[picks[i + I]]...);
    }(std::make_index_sequence<kLanes<T>>{});
    if (signs != nullptr) picked = negate(bits_at<T>(signs, i), picked);
    store(y + i, ((accumulate ? load(y + i) : Vec<T>(0)) + picked) * scale);
  }
  for (; i < count; ++i) {
    y[i] = ((accumulate ? y[i] : 0) + signed_value(x[picks[i]], signs, i)) * scale;
  }
}

}  // namespace jlsketch::JLSKETCH_TARGET
