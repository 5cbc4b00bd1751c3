// A map with a weight drawn for every position. Tiles of cells are generated straight into the
// layout that the products read, so the matrix need never exist; a small one is kept.
#pragma once

#include "maps/column_map.hpp"
#include "maps/tables.hpp"

namespace jlsketch {

template <class Cell>
class DenseMap final : public ColumnMap {
 public:
  DenseMap(uint64_t n_features, uint64_t n_components, Distribution distribution, double scale)
      : ColumnMap(n_features, n_components, {.skips_inputs = distribution.threshold > 0}),
        distribution_(distribution),
        scale_(scale) {}

  void apply(Direction direction, const DenseJob& job) const override;
  void apply_sparse(Direction direction, const SparseJob& job) const override;

  void add_columns(Direction direction, std::span<Entry<float>> entries, uint64_t start,
                   const Tile<float>& y) const override;
  void add_columns(Direction direction, std::span<Entry<double>> entries, uint64_t start,
                   const Tile<double>& y) const override;

  [[nodiscard]] double nonzeros_per_column() const override {
    const double density = distribution_.threshold > 0 ? distribution_.threshold * 0x1p-31 : 1;
    return density * static_cast<double>(k);
  }
  [[nodiscard]] size_t padding() const override { return kCellWidth; }
  [[nodiscard]] double cycles_per_column(Direction direction) const override;

 protected:
  void prepare(const SparseJob& job) const override;

 private:
  class Weights;

  template <class T>
  void adjoint_by_panels(const SparseJob& job) const;
  template <class T>
  void add_typed_columns(Direction direction, std::span<Entry<T>> entries, uint64_t start,
                         const Tile<T>& y) const;

  Distribution distribution_;
  double scale_;
  mutable Budget budget_;
  mutable std::array<Table<Buffer>, 2> tables_;  // one a direction
};

extern template class DenseMap<NormalCell>;
extern template class DenseMap<SignCell>;

}  // namespace jlsketch
