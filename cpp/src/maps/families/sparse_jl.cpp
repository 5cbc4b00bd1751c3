// SparseJL: s stacked blocks of rows, and in each column one +-1/sqrt(s) in every block.
// CountSketch is the same map with s = 1.
#include "jlsketch/projection.hpp"
#include "maps/sparse_map.hpp"
#include "runtime/parallel.hpp"

namespace jlsketch {
namespace {

constexpr auto kEachColumn = [] {
  std::array<uint32_t, 256> numbers{};
  for (uint32_t i = 0; i < numbers.size(); ++i) numbers[i] = i;
  return numbers;
}();

RowBlocks cut_rows(uint32_t k, uint32_t s) {
  // A draw has at least 7 bits to spare, so rows collide at most 1 + 2^-16 times too often.
  const size_t longest = ceil_div(k, s);
  return {s, k / s, k % s, longest <= 1U << 8U ? 16U : longest <= 1U << 24U ? 32U : 64U};
}

class SparseJl final : public SparseMap {
 public:
  SparseJl(uint64_t n_features, uint64_t n_components, uint64_t seed, uint64_t s)
      : SparseMap(n_features, n_components, static_cast<double>(s), inverse_root(s), false),
        stream_(stream_of(seed, FamilyNumber::sparse_jl)),
        blocks_(cut_rows(static_cast<uint32_t>(n_components), static_cast<uint32_t>(s))) {}

  void draw_nonzeros(const Columns& columns, Callback<Nonzeros> sink) const override {
    alignas(64) std::array<uint32_t, kNonzeroBatch + 16> targets;
    for_each_aligned({0, blocks_.count}, kNonzeroBatch / kEachColumn.size(), [&](Range blocks) {
      if (blocks.end % 256 == 0) checkpoint();
      kernel_set().block_targets(stream_, columns, blocks_, blocks, targets.data());
      sink({kEachColumn.data(), targets.data(), columns.count, blocks.size()});
    });
  }

 private:
  Stream stream_;
  RowBlocks blocks_;
};

}  // namespace

Projection Projection::sparse_jl(Size n_features, Size n_components, Seed seed,
                                 std::optional<Size> nonzeros) {
  check_shape("sparsejl", n_features, n_components);
  const auto root = static_cast<Size>(std::ceil(std::sqrt(static_cast<double>(n_components))));
  const Size s = nonzeros.value_or(root);
  require_between("nonzeros", s, 1, n_components);
  return {"sparsejl",
          seed,
          std::make_unique<SparseJl>(n_features, n_components, seed, s),
          {{"nonzeros", s}}};
}

Projection Projection::count_sketch(Size n_features, Size n_components, Seed seed) {
  check_shape("countsketch", n_features, n_components);
  return {"countsketch", seed, std::make_unique<SparseJl>(n_features, n_components, seed, 1)};
}

}  // namespace jlsketch
