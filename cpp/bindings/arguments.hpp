// Python arguments as the core's types. Each function names the argument that it refuses.
#pragma once

#include <pybind11/numpy.h>

#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include "jlsketch/jlsketch.hpp"

namespace jlsketch::bindings {

namespace py = pybind11;

std::string type_name(py::handle object);

std::uint64_t whole_number(py::handle value, const char* name, std::uint64_t least = 0,
                           std::uint64_t most = UINT64_MAX);
std::optional<std::uint64_t> optional_number(py::handle value, const char* name);

/// An axis from -ndim to ndim - 1, counted from the front.
std::size_t axis_number(py::handle axis, py::ssize_t ndim);

struct Element {
  DType dtype;
  bool byte_swapped;
  bool complex;  ///< A pair of `dtype`.

  /// As numpy.result_type(this, float32).
  [[nodiscard]] py::dtype result_type() const;
};

Element element_of(const py::dtype& dtype, bool allow_complex = false);

/// `out` if it is an array of just this type and shape, a new one if it is None.
py::array result_array(py::handle out, const py::dtype& dtype, std::vector<py::ssize_t> shape);

/// An array and its result, both seen as batches of vectors along `axis`.
class Batches {
 public:
  Batches(const py::array& input, Element element, py::array& result, std::size_t axis);
  Batches(const Batches&) = delete;
  Batches& operator=(const Batches&) = delete;
  ~Batches() = default;

  DenseView x{};
  OutputView y{};

 private:
  static constexpr std::size_t kMostAxes = 65;  // NumPy's 64, and the parts of complex numbers
  std::array<Axis, kMostAxes> x_axes_;
  std::array<Axis, kMostAxes> y_axes_;
};

/// The rows of a two-dimensional array.
DenseView matrix_view(const py::array& matrix);
OutputView output_view(py::array& matrix);

/// `names` are in the order of the enumeration.
template <class Choice, std::size_t N>
Choice choose(py::handle given, const char* argument, const char* const (&names)[N]) {
  for (std::size_t i = 0; i < N && PyUnicode_Check(given.ptr()); ++i) {
    if (PyUnicode_CompareWithASCIIString(given.ptr(), names[i]) == 0) return static_cast<Choice>(i);
  }
  std::string listed;
  for (std::size_t i = 0; i < N; ++i) {
    listed += (i == 0 ? "'" : i + 1 < N ? ", '" : " or '") + std::string(names[i]) + "'";
  }
  throw py::value_error(argument + (" must be " + listed) + ", got " +
                        std::string(py::repr(given)));
}

/// An array that owns the numbers.
template <class T>
py::array to_array(std::vector<T> numbers) {
  auto owned = std::make_unique<std::vector<T>>(std::move(numbers));
  const py::capsule owner(owned.get(), [](void* p) { delete static_cast<std::vector<T>*>(p); });
  const std::vector<T>* kept = owned.release();
  return py::array(static_cast<py::ssize_t>(kept->size()), kept->data(), owner);
}

/// The numbers of a one-dimensional array. One that is not contiguous and native, which is rare,
/// is replaced by a copy.
ArrayView numbers_in(py::array& array);

/// (layout, count, width, major, minor, values)
using SparseParts =
    std::tuple<std::string, std::uint64_t, std::uint64_t, py::array, py::array, py::array>;

SparseView view_of(SparseParts& parts);

/// (indptr, indices, values) as arrays that own the matrix.
template <class T>
py::tuple to_arrays(CsrMatrix<T> matrix) {
  return py::make_tuple(to_array(std::move(matrix.indptr)), to_array(std::move(matrix.indices)),
                        to_array(std::move(matrix.values)));
}

/// Makes a call of Python's C API that may wait for the GIL. Before Python 3.14, a daemon thread
/// that does so at shutdown is unwound, which C++ frames do not survive. Such a thread waits here
/// for the process to end.
template <class Call>
PYBIND11_NOINLINE auto unless_shutting_down(const Call& call) {
  struct Parking {
    bool unwinding = true;
    ~Parking() {
      while (unwinding) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } parking;
  const auto result = call();
  parking.unwinding = false;
  return result;
}

/// Lets other Python threads run for the length of a scope, and Ctrl-C through to the core.
class CoreCall {
 public:
  explicit CoreCall(py::handle threads, bool check_finite = true);
  /// With the default threads.
  CoreCall() : CoreCall(Py_None) {}
  CoreCall(const CoreCall&) = delete;
  CoreCall& operator=(const CoreCall&) = delete;
  ~CoreCall();

  Options options;

 private:
  PyThreadState* state_;
};

void bind_data(py::module_& module);
void bind_maps(py::module_& module);
void bind_quantizer(py::module_& module);
void bind_search(py::module_& module);
void bind_ids(py::module_& module);
void bind_draws(py::module_& module);
void bind_linalg(py::module_& module);
void bind_tally(py::module_& module);
void bind_tokens(py::module_& module);

}  // namespace jlsketch::bindings
