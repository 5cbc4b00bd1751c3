#include <pybind11/stl.h>

#include "arguments.hpp"

namespace jlsketch::bindings {
namespace {

using Size = Projection::Size;

/// A float, or a (numerator, denominator) pair.
std::optional<Density> density_of(py::handle density) {
  if (density.is_none()) return std::nullopt;
  if (py::isinstance<py::float_>(density)) return Density(density.cast<double>());
  const auto [numerator, denominator] = density.cast<std::pair<py::int_, py::int_>>();
  return Density(whole_number(numerator, "density"), whole_number(denominator, "density"));
}

/// A constructor that takes the sizes and seed as Python gives them, and then its own arguments.
template <class... Extra, class Make>
void def_family(py::module_& module, const char* name, Make make) {
  module.def(name, [make](py::handle d, py::handle k, py::handle seed, Extra... extra) {
    return make(Size{whole_number(d, "n_features", 1)}, Size{whole_number(k, "n_components", 1)},
                whole_number(seed, "seed"), extra...);
  });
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
                      py::handle start, py::handle out, py::handle threads, bool check_finite,
                      std::size_t first_vector) {
  const Element element = element_of(x.dtype());
  const std::size_t along = axis_number(axis, x.ndim());
  const auto first = optional_number(start, "start");
  std::vector shape(x.shape(), x.shape() + x.ndim());
  shape[along] = result_width(map, adjoint);
  py::array result = result_array(out, element.result_type(), std::move(shape));
  const Batches batches(x, element, result, along);
  {
    const CoreCall call(threads, check_finite, first_vector);
    apply(map, adjoint, first, batches.x, batches.y, call.options);
  }
  return result;
}

/// (layout, count, width, major, minor, values)
using SparseParts = std::tuple<std::string, Size, Size, py::array, py::array, py::array>;

/// SciPy's arrays are nearly always contiguous and native. Any other is replaced by a copy.
ArrayView numbers_in(py::array& array) {
  const Element element = element_of(array.dtype());
  if (array.ndim() != 1) throw py::value_error("a sparse input's arrays must be one-dimensional");
  if ((array.flags() & py::array::c_style) == 0 || element.byte_swapped) {
    array = array.attr("astype")(array.dtype().attr("newbyteorder")("="), "C");
  }
  return {array.data(), element.dtype, static_cast<std::size_t>(array.size())};
}

SparseView view_of(SparseParts& parts) {
  auto& [layout, count, width, major, minor, values] = parts;
  const auto make = layout == "csr" ? csr : layout == "csc" ? csc : coo;
  return make(count, width, numbers_in(major), numbers_in(minor), numbers_in(values));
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
  const CoreCall call{py::none()};
  map.to_dense(batches.y, call.options);
}

}  // namespace

void bind_maps(py::module_& module) {
  py::class_<Projection>(module, "Projection")
      .def_property_readonly("spec", &Projection::spec)
      .def_property_readonly("family", &Projection::family)
      .def_property_readonly("n_features", &Projection::n_features)
      .def_property_readonly("n_components", &Projection::n_components)
      .def_property_readonly("seed", &Projection::seed)
      .def_property_readonly("prefers_column_major", &Projection::prefers_column_major);

  // Plain functions are quicker to call than methods.
  module.def("apply_dense", apply_dense);
  module.def("apply_sparse", apply_sparse);
  module.def("transform_to_csr", transform_to_csr);
  module.def("to_dense", to_dense);

  module.def("from_spec", Projection::from_spec);
  def_family(module, "gaussian", Projection::gaussian);
  def_family(module, "rademacher", Projection::rademacher);
  def_family(module, "count_sketch", Projection::count_sketch);
  def_family<py::handle>(module, "achlioptas", [](Size d, Size k, Size seed, py::handle density) {
    return Projection::achlioptas(d, k, seed, density_of(density));
  });
  def_family<py::handle>(module, "fjlt", [](Size d, Size k, Size seed, py::handle density) {
    return Projection::fjlt(d, k, seed, density_of(density));
  });
  def_family<py::handle>(module, "sparse_jl", [](Size d, Size k, Size seed, py::handle nonzeros) {
    return Projection::sparse_jl(d, k, seed, optional_number(nonzeros, "nonzeros"));
  });
  def_family<py::handle, py::handle>(
      module, "srht", [](Size d, Size k, Size seed, py::handle rounds, py::handle block) {
        return Projection::srht(
            d, k, seed, {optional_number(rounds, "rounds"), optional_number(block, "block_size")});
      });
  module.def("rotation", [](py::handle d, py::handle seed) {
    return Projection::rotation(whole_number(d, "n_features", 1), whole_number(seed, "seed"));
  });
}

}  // namespace jlsketch::bindings
