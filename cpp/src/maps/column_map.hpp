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
  virtual void add_columns(Direction direction, std::span<Entry<float>> entries, uint64_t start,
                           const Tile<float>& y) const = 0;
  virtual void add_columns(Direction direction, std::span<Entry<double>> entries, uint64_t start,
                           const Tile<double>& y) const = 0;

  [[nodiscard]] virtual size_t padding() const = 0;

  /// Roughly what one entry costs in add_columns.
  [[nodiscard]] virtual double cycles_per_column(Direction direction) const = 0;

  [[nodiscard]] AnyCsr apply_to_csr(const SparseJob& job) const override;

 protected:
  /// Readies add_columns for a forward job.
  virtual void prepare(const SparseJob& /*job*/) const {}

  /// Does a job by add_columns.
  void add_all_columns(Direction direction, const SparseJob& job) const;

  [[nodiscard]] unsigned threads_for(Direction direction, const SparseJob& job) const;

 private:
  [[nodiscard]] TileShape shape_of(const SparseJob& job, Range vectors) const {
    return {vectors, {0, job.y.width()}, Line::vector, padding()};
  }
  template <class T>
  void apply_by_bands(Direction direction, const SparseJob& job, unsigned threads) const;
  template <class T>
  void apply_by_clusters(Direction direction, const SparseJob& job, unsigned threads) const;
};

}  // namespace jlsketch
