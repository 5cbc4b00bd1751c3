// The products of a few codes with rotated queries, from which their estimates follow.
#pragma once

#include "codes/codec.hpp"

namespace jlsketch {

/// How many codes to unpack at a time: those that fill half of the L2 cache.
inline size_t codes_a_tile(const Codec& codec) {
  return std::min(kMostScored, vectors_in<float>(256 << 10, codec.padded()));
}

class CodeProducts {
 public:
  /// At most kMostScored codes, end to end.
  CodeProducts(const Codec& codec, std::span<const RotatedQuery> queries, const std::uint8_t* codes,
               size_t count)
      : stride_(round_up(count, 16)), negated_(queries.size() * stride_) {
    const Scratch<float> unpacked(count * codec.padded());
    const Scratch<const float*> pointers(count + queries.size());
    for (size_t i = 0; i < count; ++i) {
      pointers[i] = &unpacked[i * codec.padded()];
      codec.unpack(codes + i * codec.code_size(), &unpacked[i * codec.padded()]);
    }
    for (size_t q = 0; q < queries.size(); ++q) pointers[count + q] = queries[q].direction.data();
    kernels<float>().score({&pointers[count], queries.size(), pointers.data(), count,
                            codec.padded(), true, negated_.data(), stride_});
  }

  /// <y, s / |s|>
  [[nodiscard]] double at(size_t query, size_t code) const {
    return -negated_[query * stride_ + code];
  }

 private:
  size_t stride_;
  Scratch<float> negated_;
};

}  // namespace jlsketch
