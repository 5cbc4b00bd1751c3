// Sums up the distortions of any number of pairs, in bounded memory.
#pragma once

#include <limits>
#include <span>
#include <vector>

#include "kernels/kernels.hpp"

namespace jlsketch {

class Tally {
 public:
  static constexpr size_t kExtremes = 10;
  static constexpr size_t kNeighbours = 5;
  /// A deviation's bin is its float without these last bits: under 0.1% wide.
  static constexpr unsigned kDroppedBits = 13;

  struct Pair {
    size_t i = 0;
    size_t j = 0;
    double ratio = std::numeric_limits<double>::quiet_NaN();
  };

  /// `before` and `after` are the points' squared lengths. `slices` is empty, or numbers each
  /// point's slice. Pairs within `zero` of each other are duplicates.
  Tally(std::span<const double> before, std::span<const double> after,
        std::span<const std::int32_t> slices, double zero, bool binned);

  /// Takes the squared distances from point i to the points `others`.
  void add(size_t i, Range others, const double* before, const double* after);

  size_t pairs = 0;
  size_t duplicates = 0;
  PairSums sums;
  /// The most extreme first. Duplicates with different images have an infinite ratio.
  std::vector<Pair> stretched;
  std::vector<Pair> shrunk;
  std::vector<Pair> nearest;       ///< kNeighbours for each point.
  std::vector<double> deviations;  ///< Every ratio - 1, unless they are counted in `bins`.
  std::vector<std::int64_t> bins;
  std::vector<double> by_slice;  ///< For each: its pairs, the worst distortion, the sum of squares.

 private:
  [[nodiscard]] PointTerms terms(size_t first) const;
  void note(Pair pair, double before, double after);
  void offer_neighbour(size_t point, Pair pair, double distance);
  void count(size_t i, size_t first, std::span<const double> ratios);

  size_t size_;
  double zero_;
  std::vector<double> squares_;
  std::vector<double> gains_;
  std::vector<double> inverse_lengths_;
  std::vector<double> reaches_;
  std::vector<double> nearest_distances_;
  std::vector<std::int32_t> slices_;
};

}  // namespace jlsketch
