// Rules rows out from their codes or projections, for one group of queries.
#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "search/ranking.hpp"

namespace jlsketch {

struct Candidate {
  size_t row;
  double estimate;  ///< Of its score.
  double bound;     ///< A row that truly scores below this would rarely have looked so far.
};

/// A query that is still scanning, and where its candidates go.
struct Probe {
  size_t query;
  double threshold;
  std::vector<Candidate>* found;
};

/// The rows that a search may find.
struct Allowed {
  const std::uint8_t* bits = nullptr;  ///< Without these, all.
  size_t count = 0;
  const uint64_t* placed = nullptr;  ///< Perhaps: a word for each block of a CodeTable.

  [[nodiscard]] bool has(size_t row) const {
    return bits == nullptr || (bits[row / 8] >> row % 8 & 1) != 0;
  }
};

class Filter {
 public:
  Filter() = default;
  Filter(const Filter&) = delete;
  Filter& operator=(const Filter&) = delete;
  virtual ~Filter() = default;

  /// Ranges of rows start on multiples of this.
  [[nodiscard]] virtual size_t granule() const = 0;
  /// Roughly what one row costs one query.
  [[nodiscard]] virtual double cycles_per_row() const = 0;

  /// Adds rows that look near, of which the best `top` give a first threshold.
  virtual void suggest(size_t /*query*/, size_t /*top*/, std::vector<Candidate>& /*found*/) {}
  /// Chooses how the query's next rows are scanned.
  virtual void plan(size_t /*query*/, double /*threshold*/) {}
  /// Adds the allowed rows whose bound is within each probe's threshold. Threads may scan side by
  /// side.
  virtual void scan(Range rows, std::span<const Probe> probes) const = 0;
  /// Tightens up to kMostScored candidates, if more is known of them than the scan used.
  virtual void refine(size_t /*query*/, std::span<Candidate> /*candidates*/) const {}
};

/// The chance with which a filter may lose a true neighbour. The laws behind the bounds are only
/// measured for most of our maps, so a part of what the recall allows is kept as a margin.
inline double allowed_loss(double recall) { return 0.8 * (1 - recall); }

/// The z that a standard normal value exceeds with this chance, or 0 from a half up.
inline double normal_quantile(double chance) {
  if (chance >= 0.5) return 0;
  // Newton's method on the tail's logarithm, which is concave, so it approaches z from above.
  double z = std::sqrt(-2 * std::log(chance));
  for (int step = 0; step < 5; ++step) {
    const double tail = std::erfc(z / std::sqrt(2.0)) / 2;
    const double density = std::exp(-z * z / 2) * 0.3989422804014327;
    z += std::log(tail / chance) * tail / density;
  }
  return z;
}

}  // namespace jlsketch
