// The definition of a quantizer's codes, for the quantizer itself and for indexes.
//
// A row x becomes r = R (x - c), where c is the centre and R a rotation followed by a permutation.
// Its code holds a rounding y of r's first m coordinates, and the factors below.
#pragma once

#include <cmath>
#include <cstring>
#include <span>
#include <vector>

#include "jlsketch/quantizer.hpp"
#include "maps/job.hpp"

namespace jlsketch {

/// The last 16 bytes of a code.
struct Factors {
  float norm;       ///< |r|
  float alignment;  ///< The cosine between r and y.
  float length;     ///< |y|
  float lean;       ///< The length of x - c along c.
};

/// A query q, with s = R (q - c).
struct RotatedQuery {
  std::vector<float> direction;  ///< s / |s| on the kept coordinates, padded to whole sections.
  double norm = 0;               ///< |s|
  double with_centre = 0;        ///< <q, c>
};

struct Estimate {
  double value;
  double error;
};

/// Also asks, for each row, the cosine between r and the signs of each of its first `lengths`.
struct SignAlignments {
  std::span<const size_t> lengths{};  ///< Rising multiples of 32, but the last may be m.
  float* values = nullptr;            ///< [row][length]
};

class Codec {
 public:
  Codec(uint64_t n_features, uint64_t its_seed, CodeSettings settings,
        std::span<const double> center);

  [[nodiscard]] size_t plane_bytes() const { return ceil_div(m, 8); }
  [[nodiscard]] size_t code_size() const { return bits * plane_bytes() + sizeof(Factors); }
  /// The length of unpacked codes.
  [[nodiscard]] size_t padded() const { return round_up(m, kPerCacheLine<float>); }

  [[nodiscard]] Factors factors(const std::uint8_t* code) const {
    Factors found{};
    std::memcpy(&found, code + bits * plane_bytes(), sizeof(found));
    return found;
  }
  void unpack(const std::uint8_t* code, float* y) const {
    kernel_set().unpack(code, plane_bytes(), bits, padded(), y);
  }

  /// Errors call the first row `first_number`.
  void encode(const DenseView& x, std::uint8_t* codes, unsigned threads, size_t first_number,
              SignAlignments alignments = {}) const;
  void decode(const std::uint8_t* code, double* x) const;
  /// The query must be finite.
  [[nodiscard]] RotatedQuery rotate(const double* query) const;

  /// `product` is <y, s / |s|>.
  [[nodiscard]] Estimate estimate(Quantity quantity, const Factors& row, const RotatedQuery& query,
                                  double product) const;

  const size_t d;
  const size_t m;
  const unsigned bits;
  const uint64_t seed;
  const std::vector<double> centre;
  const double centre_norm;

 private:
  class Encoder;

  std::vector<uint32_t> order_;          // the rotated coordinates that are kept
  std::vector<float> narrow_centre_;     // empty unless float holds the centre exactly
  std::vector<float> centre_direction_;  // c / |c|
};

}  // namespace jlsketch
