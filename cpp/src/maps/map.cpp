#include "maps/map.hpp"

#include "data/sparse.hpp"
#include "runtime/parallel.hpp"

namespace jlsketch {

void Map::apply_as_dense(Direction direction, const SparseJob& job) const {
  const SparseView& x = job.x;
  with_result_type(job.y, [&]<class T>(T) {
    // Tiles do not depend on the threads, since their size may choose the kernel.
    const size_t tile = std::min<size_t>(64, vectors_in<T>(2 << 20, x.width));
    const bool one_tile = x.count <= tile;
    const size_t band = band_length(x, tile, scans_to_sort(x, job.threads));
    parallel_pieces(x.count, band, job.threads, [&](Range vectors) {
      read_tiles<T>(x, vectors, tile, [&](Range part, std::span<Entry<T>> entries) {
        const Scratch<T> dense(part.size() * x.width);
        std::fill_n(dense.data(), part.size() * x.width, 0);
        for (const Entry<T>& entry : entries) {
          dense[entry.vector * x.width + entry.feature] += entry.value;
        }
        apply(direction,
              {rows(dense.data(), part.size(), x.width), slice(job.y, part, {0, job.y.width()}),
               job.start, one_tile ? job.threads : 1, job.check, job.first_vector + part.begin});
      });
    });
  });
}

AnyCsr Map::apply_to_csr(const SparseJob& /*job*/) const {
  throw std::logic_error("a sparse family must implement apply_to_csr");
}

}  // namespace jlsketch
