// Short codes for vectors, from which distances and inner products are estimated without bias.
// The estimator is RaBitQ's (Gao and Long, 2024). docs/format.md defines the codes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "jlsketch/export.hpp"
#include "jlsketch/runtime.hpp"
#include "jlsketch/views.hpp"

namespace jlsketch {

class Codec;

struct CodeSettings {
  unsigned bits = 1;  ///< For each coordinate: 1, 2, 4 or 8.
  /// Keeps only this many of the rotated coordinates.
  std::optional<std::uint64_t> n_components = std::nullopt;
};

enum class Quantity : std::uint8_t { squared_distance, inner_product };

/// An immutable value. Copies are cheap, and any number of threads may use one.
class JLSKETCH_API Quantizer {
 public:
  /// Codes describe rows from `center`, by default the origin. Their mean gives the least error.
  Quantizer(std::uint64_t n_features, std::uint64_t seed, CodeSettings settings = {},
            std::span<const double> center = {});

  // Copy only: a moved-from quantizer would be an empty one, which does not exist.
  Quantizer(const Quantizer&) = default;
  Quantizer& operator=(const Quantizer&) = default;
  ~Quantizer() = default;

  [[nodiscard]] std::uint64_t n_features() const;
  [[nodiscard]] std::uint64_t n_components() const;
  [[nodiscard]] std::uint64_t seed() const;
  [[nodiscard]] unsigned bits() const;
  [[nodiscard]] std::span<const double> center() const;
  /// The bytes of one row's code.
  [[nodiscard]] std::size_t code_size() const;

  /// Writes the codes end to end. Rows that are not finite are always refused.
  void encode(const DenseView& x, std::span<std::uint8_t> codes, const Options& options = {}) const;

  /// The multiple of each code's direction that lies nearest to its row.
  void decode(std::span<const std::uint8_t> codes, const OutputView& x,
              const Options& options = {}) const;

  /// Writes a vector for each query, with a value and a standard error for each code.
  void estimate(const DenseView& queries, std::span<const std::uint8_t> codes, Quantity quantity,
                const OutputView& values, const OutputView& errors,
                const Options& options = {}) const;

 private:
  std::shared_ptr<const Codec> codec_;
};

}  // namespace jlsketch
