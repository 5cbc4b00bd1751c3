// Feature hashing: documents of named features to sparse vectors.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "jlsketch/export.hpp"
#include "jlsketch/views.hpp"

namespace jlsketch {

/// MurmurHash3, the x86 32-bit variant.
JLSKETCH_API std::uint32_t murmur3(std::string_view bytes, std::uint32_t seed = 0);

struct Hashing {
  std::uint64_t n_features = 1U << 20U;
  std::uint32_t seed = 0;
  bool signed_values = true;  ///< Whether half of all names count negatively.
};

/// Builds a matrix of float or double, one row a document.
template <class T>
class JLSKETCH_API TokenHasher {
 public:
  explicit TokenHasher(Hashing hashing = {});

  void add(std::string_view name, T value = 1);
  void end_document();

  /// The documents ended so far.
  [[nodiscard]] CsrMatrix<T> finish() && { return std::move(matrix_); }

 private:
  Hashing hashing_;
  std::vector<std::pair<std::uint32_t, T>> document_;
  CsrMatrix<T> matrix_;
};

/// Hashes a range of documents, each a range of strings or of (string, number) pairs.
template <class T = float, class Documents>
CsrMatrix<T> hash_tokens(const Documents& documents, Hashing hashing = {}) {
  TokenHasher<T> hasher(hashing);
  for (const auto& document : documents) {
    for (const auto& token : document) {
      if constexpr (requires { token.second; }) {
        hasher.add(token.first, static_cast<T>(token.second));
      } else {
        hasher.add(token);
      }
    }
    hasher.end_document();
  }
  return std::move(hasher).finish();
}

}  // namespace jlsketch
