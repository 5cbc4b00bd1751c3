// Damaged sparse arrays are refused. Sound ones give what the same rows give when dense.
#include <algorithm>
#include <stdexcept>

#include "fuzz.hpp"

namespace jlsketch::testing {
namespace {

template <class Index>
void run(Choices& choices) {
  const Projection p = choices.map();
  const bool adjoint = choices.below(2) == 1;
  const std::size_t width = adjoint ? p.n_components() : p.n_features();
  const std::size_t n = 1 + choices.below(300);
  const auto layout = static_cast<SparseView::Layout>(choices.below(3));
  const bool by_column = layout == SparseView::Layout::csc;

  std::minstd_rand engine(static_cast<std::uint32_t>(choices.below(256)));
  const std::vector<float> values = noise<float>(choices.below(900));
  std::vector<Index> major(values.size());
  std::vector<Index> minor(values.size());
  for (Index& line : major) line = static_cast<Index>(engine() % (by_column ? width : n));
  for (Index& place : minor) place = static_cast<Index>(engine() % (by_column ? n : width));
  if (layout != SparseView::Layout::coo) std::ranges::sort(major);
  std::vector<float> dense(n * width);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto row = static_cast<std::size_t>(by_column ? minor[i] : major[i]);
    dense[row * width + static_cast<std::size_t>(by_column ? major[i] : minor[i])] += values[i];
  }
  if (layout != SparseView::Layout::coo) {
    std::vector<Index> indptr((by_column ? width : n) + 1);
    for (std::size_t line = 0; line < indptr.size(); ++line) {
      indptr[line] = static_cast<Index>(std::ranges::lower_bound(major, static_cast<Index>(line)) -
                                        major.begin());
    }
    major = indptr;
  }

  const std::size_t damage = choices.below(4);
  for (std::size_t edit = 0; edit < damage; ++edit) {
    std::vector<Index>& array = choices.below(2) == 0 ? major : minor;
    if (choices.below(16) == 0 || array.empty()) {
      array.resize(choices.below(array.size() + 2));
    } else {
      const std::uint64_t small = choices.below(1024) - 8;
      array[choices.below(array.size())] =
          static_cast<Index>(choices.below(4) == 0 ? small << choices.below(64) : small);
    }
  }

  const SparseView x{layout, n, width, major, minor, values};
  const Options options{.threads = static_cast<unsigned>(1 + choices.below(3))};
  const std::size_t result_width = adjoint ? p.n_features() : p.n_components();
  std::vector<float> y(n * result_width);
  try {
    if (p.family() == "sparsejl" && !adjoint) (void)p.transform_to_csr<float>(x, {}, options);
    const OutputView out = rows(y.data(), n, result_width);
    adjoint ? p.adjoint(x, out, options) : p.transform(x, out, options);
  } catch (const std::invalid_argument&) {
    return require(damage > 0, "sound input was refused");
  }
  if (damage > 0) return;
  std::vector<float> expected(y.size());
  adjoint ? p.adjoint(dense, expected) : p.transform(dense, expected);
  require(std::ranges::equal(y, expected, close), "sparse and dense results differ");
}

}  // namespace
}  // namespace jlsketch::testing

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace jlsketch::testing;
  Choices choices(data, size);
  choices.below(2) == 0 ? run<std::int32_t>(choices) : run<std::int64_t>(choices);
  return 0;
}
