// Reads a stream's words in the forms that families use.
#pragma once

#include <numeric>
#include <vector>

#include "runtime/isa.hpp"
#include "runtime/parallel.hpp"
#include "runtime/scratch.hpp"

#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace jlsketch {

/// floor(a b / 2^64)
inline uint64_t multiply_high(uint64_t a, uint64_t b) {
#ifdef _MSC_VER
  return __umulh(a, b);
#else
  __extension__ using Wide = unsigned __int128;
  return static_cast<uint64_t>(Wide{a} * b >> 64U);
#endif
}

inline void set_column(Columns& columns, size_t place, uint64_t column) {
  columns.low[place] = static_cast<uint32_t>(column);
  columns.high[place] = static_cast<uint32_t>(column >> 32U);
}

inline void set_columns(Columns& columns, Range range) {
  for (size_t i = 0; i < range.size(); ++i) set_column(columns, i, range.begin + i);
  columns.count = range.size();
}

/// Room for a few strings of random signs. Drawing them costs so little beside a Hadamard
/// transform that no map stores any.
class SignStrings {
 public:
  SignStrings(size_t count, size_t bits)
      : stride_(round_up(ceil_div(bits, 32), kSequenceChunk)), words_(count * stride_) {}

  void draw(size_t index, Stream stream, uint64_t column, size_t bits) const {
    kernel_set().sequence(stream, column, 0, ceil_div(bits, 32), &words_[index * stride_]);
  }

  const std::uint8_t* operator[](size_t index) const {
    return reinterpret_cast<const std::uint8_t*>(&words_[index * stride_]);
  }

 private:
  size_t stride_;
  Scratch<uint32_t> words_;
};

/// The 64-bit numbers of one column's sequence, from a given word group on.
class LongDraws {
 public:
  LongDraws(Stream stream, uint64_t column, uint32_t group = 0)
      : stream_(stream), column_(column), group_(group) {}

  uint64_t next() {
    if (used_ == kSequenceChunk) {
      kernel_set().sequence(stream_, column_, group_, kSequenceChunk, words_.data());
      group_ += kSequenceChunk / 4;
      used_ = 0;
    }
    used_ += 2;
    return words_[used_ - 2] | uint64_t{words_[used_ - 1]} << 32U;
  }

 private:
  Stream stream_;
  uint64_t column_;
  uint32_t group_;
  size_t used_ = kSequenceChunk;
  std::array<uint32_t, kSequenceChunk> words_;
};

/// The first `count` places of a random permutation of `size`, by Fisher and Yates's shuffle.
inline std::vector<uint32_t> draw_places(Stream stream, size_t size, size_t count) {
  const Scratch<uint32_t> order(size);
  std::iota(order.data(), order.data() + size, 0U);
  LongDraws draws(stream, 0);
  for (size_t i = 0; i < count; ++i) {
    if ((i + 1) % 65536 == 0) checkpoint();
    std::swap(order[i], order[i + multiply_high(draws.next(), size - i)]);
  }
  return {order.data(), order.data() + count};
}

}  // namespace jlsketch
