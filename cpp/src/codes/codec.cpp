#include "codes/codec.hpp"

#include <optional>

#include "maps/finite.hpp"
#include "maps/rotor.hpp"

namespace jlsketch {
namespace {

constexpr uint64_t kWidestCode = uint64_t{1} << 20U;
/// Rows are rotated side by side, which needs no shuffles, while they fit these bytes.
constexpr size_t kMostTogether = 64 << 10;
constexpr double kFarthestCentre = 1e100;

/// The spacing of the levels that gives normal values the least squared error (Max, 1960), in
/// standard deviations.
constexpr double step_for(unsigned bits) { return bits == 2 ? 0.996 : bits == 4 ? 0.335 : 0.0308; }

size_t checked_width(uint64_t n_features, const CodeSettings& settings) {
  require_between("n_features", n_features, 1, kWidestCode);
  require_between("n_components", settings.n_components.value_or(n_features), 1, n_features);
  if (!std::has_single_bit(settings.bits) || settings.bits > 8) {
    refuse("bits must be 1, 2, 4 or 8, got ", settings.bits);
  }
  return n_features;
}

std::vector<double> checked_centre(std::span<const double> given, size_t d) {
  std::vector<double> centre(d);
  if (given.empty()) return centre;
  if (given.size() != d) refuse("center must have ", d, " values, not ", given.size());
  for (size_t i = 0; i < d; ++i) {
    if (!(std::abs(given[i]) <= kFarthestCentre)) {
      refuse("center must be finite and within 1e100, but is not at position ", i);
    }
    centre[i] = given[i] + 0.0;  // -0 and +0 are one centre
  }
  return centre;
}

}  // namespace

Codec::Codec(uint64_t n_features, uint64_t its_seed, CodeSettings settings,
             std::span<const double> center)
    : d(checked_width(n_features, settings)),
      m(settings.n_components.value_or(d)),
      bits(settings.bits),
      seed(its_seed),
      centre(checked_centre(center, d)),
      centre_norm(std::sqrt(kernels<double>().dot(centre.data(), centre.data(), d))),
      order_(draw_places(stream_of(seed, FamilyNumber::quantizer), d, m)),
      narrow_centre_(d),
      centre_direction_(d) {
  for (size_t i = 0; i < d; ++i) {
    narrow_centre_[i] = static_cast<float>(centre[i]);
    if (centre_norm > 0) centre_direction_[i] = static_cast<float>(centre[i] / centre_norm);
  }
  if (!std::ranges::equal(narrow_centre_, centre)) narrow_centre_.clear();
}

/// One thread's working memory. It takes rows one by one, and rounds them a vector of lanes at a
/// time.
class Codec::Encoder {
 public:
  Encoder(const Codec& codec, size_t count, FiniteCheck& check)
      : codec_(codec),
        check_(check),
        lanes_(kernels<float>().interleaved),
        together_(count >= lanes_ && codec.d * lanes_ * sizeof(float) <= kMostTogether),
        stride_(round_up(codec.d, kRowsRounded) | kRowsRounded),  // odd, in cache lines
        words_(ceil_div(codec.m, 32)),
        rotor_(codec.seed, codec.d, together_ ? lanes_ : 1, Direction::forward),
        rows_(lanes_ * stride_),
        lines_(together_ ? 0 : lanes_ * codec.d),
        planes_(words_ * codec.bits * kRowsRounded),
        sums_(words_) {}

  /// Encodes these vectors of x. The outputs start at x's first.
  template <class T>
  void encode(const DenseView& x, Range vectors, const T* centre, std::uint8_t* codes,
              SignAlignments alignments) {
    for_each_row<T>(x, vectors, {0, codec_.d}, [&](size_t vector, const T* row, Memory next) {
      const size_t lane = (vector - vectors.begin) & (lanes_ - 1);
      if (!take(row, centre, lane)) check_.report(vector);
      if (!together_) rotor_.rotate(line(lane), line(lane), {next});
      if (lane + 1 < lanes_ && vector + 1 < vectors.end) return;
      round(lane + 1, packed_bytes(x, {vector + 1, vector + 1 + lanes_}));
      write({vector - lane, vector + 1}, codes, alignments);
    });
  }

 private:
  [[nodiscard]] float* line(size_t lane) const { return &rows_[lane * stride_]; }

  /// Centres a row, and measures it. False if it is not finite, or its norm does not fit a float.
  template <class T>
  bool take(const T* x, const T* centre, size_t lane) {
    const size_t d = codec_.d;
    float* v = line(lane);
    const float* direction = codec_.centre_direction_.data();
    auto [square, lean] = kernels<T>().centre(x, centre, direction, v, d);
    std::optional<int> exponent = 0;
    if (!(square >= 0x1p-80F && square <= 0x1p80F)) {
      exponent = rescale(x, v);
      square = kernels<float>().dot(v, v, d);
      lean = kernels<float>().dot(v, direction, d);
    }
    norms_[lane] = std::sqrt(square);
    factors_[lane] = {norms_[lane], 0, 0, lean};
    if (exponent == 0) return true;
    factors_[lane].norm = std::scalbn(norms_[lane], exponent.value_or(0));
    factors_[lane].lean = std::scalbn(lean, exponent.value_or(0));
    return std::isnormal(factors_[lane].norm) && std::isfinite(factors_[lane].lean);
  }

  /// Centres a row again, divided by a power of two that brings it near 1. Returns the exponent,
  /// or nothing and zeros for a row that is not finite.
  template <class T>
  std::optional<int> rescale(const T* x, float* v) const {
    const auto gap = [&](size_t i) { return static_cast<double>(x[i]) - codec_.centre[i]; };
    double peak = 0;
    bool finite = true;
    for (size_t i = 0; i < codec_.d; ++i) {
      peak = std::max(peak, std::abs(gap(i)));
      finite = finite && std::isfinite(gap(i));
    }
    std::fill_n(v, codec_.d, 0);
    if (!finite) return std::nullopt;
    if (peak == 0) return 0;
    const int exponent = std::ilogb(peak);
    for (size_t i = 0; i < codec_.d; ++i) v[i] = static_cast<float>(std::scalbn(gap(i), -exponent));
    return exponent;
  }

  void round(size_t count, Memory next) {
    const size_t d = codec_.d;
    const Tile<float> lines{{{0, count}, {0, d}, Line::entry, lanes_},
                            together_ ? rotor_.work() : lines_.data(),
                            static_cast<ptrdiff_t>(lanes_)};
    load(strided(rows_.data(), count, d, static_cast<ptrdiff_t>(stride_), 1), lines);
    if (together_) rotor_.rotate(lines.data, lines.data, {next});

    const auto unit = static_cast<float>(std::sqrt(static_cast<double>(d)) / step_for(codec_.bits));
    std::array<float, kRowsRounded> inverse_steps{};
    for (size_t lane = 0; lane < count; ++lane) {
      if (norms_[lane] > 0) inverse_steps[lane] = unit / norms_[lane];
    }
    kernel_set().round({lines.data, codec_.order_.data(), codec_.m, codec_.bits,
                        inverse_steps.data(), planes_.data(), sums_.data()});
  }

  [[nodiscard]] float cosine(double product, double length, size_t lane) const {
    const double norm = norms_[lane];
    return norm > 0 ? static_cast<float>(std::min(1.0, product / (norm * length))) : 0;
  }

  void write(Range vectors, std::uint8_t* codes, SignAlignments alignments) {
    std::array<double, kRowsRounded> sizes{};
    std::array<double, kRowsRounded> products{};
    std::array<double, kRowsRounded> squares{};
    const size_t wanted = alignments.lengths.size();
    for (size_t word = 0, done = 0; word < words_; ++word) {
      for (size_t lane = 0; lane < lanes_; ++lane) sizes[lane] += sums_[word].sizes[lane];
      for (size_t lane = 0; codec_.bits > 1 && lane < lanes_; ++lane) {
        products[lane] += sums_[word].products[lane];
        squares[lane] += sums_[word].squares[lane];
      }
      if (done == wanted || alignments.lengths[done] > 32 * (word + 1)) continue;
      const double length = std::sqrt(static_cast<double>(alignments.lengths[done]));
      for (size_t lane = 0; lane < vectors.size(); ++lane) {
        alignments.values[(vectors.begin + lane) * wanted + done] =
            cosine(sizes[lane], length, lane);
      }
      ++done;
    }
    if (codec_.bits == 1) {
      products = sizes;
      squares.fill(static_cast<double>(codec_.m));
    }

    const size_t bits = codec_.bits;
    const size_t words = words_;
    const size_t plane_bytes = codec_.plane_bytes();
    for (size_t lane = 0; lane < vectors.size(); ++lane) {
      std::uint8_t* code = codes + (vectors.begin + lane) * codec_.code_size();
      // A plane's last word may run over. What comes next is written later.
      for (size_t plane = 0; plane < bits; ++plane, code += plane_bytes) {
        const uint32_t* from = &planes_[plane * kRowsRounded + lane];
        for (size_t word = 0; word < words; ++word, from += bits * kRowsRounded) {
          std::memcpy(code + 4 * word, from, 4);
        }
      }
      const double length = std::sqrt(squares[lane]);
      factors_[lane].alignment = cosine(products[lane], length, lane);
      factors_[lane].length = static_cast<float>(length);
      std::memcpy(code, &factors_[lane], sizeof(Factors));
    }
  }

  const Codec& codec_;
  FiniteCheck& check_;
  size_t lanes_;
  bool together_;
  size_t stride_;
  size_t words_;
  Rotor<float> rotor_;
  Scratch<float> rows_;
  Scratch<float> lines_;
  Scratch<uint32_t> planes_;
  Scratch<WordSums> sums_;
  std::array<float, kRowsRounded> norms_{};  // of the rows as rescaled
  std::array<Factors, kRowsRounded> factors_{};
};

void Codec::encode(const DenseView& x, std::uint8_t* codes, unsigned threads, size_t first_number,
                   SignAlignments alignments) const {
  const size_t count = x.count();
  if (count == 0) return;
  threads = threads_to_mix(count, d, 6, threads);
  const size_t tile = std::min(std::max(kRowsRounded, vectors_in<float>(4 << 20, d)),
                               round_up(ceil_div(count, threads), kRowsRounded));
  // The difference of two floats is the same in float as in double rounded to float.
  const bool narrow = fits_float(x.dtype) && !narrow_centre_.empty();
  FiniteCheck check;
  parallel_pieces(count, tile, threads, [&](Range vectors) {
    Encoder encoder(*this, vectors.size(), check);
    narrow ? encoder.encode(x, vectors, narrow_centre_.data(), codes, alignments)
           : encoder.encode(x, vectors, centre.data(), codes, alignments);
  });
  if (check.first() == FiniteCheck::kNone) return;
  const size_t number = first_number + check.first();
  require_finite(x, check.first(), number);
  refuse("row ", number, " is too far from the centre, or too near it, for a code, whose float32 ",
         "factors hold distances from 1.2e-38 to 3.4e38: scale the data");
}

void Codec::decode(const std::uint8_t* code, double* x) const {
  const Rotor<float> rotor(seed, d, 1, Direction::adjoint);
  const Scratch<float> y(padded());
  unpack(code, y.data());
  std::fill_n(rotor.work(), d, 0);
  for (size_t i = 0; i < m; ++i) rotor.work()[order_[i]] = y[i];
  rotor.rotate(rotor.work(), rotor.work());
  const Factors row = factors(code);
  const double scale = double{row.norm} * row.alignment / row.length;
  for (size_t i = 0; i < d; ++i) x[i] = centre[i] + scale * rotor.work()[i];
}

RotatedQuery Codec::rotate(const double* query) const {
  const Rotor<float> rotor(seed, d, 1, Direction::forward);
  const Scratch<double> gaps(d);
  for (size_t i = 0; i < d; ++i) gaps[i] = query[i] - centre[i];
  RotatedQuery rotated{std::vector<float>(round_up(m, kSectionSigns)),
                       std::sqrt(kernels<double>().dot(gaps.data(), gaps.data(), d)),
                       kernels<double>().dot(query, centre.data(), d)};
  if (rotated.norm == 0) return rotated;
  const double inverse = 1 / rotated.norm;
  float* s = rotor.work();
  for (size_t i = 0; i < d; ++i) s[i] = static_cast<float>(gaps[i] * inverse);
  rotor.rotate(s, s);
  for (size_t i = 0; i < m; ++i) rotated.direction[i] = s[order_[i]];
  return rotated;
}

Estimate Codec::estimate(Quantity quantity, const Factors& row, const RotatedQuery& query,
                         double product) const {
  const double alignment = row.alignment;
  const double norm = row.norm;
  double cosine = 0;
  double variance = 1 / static_cast<double>(d);  // if the code says nothing of the direction
  if (alignment > 0) {
    cosine = product / (alignment * row.length);
    const double at_right_angles =
        (1 / (alignment * alignment) - 1) / static_cast<double>(std::max<size_t>(1, d - 1));
    // The estimated cosine's square is too large by its own variance, on average.
    variance =
        at_right_angles * std::max(0.0, 1 - cosine * cosine) / std::max(0.5, 1 - at_right_angles);
  }
  const double centred = norm * query.norm * cosine;
  const double error = norm * query.norm * std::sqrt(variance);
  if (quantity == Quantity::inner_product) {
    return {centred + row.lean * centre_norm + query.with_centre, error};
  }
  return {norm * norm + query.norm * query.norm - 2 * centred, 2 * error};
}

}  // namespace jlsketch
