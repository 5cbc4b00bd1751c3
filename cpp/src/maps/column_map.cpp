#include "maps/column_map.hpp"

#include "data/sparse.hpp"
#include "runtime/parallel.hpp"

namespace jlsketch {

unsigned ColumnMap::threads_for(Direction direction, const SparseJob& job) const {
  const double columns = static_cast<double>(job.x.values.size) * cycles_per_column(direction);
  const double results = static_cast<double>(job.x.count) * static_cast<double>(job.y.width()) / 8;
  return threads_worth(columns + results, job.threads);
}

void ColumnMap::apply_sparse(Direction direction, const SparseJob& job) const {
  if (!prepare(direction, job)) return Map::apply_sparse(direction, job);

  constexpr size_t kScratchBytes = 16 << 20;
  constexpr size_t kCachedBytes = 16 << 20;
  constexpr size_t kSortedEntries = 1 << 20;
  const SparseView& x = job.x;
  const unsigned threads = threads_for(direction, job);
  const size_t width = job.y.width();

  with_result_type(job.y, [&]<class T>(T) {
    const auto shape = [&](Range band) {
      return TileShape{band, {0, width}, Line::vector, padding()};
    };
    const size_t bytes = x.count * width * sizeof(T);
    // CSC and COO visit vectors in any order, which is slow once the result outgrows the cache.
    const bool scattered = x.layout != SparseView::Layout::csr && bytes > kCachedBytes &&
                           cycles_per_column(direction) >= 16;
    // Each pass scans the input, but holds fewer entries, or less of the result, in scratch memory.
    const bool direct = is_direct<T>(job.y, shape({0, x.count}));
    const size_t wanted = std::max(direct ? 1 : ceil_div(bytes, kScratchBytes),
                                   scattered ? ceil_div(x.values.size, kSortedEntries) : 1);
    const size_t passes = std::min<size_t>(wanted, 8);
    const size_t tile = std::min(vectors_in<T>(64 << 10, width), ceil_div(x.count, threads));

    parallel_pieces(x.count, band_length(x, tile, threads * passes), threads, [&](Range band) {
      const Window<T> y(job.y, shape(band));
      y.clear();
      const auto add = [&](std::span<Entry<T>> entries) {
        add_columns(direction, entries, job.start, y);
      };
      if (scattered) {
        read_clustered<T>(x, band, kSortedEntries / threads, add);
      } else {
        read_entries<T>(x, band, add);
      }
      job.deliver(y);
    });
  });
}

}  // namespace jlsketch
