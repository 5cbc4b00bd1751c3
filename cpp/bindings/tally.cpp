// The core's part of an audit.
#include "evaluation/tally.hpp"

#include "arguments.hpp"

namespace jlsketch::bindings {
namespace {

template <class T>
using Contiguous = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
std::span<const T> span_of(const Contiguous<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

/// The pairs i < j of a tile whose corner is the pair (first_i, first_j).
void add_tile(Tally& tally, std::size_t first_i, std::size_t first_j,
              const Contiguous<double>& before, const Contiguous<double>& after) {
  if (before.ndim() != 2 || before.size() != after.size()) refuse("the tiles must be alike");
  const auto height = static_cast<std::size_t>(before.shape(0));
  const auto width = static_cast<std::size_t>(before.shape(1));
  const CoreCall call;
  for (std::size_t i = first_i; i < first_i + height && i + 1 < first_j + width; ++i) {
    const Range others{std::max(first_j, i + 1), first_j + width};
    const std::size_t at = (i - first_i) * width + others.begin - first_j;
    tally.add(i, others, before.data() + at, after.data() + at);
  }
}

void add_listed(Tally& tally, const Contiguous<std::uint32_t>& i,
                const Contiguous<std::uint32_t>& j, const Contiguous<double>& before,
                const Contiguous<double>& after) {
  if (j.size() != i.size() || before.size() != i.size() || after.size() != i.size()) {
    refuse("the lists must be equally long");
  }
  for (py::ssize_t at = 0; at < i.size(); ++at) {
    const std::size_t other = j.data()[at];
    tally.add(i.data()[at], {other, other + 1}, before.data() + at, after.data() + at);
  }
}

/// Three numbers a pair: i, j and the ratio.
py::array pairs_array(const std::vector<Tally::Pair>& pairs) {
  std::vector<double> numbers;
  for (const auto& [i, j, ratio] : pairs) {
    numbers.insert(numbers.end(), {static_cast<double>(i), static_cast<double>(j), ratio});
  }
  return to_array(std::move(numbers));
}

py::dict summary(const Tally& tally) {
  using namespace py::literals;
  return py::dict(
      "pairs"_a = tally.pairs, "duplicates"_a = tally.duplicates, "sum"_a = tally.sums.deviations,
      "squares"_a = tally.sums.squares,
      "products"_a =
          py::make_tuple(tally.sums.products, tally.sums.worst_product, tally.sums.product_squares),
      "stretched"_a = pairs_array(tally.stretched), "shrunk"_a = pairs_array(tally.shrunk),
      "nearest"_a = pairs_array(tally.nearest), "deviations"_a = to_array(tally.deviations),
      "bins"_a = to_array(tally.bins), "by_slice"_a = to_array(tally.by_slice));
}

}  // namespace

void bind_tally(py::module_& module) {
  py::class_<Tally> tally(module, "Tally");
  tally
      .def(py::init([](const Contiguous<double>& before, const Contiguous<double>& after,
                       const Contiguous<std::int32_t>& slices, double zero, bool binned) {
        return Tally(span_of(before), span_of(after), span_of(slices), zero, binned);
      }))
      .def("add_tile", add_tile)
      .def("add_listed", add_listed)
      .def("summary", summary);
  tally.attr("EXTREMES") = Tally::kExtremes;
  tally.attr("NEIGHBOURS") = Tally::kNeighbours;
  tally.attr("DROPPED_BITS") = Tally::kDroppedBits;
}

}  // namespace jlsketch::bindings
