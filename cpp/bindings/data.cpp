// What the Python data layer takes from the core: its checks, result types and preprocessing.
#include <pybind11/stl.h>

#include "arguments.hpp"
#include "data/sparse.hpp"

namespace jlsketch::bindings {
namespace {

py::array preprocess_dense(const py::array& x, std::optional<py::array> scale, bool normalize,
                           py::handle dtype) {
  const Element element = element_of(x.dtype());
  const std::size_t last = axis_number(py::int_(-1), x.ndim());
  py::array result(dtype.is_none() ? element.result_type() : dtype.cast<py::dtype>(),
                   std::vector(x.shape(), x.shape() + x.ndim()));
  const Batches batches(x, element, result, last);
  const Preprocessing steps{scale ? std::optional(numbers_in(*scale)) : std::nullopt, normalize};
  {
    const CoreCall call;
    preprocess(batches.x, batches.y, steps, call.options);
  }
  return result;
}

/// Normalises, in place, the runs of values that `indptr` marks.
template <class T>
void normalize_runs(py::array_t<T, py::array::c_style> values,
                    const std::vector<std::size_t>& indptr) {
  const std::span all(values.mutable_data(), static_cast<std::size_t>(values.size()));
  if (!std::ranges::is_sorted(indptr) || indptr.empty() || indptr.back() > all.size()) {
    throw py::value_error("indptr does not fit the values");
  }
  const CoreCall call;
  for (std::size_t i = 0; i + 1 < indptr.size(); ++i) {
    normalize(all.subspan(indptr[i], indptr[i + 1] - indptr[i]));
  }
}

void bind_not_finite(py::module_& module) {
  static const py::handle type =
      py::exception<NotFinite>(module, "NotFiniteError", PyExc_ValueError).release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const NotFinite& fault) {
      constexpr std::array kCauses{"NaN", "infinity", "overflow"};
      const py::object error = type(fault.what());
      error.attr("cause") = kCauses[static_cast<std::size_t>(fault.cause)];
      error.attr("vector") = fault.vector;
      error.attr("position") = fault.position;
      py::set_error(type, error);
    }
  });
}

}  // namespace

void bind_data(py::module_& module) {
  bind_not_finite(module);
  module.def("axis_number", axis_number);
  module.def("result_type", [](const py::dtype& dtype) { return element_of(dtype).result_type(); });
  module.def("result_array", result_array);
  module.def("validate_sparse", [](SparseParts parts) {
    const SparseView x = view_of(parts);
    const CoreCall call;
    validate(x);
  });
  module.def("is_canonical", [](SparseParts parts) {
    const SparseView x = view_of(parts);
    const CoreCall call;
    return is_canonical(x, call.options);
  });
  module.def("preprocess", preprocess_dense);
  module.def("normalize_runs", normalize_runs<float>, py::arg().noconvert(), py::arg());
  module.def("normalize_runs", normalize_runs<double>, py::arg().noconvert(), py::arg());
}

}  // namespace jlsketch::bindings
