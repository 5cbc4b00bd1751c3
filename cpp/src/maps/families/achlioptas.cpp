// Achlioptas: independent entries of +-1/sqrt(k q) with probability q, else 0. From q = 1/16 up
// every entry is drawn. Below, the gaps between non-zeros are, so that cost follows their number.
#include "maps/families/achlioptas.hpp"

#include "maps/dense_map.hpp"
#include "maps/draws.hpp"
#include "maps/sparse_map.hpp"
#include "runtime/parallel.hpp"

namespace jlsketch {
namespace {

bool draws_gaps(Density q) { return 16 * uint64_t{q.numerator()} < q.denominator(); }

/// Rounded up, so that a bound which needs a density of 1/3 covers what is drawn.
uint32_t threshold(Density q) {
  return static_cast<uint32_t>(ceil_div(uint64_t{q.numerator()} << 31U, q.denominator()));
}

class VerySparse final : public SparseMap {
 public:
  VerySparse(uint64_t n_features, uint64_t n_components, Stream stream, Density q, double size)
      : SparseMap(n_features, n_components,
                  static_cast<double>(n_components) * drawn_probability(q), size, true),
        stream_(stream),
        longest_(exponent_of(std::bit_ceil(n_components))) {
    const uint64_t zeros = uint64_t{q.denominator() - q.numerator()} << 32U;
    const uint64_t rest = zeros % q.denominator() << 32U;
    empty_[0] = (zeros / q.denominator() << 32U) + rest / q.denominator();
    for (size_t b = 1; b < empty_.size(); ++b)
      empty_[b] = multiply_high(empty_[b - 1], empty_[b - 1]);
  }

  void draw_nonzeros(const Columns& columns, Callback<Nonzeros> sink) const override {
    std::array<uint32_t, kNonzeroBatch> owners;
    std::array<uint32_t, kNonzeroBatch> targets;
    size_t count = 0;
    // Many columns end within two draws, so those are made for all columns at once.
    WordGroup first;
    kernel_set().words(stream_, columns, 0, first);
    for (uint32_t i = 0; i < columns.count; ++i) {
      LongDraws later(stream_, columns.low[i] | uint64_t{columns.high[i]} << 32U, 1);
      for (uint64_t row = 0, word = 0;; ++row, word += 2) {
        const uint64_t draw = word < 4
                                  ? first.word[word][i] | uint64_t{first.word[word + 1][i]} << 32U
                                  : later.next();
        row += gap(draw & ~uint64_t{1});
        if (row >= k) break;
        owners[count] = i;
        targets[count] = static_cast<uint32_t>(2 * row + (draw & 1U));
        if (++count < kNonzeroBatch) continue;
        sink({owners.data(), targets.data(), std::exchange(count, 0), 1});
        checkpoint();
      }
    }
    sink({owners.data(), targets.data(), count, 1});
  }

 private:
  /// The longest run of zeros whose probability exceeds uniform / 2^64, found bit by bit.
  [[nodiscard]] uint64_t gap(uint64_t uniform) const {
    uint64_t chance = ~uint64_t{0};
    if (uniform < multiply_high(chance, empty_[longest_])) return k;
    uint64_t length = 0;
    for (unsigned b = longest_; b-- > 0;) {
      const uint64_t longer = multiply_high(chance, empty_[b]);
      const uint64_t taken = 0 - static_cast<uint64_t>(uniform < longer);  // a branch would miss
      chance ^= (chance ^ longer) & taken;
      length = 2 * length - taken;
    }
    return length;
  }

  Stream stream_;
  unsigned longest_;                  // a gap of 2^longest_ passes every row
  std::array<uint64_t, 32> empty_{};  // 2^64 times the probability of 2^b zeros in a row
};

}  // namespace

double drawn_probability(Density density) {
  return draws_gaps(density) ? static_cast<double>(density.numerator()) / density.denominator()
                             : threshold(density) * 0x1p-31;
}

std::unique_ptr<const Map> make_ternary_map(uint64_t n_features, uint64_t n_components,
                                            Stream stream, Density density, double scale) {
  if (draws_gaps(density)) {
    return std::make_unique<VerySparse>(n_features, n_components, stream, density, scale);
  }
  return std::make_unique<DenseMap<SignCell>>(n_features, n_components,
                                              Distribution{stream, threshold(density)}, scale);
}

Projection Projection::achlioptas(Size n_features, Size n_components, Seed seed,
                                  std::optional<Density> density) {
  check_shape("achlioptas", n_features, n_components);
  const Density q = density.value_or(Density(1, 3));
  return {"achlioptas",
          seed,
          make_ternary_map(n_features, n_components, stream_of(seed, FamilyNumber::achlioptas), q,
                           inverse_root(static_cast<double>(n_components) * drawn_probability(q))),
          {{"density", q}}};
}

}  // namespace jlsketch
