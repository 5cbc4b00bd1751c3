#include "evaluation/tally.hpp"

#include <cmath>
#include <functional>

#include "runtime/isa.hpp"

namespace jlsketch {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// Rounding, even to 16 bits, leaves the images of equal rows within this share of their squares.
constexpr double kSameImage = 1e-4;

template <class Before>
void rank(std::vector<Tally::Pair>& best, Tally::Pair pair, Before before) {
  best.insert(std::ranges::upper_bound(best, pair.ratio, before, &Tally::Pair::ratio), pair);
  best.resize(std::min(best.size(), Tally::kExtremes));
}

}  // namespace

Tally::Tally(std::span<const double> before, std::span<const double> after,
             std::span<const std::int32_t> slices, double zero, bool binned)
    : nearest(before.size() * kNeighbours),
      bins(binned ? size_t{1} << (32 - kDroppedBits) : 0),
      size_(before.size()),
      zero_(zero),
      squares_(size_ + kPerCacheLine<double>),
      gains_(squares_.size()),
      inverse_lengths_(squares_.size()),
      reaches_(squares_.size(), kInfinity),
      nearest_distances_(nearest.size(), kInfinity),
      slices_(slices.begin(), slices.end()) {
  if (after.size() != size_ || (!slices.empty() && slices.size() != size_)) {
    refuse("each of the ", size_, " points needs two lengths, and any slice");
  }
  for (size_t i = 0; i < size_; ++i) {
    squares_[i] = before[i];
    gains_[i] = after[i] - before[i];
    inverse_lengths_[i] = before[i] > 0 ? 1 / std::sqrt(before[i]) : kInfinity;
  }
  if (slices.empty()) return;
  const auto [least, most] = std::ranges::minmax(slices);
  if (least < 0) refuse("slices are numbered from 0, not ", least);
  by_slice.resize(3 * (static_cast<size_t>(most) + 1));
}

PointTerms Tally::terms(size_t first) const {
  return {&squares_[first], &gains_[first], &inverse_lengths_[first], &reaches_[first]};
}

void Tally::add(size_t i, Range others, const double* before, const double* after) {
  if (i >= size_ || others.end > size_) refuse("there are only ", size_, " points");
  constexpr size_t kPiece = 512;
  std::array<double, kPiece> ratios;
  std::array<uint32_t, kPiece> noted;
  for (size_t piece = 0; piece * kPiece < others.size(); ++piece) {
    const Range some = others.piece(piece, kPiece);
    const PairLine line{before + piece * kPiece,
                        after + piece * kPiece,
                        some.size(),
                        terms(i),
                        terms(some.begin),
                        zero_,
                        shrunk.size() < kExtremes ? kInfinity : shrunk.back().ratio,
                        stretched.size() < kExtremes ? -1 : stretched.back().ratio,
                        ratios.data(),
                        noted.data()};
    pairs += some.size();
    for (const size_t place : std::span(noted.data(), kernel_set().sum_pairs(line, sums))) {
      note({i, some.begin + place, ratios[place]}, line.before[place], line.after[place]);
    }
    count(i, some.begin, {ratios.data(), some.size()});
  }
}

void Tally::note(Pair pair, double before, double after) {
  if (std::isnan(pair.ratio)) {
    --pairs;
    ++duplicates;
    const double images = squares_[pair.i] + gains_[pair.i] + squares_[pair.j] + gains_[pair.j];
    if (after > kSameImage * std::abs(images)) {
      rank(stretched, {pair.i, pair.j, kInfinity}, std::greater{});
    }
    return;
  }
  if (stretched.size() < kExtremes || pair.ratio > stretched.back().ratio) {
    rank(stretched, pair, std::greater{});
  }
  if (shrunk.size() < kExtremes || pair.ratio < shrunk.back().ratio)
    rank(shrunk, pair, std::less{});
  offer_neighbour(pair.i, pair, before);
  offer_neighbour(pair.j, pair, before);
}

void Tally::offer_neighbour(size_t point, Pair pair, double distance) {
  if (distance >= reaches_[point]) return;
  double* distances = &nearest_distances_[point * kNeighbours];
  const std::span own(distances, kNeighbours);
  const auto farthest = static_cast<size_t>(std::ranges::max_element(own) - own.begin());
  distances[farthest] = distance;
  nearest[point * kNeighbours + farthest] = pair;
  reaches_[point] = std::ranges::max(own);
}

void Tally::count(size_t i, size_t first, std::span<const double> ratios) {
  if (bins.empty()) {
    for (const double ratio : ratios) {
      if (!std::isnan(ratio)) deviations.push_back(ratio - 1);
    }
  } else {
    constexpr double kLargest = std::numeric_limits<float>::max();
    std::int64_t* counts = bins.data();
    for (const double ratio : ratios) {
      if (std::isnan(ratio)) continue;
      const auto deviation = static_cast<float>(std::min(ratio - 1, kLargest));
      ++counts[std::bit_cast<uint32_t>(deviation) >> kDroppedBits];
    }
  }
  if (slices_.empty()) return;
  double* own = &by_slice[3 * static_cast<size_t>(slices_[i])];
  for (size_t place = 0; place < ratios.size(); ++place) {
    if (slices_[first + place] != slices_[i] || std::isnan(ratios[place])) continue;
    const double distortion = std::abs(ratios[place] - 1);
    own[0] += 1;
    own[1] = std::max(own[1], distortion);
    own[2] += distortion * distortion;
  }
}

}  // namespace jlsketch
