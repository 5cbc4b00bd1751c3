// Dense input is transposed so that a line holds one feature of many vectors. Each non-zero then
// costs one vector addition for all of them.
#include "maps/sparse_map.hpp"

#include "data/sparse.hpp"
#include "maps/draws.hpp"
#include "runtime/parallel.hpp"

namespace jlsketch {
namespace {

constexpr size_t kChunk = 256;  // columns

/// How many vectors share a line. `wide` is the side of the job that has the features.
template <class T>
size_t vectors_per_line(const DenseView& wide, size_t k, double nonzeros, unsigned threads) {
  constexpr size_t kLine = kPerCacheLine<T>;
  const size_t count = wide.count();
  const size_t most = vectors_in<T>(4 << 20, k);
  if (count < 3 || most < kLine) return 1;
  if (!is_columnar(wide)) return nonzeros < 0.5 ? 1 : kLine;  // else transposing costs the most
  // Columnar data streams best in long lines.
  const size_t longest = std::min(most / kLine * kLine, 2048 / sizeof(T));
  return round_up(ceil_div(count, round_up(ceil_div(count, longest), threads)), kLine);
}

template <class T>
TileShape lines_of(Range vectors, Range entries) {
  return {vectors, entries, Line::entry, vectors.size() == 1 ? 1 : kPerCacheLine<T>};
}

template <class T>
void scatter(const SparseMap& map, std::span<const Entry<T>> entries, uint64_t start,
             const Tile<T>& y) {
  std::array<T*, kEntryChunk> results;
  for (size_t i = 0; i < entries.size(); ++i) results[i] = y.line(entries[i].vector);
  map.for_each_term(entries, start, [&](size_t i, size_t row, T term) { results[i][row] += term; });
}

}  // namespace

const SparseMap::LinkTable* SparseMap::table(bool build) const {
  if (!build) return table_.find();
  const double most = static_cast<double>(d) * nonzeros_ * 1.05 + 1024;
  const double bytes = 8 * (most + static_cast<double>(d) / kChunk);
  return table_.find_or_build(budget_, bytes, [&] {
    LinkTable kept{{0}, {}, {}};
    kept.sources.reserve(static_cast<size_t>(most));
    kept.rows.reserve(static_cast<size_t>(most));
    for_each_aligned({0, d}, kChunk, [&](Range features) {
      checkpoint();
      links_of(features, nullptr, [&](Links batch) {
        kept.sources.insert(kept.sources.end(), batch.sources, batch.sources + batch.count);
        kept.rows.insert(kept.rows.end(), batch.rows, batch.rows + batch.count);
      });
      kept.starts.push_back(kept.rows.size());
    });
    return kept;
  });
}

/// The features lie in one chunk.
void SparseMap::links_of(Range features, const LinkTable* kept, Callback<Links> sink) const {
  const size_t chunk = features.begin / kChunk;
  if (kept != nullptr && features.size() == Range{0, d}.piece(chunk, kChunk).size()) {
    const size_t first = kept->starts[chunk];
    return sink(
        {kept->sources.data() + first, kept->rows.data() + first, kept->starts[chunk + 1] - first});
  }
  Columns columns;
  set_columns(columns, features);
  links(columns, sink);
}

template <class T>
void SparseMap::forward(const DenseJob& job) const {
  const LinkTable* kept = table(job.x.width() == d);
  const size_t line = vectors_per_line<T>(job.x, k, nonzeros_, job.threads);
  const size_t per_task = std::max<size_t>(1, 16384 / (line * (job.x.width() + k))) * line;
  parallel_pieces(job.x.count(), per_task, job.threads, [&](Range task) {
    for_each_aligned(task, line, [&](Range vectors) {
      const Window<T> y(job.y, lines_of<T>(vectors, {0, k}));
      y.clear();
      for_each_aligned({job.start, job.start + job.x.width()}, kChunk, [&](Range features) {
        if (features.end % (64 * kChunk) == 0) checkpoint();
        const InputTile<T> x(job.x, lines_of<T>(vectors, features.from(job.start)));
        const Routing<T> routing{
            x.data, x.stride, y.data, y.stride, y.shape.padded_length(), static_cast<T>(scale_),
            false};
        links_of(features, kept, [&](Links batch) { kernels<T>().route(routing, batch); });
      });
      job.deliver(y);
    });
  });
}

template <class T>
void SparseMap::adjoint(const DenseJob& job) const {
  const LinkTable* kept = table(true);
  const size_t count = job.x.count();
  const size_t line = vectors_per_line<T>(job.y, k, nonzeros_, 1);
  const size_t span = round_up(std::max<size_t>(8192, k), kChunk);
  const size_t spans = ceil_div(d, span);
  parallel_for(ceil_div(count, line) * spans, job.threads, [&](size_t task) {
    const Range vectors = Range{0, count}.piece(task / spans, line);
    const InputTile<T> x(job.x, lines_of<T>(vectors, {0, k}));
    for_each_aligned(Range{0, d}.piece(task % spans, span), kChunk, [&](Range features) {
      if (features.end % (64 * kChunk) == 0) checkpoint();
      const Window<T> y(job.y, lines_of<T>(vectors, features));
      y.clear();
      const Routing<T> routing{
          x.data, x.stride, y.data, y.stride, y.shape.padded_length(), static_cast<T>(scale_),
          true};
      links_of(features, kept, [&](Links batch) { kernels<T>().route(routing, batch); });
      job.deliver(y);
    });
  });
}

void SparseMap::apply(Direction direction, const DenseJob& job) const {
  const auto width = static_cast<double>(direction == Direction::forward ? job.x.width() : d);
  const auto count = static_cast<double>(job.x.count());
  DenseJob sized = job;
  sized.threads = threads_worth(
      (count / 8 + 1) * (width * (2 + nonzeros_) + 2 * static_cast<double>(k)), job.threads);
  with_result_type(job.y, [&]<class T>(T) {
    direction == Direction::forward ? forward<T>(sized) : adjoint<T>(sized);
  });
}

void SparseMap::add_columns(std::span<Entry<float>> entries, uint64_t start,
                            const Tile<float>& y) const {
  scatter<float>(*this, entries, start, y);
}

void SparseMap::add_columns(std::span<Entry<double>> entries, uint64_t start,
                            const Tile<double>& y) const {
  scatter<double>(*this, entries, start, y);
}

}  // namespace jlsketch
