#include "search/corpus.hpp"

#include "data/sparse.hpp"

namespace jlsketch {
namespace {

size_t stored_count(const Corpus& corpus) {
  if (const auto* dense = std::get_if<DenseView>(&corpus.rows)) return dense->count();
  if (const auto* sparse = std::get_if<SparseView>(&corpus.rows)) return sparse->count;
  return std::get<RowReader>(corpus.rows).count;
}

}  // namespace

size_t count_of(const Corpus& corpus) {
  return corpus.subset ? corpus.subset->size() : stored_count(corpus);
}

size_t width_of(const Corpus& corpus) {
  if (const auto* dense = std::get_if<DenseView>(&corpus.rows)) return dense->width();
  if (const auto* sparse = std::get_if<SparseView>(&corpus.rows)) return sparse->width;
  return std::get<RowReader>(corpus.rows).width;
}

DType dtype_in(const Corpus& corpus) {
  if (const auto* dense = std::get_if<DenseView>(&corpus.rows)) return dense->dtype;
  if (const auto* sparse = std::get_if<SparseView>(&corpus.rows)) return sparse->values.dtype;
  return std::get<RowReader>(corpus.rows).dtype;
}

void check_corpus(const Corpus& corpus) {
  if (width_of(corpus) == 0) refuse("the corpus's rows have no features");
  check_steps(corpus.steps, width_of(corpus));
  if (const auto* dense = std::get_if<DenseView>(&corpus.rows)) {
    if (!dense->outer.empty()) refuse("a corpus cannot have outer axes");
  } else if (const auto* sparse = std::get_if<SparseView>(&corpus.rows)) {
    check_sparse(*sparse);
    if (sparse->layout != SparseView::Layout::csr) refuse("a sparse corpus must be CSR");
    if (corpus.subset) refuse("a sparse corpus takes no subset");
  } else if (dtype_in(corpus) != DType::float32 && dtype_in(corpus) != DType::float64) {
    refuse("a reader must give float32 or float64");
  }
  const size_t count = stored_count(corpus);
  if (corpus.checks != nullptr &&
      (!std::holds_alternative<DenseView>(corpus.rows) || corpus.checks->size() != count)) {
    refuse("checks need dense rows in memory, and a checksum for each of ", count);
  }
  for (const std::int64_t row : corpus.subset.value_or(std::span<const std::int64_t>{})) {
    if (static_cast<size_t>(row) >= count) refuse("the subset names row ", row, " of ", count);
  }
}

Spread sample_spread(const Corpus& corpus, size_t most) {
  const size_t d = width_of(corpus);
  const size_t size = std::min(count_of(corpus), most);
  const size_t tile = vectors_in<double>(4 << 20, d);
  PreparedRows<double> sample(corpus, std::min(size, tile));
  Spread spread{std::vector<double>(d), 0};
  double used = 0;
  double squares = 0;
  for_each_aligned({0, size}, tile, [&](Range part) {
    checkpoint();
    sample.gather(part.size(),
                  [&](size_t i) { return (part.begin + i) * count_of(corpus) / size; });
    for (const double* row : std::span(sample.rows(), part.size())) {
      if (!kernels<double>().within(row, d, 1e100)) continue;
      // Welford's update keeps a constant column exact.
      const double weight = 1 / ++used;
      for (size_t i = 0; i < d; ++i) {
        const double gap = row[i] - spread.mean[i];
        spread.mean[i] += gap * weight;
        squares += gap * gap * (1 - weight);
      }
    }
  });
  spread.radius = used > 0 ? std::sqrt(squares / used) : 0;
  return spread;
}

bool is_bunched(const Corpus& corpus) {
  if (!corpus.steps.scale && !steps_of(corpus).normalize) return false;
  if (std::holds_alternative<SparseView>(corpus.rows)) return false;
  const auto [mean, radius] = sample_spread(corpus, 8);
  return std::sqrt(kernels<double>().dot(mean.data(), mean.data(), mean.size())) > 16 * radius;
}

}  // namespace jlsketch
