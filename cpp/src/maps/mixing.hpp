// What the families built on random signs and Hadamard transforms share.
#pragma once

#include <span>

#include "hadamard/passes.hpp"
#include "maps/draws.hpp"
#include "maps/map.hpp"

namespace jlsketch {

/// A transform into `work` of `length` inputs: `offset` zeros, `count` from `row`, then zeros.
template <class T>
Butterflies<T> padded_transform(const T* row, size_t offset, size_t count, T* work, size_t length) {
  if (offset > 0) {
    std::fill_n(work, offset, 0);
    std::copy_n(row, count, work + offset);
  }
  return {offset > 0 ? work : row, work, length, exponent_of(length), 0, offset + count};
}

/// Has round `round` of `rounds` fetch its part of the next input.
template <class T>
void fetch_meanwhile(Butterflies<T>& pass, Memory next, size_t round, size_t rounds) {
  if (next.size() > 256 << 10) return;  // it would push this one out of the cache
  const size_t part = next.size() / rounds;
  pass.ahead = reinterpret_cast<std::uintptr_t>(next.data()) + round * part;
  pass.ahead_bytes = part;
}

/// How many threads `rounds` transforms of `width` on each of `count` vectors are worth.
inline unsigned threads_to_mix(size_t count, size_t width, size_t rounds, unsigned allowed) {
  return threads_worth(static_cast<double>(count) *
                           (100 + static_cast<double>(width) * static_cast<double>(rounds) / 2),
                       allowed);
}

}  // namespace jlsketch
