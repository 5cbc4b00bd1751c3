#include "jlsketch/tokens.hpp"

#include <cstring>

#include "common.hpp"
#include "data/csr_rows.hpp"

namespace jlsketch {

uint32_t murmur3(std::string_view bytes, uint32_t seed) {
  const auto scramble = [](uint32_t word) { return std::rotl(word * 0xCC9E2D51, 15) * 0x1B873593; };
  const auto byte = [&](size_t at) -> uint32_t { return static_cast<std::uint8_t>(bytes[at]); };
  uint32_t hash = seed;
  size_t at = 0;
  for (; at + 4 <= bytes.size(); at += 4) {
    uint32_t word = 0;
    std::memcpy(&word, bytes.data() + at, 4);
    hash = std::rotl(hash ^ scramble(word), 13) * 5 + 0xE6546B64;
  }
  if (const size_t rest = bytes.size() - at; rest > 0) {
    // First, middle and last cover one to three bytes, with no branch on the length.
    hash ^= scramble(byte(at) | byte(at + rest / 2) << 8 * (rest / 2) |
                     byte(at + rest - 1) << 8 * (rest - 1));
  }
  hash ^= static_cast<uint32_t>(bytes.size());
  hash = (hash ^ hash >> 16U) * 0x85EBCA6B;
  hash = (hash ^ hash >> 13U) * 0xC2B2AE35;
  return hash ^ hash >> 16U;
}

template <class T>
TokenHasher<T>::TokenHasher(Hashing hashing) : hashing_(hashing), matrix_{hashing.n_features} {
  require_between("n_features", hashing.n_features, 1, uint64_t{1} << 31U);
}

template <class T>
void TokenHasher<T>::add(std::string_view name, T value) {
  // As a signed number, the hash gives the sign, and its size the column.
  const uint32_t hash = murmur3(name, hashing_.seed);
  const uint32_t negative = hash >> 31U;
  const uint32_t size = (hash ^ (0U - negative)) + negative;
  const int sign = 1 - 2 * static_cast<int>(hashing_.signed_values ? negative : 0);
  document_.emplace_back(size % static_cast<uint32_t>(hashing_.n_features),
                         value * static_cast<T>(sign));
}

template <class T>
void TokenHasher<T>::end_document() {
  append_row<T>(document_, matrix_);
  document_.clear();
}

template class TokenHasher<float>;
template class TokenHasher<double>;

}  // namespace jlsketch
