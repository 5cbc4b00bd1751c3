// Single passes over a vector: checking, scaling, summing, sampling.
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
  const auto gap = [&](size_t vector) JLSKETCH_LAMBDA {
    return Vec<Bits>(bound) - (xsimd::bitwise_cast<Bits>(load(x + i + vector * kLanes<T>)) & kSize);
  };
  for (; i + 4 * kLanes<T> <= count; i += 4 * kLanes<T>)
    lanes |= (gap(0) | gap(1)) | (gap(2) | gap(3));
  for (; i + kLanes<T> <= count; i += kLanes<T>) lanes |= gap(0);
  Bits rest = 0;
  for (; i < count; ++i) rest |= bound - (std::bit_cast<Bits>(x[i]) & kSize);
  return rest <= kSize && xsimd::all((lanes & ~kSize) == 0);
}

template <class T>
JLSKETCH_INLINE T signed_value(T x, const std::uint8_t* signs, size_t position) {
  if (signs == nullptr) return x;
  const UnsignedLike<T> bit = uint32_t{signs[position / 8]} >> position % 8;
  return std::bit_cast<T>(std::bit_cast<UnsignedLike<T>>(x) ^ bit << (8 * sizeof(T) - 1));
}

template <class T>
void flip(const T* x, T* y, size_t count, Signs<T> signs, T scale) {
  size_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>)
    store(y + i, negate(signs, i, load(x + i)) * scale);
  for (; i < count; ++i) y[i] = signed_value(x[i], signs.bits, i) * scale;
}

template <class T>
void fold(T* a, T* b, size_t count, Signs<T> signs, T scale, bool transposed) {
  const auto folded = [&](auto first, auto second, const auto& sign, bool back) JLSKETCH_LAMBDA {
    if (back) return std::pair(sign((first + second) * scale), (first - second) * scale);
    return std::pair((sign(first) + second) * scale, (sign(first) - second) * scale);
  };
  const auto fold_vector = [&](size_t at, Signs<T> own, size_t position,
                               bool back) JLSKETCH_LAMBDA {
    const auto sign = [&](Vec<T> v) JLSKETCH_LAMBDA { return negate(own, position, v); };
    const auto [sum, difference] = folded(load(a + at), load(b + at), sign, back);
    store(a + at, sum);
    store(b + at, difference);
  };
  constexpr size_t kRun = 4 * kInterleaved<T>;
  size_t i = 0;
  for (; !transposed && i + kRun <= count; i += kRun) {  // the usual way, with few branches
    with_signs_from(signs, i, [&](Signs<T> own) JLSKETCH_LAMBDA {
      unroll<kRun / kLanes<T>>([&](auto v) JLSKETCH_LAMBDA {
        fold_vector(i + v * kLanes<T>, own, v * kLanes<T>, false);
      });
    });
  }
  for (; i + kLanes<T> <= count; i += kLanes<T>) fold_vector(i, signs, i, transposed);
  for (; i < count; ++i) {
    const auto sign = [&](T x) JLSKETCH_LAMBDA { return signed_value(x, signs.bits, i); };
    const auto [sum, difference] = folded(a[i], b[i], sign, transposed);
    a[i] = sum;
    b[i] = difference;
  }
}

template <class T>
void multiply_each(const T* x, const T* factors, T* y, size_t count) {
  size_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) store(y + i, load(x + i) * load(factors + i));
  for (; i < count; ++i) y[i] = x[i] * factors[i];
}

template <class T>
void divide_each(const T* x, T divisor, T* y, size_t count) {
  size_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) store(y + i, divide(load(x + i), Vec<T>(divisor)));
  for (; i < count; ++i) y[i] = x[i] / divisor;
}

/// The ordered sum of docs/format.md: every instruction set keeps the same partial sums.
template <class T>
class OrderedSum {
 public:
  static constexpr size_t kTerms = 2 * kPerCacheLine<T>;

  JLSKETCH_INLINE OrderedSum() {
    unroll<kVectors>([&](auto v) JLSKETCH_LAMBDA { sums_[v] = Vec<T>(0); });
  }

  /// Adds the products of the next kTerms numbers.
  JLSKETCH_INLINE void add(const T* a, const T* b) {
    unroll<kVectors>([&](auto v) JLSKETCH_LAMBDA {
      sums_[v] += load(a + v * kLanes<T>) * load(b + v * kLanes<T>);
    });
  }

  /// Adds the last products, fewer than kTerms, and gives the total.
  JLSKETCH_INLINE T finish(const T* a, const T* b, size_t count) {
    if (count > 0) {
      T rest[2][kTerms] = {};
      std::memcpy(rest[0], a, count * sizeof(T));
      std::memcpy(rest[1], b, count * sizeof(T));
      add(rest[0], rest[1]);
    }
    unroll<exponent_of(kVectors)>([&](auto level) JLSKETCH_LAMBDA {
      constexpr size_t kHalf = kVectors / 2 >> level;
      unroll<kHalf>([&](auto v) JLSKETCH_LAMBDA { sums_[v] += sums_[v + kHalf]; });
    });
    unroll<exponent_of(kLanes<T>)>([&](auto level) JLSKETCH_LAMBDA {
      sums_[0] += shuffle<Partner<(kLanes<T> / 2 >> level)>>(sums_[0], sums_[0]);
    });
    return sums_[0].first();
  }

 private:
  static constexpr size_t kVectors = kTerms / kLanes<T>;

  Vec<T> sums_[kVectors];
};

template <class T>
T dot(const T* a, const T* b, size_t count) {
  constexpr size_t kTerms = OrderedSum<T>::kTerms;
  OrderedSum<T> sum;
  size_t i = 0;
  for (; i + kTerms <= count; i += kTerms) sum.add(a + i, b + i);
  return sum.finish(a + i, b + i, count - i);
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
