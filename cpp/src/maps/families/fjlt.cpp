// FJLT (Ailon and Chazelle): random signs, one Hadamard transform of the whole padded width, then
// a very sparse sign matrix.
#include "maps/families/achlioptas.hpp"
#include "maps/mixing.hpp"

namespace jlsketch {
namespace {

constexpr unsigned kMatrix = 0;
constexpr unsigned kSigns = 1;

uint64_t padded_width(uint64_t n_features) {
  return std::bit_ceil(std::max<uint64_t>(n_features, 256));
}

class Fjlt final : public Map {
 public:
  Fjlt(uint64_t n_features, uint64_t n_components, uint64_t seed, Density density, double nonzeros)
      // The transform spreads a NaN to every column, so it hides only if all of them are empty.
      : Map(n_features, n_components, {.skips_inputs = nonzeros < 100, .cheaper_by_rows = true}),
        width_(padded_width(n_features)),
        signs_(stream_of(seed, FamilyNumber::fjlt, kSigns)),
        nonzeros_(nonzeros),
        matrix_(make_ternary_map(width_, n_components, stream_of(seed, FamilyNumber::fjlt, kMatrix),
                                 density, 1)) {}

  void apply(Direction direction, const DenseJob& job) const override {
    const size_t count = job.x.count();
    const auto work = width_ + static_cast<size_t>(nonzeros_ / 4);
    const unsigned threads = threads_to_mix(count, work, 1, job.threads);
    with_result_type(job.y, [&]<class T>(T) {
      // Tiles do not depend on the threads, since their size chooses the matrix's kernel.
      const size_t tile =
          std::min<size_t>(128, most_vectors_per_task<T>(std::max<size_t>(width_, k)));
      const unsigned inner = count <= tile ? threads : 1;
      parallel_pieces(count, tile, threads, [&](Range vectors) {
        const SignStrings signs(1, width_);
        signs.draw(0, signs_, 0, width_);
        const size_t stride = width_ + kPerCacheLine<T>;
        const Scratch<T> memory(vectors.size() * stride);
        const Tile<T> mixed{{vectors, {0, width_}}, memory.data(), static_cast<ptrdiff_t>(stride)};
        direction == Direction::forward ? forward(job, signs[0], mixed, inner)
                                        : adjoint(job, signs[0], mixed, inner);
      });
    });
  }

 private:
  // Scaling last keeps the entries whole numbers until then, and so the same in both directions.
  template <class T>
  [[nodiscard]] T scale() const {
    return static_cast<T>(inverse_root(nonzeros_));
  }

  template <class T>
  void forward(const DenseJob& job, const std::uint8_t* signs, const Tile<T>& mixed,
               unsigned threads) const {
    const Range vectors = mixed.shape.vectors;
    for_each_row<T>(
        job.x, vectors, {0, job.x.width()}, [&](size_t vector, const T* row, Memory next) {
          Butterflies<T> pass = padded_transform(row, job.start, job.x.width(),
                                                 mixed.line(vector - vectors.begin), width_);
          pass.signs = {signs};
          fetch_meanwhile(pass, next, 0, 1);
          hadamard(pass, threads_to_mix(1, width_, 1, threads));
        });
    const Window<T> y(job.y, {vectors, {0, k}});
    matrix_->apply(Direction::forward, {mixed.view(), y.view(), 0, threads});
    y.for_each_span(0, k, [&](T* first, size_t count) {
      kernels<T>().flip(first, first, count, {}, scale<T>());
    });
    job.deliver(y);
  }

  template <class T>
  void adjoint(const DenseJob& job, const std::uint8_t* signs, const Tile<T>& mixed,
               unsigned threads) const {
    const Range vectors = mixed.shape.vectors;
    const InputTile<T> y(job.x, {vectors, {0, k}});
    matrix_->apply(Direction::adjoint, {y.view(), mixed.view(), 0, threads});
    const Window<T> x(job.y, {vectors, {0, d}});
    for (size_t row = 0; row < vectors.size(); ++row) {
      hadamard<T>({mixed.line(row), mixed.line(row), width_, exponent_of(width_)},
                  threads_to_mix(1, width_, 1, threads));
      kernels<T>().flip(mixed.line(row), x.line(row), d, {signs}, scale<T>());
    }
    job.deliver(x);
  }

  size_t width_;
  Stream signs_;
  double nonzeros_;  // expected, in the whole sparse matrix
  std::unique_ptr<const Map> matrix_;
};

}  // namespace

Projection Projection::fjlt(Size n_features, Size n_components, Seed seed,
                            std::optional<Density> density) {
  check_shape("fjlt", n_features, n_components);
  const uint64_t width = padded_width(n_features);
  const Density q = density.value_or(Density(32, width));
  const double nonzeros = static_cast<double>(n_components * width) * drawn_probability(q);
  return {"fjlt",
          seed,
          std::make_unique<Fjlt>(n_features, n_components, seed, q, nonzeros),
          {{"density", q}}};
}

}  // namespace jlsketch
