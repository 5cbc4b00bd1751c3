// The draws of the Hadamard families, for code that applies a map on another device.
#include "maps/draws.hpp"

#include "arguments.hpp"
#include "maps/families/achlioptas.hpp"

namespace jlsketch::bindings {
namespace {

Stream stream_for(const Projection& map, unsigned purpose) {
  if (map.family() == "srht") return stream_of(map.seed(), FamilyNumber::srht, purpose);
  if (map.family() == "fjlt") return stream_of(map.seed(), FamilyNumber::fjlt, purpose);
  if (map.family() == "rotation") return stream_of(map.seed(), FamilyNumber::rotation, purpose);
  refuse(map.family(), " has no Hadamard transform");
}

/// For each of `columns` from `first` on, its first `count` sign bits in whole bytes.
py::array_t<std::uint8_t> sign_bits(const Projection& map, unsigned purpose, uint64_t first,
                                    size_t columns, size_t count) {
  require_between("the number of signs", count, 1, kWidestMix);
  const size_t bytes = ceil_div(count, 8);
  py::array_t<std::uint8_t> bits({columns, bytes});
  const SignStrings signs(1, count);
  for (size_t i = 0; i < columns; ++i) {
    signs.draw(0, stream_for(map, purpose), first + i, count);
    std::copy_n(signs[0], bytes, bits.mutable_data() + i * bytes);
  }
  return bits;
}

py::array places(const Projection& map, unsigned purpose, size_t size) {
  require_between("the number of places", size, map.n_components(), kWidestMix);
  return to_array(draw_places(stream_for(map, purpose), size, map.n_components()));
}

/// (indptr, indices, values) of some columns of an FJLT's sparse matrix, with its scale.
py::tuple fjlt_columns(const Projection& map, uint64_t width, uint64_t first, size_t count) {
  const auto density = std::get<Density>(map.parameters()[0].value);
  const uint64_t k = map.n_components();
  const double scale = inverse_root(static_cast<double>(k * width) * drawn_probability(density));
  require_between("the number of columns", count, 1, width - std::min(width, first));
  std::vector<uint64_t> places(count + 1);
  std::iota(places.begin(), places.end(), 0);
  const std::vector<double> values(count, scale);
  const SparseJob job{csr(count, count, places, std::span(places).first(count), values),
                      rows<double>(nullptr, 0, k), first};
  const auto matrix = make_ternary_map(width, k, stream_for(map, 0), density, 1);
  return to_arrays(std::get<CsrMatrix<double>>(matrix->apply_to_csr(job)));
}

}  // namespace

void bind_draws(py::module_& module) {
  module.def("sign_bits", sign_bits);
  module.def("places", places);
  module.def("fjlt_columns", fjlt_columns);
}

}  // namespace jlsketch::bindings
