// The core's part of the solvers.
#include <pybind11/stl.h>

#include "arguments.hpp"
#include "linalg/sweep.hpp"
#include "linalg/waves.hpp"

namespace jlsketch::bindings {
namespace {

using Optional = std::optional<py::array>;

template <class T>
std::span<T> values_of(Optional& array) {
  if (!array) return {};
  if (!py::isinstance<py::array_t<std::remove_const_t<T>, py::array::c_style>>(*array)) {
    throw py::type_error("a sweep's vectors must be contiguous, and of its type");
  }
  const auto size = static_cast<std::size_t>(array->size());
  if constexpr (std::is_const_v<T>) {
    return {static_cast<T*>(array->data()), size};
  } else {
    return {static_cast<T*>(array->mutable_data()), size};
  }
}

/// The arguments are the fields of a Sweep.
void sweep(const py::object& a, const py::dtype& dtype, std::size_t vectors, Optional offset,
           Optional scales, const Optional& v, Optional shift, const Optional& b, Optional y,
           Optional z, Optional totals, Optional squares) {
  std::optional<SparseParts> parts;
  if (py::isinstance<py::tuple>(a)) parts = a.cast<SparseParts>();
  const auto compute = [&]<class T>(T) {
    Sweep<T> job{DenseView{}, vectors, values_of<const T>(offset), values_of<const T>(scales)};
    parts ? void(job.a = view_of(*parts)) : void(job.a = matrix_view(a.cast<py::array>()));
    if (v) job.v = matrix_view(*v);
    if (b) job.b = matrix_view(*b);
    for (const auto& [result, view] : {std::pair{&y, &job.y}, std::pair{&z, &job.z}}) {
      if (!*result) continue;
      if (!(*result)->dtype().equal(dtype)) throw py::type_error("a result has another type");
      *view = output_view(**result);
    }
    job.shift = values_of<const T>(shift);
    job.totals = values_of<double>(totals);
    job.squares = values_of<double>(squares);
    const CoreCall call;
    run(job, call.options);
  };
  dtype.itemsize() == 4 ? compute(float{}) : compute(double{});
}

void half_gram(SparseParts a, Optional scales, const py::array& out) {
  Optional half = out;
  const SparseView rows = view_of(a);
  const auto arrays = std::pair{values_of<const double>(scales), values_of<double>(half)};
  const CoreCall call;
  add_half_gram(rows, arrays.first, arrays.second, call.options);
}

/// The type of the scales is the one that it works in.
void write(const py::array& a, Optional offset, const py::array& factors, py::array& out) {
  Optional scales = factors;
  const auto compute = [&]<class T>(T) {
    const auto terms = std::pair{values_of<const T>(offset), values_of<const T>(scales)};
    const auto views = std::pair{matrix_view(a), output_view(out)};
    const CoreCall call;
    write_rows<T>(views.first, terms.first, terms.second, views.second, call.options);
  };
  factors.itemsize() == 4 ? compute(float{}) : compute(double{});
}

template <class T>
void waves(py::array_t<T, py::array::c_style> rows, double rate, double phase, double scale) {
  const std::span all(rows.mutable_data(), static_cast<std::size_t>(rows.size()));
  const auto width = static_cast<std::size_t>(rows.shape(1));
  const CoreCall call;
  to_waves(all, width, rate, phase, scale, call.options);
}

}  // namespace

void bind_linalg(py::module_& module) {
  module.def("sweep", sweep);
  module.def("add_half_gram", half_gram);
  module.def("write_rows", write);
  module.def("to_waves", waves<float>, py::arg().noconvert(), py::arg(), py::arg(), py::arg());
  module.def("to_waves", waves<double>, py::arg().noconvert(), py::arg(), py::arg(), py::arg());
}

}  // namespace jlsketch::bindings
