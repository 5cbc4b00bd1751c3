// A map with few non-zeros a column, all of one size. A family says where they lie.
#pragma once

#include <vector>

#include "maps/column_map.hpp"
#include "maps/tables.hpp"

namespace jlsketch {

class SparseMap : public ColumnMap {
 public:
  SparseMap(uint64_t n_features, uint64_t n_components, double nonzeros_per_column, double scale,
            bool may_have_empty_columns)
      : ColumnMap(n_features, n_components,
                  {.skips_inputs = may_have_empty_columns, .sparse = true}),
        nonzeros_(nonzeros_per_column),
        scale_(scale) {}

  /// Hands over the non-zeros of up to 256 columns, a batch at a time. Those of any one row come
  /// in the order of the columns, and those of any one column in the order of the rows: this
  /// fixes the order of every sum.
  virtual void links(const Columns& columns, Callback<Links> sink) const = 0;

  void apply(Direction direction, const DenseJob& job) const override;

  void add_columns(std::span<Entry<float>> entries, uint64_t start,
                   const Tile<float>& y) const override;
  void add_columns(std::span<Entry<double>> entries, uint64_t start,
                   const Tile<double>& y) const override;

  [[nodiscard]] size_t padding() const override { return 1; }
  [[nodiscard]] double cycles_per_column() const override { return 8 + 2 * nonzeros_; }
  [[nodiscard]] double nonzeros_per_column() const { return nonzeros_; }

  /// Calls add(entry's index, row, term) for each term of the entries' columns.
  template <class T, class Add>
  void for_each_term(std::span<const Entry<T>> entries, uint64_t start, const Add& add) const;

 protected:
  /// Links are handed over about this many at a time, which fits the L1 cache.
  static constexpr size_t kLinkBatch = 2048;

 private:
  struct LinkTable {
    std::vector<size_t> starts;  // of each chunk of columns
    std::vector<uint32_t> sources;
    std::vector<uint32_t> rows;
  };

  const LinkTable* table(bool build) const;
  void links_of(Range features, const LinkTable* kept, Callback<Links> sink) const;

  template <class T>
  void forward(const DenseJob& job) const;
  template <class T>
  void adjoint(const DenseJob& job) const;

  double nonzeros_;
  double scale_;
  mutable Budget budget_{32'000'000};
  mutable Table<LinkTable> table_;
};

template <class T, class Add>
void SparseMap::for_each_term(std::span<const Entry<T>> entries, uint64_t start,
                              const Add& add) const {
  Columns columns;
  std::array<T, 2 * kMostColumns> terms;  // indexed as links' sources are
  columns.count = entries.size();
  for (size_t i = 0; i < entries.size(); ++i) {
    const uint64_t column = start + entries[i].feature;
    columns.low[i] = static_cast<uint32_t>(column);
    columns.high[i] = static_cast<uint32_t>(column >> 32U);
    terms[2 * i] = entries[i].value * static_cast<T>(scale_);
    terms[2 * i + 1] = -terms[2 * i];
  }
  links(columns, [&](const Links batch) {
    for (size_t i = 0; i < batch.count; ++i) {
      add(batch.sources[i] / 2, batch.rows[i], terms[batch.sources[i]]);
    }
  });
}

}  // namespace jlsketch
