// Any strides give the result of the same vectors packed, and touch no other memory. An output
// that overlaps itself or the input is refused.
#include <algorithm>
#include <array>
#include <stdexcept>

#include "fuzz.hpp"

namespace jlsketch::testing {
namespace {

using Extents = std::array<std::size_t, 3>;  // outer, vectors, entries

/// Where each element of a batch lies, in elements, with the lowest at 0.
struct Layout {
  Extents extents;
  std::array<std::ptrdiff_t, 3> strides{};
  std::vector<std::size_t> places;
  std::size_t size = 0;

  Layout(Choices& choices, Extents wanted) : extents(wanted) {
    Extents order{0, 1, 2};
    for (std::size_t turns = choices.below(6); turns > 0; --turns)
      std::ranges::next_permutation(order);
    std::ptrdiff_t step = choices.below(4) == 3 ? 2 : 1;
    std::ptrdiff_t lowest = 0;
    for (const std::size_t axis : order) {
      const std::size_t kind = choices.below(16);
      strides[axis] = kind == 15 ? step / 2 : kind >= 12 ? -step : step;
      lowest += std::min<std::ptrdiff_t>(
          0, strides[axis] * static_cast<std::ptrdiff_t>(extents[axis] - 1));
      step = step * static_cast<std::ptrdiff_t>(extents[axis]) + (kind == 11 ? 3 : 0);
    }
    for (std::size_t i = 0; i < extents[0] * extents[1] * extents[2]; ++i) {
      const Extents at{i / extents[2] / extents[1], i / extents[2] % extents[1], i % extents[2]};
      std::ptrdiff_t place = -lowest;
      for (std::size_t axis = 0; axis < 3; ++axis)
        place += strides[axis] * static_cast<std::ptrdiff_t>(at[axis]);
      places.push_back(static_cast<std::size_t>(place));
    }
    size = *std::ranges::max_element(places) + 1;
  }

  template <class T>
  OutputView view(T* memory, Axis& outer) const {
    OutputView result = strided(memory + places[0], extents[1], extents[2], strides[1], strides[2]);
    outer = {extents[0], strides[0] * static_cast<std::ptrdiff_t>(sizeof(T))};
    if (extents[0] > 1) result.outer = {&outer, 1};
    return result;
  }
};

template <class In, class Out>
void run(Choices& choices) {
  const Projection p = choices.map();
  const std::size_t operation = choices.below(4);
  const std::size_t start = choices.below(p.n_features());
  const Convention convention{.order = static_cast<Order>(choices.below(3))};
  const std::size_t d = p.n_features();
  const std::size_t k = p.n_components();
  const std::size_t n = std::size_t{1} << choices.below(9);
  const std::size_t in_width =
      std::array{d, d - start, k, choices.below(2) == 0 ? n : d}[operation];
  const std::size_t out_width = std::array{k, k, d, n}[operation];
  const auto apply = [&](const DenseView& x, const OutputView& y) {
    if (operation == 0) p.transform(x, y);
    if (operation == 1) p.share(start, x, y);
    if (operation == 2) p.adjoint(x, y);
    if (operation == 3) fwht(x, y, convention);
  };

  const std::size_t outer = 1 + choices.below(3);
  const std::size_t inner = 1 + choices.below(36);
  const Layout from(choices, {outer, inner, in_width});
  const Layout to(choices, {outer, inner, out_width});
  const bool shared = std::is_same_v<In, Out> && choices.below(4) == 0;
  const std::size_t offset = shared ? choices.below(2) * choices.below(from.size + 1) : 0;
  std::vector<In> input(shared ? std::max(from.size, offset + to.size) : from.size);
  for (std::size_t i = 0; i < input.size(); ++i) input[i] = static_cast<In>(i * i % 13);
  std::vector<Out> separate(to.size, -1);
  const std::span<Out> output =
      shared ? std::span(reinterpret_cast<Out*>(input.data()), input.size()) : std::span(separate);

  std::vector<In> packed;
  packed.reserve(from.places.size());
  for (const std::size_t place : from.places) packed.push_back(input[place]);
  std::vector<Out> results(to.places.size());
  apply(rows(packed.data(), outer * inner, in_width),
        rows(results.data(), outer * inner, out_width));
  std::vector<Out> expected(output.begin(), output.end());
  std::vector<int> uses(output.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    expected[offset + to.places[i]] = results[i];
    ++uses[offset + to.places[i]];
  }
  const bool overlaps_itself = *std::ranges::max_element(uses) > 1;

  std::array<Axis, 2> axes{};
  try {
    apply(from.view(input.data(), axes[0]), to.view(output.data() + offset, axes[1]));
  } catch (const std::invalid_argument& error) {
    return require(std::string_view(error.what()).find("overlap") != std::string_view::npos,
                   error.what());
  }
  require(!overlaps_itself, "an output that overlaps itself was accepted");
  require(std::ranges::equal(output, expected, close), "strided and packed results differ");
}

}  // namespace
}  // namespace jlsketch::testing

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace jlsketch::testing;
  Choices choices(data, size);
  constexpr std::array kRuns{run<float, float>, run<double, double>, run<std::uint8_t, float>,
                             run<float, double>};
  kRuns[choices.below(kRuns.size())](choices);
  return 0;
}
