#include <pybind11/stl.h>

#include "arguments.hpp"

namespace jlsketch::bindings {
namespace {

template <bool Inverse>
py::array hadamard(const py::array& x, py::handle n, py::handle axis, py::handle norm,
                   py::handle order, py::handle out, py::handle threads) {
  const Element element = element_of(x.dtype(), true);
  const Convention convention{norm.is_none()
                                  ? Norm::backward
                                  : choose<Norm>(norm, "norm", {"backward", "ortho", "forward"}),
                              choose<Order>(order, "order", {"natural", "sequency", "dyadic"})};
  const std::size_t along = axis_number(axis, x.ndim());
  std::vector shape(x.shape(), x.shape() + x.ndim());
  const auto length =
      n.is_none() ? static_cast<std::size_t>(shape[along]) : whole_number(n, "n", 1);
  check_fwht_length(length);
  shape[along] = static_cast<py::ssize_t>(length);
  py::array result = result_array(out, element.result_type(), std::move(shape));
  const Batches batches(x, element, result, along);
  {
    const CoreCall call(threads);
    Inverse ? ifwht(batches.x, batches.y, convention, call.options)
            : fwht(batches.x, batches.y, convention, call.options);
  }
  return result;
}

py::dict describe() {
  using namespace py::literals;
  const Info about = info();
  return py::dict("version"_a = about.version, "isa"_a = about.isa,
                  "available_isas"_a = about.available_isas, "threads"_a = about.threads);
}

}  // namespace
}  // namespace jlsketch::bindings

/// threadpoolctl recognises a library by a symbol that it exports.
extern "C" PYBIND11_EXPORT void jlsketch_thread_pool() {}

// NOLINTNEXTLINE(*): the macro's own code
PYBIND11_MODULE(_core, module, pybind11::mod_gil_not_used()) {
  using namespace jlsketch::bindings;
  module.def("info", describe);
  module.def("set_default_threads", jlsketch::set_default_threads);
  module.def("fwht", hadamard<false>);
  module.def("ifwht", hadamard<true>);
  bind_data(module);
  bind_maps(module);
  bind_quantizer(module);
  bind_search(module);
  bind_ids(module);
  bind_draws(module);
  bind_linalg(module);
  bind_tally(module);
  bind_tokens(module);
}
