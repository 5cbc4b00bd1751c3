#include <pybind11/stl.h>

#include <map>

#include "arguments.hpp"

namespace jlsketch::bindings {
namespace {

using Size = Projection::Size;

/// A float, or a (numerator, denominator) pair.
Density density_of(py::handle density) {
  if (py::isinstance<py::float_>(density)) return density.cast<double>();
  const auto [numerator, denominator] = density.cast<std::pair<py::int_, py::int_>>();
  return {whole_number(numerator, "density"), whole_number(denominator, "density")};
}

Projection make(std::string_view family, py::handle d, py::handle k, py::handle seed,
                const std::map<std::string, py::object>& given) {
  const Size n_features = whole_number(d, "n_features", 1);
  const Size n_components = whole_number(k, "n_components", 1);
  std::vector<Parameter> parameters;
  for (const auto& [name, value] : given) {
    if (value.is_none()) continue;
    parameters.push_back(name == "density" ? Parameter{name, density_of(value)}
                                           : Parameter{name, whole_number(value, name.c_str())});
  }
  return Projection::make(family, n_features, n_components, whole_number(seed, "seed"), parameters);
}

py::dict parameters_of(const Projection& map) {
  py::dict parameters;
  for (const auto& [name, value] : map.parameters()) {
    if (const auto* density = std::get_if<Density>(&value)) {
      const py::object fraction = py::module_::import("fractions").attr("Fraction");
      parameters[py::cast(name)] = fraction(density->numerator(), density->denominator());
    } else {
      parameters[py::cast(name)] = std::get<std::uint64_t>(value);
    }
  }
  return parameters;
}

template <class Input>
void apply(const Projection& map, bool adjoint, std::optional<Size> start, const Input& x,
           const OutputView& y, const Options& options) {
  if (adjoint) return map.adjoint(x, y, options);
  start ? map.share(*start, x, y, options) : map.transform(x, y, options);
}

py::ssize_t result_width(const Projection& map, bool adjoint) {
  return static_cast<py::ssize_t>(adjoint ? map.n_features() : map.n_components());
}

py::array apply_dense(const Projection& map, const py::array& x, bool adjoint, py::handle axis,
                      py::handle start, py::handle out, py::handle threads, bool check_finite) {
  const Element element = element_of(x.dtype());
  const std::size_t along = axis_number(axis, x.ndim());
  const auto first = optional_number(start, "start");
  std::vector shape(x.shape(), x.shape() + x.ndim());
  shape[along] = result_width(map, adjoint);
  py::array result = result_array(out, element.result_type(), std::move(shape));
  const Batches batches(x, element, result, along);
  {
    const CoreCall call(threads, check_finite);
    apply(map, adjoint, first, batches.x, batches.y, call.options);
  }
  return result;
}

/// `out` holds the results along `axis`.
void apply_sparse(const Projection& map, SparseParts parts, bool adjoint, py::handle start,
                  py::array& out, std::size_t axis, py::handle threads, bool check_finite) {
  const SparseView x = view_of(parts);
  const auto first = optional_number(start, "start");
  const Batches batches(out, element_of(out.dtype()), out, axis);
  const CoreCall call(threads, check_finite);
  apply(map, adjoint, first, x, batches.y, call.options);
}

py::tuple transform_to_csr(const Projection& map, SparseParts parts, py::handle start,
                           py::handle threads, bool check_finite) {
  const SparseView x = view_of(parts);
  const auto first = optional_number(start, "start");
  const auto compute = [&]<class T>(T) {
    const CoreCall call(threads, check_finite);
    return map.transform_to_csr<T>(x, first, call.options);
  };
  const bool single = Element{x.values.dtype, false, false}.result_type().itemsize() == 4;
  return single ? to_arrays(compute(float{})) : to_arrays(compute(double{}));
}

void to_dense(const Projection& map, py::array& matrix) {
  const Batches batches(matrix, element_of(matrix.dtype()), matrix, 1);
  const CoreCall call;
  map.to_dense(batches.y, call.options);
}

}  // namespace

void bind_maps(py::module_& module) {
  py::class_<Family>(module, "Family")
      .def_readonly("name", &Family::name)
      .def_property_readonly("parameters",
                             [](const Family& family) {
                               return std::vector(family.parameters.begin(),
                                                  family.parameters.end());
                             })
      .def_readonly("most_components", &Family::most_components)
      .def_readonly("sparse", &Family::sparse)
      .def_readonly("orthogonal", &Family::orthogonal)
      .def_readonly("mixes_all_features", &Family::mixes_all_features);
  module.def("family_named", family_named, py::return_value_policy::reference);

  py::class_<Projection>(module, "Projection")
      .def_property_readonly("spec", &Projection::spec)
      .def_property_readonly("family", &Projection::family)
      .def_property_readonly("n_features", &Projection::n_features)
      .def_property_readonly("n_components", &Projection::n_components)
      .def_property_readonly("seed", &Projection::seed)
      .def_property_readonly("parameters", parameters_of)
      .def_property_readonly("nonzeros_per_column", &Projection::nonzeros_per_column)
      .def_property_readonly("prefers_column_major", &Projection::prefers_column_major);

  // Plain functions are quicker to call than methods.
  module.def("apply_dense", apply_dense);
  module.def("apply_sparse", apply_sparse);
  module.def("transform_to_csr", transform_to_csr);
  module.def("to_dense", to_dense);

  module.def("from_spec", Projection::from_spec);
  module.def("make", make);
}

}  // namespace jlsketch::bindings
