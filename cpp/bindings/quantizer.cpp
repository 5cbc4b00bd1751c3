#include <pybind11/stl.h>

#include "arguments.hpp"

namespace jlsketch::bindings {
namespace {

using Codes = py::array_t<std::uint8_t, py::array::c_style>;

std::span<const std::uint8_t> bytes_of(const Codes& codes) {
  return {codes.data(), static_cast<std::size_t>(codes.size())};
}

Quantizer make(py::handle n_features, py::handle seed, py::handle bits, py::handle n_components,
               const std::vector<double>& center) {
  CodeSettings settings{.n_components = optional_number(n_components, "n_components")};
  if (!bits.is_none()) settings.bits = static_cast<unsigned>(whole_number(bits, "bits", 0, 255));
  return {whole_number(n_features, "n_features", 1), whole_number(seed, "seed"), settings, center};
}

void encode(const Quantizer& quantizer, const py::array& x, Codes codes, py::handle threads) {
  const DenseView view = matrix_view(x);
  const std::span bytes(codes.mutable_data(), static_cast<std::size_t>(codes.size()));
  const CoreCall call(threads);
  quantizer.encode(view, bytes, call.options);
}

void decode(const Quantizer& quantizer, const Codes& codes, py::array& x, py::handle threads) {
  const OutputView view = output_view(x);
  const auto bytes = bytes_of(codes);
  const CoreCall call(threads);
  quantizer.decode(bytes, view, call.options);
}

void estimate(const Quantizer& quantizer, const py::array& queries, const Codes& codes,
              py::handle metric, py::array& values, py::array& errors, py::handle threads) {
  const auto quantity = choose<Quantity>(metric, "metric", {"sqeuclidean", "inner_product"});
  const DenseView view = matrix_view(queries);
  const std::array outputs{output_view(values), output_view(errors)};
  const auto bytes = bytes_of(codes);
  const CoreCall call(threads);
  quantizer.estimate(view, bytes, quantity, outputs[0], outputs[1], call.options);
}

}  // namespace

void bind_quantizer(py::module_& module) {
  py::class_<Quantizer>(module, "Quantizer")
      .def(py::init(&make))
      .def_property_readonly("n_features", &Quantizer::n_features)
      .def_property_readonly("n_components", &Quantizer::n_components)
      .def_property_readonly("seed", &Quantizer::seed)
      .def_property_readonly("bits", &Quantizer::bits)
      .def_property_readonly("code_size", &Quantizer::code_size)
      .def("encode", encode, py::arg(), py::arg().noconvert(), py::arg())
      .def("decode", decode)
      .def("estimate", estimate);
}

}  // namespace jlsketch::bindings
