// Rotation: the orthogonal steps of maps/rotor.hpp, as a map.
#include "jlsketch/projection.hpp"
#include "maps/rotor.hpp"

namespace jlsketch {
namespace {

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
