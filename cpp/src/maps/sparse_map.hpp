// A map with few non-zeros a column, all of one size. A family says where they lie.
#pragma once

#include <vector>

#include "maps/column_map.hpp"
#include "maps/draws.hpp"
#include "maps/tables.hpp"

namespace jlsketch {

/// Calls visit(column, row, is it negative) on each non-zero.
template <class Visit>
void for_each_nonzero(const Nonzeros& batch, const Visit& visit) {
  for (size_t c = 0; c < batch.count; ++c) {
    for (size_t t = 0; t < batch.depth; ++t) {
      const uint32_t target = batch.targets[t * batch.count + c];
      visit(batch.columns[c], target / 2, target % 2);
    }
  }
}

class SparseMap : public ColumnMap {
 public:
  SparseMap(uint64_t n_features, uint64_t n_components, double mean_nonzeros, double entry_size,
            bool may_have_empty_columns)
      : ColumnMap(n_features, n_components, {.skips_inputs = may_have_empty_columns}),
        nonzeros(mean_nonzeros),
        scale(entry_size) {}

  /// Hands over the non-zeros of up to 256 columns, a batch at a time. Those of any one row come
  /// in the order of the columns, and those of any one column in the order of the rows: this
  /// fixes the order of every sum.
  virtual void draw_nonzeros(const Columns& columns, Callback<Nonzeros> sink) const = 0;

  /// The non-zeros of the entries' columns, which they number by entry.
  template <class T>
  void nonzeros_of(std::span<const Entry<T>> entries, uint64_t start,
                   Callback<Nonzeros> sink) const;

  void apply(Direction direction, const DenseJob& job) const override;

  void add_columns(Direction direction, std::span<Entry<float>> entries, uint64_t start,
                   const Tile<float>& y) const override;
  void add_columns(Direction direction, std::span<Entry<double>> entries, uint64_t start,
                   const Tile<double>& y) const override;

  [[nodiscard]] AnyCsr apply_to_csr(const SparseJob& job) const override;

  [[nodiscard]] double nonzeros_per_column() const override { return nonzeros; }
  [[nodiscard]] size_t padding() const override { return 1; }
  [[nodiscard]] double cycles_per_column(Direction /*direction*/) const override {
    return 8 + 2 * nonzeros;
  }

  const double nonzeros;  ///< In a column, on average.
  const double scale;

 protected:
  /// Non-zeros are handed over about this many at a time, which fits the L1 cache.
  static constexpr size_t kNonzeroBatch = 2048;

 private:
  /// The whole matrix in the form that Kernels::gather takes.
  struct Bundles {
    size_t bands = 1;               // of rows, which threads can take apart
    std::vector<size_t> starts{0};  // of each band of each chunk of columns
    std::vector<uint32_t> words;

    template <class T>
    void gather(const Routing<T>& routing, size_t chunk, Range wanted) const {
      kernels<T>().gather(routing, words.data() + starts[chunk * bands + wanted.begin],
                          words.data() + starts[chunk * bands + wanted.end]);
    }
  };

  const Bundles* bundles(Direction direction, bool build) const;

  template <class T>
  void route(Direction direction, Range features, const Bundles* kept,
             const Routing<T>& routing) const;
  template <class T>
  void forward_one(const DenseJob& job, const Bundles& kept) const;
  template <class T>
  void forward_by_rows(const DenseJob& job, size_t span) const;
  template <class T>
  void forward(const DenseJob& job) const;
  template <class T>
  void adjoint(const DenseJob& job) const;

  mutable Budget budget_{32'000'000};
  mutable std::array<Table<Bundles>, 2> tables_;  // one a direction
};

template <class T>
void SparseMap::nonzeros_of(std::span<const Entry<T>> entries, uint64_t start,
                            Callback<Nonzeros> sink) const {
  Columns columns;
  columns.count = entries.size();
  for (size_t i = 0; i < entries.size(); ++i) set_column(columns, i, start + entries[i].feature);
  draw_nonzeros(columns, sink);
}

}  // namespace jlsketch
