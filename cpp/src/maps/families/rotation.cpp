// Rotation: an orthogonal map of any width, from orthogonal steps and no padding.
//
// A step gives a window of t coordinates random signs and a Hadamard transform, where t is the
// largest power of two that fits. A width of t takes three steps. Any other takes the first window
// and then the last, three times over, with a fold of the two halves into their sums and
// differences in between. The windows may share a single coordinate: the folds are what carries
// energy between them. With only two transforms a coordinate, parts of the matrix stay uneven.
#include "jlsketch/projection.hpp"
#include "maps/mixing.hpp"

namespace jlsketch {
namespace {

/// One thread's signs and working memory. It rotates one vector at a time, or a cache line of
/// interleaved ones.
template <class T>
class Rotor {
 public:
  Rotor(uint64_t seed, size_t d, size_t lanes, Direction direction)
      : lanes_(lanes),
        size_(d * lanes),
        window_(std::bit_floor(d) * lanes),
        half_(d / 2 * lanes),
        steps_(window_ == size_ ? 3 : 6),
        forward_(direction == Direction::forward),
        scale_(static_cast<T>(inverse_root(std::bit_floor(d)))),
        signs_(8, window_),
        work_(size_) {
    for (unsigned purpose = 0; purpose < (window_ == size_ ? 3 : 8); ++purpose) {
      signs_.draw(purpose, stream_of(seed, FamilyNumber::rotation, purpose), 0, window_ / lanes);
      if (lanes > 1) signs_.template repeat_each<kPerCacheLine<T>>(purpose, window_ / lanes);
    }
  }

  [[nodiscard]] T* work() const { return work_.data(); }

  /// The first step reads x, the last writes y, and the others stay in work().
  void rotate(const T* x, T* y, std::span<const std::byte> next = {}, unsigned threads = 1) const {
    for (unsigned done = 0; done < steps_; ++done) {
      if (done > 0 && done % 2 == 0 && window_ < size_) {
        fold(signs_[5 + (forward_ ? done : steps_ - done) / 2]);
      }
      const unsigned step = forward_ ? done : steps_ - 1 - done;
      const size_t inside = step % 2 == 0 ? 0 : size_ - window_;
      const size_t outside = step % 2 == 0 ? window_ : 0;
      const T* from = done == 0 ? x : work();
      T* to = done + 1 == steps_ ? y : work();
      if (from != to) std::copy_n(from + outside, size_ - window_, to + outside);

      Butterflies<T> pass{from + inside, (forward_ ? to : work()) + inside, window_,
                          exponent_of(window_), exponent_of(lanes_)};
      fetch_meanwhile(pass, next, done, steps_);
      if (forward_) {
        pass.signs = signs_[step];
        pass.scale = scale_;
      }
      hadamard(pass, threads);
      if (!forward_) kernels<T>().flip(work() + inside, to + inside, window_, signs_[step], scale_);
    }
  }

 private:
  /// Without signs of its own, a fold would partly undo the transform before it.
  void fold(const std::uint8_t* signs) const {
    const auto apart = static_cast<ptrdiff_t>(size_ - half_);
    if (forward_) kernels<T>().flip(work(), work(), half_, signs, 1);
    kernels<T>().row_butterflies(
        {work(), apart, work(), apart, half_, 1, static_cast<T>(inverse_root(2))});
    if (!forward_) kernels<T>().flip(work(), work(), half_, signs, 1);
  }

  size_t lanes_;
  size_t size_;
  size_t window_;
  size_t half_;
  unsigned steps_;
  bool forward_;
  T scale_;
  SignStrings signs_;  // of the steps, then of the folds
  Scratch<T> work_;
};

class Rotation final : public Map {
 public:
  Rotation(uint64_t n_features, uint64_t seed) : Map(n_features, n_features, {}), seed_(seed) {}

  void apply(Direction direction, const DenseJob& job) const override {
    const size_t count = job.x.count();
    const unsigned threads = threads_to_mix(count, d, 4, job.threads);
    // Short vectors are too little work for a kernel call each.
    const size_t shortest_alone = std::has_single_bit(d) && !is_columnar(job.x) ? 256 : 512;
    with_result_type(job.y, [&]<class T>(T) {
      parallel_pieces(count, vectors_per_task<T>(count, d, threads), threads, [&](Range vectors) {
        if (d < shortest_alone && vectors.size() >= 8) return together<T>(direction, job, vectors);
        one_by_one<T>(direction, job, vectors,
                      count == 1 ? threads_to_mix(1, d / 2, 1, threads) : 1);
      });
    });
  }

 private:
  template <class T>
  void one_by_one(Direction direction, const DenseJob& job, Range vectors, unsigned threads) const {
    const Rotor<T> rotor(seed_, d, 1, direction);
    const Window<T> y(job.y, {vectors, {0, d}});
    const size_t given = job.x.width();
    for_each_row<T>(job.x, vectors, {0, given},
                    [&](size_t vector, const T* row, std::span<const std::byte> next) {
                      if (given < d) {
                        std::fill_n(rotor.work(), d, 0);
                        std::copy_n(row, given, rotor.work() + job.start);
                        row = rotor.work();
                      }
                      rotor.rotate(row, y.line(vector - vectors.begin), next, threads);
                    });
    job.deliver(y);
  }

  template <class T>
  void together(Direction direction, const DenseJob& job, Range vectors) const {
    constexpr size_t kLanes = kPerCacheLine<T>;
    const Rotor<T> rotor(seed_, d, kLanes, direction);
    for (size_t group = 0; group * kLanes < vectors.size(); ++group) {
      const Tile<T> tile{
          {vectors.piece(group, kLanes), {0, d}, Line::entry, kLanes}, rotor.work(), kLanes};
      if (job.x.width() < d) tile.clear();
      load(job.x, Tile<T>{{tile.shape.vectors, {0, job.x.width()}, Line::entry, kLanes},
                          tile.line(job.start),
                          kLanes});
      rotor.rotate(tile.data, tile.data);
      job.deliver(tile);
    }
  }

  uint64_t seed_;
};

}  // namespace

Projection Projection::rotation(Size n_features, Seed seed) {
  check_shape("rotation", n_features, n_features);
  return {"rotation", seed, std::make_unique<Rotation>(n_features, seed)};
}

}  // namespace jlsketch
