// A map whose columns are drawn one by one, so that sparse input costs only its non-zeros.
#pragma once

#include <span>

#include "maps/map.hpp"

namespace jlsketch {

class ColumnMap : public Map {
 public:
  using Map::Map;

  void apply_sparse(Direction direction, const SparseJob& job) const override;

  /// Adds each entry's value times column start + feature to its vector in y, whose lines are
  /// vectors padded to a multiple of padding(). There are at most kEntryChunk entries.
  virtual void add_columns(std::span<Entry<float>>, uint64_t start, const Tile<float>& y) const = 0;
  virtual void add_columns(std::span<Entry<double>>, uint64_t start,
                           const Tile<double>& y) const = 0;

  [[nodiscard]] virtual size_t padding() const = 0;

  /// Roughly what one entry costs in add_columns.
  [[nodiscard]] virtual double cycles_per_column() const = 0;

  /// The result of sparse input, as a sparse matrix. job.y is not used.
  template <class T>
  [[nodiscard]] CsrMatrix<T> apply_to_csr(const SparseJob& job) const;

 protected:
  /// Says that add_columns is about to be called on this many entries.
  virtual void expect_columns(size_t /*count*/, unsigned /*threads*/) const {}

  [[nodiscard]] unsigned threads_for(const SparseJob& job) const;
};

}  // namespace jlsketch
