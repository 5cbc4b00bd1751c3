// Sparse results of sparse input. They have the same bits as dense ones.
#include <vector>

#include "data/csr_rows.hpp"
#include "data/sparse.hpp"
#include "maps/sparse_map.hpp"
#include "runtime/parallel.hpp"

namespace jlsketch {
namespace {

/// For rows that fill a good part of their width: sums into dense rows, and drops the zeros.
template <class T>
void append_summed(const ColumnMap& map, std::span<Entry<T>> entries, size_t vectors,
                   uint64_t start, CsrMatrix<T>& matrix) {
  const size_t stride = round_up(map.k, map.padding());
  const Scratch<T> sums(vectors * stride);
  const Tile<T> y{{{0, vectors}, {0, map.k}, Line::vector, map.padding()},
                  sums.data(),
                  static_cast<ptrdiff_t>(stride)};
  y.clear();
  for_each_chunk(entries, [&](std::span<Entry<T>> chunk) {
    map.add_columns(Direction::forward, chunk, start, y);
  });

  const Scratch<std::int32_t> columns(vectors * map.k);
  size_t count = 0;
  for (size_t vector = 0; vector < vectors; ++vector) {
    for (size_t column = 0; column < map.k; ++column) {
      const T sum = sums[vector * stride + column];
      sums[count] = sum;
      columns[count] = static_cast<std::int32_t>(column);
      count += sum != 0 ? 1 : 0;
    }
    matrix.indptr.push_back(static_cast<std::int64_t>(matrix.values.size() + count));
  }
  matrix.indices.insert(matrix.indices.end(), columns.data(), columns.data() + count);
  matrix.values.insert(matrix.values.end(), sums.data(), sums.data() + count);
}

/// For rows much wider than their terms: lists the terms, and sorts them.
template <class T>
void append_listed(const SparseMap& map, std::span<Entry<T>> entries, size_t vectors,
                   uint64_t start, CsrMatrix<T>& matrix) {
  std::vector<Term<T>> terms;
  for (size_t vector = 0; vector < vectors; ++vector) {
    terms.clear();
    for_each_chunk(take_vector(entries, vector), [&](std::span<const Entry<T>> chunk) {
      map.nonzeros_of(chunk, start, [&](Nonzeros batch) {
        for_each_nonzero(batch, [&](uint32_t entry, uint32_t row, uint32_t negative) {
          const T term = chunk[entry].value * static_cast<T>(map.scale);
          terms.emplace_back(row, term * std::array<T, 2>{1, -1}[negative]);
        });
      });
    });
    append_row<T>(terms, matrix);
  }
}

template <class T>
CsrMatrix<T> join(std::vector<CsrMatrix<T>>& parts) {
  size_t stored = 0;
  for (const CsrMatrix<T>& part : parts) stored += part.values.size();
  CsrMatrix<T> whole{parts.front().width};
  whole.indices.reserve(stored);
  whole.values.reserve(stored);
  for (CsrMatrix<T>& part : parts) {
    const std::int64_t offset = whole.indptr.back();
    for (const std::int64_t end : std::span(part.indptr).subspan(1)) {
      whole.indptr.push_back(offset + end);
    }
    whole.indices.insert(whole.indices.end(), part.indices.begin(), part.indices.end());
    whole.values.insert(whole.values.end(), part.values.begin(), part.values.end());
    part = {};
  }
  return whole;
}

/// Calls append(entries, vectors, matrix) on tiles of `tile` vectors, and joins the results.
template <class T, class Append>
CsrMatrix<T> by_tiles(const SparseJob& job, size_t tile, unsigned threads, const Append& append) {
  const SparseView& x = job.x;
  const size_t band = band_length(x, tile, scans_to_sort(x, threads));
  std::vector<CsrMatrix<T>> parts(ceil_div(x.count, band), {job.y.width()});
  parallel_pieces(x.count, band, threads, [&](Range vectors) {
    CsrMatrix<T>& part = parts[vectors.begin / band];
    read_tiles<T>(x, vectors, tile, [&](Range members, std::span<Entry<T>> entries) {
      append(entries, members.size(), part);
    });
    for (size_t row = 0; job.check != nullptr && row < vectors.size(); ++row) {
      const auto count = static_cast<size_t>(part.indptr[row + 1] - part.indptr[row]);
      const T* values = part.values.data() + part.indptr[row];
      if (!kernels<T>().within(values, count, std::numeric_limits<T>::max())) {
        job.check->report(vectors.begin + row);
      }
    }
  });
  return join(parts);
}

}  // namespace

AnyCsr ColumnMap::apply_to_csr(const SparseJob& job) const {
  prepare(job);
  AnyCsr result;
  with_result_type(job.y, [&]<class T>(T) {
    result = by_tiles<T>(job, vectors_in<T>(128 << 10, k), threads_for(Direction::forward, job),
                         [&](std::span<Entry<T>> entries, size_t vectors, CsrMatrix<T>& matrix) {
                           append_summed(*this, entries, vectors, job.start, matrix);
                         });
  });
  return result;
}

AnyCsr SparseMap::apply_to_csr(const SparseJob& job) const {
  // Sorting a term costs about as much as clearing and scanning 16 places of a dense row.
  const double entries = static_cast<double>(job.x.values.size) / static_cast<double>(job.x.count);
  if (static_cast<double>(k) <= 16 * (8 + entries * nonzeros)) return ColumnMap::apply_to_csr(job);
  AnyCsr result;
  with_result_type(job.y, [&]<class T>(T) {
    result = by_tiles<T>(job, 256, threads_for(Direction::forward, job),
                         [&](std::span<Entry<T>> tile, size_t vectors, CsrMatrix<T>& matrix) {
                           append_listed(*this, tile, vectors, job.start, matrix);
                         });
  });
  return result;
}

}  // namespace jlsketch
