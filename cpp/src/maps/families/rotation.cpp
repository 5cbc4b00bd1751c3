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
    with_result_type(job.y, [&]<class T>(T) {
      const size_t lanes = kernels<T>().interleaved;
      // Interleaved vectors need no shuffles, which pays while a window fits the L1 cache. Rows of
      // a power of two take too few steps to make up for transposing that much.
      const size_t room =
          std::has_single_bit(d) && !is_columnar(job.x) ? kLeafBytes / 2 : kLeafBytes;
      const bool interleave = std::bit_floor(d) * lanes * sizeof(T) <= room;
      const size_t task = vectors_per_task<T>(count, interleave ? d / 4 : d, threads);
      parallel_pieces(count, task, threads, [&](Range vectors) {
        if (interleave && vectors.size() >= 8) return together<T>(direction, job, vectors);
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
    for_each_row<T>(job.x, vectors, {0, given}, [&](size_t vector, const T* row, Memory next) {
      if (given < d) {
        std::fill_n(rotor.work(), d, 0);
        std::copy_n(row, given, rotor.work() + job.start);
        row = rotor.work();
      }
      rotor.rotate(row, y.line(vector - vectors.begin),
                   {next, packed_bytes(job.y, {vector + 1, vector + 2})}, threads);
    });
    job.deliver(y);
  }

  template <class T>
  void together(Direction direction, const DenseJob& job, Range vectors) const {
    const size_t lanes = kernels<T>().interleaved;
    const auto stride = static_cast<ptrdiff_t>(lanes);
    const Rotor<T> rotor(seed_, d, lanes, direction);
    for (size_t group = 0; group * lanes < vectors.size(); ++group) {
      const Range rows = vectors.piece(group, lanes);
      const Tile<T> tile{{rows, {0, d}, Line::entry, lanes}, rotor.work(), stride};
      if (job.x.width() < d) tile.clear();
      load(job.x,
           Tile<T>{{rows, {0, job.x.width()}, Line::entry, lanes}, tile.line(job.start), stride});
      rotor.rotate(tile.data, tile.data,
                   {packed_bytes(job.x, {rows.end, rows.end + lanes}), packed_bytes(job.y, rows)});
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
