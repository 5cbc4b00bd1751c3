// The families of maps: their parameters, limits and traits.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>

#include "jlsketch/export.hpp"

namespace jlsketch {

/// A probability in (0, 1], as a reduced fraction whose terms fit 32 bits.
class JLSKETCH_API Density {
 public:
  Density(std::uint64_t numerator, std::uint64_t denominator);
  /// Finds the simple fraction behind `value`: 0.1 is 1/10, and 1.0 / 3 is 1/3.
  Density(double value);  // a density is a number

  [[nodiscard]] std::uint32_t numerator() const { return numerator_; }
  [[nodiscard]] std::uint32_t denominator() const { return denominator_; }

 private:
  std::uint32_t numerator_;
  std::uint32_t denominator_;
};

/// One of a family's own settings. "density" is a Density, and every other a whole number.
struct Parameter {
  std::string_view name;
  std::variant<std::uint64_t, Density> value;
};

struct Family {
  std::string_view name;
  std::span<const std::string_view> parameters{};  ///< Their names, in the order of a spec.
  std::uint64_t most_features = std::uint64_t{1} << 62U;
  std::uint64_t most_components = (std::uint64_t{1} << 31U) - 1;
  /// The matrix is sparse, so sparse input can have a sparse result.
  bool sparse = false;
  /// The matrix is square, its adjoint is its inverse, and both work in place.
  bool orthogonal = false;
  /// All features are mixed together, so a share costs as much as the whole transform.
  bool mixes_all_features = false;
};

JLSKETCH_API std::span<const Family> families();

/// Throws std::invalid_argument if there is none of that name.
JLSKETCH_API const Family& family_named(std::string_view name);

}  // namespace jlsketch
