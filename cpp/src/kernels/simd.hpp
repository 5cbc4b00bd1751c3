// The vocabulary of the kernels, and the few intrinsics that xsimd lacks.
//
// Every kernel lives in namespace jlsketch::JLSKETCH_TARGET. Were a function shared between
// instruction sets, the linker could keep its AVX-512 copy and crash older CPUs.
#pragma once

#include <array>
#include <cstring>
#include <utility>
#include <xsimd/xsimd.hpp>

#include "kernels/kernels.hpp"

#ifdef __GNUC__
#define JLSKETCH_INLINE inline __attribute__((always_inline))
#define JLSKETCH_LAMBDA __attribute__((always_inline))
#else
#include <intrin.h>
#define JLSKETCH_INLINE __forceinline
#define JLSKETCH_LAMBDA [[msvc::forceinline]]
#endif

#ifdef __has_builtin
#if __has_builtin(__builtin_shufflevector)
#define JLSKETCH_BUILTIN_SHUFFLE
#endif
#endif

namespace jlsketch::JLSKETCH_TARGET {

using Arch = JLSKETCH_ARCH;

template <class T>
using Vec = xsimd::batch<T, Arch>;
using Words = Vec<uint32_t>;

template <class T>
inline constexpr size_t kLanes = Vec<T>::size;
/// The numbers in a line of interleaved vectors: a register's worth, but at least 32 bytes.
template <class T>
inline constexpr size_t kInterleaved = std::max(32 / sizeof(T), kLanes<T>);
inline constexpr bool kAvx2 = sizeof(Words) == 32;
inline constexpr bool kAvx512 = sizeof(Words) == 64;
inline constexpr size_t kRegisters = kAvx512 || XSIMD_WITH_NEON64 ? 32 : 16;

template <class T>
using UnsignedLike = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

/// Calls step(0) .. step(N - 1) with constants, so that arrays of vectors stay in registers.
template <size_t N, class Step>
JLSKETCH_INLINE void unroll(const Step& step) {
  [&]<size_t... I>(std::index_sequence<I...>) JLSKETCH_LAMBDA {
    (step(std::integral_constant<size_t, I>{}), ...);
  }(std::make_index_sequence<N>{});
}

template <class T>
JLSKETCH_INLINE Vec<T> load(const T* from) {
  return Vec<T>::load_unaligned(from);
}

template <class T>
JLSKETCH_INLINE void store(T* to, Vec<T> v) {
  v.store_unaligned(to);
}

/// Keeps the compiler from vectorising a short loop, whose set-up would cost more than its work.
JLSKETCH_INLINE void keep_scalar() {
#ifdef __GNUC__
  __asm__ volatile("");
#endif
}

/// Row `index` of a matrix whose stride may be negative.
template <class T>
JLSKETCH_INLINE T* row_of(T* first, size_t index, ptrdiff_t stride) {
  return first + static_cast<ptrdiff_t>(index) * stride;
}

/// Asks for the line at `offset` bytes from `base`, which need not be part of any object.
JLSKETCH_INLINE void prefetch(const void* base, ptrdiff_t offset = 0) {
  const auto* line = reinterpret_cast<const char*>(  // NOLINT(performance-no-int-to-ptr)
      reinterpret_cast<std::intptr_t>(base) + offset);
#ifdef __GNUC__
  __builtin_prefetch(line, 0, 2);
#elif XSIMD_WITH_NEON64
  __prefetch(line);
#else
  _mm_prefetch(line, _MM_HINT_T1);
#endif
}

/// Walks over upcoming memory, so that a kernel can spread its fetching over its own work.
class Prefetcher {
 public:
  Prefetcher() = default;
  /// `pace` is the bytes of one call of advance().
  explicit Prefetcher(const Upcoming& memory, size_t pace = 0)
      : left_(memory), next_(memory.first), end_(memory.first + memory.bytes), pace_(pace) {}

  /// Fetches one cache line.
  JLSKETCH_INLINE void step() {
    if (left_.lines == 0) return;
    prefetch(nullptr, static_cast<ptrdiff_t>(next_));
    next_ = (next_ | (kCacheLine - 1)) + 1;
    if (next_ >= end_) next_line();
  }

  /// Fetches more of the current line, up to its end.
  JLSKETCH_INLINE void advance() {
    for (const auto stop = std::min(next_ + pace_, end_); next_ < stop; next_ += kCacheLine) {
      prefetch(nullptr, static_cast<ptrdiff_t>(next_));
    }
  }

  JLSKETCH_INLINE void finish_line() {
    for (const size_t lines = left_.lines; lines > 0 && left_.lines == lines;) step();
  }

 private:
  JLSKETCH_INLINE void next_line() {
    --left_.lines;
    end_ += static_cast<size_t>(left_.stride);
    next_ = end_ - left_.bytes;
  }

  Upcoming left_;
  std::uintptr_t next_ = 0;
  std::uintptr_t end_ = 0;  // of the current line
  size_t pace_ = 0;
};

/// Shifts each lane by its own count. On AVX-512, xsimd 14.1 does that a lane at a time.
template <class U>
JLSKETCH_INLINE Vec<U> shift_left(Vec<U> v, Vec<U> counts) {
#if XSIMD_WITH_AVX512F
  return sizeof(U) == 4 ? _mm512_sllv_epi32(v, counts) : _mm512_sllv_epi64(v, counts);
#else
  return v << counts;
#endif
}

template <class U, unsigned Bits>
struct FieldTable {
  static constexpr size_t kRows = size_t{1} << Bits * kLanes<U>;
  alignas(64) U of[kRows][kLanes<U>] = {};

  constexpr FieldTable() {
    for (size_t word = 0; word < kRows; ++word) {
      for (size_t lane = 0; lane < kLanes<U>; ++lane) {
        of[word][lane] = static_cast<U>(word >> Bits * lane) << (8 * sizeof(U) - Bits);
      }
    }
  }
};

/// Each lane gets, in its top bits, one field of `word` from number `first` on, and zeros below.
template <class U, unsigned Bits>
JLSKETCH_INLINE Vec<U> top_fields(uint32_t word, size_t first = 0) {
  if constexpr (Bits * kLanes<U> <= 8) {
    static constexpr FieldTable<U, Bits> kTable;
    return load(&kTable.of[(word >> Bits * first) % kTable.kRows][0]);
  } else {
    const Vec<U> shifts = []<size_t... I>(std::index_sequence<I...>) JLSKETCH_LAMBDA {
      return Vec<U>(static_cast<U>(32 - Bits * (I + 1))...);
    }(std::make_index_sequence<kLanes<U>>{});
    // Both halves of a 64-bit lane hold the word, so it can be broadcast straight from memory.
    const Vec<U> copies = xsimd::bitwise_cast<U>(Words(word));
    return shift_left(copies, shifts - static_cast<U>(Bits * first)) & ~(~U{0} >> Bits);
  }
}

/// Negates the lanes whose bit is set.
template <class T>
JLSKETCH_INLINE Vec<T> negate(uint32_t bits, Vec<T> v) {
  if constexpr (kAvx512) {
    const auto chosen = Vec<T>::batch_bool_type::from_mask(bits & ((1U << kLanes<T>)-1));
    return xsimd::select(chosen, v ^ Vec<T>(static_cast<T>(-0.0)), v);
  } else {
    return v ^ xsimd::bitwise_cast<T>(top_fields<UnsignedLike<T>, 1>(bits));
  }
}

/// One vector's worth of a bit string, from a multiple of the lane count.
template <class T>
JLSKETCH_INLINE uint32_t bits_at(const std::uint8_t* bits, size_t position) {
  if constexpr (kLanes<T> == 16) {
    std::uint16_t pair = 0;
    std::memcpy(&pair, bits + position / 8, sizeof(pair));
    return pair;
  } else {
    return uint32_t{bits[position / 8]} >> position % 8;
  }
}

/// Negates the lanes of v, which lies at `position`, that `signs` names.
template <class T>
JLSKETCH_INLINE Vec<T> negate(Signs<T> signs, size_t position, Vec<T> v) {
  if (signs.lines != nullptr) return v ^ Vec<T>(signs.lines[position / kInterleaved<T>]);
  return signs.bits != nullptr ? negate(bits_at<T>(signs.bits, position), v) : v;
}

/// Calls use(the signs from `position` on), apart for each kind, so that it needs no branches. They
/// start with the line, or the byte of bits, that the position lies in.
template <class T, class Use>
JLSKETCH_INLINE void with_signs_from(Signs<T> signs, size_t position, const Use& use) {
  if (signs.lines != nullptr)
    return use(Signs<T>{.lines = signs.lines + position / kInterleaved<T>});
  if (signs.bits != nullptr) return use(Signs<T>{.bits = signs.bits + position / 8});
  use(Signs<T>{});
}

/// Both halves of the result hold the half vector at `from`. On AVX2 that takes only a load.
template <class T>
JLSKETCH_INLINE Vec<T> load_twice(const T* from) {
#if XSIMD_WITH_AVX2 && !XSIMD_WITH_AVX512F
  const __m128i half = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  return xsimd::bitwise_cast<T>(Words(_mm256_broadcastsi128_si256(half)));
#else
  return [&]<size_t... I>(std::index_sequence<I...>) JLSKETCH_LAMBDA {
    return Vec<T>(from[I % (kLanes<T> / 2)]...);
  }(std::make_index_sequence<kLanes<T>>{});
#endif
}

/// Lane i of the result is lane Pick::get(i, lanes) of a and b laid end to end.
template <class Pick, class T>
JLSKETCH_INLINE Vec<T> shuffle(Vec<T> a, Vec<T> b) {
  return [&]<size_t... I>(std::index_sequence<I...>) JLSKETCH_LAMBDA -> Vec<T> {
#ifdef JLSKETCH_BUILTIN_SHUFFLE
    return __builtin_shufflevector(a.data, b.data, Pick::get(I, kLanes<T>)...);
#else
    // Not xsimd::shuffle, which in 14.1 takes some of these patterns for others.
    using Index = UnsignedLike<T>;
    constexpr xsimd::batch_constant<Index, Arch, Pick::get(I, kLanes<T>) % kLanes<T>...> kWithin;
    constexpr xsimd::batch_bool_constant<T, Arch, (Pick::get(I, kLanes<T>) < kLanes<T>)...> kFromA;
    return xsimd::select(kFromA, xsimd::swizzle(a, kWithin), xsimd::swizzle(b, kWithin));
#endif
  }(std::make_index_sequence<kLanes<T>>{});
}

/// Swaps the lanes of one vector that lie Distance apart.
template <size_t Distance>
struct Partner {
  static constexpr size_t get(size_t lane, size_t /*lanes*/) { return lane ^ Distance; }
};

/// Picks from two vectors the low or the high half of every run of 2 * Size lanes.
template <size_t Size, bool High>
struct Halves {
  static constexpr size_t get(size_t lane, size_t lanes) {
    return ((lane & Size) != 0 ? lanes + lane - Size : lane) + (High ? Size : 0);
  }
};

/// Picks from two vectors, in turn, the lanes of the low or the high half of every run of 4.
template <bool High>
struct Zipped {
  static constexpr size_t get(size_t lane, size_t lanes) {
    return lane % 2 * lanes + lane / 4 * 4 + lane % 4 / 2 + (High ? 2 : 0);
  }
};

/// Swaps ever smaller off-diagonal squares. xsimd 14.1's own goes through memory on AVX-512.
template <class T>
JLSKETCH_INLINE void transpose_square(const T* from, ptrdiff_t from_stride, T* to,
                                      ptrdiff_t to_stride) {
  constexpr size_t kSize = kLanes<T>;
  Vec<T> v[kSize];
  unroll<kSize>([&](auto i) JLSKETCH_LAMBDA { v[i] = load(row_of(from, i, from_stride)); });
  unroll<exponent_of(kSize)>([&](auto level) JLSKETCH_LAMBDA {
    constexpr size_t kRun = kSize / 2 >> level;
    unroll<kSize>([&](auto i) JLSKETCH_LAMBDA {
      if constexpr ((i & kRun) == 0 && sizeof(T) == 4 && kRun <= 2) {
        // Squares of four floats take half the instructions by zipping twice.
        const Vec<T> low = shuffle<Zipped<false>>(v[i], v[i + kRun]);
        v[i + kRun] = shuffle<Zipped<true>>(v[i], v[i + kRun]);
        v[i] = low;
      } else if constexpr ((i & kRun) == 0) {
        const Vec<T> low = shuffle<Halves<kRun, false>>(v[i], v[i + kRun]);
        v[i + kRun] = shuffle<Halves<kRun, true>>(v[i], v[i + kRun]);
        v[i] = low;
      }
    });
  });
  unroll<kSize>([&](auto i) JLSKETCH_LAMBDA { store(row_of(to, i, to_stride), v[i]); });
}

struct WideProduct {
  Words high;
  Words low;
};

/// The 64-bit product of each lane with `factor`.
JLSKETCH_INLINE WideProduct multiply_wide(Words a, uint32_t factor) {
  const Words b(factor);
#if XSIMD_WITH_NEON64
  const uint32x4_t first = vreinterpretq_u32_u64(vmull_u32(vget_low_u32(a), vget_low_u32(b)));
  const uint32x4_t second = vreinterpretq_u32_u64(vmull_high_u32(a, b));
  return {vuzp2q_u32(first, second), vuzp1q_u32(first, second)};
#elif XSIMD_WITH_AVX512F
  const __m512i even = _mm512_mul_epu32(a, b);
  const __m512i odd = _mm512_mul_epu32(_mm512_srli_epi64(a, 32), b);
  return {_mm512_mask_shuffle_epi32(odd, 0x5555, even, _MM_PERM_CDAB),
          _mm512_mask_shuffle_epi32(even, 0xAAAA, odd, _MM_PERM_CDAB)};
#elif XSIMD_WITH_AVX2
  const __m256 first = _mm256_castsi256_ps(_mm256_mul_epu32(_mm256_unpacklo_epi32(a, a), b));
  const __m256 second = _mm256_castsi256_ps(_mm256_mul_epu32(_mm256_unpackhi_epi32(a, a), b));
  return {_mm256_castps_si256(_mm256_shuffle_ps(first, second, 0xDD)),
          _mm256_castps_si256(_mm256_shuffle_ps(first, second, 0x88))};
#else
  const __m128 first = _mm_castsi128_ps(_mm_mul_epu32(_mm_unpacklo_epi32(a, a), b));
  const __m128 second = _mm_castsi128_ps(_mm_mul_epu32(_mm_unpackhi_epi32(a, a), b));
  return {_mm_castps_si128(_mm_shuffle_ps(first, second, 0xDD)),
          _mm_castps_si128(_mm_shuffle_ps(first, second, 0x88))};
#endif
}

using Bytes = Vec<std::uint8_t>;

/// Each lane's entry in a table of 16 bytes. The places are below 16.
JLSKETCH_INLINE Bytes look_up_bytes(const std::uint8_t* table, Bytes places) {
#if XSIMD_WITH_NEON64
  return vqtbl1q_u8(vld1q_u8(table), places);
#elif XSIMD_WITH_AVX512F
  const __m128i entries = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table));
  return _mm512_shuffle_epi8(_mm512_broadcast_i32x4(entries), places);
#elif XSIMD_WITH_AVX2
  const __m128i entries = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table));
  return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), places);
#else
  Bytes found(0);  // SSE2 cannot shuffle bytes
  for (std::uint8_t place = 0; place < 16; ++place) {
    found |= xsimd::bitwise_cast<std::uint8_t>(Words(table[place] * 0x01010101U)) &
             Bytes((places == place).data);
  }
  return found;
#endif
}

/// Makes the compiler finish a value here. It would otherwise regroup a long sum of integers, and
/// run out of registers for the terms.
template <class T>
JLSKETCH_INLINE void keep_in_order([[maybe_unused]] Vec<T>& sum) {
#if defined(__GNUC__) && XSIMD_WITH_NEON64
  __asm__("" : "+w"(sum.data));
#elif defined(__GNUC__)
  __asm__("" : "+v"(sum.data));
#endif
}

/// Adds and subtracts by the multipliers, which many CPUs have beside their adders. The bits are
/// those of the plain operation.
template <class T>
class SpareAdder {
 public:
  JLSKETCH_INLINE SpareAdder() { keep_in_order(one_); }  // or the compiler would drop the products

  [[nodiscard]] JLSKETCH_INLINE Vec<T> add(Vec<T> a, Vec<T> b) const {
    return kFused ? xsimd::fma(b, one_, a) : a + b;
  }
  [[nodiscard]] JLSKETCH_INLINE Vec<T> subtract(Vec<T> a, Vec<T> b) const {
    return kFused ? xsimd::fnma(b, one_, a) : a - b;
  }

 private:
  static constexpr bool kFused = kAvx2 || kAvx512;
  Vec<T> one_{T{1}};
};

/// Makes the compiler address from this pointer. GCC would otherwise keep a counter for each
/// offset.
template <class T>
JLSKETCH_INLINE T* as_base(T* pointer) {
#ifdef __GNUC__
  __asm__("" : "+r"(pointer));
#endif
  return pointer;
}

// These two are correctly rounded. On NEON, xsimd's are refined estimates.

template <class T>
JLSKETCH_INLINE Vec<T> divide(Vec<T> a, Vec<T> b) {
#if XSIMD_WITH_NEON64
  if constexpr (std::is_same_v<T, float>) return vdivq_f32(a, b);
#endif
  return a / b;
}

template <class T>
JLSKETCH_INLINE Vec<T> square_root(Vec<T> a) {
#if XSIMD_WITH_NEON64
  if constexpr (std::is_same_v<T, float>) return vsqrtq_f32(a);
#endif
  return xsimd::sqrt(a);
}

/// Loads one vector of T from as many floats.
template <class T>
JLSKETCH_INLINE Vec<T> load_floats(const float* from) {
  if constexpr (std::is_same_v<T, float>) {
    return load(from);
  } else {
#if XSIMD_WITH_NEON64
    return vcvt_f64_f32(vld1_f32(from));
#elif XSIMD_WITH_AVX512F
    return _mm512_cvtps_pd(_mm256_loadu_ps(from));
#elif XSIMD_WITH_AVX2
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
    return _mm_cvtps_pd(_mm_castsi128_ps(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from))));
#endif
  }
}

/// Loads one vector of floats from as many float16 values.
JLSKETCH_INLINE Vec<float> load_halves(const std::uint16_t* from) {
#if XSIMD_WITH_NEON64
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
#elif XSIMD_WITH_AVX512F
  return _mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
#elif XSIMD_WITH_AVX2
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
#else
  using Ints = Vec<std::int32_t>;
  const Ints half = _mm_unpacklo_epi16(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from)),
                                       _mm_setzero_si128());
  const Ints size = half & 0x7FFF;
  const Ints normal = (size << 13) + xsimd::select(size < 0x7C00, Ints(112 << 23), Ints(224 << 23));
  const Ints tiny = xsimd::bitwise_cast<std::int32_t>(xsimd::to_float(size) * 0x1p-24F);
  return xsimd::bitwise_cast<float>(xsimd::select(size < 0x400, tiny, normal) | (half >> 15 << 31));
#endif
}

}  // namespace jlsketch::JLSKETCH_TARGET
