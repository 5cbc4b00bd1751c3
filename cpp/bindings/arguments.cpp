#include "arguments.hpp"

#include <bit>

namespace jlsketch::bindings {
namespace {

std::string shape_text(std::span<const py::ssize_t> shape) {
  py::tuple extents(shape.size());
  for (std::size_t i = 0; i < shape.size(); ++i) extents[i] = shape[i];
  return py::repr(extents);
}

py::int_ integer(py::handle value, const char* name) {
  if (PyBool_Check(value.ptr()) || PyIndex_Check(value.ptr()) == 0) {
    throw py::type_error(std::string(name) + " must be an integer, got " + type_name(value));
  }
  auto index = py::reinterpret_steal<py::int_>(PyNumber_Index(value.ptr()));
  if (!index) throw py::error_already_set();
  return index;
}

std::optional<DType> dtype_for(char kind, std::size_t size) {
  const int log_size = std::countr_zero(size);
  if (!std::has_single_bit(size) || size > 8) return std::nullopt;
  if (kind == 'f') return size == 2 ? DType::float16 : size == 4 ? DType::float32 : DType::float64;
  if (kind == 'i') return static_cast<DType>(static_cast<int>(DType::int8) + log_size);
  if (kind == 'u') return static_cast<DType>(static_cast<int>(DType::uint8) + log_size);
  if (kind == 'b') return DType::boolean;
  return std::nullopt;
}

/// NumPy has no bfloat16. It comes as ml_dtypes' type, or from a tensor as a field of that name.
bool is_bfloat16(const py::dtype& dtype) {
  const py::str name("bfloat16");
  return dtype.itemsize() == 2 && (name.equal(py::object(dtype.attr("name"))) ||
                                   py::make_tuple(name).equal(py::object(dtype.attr("names"))));
}

void retake_gil(PyThreadState* state) {
  unless_shutting_down([&] {
    PyEval_RestoreThread(state);
    return true;
  });
}

}  // namespace

std::string type_name(py::handle object) { return Py_TYPE(object.ptr())->tp_name; }

std::uint64_t whole_number(py::handle value, const char* name, std::uint64_t least,
                           std::uint64_t most) {
  const py::int_ index = integer(value, name);
  const std::uint64_t number = PyLong_AsUnsignedLongLong(index.ptr());
  const bool outside = number == UINT64_MAX && PyErr_Occurred() != nullptr;
  if (!outside && number >= least && number <= most) return number;
  PyErr_Clear();
  const std::string limit = index < py::int_(least) ? "at least " + std::to_string(least)
                                                    : "at most " + std::to_string(most);
  throw py::value_error(name + (" must be " + limit) + ", got " + std::string(py::str(index)));
}

std::optional<std::uint64_t> optional_number(py::handle value, const char* name) {
  if (value.is_none()) return std::nullopt;
  return whole_number(value, name);
}

std::size_t axis_number(py::handle axis, py::ssize_t ndim) {
  const py::int_ index = integer(axis, "axis");
  const py::ssize_t number = PyNumber_AsSsize_t(index.ptr(), nullptr);  // clips huge values
  if (ndim == 0) throw py::value_error("the input is a scalar, but needs at least one dimension");
  if (number < -ndim || number >= ndim) {
    const py::object error = py::module_::import("numpy.exceptions").attr("AxisError");
    py::set_error(error, error(index, ndim));
    throw py::error_already_set();
  }
  return static_cast<std::size_t>(number < 0 ? number + ndim : number);
}

py::dtype Element::result_type() const {
  const bool wide = dtype == DType::float64 || dtype == DType::int32 || dtype == DType::uint32 ||
                    dtype == DType::int64 || dtype == DType::uint64;
  if (complex) {
    return wide ? py::dtype::of<std::complex<double>>() : py::dtype::of<std::complex<float>>();
  }
  return wide ? py::dtype::of<double>() : py::dtype::of<float>();
}

Element element_of(const py::dtype& dtype, bool allow_complex) {
  const bool complex = allow_complex && dtype.kind() == 'c';
  const auto size = static_cast<std::size_t>(dtype.itemsize());
  auto type = complex ? dtype_for('f', size / 2) : dtype_for(dtype.kind(), size);
  if (dtype.kind() == 'f' && size == 1) type = std::nullopt;  // an 8-bit float of ml_dtypes
  if (!type && is_bfloat16(dtype)) type = DType::bfloat16;
  if (!type) {
    throw py::type_error("the input has dtype " + std::string(py::str(dtype)) +
                         ", but must hold booleans, integers or " +
                         (allow_complex ? "real or complex " : "") + "floats of 16 to 64 bits");
  }
  return {*type, dtype.byteorder() == '>', complex};
}

py::array result_array(py::handle out, const py::dtype& dtype, std::vector<py::ssize_t> shape) {
  if (out.is_none()) return {dtype, std::move(shape)};
  if (!py::isinstance<py::array>(out)) {
    throw py::type_error("out must be a NumPy array, got " + type_name(out));
  }
  auto array = py::reinterpret_borrow<py::array>(out);
  if (!array.dtype().is(dtype) && !array.dtype().equal(dtype)) {
    throw py::type_error("out must have the result's dtype, " + std::string(py::str(dtype)) +
                         ", not " + std::string(py::str(array.dtype())));
  }
  const std::span actual(array.shape(), static_cast<std::size_t>(array.ndim()));
  if (!std::ranges::equal(actual, shape)) {
    throw py::value_error("out must have shape " + shape_text(shape) + ", not " +
                          shape_text(actual));
  }
  if (!array.writeable()) throw py::value_error("out is read-only");
  return array;
}

Batches::Batches(const py::array& input, Element element, py::array& result, std::size_t axis) {
  std::size_t count = 0;
  const auto add_axis = [&](py::ssize_t length, py::ssize_t x_stride, py::ssize_t y_stride) {
    auto extent = static_cast<std::size_t>(length);
    if (count > 0 &&
        (x_axes_[count - 1].extent == 1 || (x_axes_[count - 1].stride == length * x_stride &&
                                            y_axes_[count - 1].stride == length * y_stride))) {
      extent *= x_axes_[--count].extent;  // the two axes step as one
    }
    x_axes_[count] = {extent, x_stride};
    y_axes_[count++] = {extent, y_stride};
  };
  add_axis(1, 0, 0);
  for (std::size_t i = 0; i < static_cast<std::size_t>(input.ndim()); ++i) {
    if (i != axis && input.shape()[i] != 1) {
      add_axis(input.shape()[i], input.strides()[i], result.strides()[i]);
    }
  }
  if (element.complex) add_axis(2, input.itemsize() / 2, result.itemsize() / 2);

  const auto along = [&](const py::array& array) {
    return Axis{static_cast<std::size_t>(array.shape()[axis]), array.strides()[axis]};
  };
  --count;
  x = {static_cast<const std::byte*>(input.data()),
       element.dtype,
       x_axes_[count],
       along(input),
       {x_axes_.data(), count},
       element.byte_swapped};
  y = {static_cast<std::byte*>(result.mutable_data()),
       element_of(result.dtype(), true).dtype,
       y_axes_[count],
       along(result),
       {y_axes_.data(), count}};
}

DenseView matrix_view(const py::array& matrix) {
  const Element element = element_of(matrix.dtype());
  if (matrix.ndim() != 2) throw py::value_error("expected a matrix");
  const auto axis = [&](py::ssize_t i) {
    return Axis{static_cast<std::size_t>(matrix.shape(i)), matrix.strides(i)};
  };
  return {static_cast<const std::byte*>(matrix.data()),
          element.dtype,
          axis(0),
          axis(1),
          {},
          element.byte_swapped};
}

OutputView output_view(py::array& matrix) {
  const DenseView view = matrix_view(matrix);
  return {static_cast<std::byte*>(matrix.mutable_data()),
          view.dtype,
          view.vectors,
          view.entries,
          {},
          view.byte_swapped};
}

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

CoreCall::CoreCall(py::handle threads, bool check_finite)
    : options{threads.is_none()
                  ? default_threads()
                  : static_cast<unsigned>(whole_number(threads, "threads", 1, UINT32_MAX)),
              check_finite, 0,
              [this] {
                retake_gil(state_);
                std::optional<py::error_already_set> signal;
                if (PyErr_CheckSignals() != 0) signal.emplace();
                state_ = PyEval_SaveThread();
                if (signal) throw std::move(*signal);
              }},
      state_(PyEval_SaveThread()) {}

CoreCall::~CoreCall() { retake_gil(state_); }

}  // namespace jlsketch::bindings
