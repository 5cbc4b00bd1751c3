// Dense input is transposed so that a line holds one feature of many vectors. Each non-zero then
// costs one vector addition for all of them.
#include "maps/sparse_map.hpp"

#include "data/csr_rows.hpp"
#include "data/sparse.hpp"
#include "maps/draws.hpp"
#include "runtime/parallel.hpp"

namespace jlsketch {
namespace {

constexpr size_t kChunk = 256;           // columns
constexpr size_t kLongestSorted = 4096;  // bytes of a line

template <class T>
constexpr size_t kLongestGathered = 2 * kPerCacheLine<T>;

/// How many vectors share a line. `wide` is the side of the job that has the features.
template <class T>
size_t vectors_per_line(const DenseView& wide, const SparseMap& map, unsigned threads) {
  constexpr size_t kLine = kPerCacheLine<T>;
  const size_t count = wide.count();
  const bool columnar = is_columnar(wide);
  const size_t most = vectors_in<T>(4 << 20, map.k) / kLine * kLine;
  // Transposing pays only if it saves a few additions a feature.
  const double uses = static_cast<double>(std::min(count, kLine) - 1) * map.nonzeros;
  if (most == 0 || (uses < 3 && !(columnar && count >= kLine))) return 1;
  // Columnar data streams best in long lines.
  const size_t longest = std::min(most, columnar ? 2048 / sizeof(T) : kLongestGathered<T>);
  return round_up(ceil_div(count, round_up(ceil_div(count, longest), threads)), kLine);
}

/// How many features forward_by_rows should sort at a time, or 0 if it would not pay. It needs long
/// lines that lie in place, each used once or twice, and several terms for each row.
template <class T>
size_t span_to_sort(const DenseView& x, const SparseMap& map) {
  const size_t line = x.count() * sizeof(T);
  if (line < 1024 || map.nonzeros > 2 || x.width() < (16 << 20) / line ||
      !is_direct<T>(x, {{0, x.count()}, {0, x.width()}, Line::entry})) {
    return 0;
  }
  const double per_term = static_cast<double>(map.k) / map.nonzeros;
  const double most =
      static_cast<double>(std::min(x.width(), (64 << 20) / std::min(line, kLongestSorted)));
  return most < 4 * per_term ? 0
                             : round_up(static_cast<size_t>(std::min(most, 32 * per_term)), kChunk);
}

template <class T>
TileShape lines_of(Range vectors, Range entries) {
  return {vectors, entries, Line::entry, vectors.size() == 1 ? 1 : kPerCacheLine<T>};
}

/// The same, on the side that has the features. Long lines go unpadded, so as to be used in place.
template <class T>
TileShape feature_lines_of(Range vectors, Range entries) {
  return vectors.size() > kLongestGathered<T> ? TileShape{vectors, entries, Line::entry}
                                              : lines_of<T>(vectors, entries);
}

/// The input side of a routing. A single vector is scaled beforehand, and with both signs, so that
/// a non-zero costs it only an addition.
template <class T>
class Sources {
 public:
  Sources(const DenseView& x, const TileShape& shape, double scale)
      : tile_(x, shape),
        terms_(shape.length() == 1 ? 2 * shape.lines() : 0),
        scale_(static_cast<T>(scale)) {
    if (shape.length() > 1) return;
    const T* values = tile_.data;
    T* terms = terms_.data();
    for (size_t i = 0, count = shape.lines(); i < count; ++i) {
      const T term = values[i] * static_cast<T>(scale);
      terms[2 * i] = term;
      terms[2 * i + 1] = -term;
    }
  }

  [[nodiscard]] Routing<T> to(const Tile<T>& y, Upcoming next) const {
    if (tile_.shape.length() == 1) return {terms_.data(), 2, y.data, y.stride, 1, 1};
    const size_t width = std::min(tile_.shape.padded_length(), y.shape.padded_length());
    return {tile_.data, tile_.stride, y.data, y.stride, width, scale_, next};
  }

 private:
  InputTile<T> tile_;
  Scratch<T> terms_;
  T scale_;
};

/// Appends (line of y, source) terms as bundles.
void append_bundles(std::span<const Term<uint32_t>> terms, size_t lines,
                    std::vector<uint32_t>& words) {
  const Scratch<Term<uint32_t>> by_line(terms.size());
  sort_terms(terms, lines, by_line.data());
  std::vector<Term<uint32_t>> runs;  // (length, first term)
  uint32_t longest = 0;
  for (uint32_t i = 0; i < terms.size(); ++i) {
    if (i == 0 || by_line[i].first != by_line[i - 1].first) runs.emplace_back(0, i);
    longest = std::max(longest, ++runs.back().first);
  }
  const Scratch<Term<uint32_t>> by_length(runs.size());
  sort_terms<uint32_t>(runs, longest + 1, by_length.data());

  size_t count_at = 0;
  for (size_t run = 0; run < runs.size(); ++run) {
    const auto [length, first] = by_length[run];
    if (run == 0 || length != by_length[run - 1].first) {
      words.insert(words.end(), {length, 0});
      count_at = words.size() - 1;
    }
    ++words[count_at];
    words.push_back(by_line[first].first);
    for (size_t i = first; i < first + length; ++i) words.push_back(by_line[i].second);
  }
}

template <class T>
void scatter(const SparseMap& map, std::span<const Entry<T>> entries, uint64_t start,
             const Tile<T>& y) {
  const auto scale = static_cast<T>(map.scale);
  map.nonzeros_of(entries, start, [&](const Nonzeros batch) {
    const auto add_all = [&, first = y.data, stride = y.stride](size_t depth) {
      for (size_t c = 0; c < batch.count; ++c) {
        const Entry<T>& entry = entries[batch.columns[c]];
        T* result = first + entry.vector * stride;
        const std::array terms{entry.value * scale, entry.value * -scale};
        for (size_t t = 0; t < depth; ++t) {
          const uint32_t target = batch.targets[t * batch.count + c];
          result[target / 2] += terms[target % 2];
        }
      }
    };
    // The usual depths get unrolled loops.
    batch.depth == 8 ? add_all(8) : batch.depth == 1 ? add_all(1) : add_all(batch.depth);
  });
}

}  // namespace

const SparseMap::Bundles* SparseMap::bundles(Direction direction, bool build) const {
  const bool forward = direction == Direction::forward;
  Table<Bundles>& table = tables_[forward ? 0 : 1];
  if (!build) return table.find();
  const double chunks = std::ceil(static_cast<double>(d) / kChunk);
  const double all = static_cast<double>(d) * nonzeros * 1.05;
  const size_t bands =
      forward ? std::bit_floor(std::clamp<size_t>(static_cast<size_t>(nonzeros / 8), 1, 4)) : 1;
  const double words = all + std::min(all, chunks * static_cast<double>(forward ? k : kChunk)) +
                       32 * chunks * static_cast<double>(bands);
  // Sorting a chunk needs working memory too.
  return table.find_or_build(budget_, 4 * words + 32 * kChunk * nonzeros, [&] {
    Bundles kept;
    kept.words.reserve(static_cast<size_t>(words));
    kept.bands = bands;
    const size_t band = round_up(ceil_div(k, bands), kCacheLine);
    std::vector<std::vector<Term<uint32_t>>> terms(bands);
    Columns columns;
    for_each_aligned({0, d}, kChunk, [&](Range features) {
      checkpoint();
      set_columns(columns, features);
      draw_nonzeros(columns, [&](Nonzeros batch) {
        for_each_nonzero(batch, [&](uint32_t column, uint32_t row, uint32_t negative) {
          terms[bands > 1 ? row / band : 0].emplace_back(forward ? row : column,
                                                         2 * (forward ? column : row) + negative);
        });
      });
      for (auto& own : terms) {
        append_bundles(own, forward ? k : kChunk, kept.words);
        kept.starts.push_back(kept.words.size());
        own.clear();
      }
    });
    return kept;
  });
}

/// The features lie in one chunk.
template <class T>
void SparseMap::route(Direction direction, Range features, const Bundles* kept,
                      const Routing<T>& routing) const {
  if (features.end % (64 * kChunk) == 0) checkpoint();
  const size_t chunk = features.begin / kChunk;
  if (kept != nullptr && routing.width <= kLongestGathered<T> &&
      features.size() == Range{0, d}.piece(chunk, kChunk).size()) {
    return kept->gather(routing, chunk, {0, kept->bands});
  }
  Columns columns;
  set_columns(columns, features);
  draw_nonzeros(columns, [&](Nonzeros batch) {
    kernels<T>().scatter(routing, batch, direction == Direction::adjoint);
  });
}

/// One vector, whose rows threads share out by bands.
template <class T>
void SparseMap::forward_one(const DenseJob& job, const Bundles& kept) const {
  const Window<T> y(job.y, lines_of<T>({0, 1}, {0, k}));
  y.clear();
  parallel_pieces(kept.bands, ceil_div(kept.bands, job.threads), job.threads, [&](Range bands) {
    for_each_aligned({0, d}, kChunk, [&](Range features) {
      if (features.end % (64 * kChunk) == 0) checkpoint();
      const Sources<T> x(job.x, lines_of<T>({0, 1}, features), scale);
      kept.gather(x.to(y, {}), features.begin / kChunk, bands);
    });
  });
  job.deliver(y);
}

/// Sorts the non-zeros of each span of features by row, so that a row's sum is fetched once for
/// several terms. Threads share out the rows, and so read whole lines.
template <class T>
void SparseMap::forward_by_rows(const DenseJob& job, size_t span) const {
  const size_t count = job.x.count();
  const size_t line =
      round_up(ceil_div(count, ceil_div(count * sizeof(T), kLongestSorted)), kPerCacheLine<T>);
  const size_t band = std::min(ceil_div(k, job.threads), vectors_in<T>(4 << 20, line));
  const size_t bands = ceil_div(k, band);
  parallel_for(ceil_div(count, line) * bands, job.threads, [&](size_t task) {
    const Range vectors = Range{0, count}.piece(task / bands, line);
    const Range rows = Range{0, k}.piece(task % bands, band);
    const Window<T> y(job.y, {vectors, rows, Line::entry}, Use::sums);
    y.clear();
    std::vector<Term<uint32_t>> terms;  // (row, twice the column plus the sign)
    std::vector<uint32_t> words;
    Columns columns;
    for_each_aligned({0, job.x.width()}, span, [&](Range entries) {
      checkpoint();
      terms.clear();
      for_each_aligned(entries, kChunk, [&](Range chunk) {
        set_columns(columns, {job.start + chunk.begin, job.start + chunk.end});
        const auto first = static_cast<uint32_t>(chunk.begin - entries.begin);
        draw_nonzeros(columns, [&](Nonzeros batch) {
          size_t kept = terms.size();
          terms.resize(kept + batch.count * batch.depth);
          for_each_nonzero(batch, [&](uint32_t column, uint32_t row, uint32_t negative) {
            terms[kept] = {static_cast<uint32_t>(row - rows.begin),
                           2 * (first + column) + negative};
            kept += row - rows.begin < rows.size() ? 1 : 0;
          });
          terms.resize(kept);
        });
      });
      words.clear();
      append_bundles(terms, rows.size(), words);
      const Sources<T> x(job.x, {vectors, entries, Line::entry}, scale);
      kernels<T>().gather(x.to(y, {}), words.data(), words.data() + words.size());
    });
    job.deliver(y);
  });
}

template <class T>
void SparseMap::forward(const DenseJob& job) const {
  if (const size_t span = span_to_sort<T>(job.x, *this); span > 0)
    return forward_by_rows<T>(job, span);
  const size_t line = vectors_per_line<T>(job.x, *this, job.threads);
  const Bundles* kept =
      bundles(Direction::forward, job.x.width() == d && line <= kLongestGathered<T>);
  if (job.x.count() == 1 && job.x.width() == d && kept != nullptr)
    return forward_one<T>(job, *kept);
  const size_t per_task = std::max<size_t>(1, 16384 / (line * (job.x.width() + k))) * line;
  parallel_pieces(job.x.count(), per_task, job.threads, [&](Range task) {
    for_each_aligned(task, line, [&](Range vectors) {
      const Window<T> y(job.y, lines_of<T>(vectors, {0, k}), Use::sums);
      y.clear();
      for_each_aligned({job.start, job.start + job.x.width()}, kChunk, [&](Range features) {
        const Range entries = features.from(job.start);
        const Sources<T> x(job.x, feature_lines_of<T>(vectors, entries), scale);
        route(Direction::forward, features, kept,
              x.to(y, upcoming(job.x, vectors, {entries.end, entries.end + kChunk})));
      });
      job.deliver(y);
    });
  });
}

template <class T>
void SparseMap::adjoint(const DenseJob& job) const {
  const size_t count = job.x.count();
  const size_t line = vectors_per_line<T>(job.y, *this, 1);
  const Bundles* kept = bundles(Direction::adjoint, line <= kLongestGathered<T>);
  const size_t span = round_up(std::max<size_t>(8192, k), kChunk);
  const size_t spans = ceil_div(d, span);
  parallel_for(ceil_div(count, line) * spans, job.threads, [&](size_t task) {
    const Range vectors = Range{0, count}.piece(task / spans, line);
    const Sources<T> x(job.x, lines_of<T>(vectors, {0, k}), scale);
    for_each_aligned(Range{0, d}.piece(task % spans, span), kChunk, [&](Range features) {
      const Window<T> y(job.y, feature_lines_of<T>(vectors, features));
      y.clear();
      route(Direction::adjoint, features, kept,
            x.to(y, upcoming(job.y, vectors, {features.end, features.end + kChunk})));
      job.deliver(y);
    });
  });
}

void SparseMap::apply(Direction direction, const DenseJob& job) const {
  const auto width = static_cast<double>(direction == Direction::forward ? job.x.width() : d);
  const auto count = static_cast<double>(job.x.count());
  DenseJob sized = job;
  sized.threads = threads_worth(
      (count / 8 + 1) * (width * (2 + nonzeros) + 2 * static_cast<double>(k)), job.threads);
  with_result_type(job.y, [&]<class T>(T) {
    direction == Direction::forward ? forward<T>(sized) : adjoint<T>(sized);
  });
}

void SparseMap::add_columns(Direction /*direction*/, std::span<Entry<float>> entries,
                            uint64_t start, const Tile<float>& y) const {
  scatter<float>(*this, entries, start, y);
}

void SparseMap::add_columns(Direction /*direction*/, std::span<Entry<double>> entries,
                            uint64_t start, const Tile<double>& y) const {
  scatter<double>(*this, entries, start, y);
}

}  // namespace jlsketch
