#include "maps/column_map.hpp"

#include "data/clusters.hpp"
#include "runtime/parallel.hpp"

namespace jlsketch {

unsigned ColumnMap::threads_for(Direction direction, const SparseJob& job) const {
  const double columns = static_cast<double>(job.x.values.size) * cycles_per_column(direction);
  const double results = static_cast<double>(job.x.count) * static_cast<double>(job.y.width()) / 8;
  return threads_worth(columns + results, job.threads);
}

template <class T>
void ColumnMap::apply_by_bands(Direction direction, const SparseJob& job, unsigned threads) const {
  constexpr size_t kScratchBytes = 16 << 20;
  const SparseView& x = job.x;
  const size_t width = job.y.width();
  // Each pass scans the input, but holds less of the result in scratch memory.
  const size_t passes =
      is_direct<T>(job.y, shape_of(job, {0, x.count}))
          ? 1
          : std::min<size_t>(ceil_div(x.count * width * sizeof(T), kScratchBytes), 8);
  const size_t tile = std::min(vectors_in<T>(64 << 10, width), ceil_div(x.count, threads));
  parallel_pieces(x.count, band_length(x, tile, threads * passes), threads, [&](Range band) {
    const Window<T> y(job.y, shape_of(job, band));
    y.clear();
    read_entries<T>(x, band, [&](std::span<Entry<T>> entries) {
      add_columns(direction, entries, job.start, y);
    });
    job.deliver(y);
  });
}

template <class T>
void ColumnMap::apply_by_clusters(Direction direction, const SparseJob& job,
                                  unsigned threads) const {
  Clusters<T> clusters(
      job.x, std::min<size_t>(16, vectors_per_task<T>(job.x.count, job.y.width(), threads)));
  for (size_t slab = 0; slab < clusters.slabs(); ++slab) {
    clusters.load(slab, threads);
    // Threads claim runs of clusters, so each reads the pieces in order.
    parallel_for(clusters.count(), threads, [&](size_t cluster) {
      const Window<T> y(job.y, shape_of(job, clusters.vectors(cluster)));
      slab == 0 ? y.clear() : y.read_from(job.y);
      clusters.read(cluster, [&](std::span<Entry<T>> entries) {
        add_columns(direction, entries, job.start, y);
      });
      slab + 1 < clusters.slabs() ? y.write_to(job.y) : job.deliver(y);
    });
  }
}

void ColumnMap::apply_sparse(Direction direction, const SparseJob& job) const {
  // The columns of the adjoint are rows, which cannot be drawn alone.
  if (direction == Direction::adjoint) return apply_as_dense(direction, job);
  prepare(job);
  add_all_columns(direction, job);
}

void ColumnMap::add_all_columns(Direction direction, const SparseJob& job) const {
  constexpr size_t kCachedBytes = 16 << 20;
  const SparseView& x = job.x;
  const unsigned threads = threads_for(direction, job);
  with_result_type(job.y, [&]<class T>(T) {
    // CSC and COO visit vectors in any order, which is slow once the result outgrows the cache.
    const bool scattered =
        x.layout != SparseView::Layout::csr && std::in_range<uint32_t>(x.count) &&
        x.count * job.y.width() * sizeof(T) > kCachedBytes && cycles_per_column(direction) >= 16;
    scattered ? apply_by_clusters<T>(direction, job, threads)
              : apply_by_bands<T>(direction, job, threads);
  });
}

}  // namespace jlsketch
