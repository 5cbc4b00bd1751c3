// Walks Python documents and feeds their tokens to the core's hasher.
#include <pybind11/critical_section.h>

#include "arguments.hpp"

namespace jlsketch::bindings {
namespace {

bool is_text(py::handle object) {
  return PyUnicode_Check(object.ptr()) || PyBytes_Check(object.ptr());
}

std::string_view utf8(py::handle text) {
  if (PyBytes_Check(text.ptr())) {
    return {PyBytes_AS_STRING(text.ptr()), static_cast<std::size_t>(PyBytes_GET_SIZE(text.ptr()))};
  }
  py::ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (bytes == nullptr) throw py::error_already_set();
  return {bytes, static_cast<std::size_t>(size)};
}

/// The new reference from a call that may run Python code, such as a generator's.
template <class Call>
py::object steal(const Call& call) {
  return py::reinterpret_steal<py::object>(unless_shutting_down(call));
}

template <class T>
class DocumentReader {
 public:
  explicit DocumentReader(Hashing hashing) : hasher_(hashing) {}

  CsrMatrix<T> read(py::handle documents) && {
    if (is_text(documents) || !py::isinstance<py::iterable>(documents)) {
      throw py::type_error("docs must be an iterable of documents, got " + type_name(documents));
    }
    for_each(documents, [&](py::handle document) {
      if (PyDict_CheckExact(document.ptr())) {
        add_entries(document);
      } else {
        for_each(tokens_of(document), [&](py::handle token) { add(token); });
      }
      hasher_.end_document();
      ++document_;
    });
    return std::move(hasher_).finish();
  }

 private:
  template <class Visit>
  void for_each(py::handle iterable, const Visit& visit) {
    const auto items = steal([&] { return PyObject_GetIter(iterable.ptr()); });
    if (!items) throw py::error_already_set();
    while (const auto item = steal([&] { return PyIter_Next(items.ptr()); })) {
      visit(item);
      count_step();
    }
    if (PyErr_Occurred() != nullptr) throw py::error_already_set();
  }

  /// Now and then, lets other threads and Ctrl-C in.
  void count_step() {
    if (++steps_ % (1U << 18U) != 0) return;
    const CoreCall pause;
    pause.options.interrupt();
  }

  /// Walks a dict without making a tuple of each entry.
  void add_entries(py::handle dict) {
    const py::scoped_critical_section held(dict);
    const py::ssize_t size = PyDict_Size(dict.ptr());
    PyObject* name = nullptr;
    PyObject* value = nullptr;
    for (py::ssize_t place = 0; PyDict_Next(dict.ptr(), &place, &name, &value) != 0;) {
      // Owned, since a value's __float__ may empty the dict.
      add(py::reinterpret_borrow<py::object>(name), py::reinterpret_borrow<py::object>(value));
      count_step();
      if (PyDict_Size(dict.ptr()) != size) {
        throw std::runtime_error("document " + std::to_string(document_) +
                                 " changed size while it was read");
      }
    }
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    throw py::type_error("document " + std::to_string(document_) + cause);
  }

  [[nodiscard]] py::object tokens_of(py::handle document) const {
    if (!PyList_Check(document.ptr()) && !PyTuple_Check(document.ptr())) {
      if (is_text(document)) {
        refuse(
            " is a single string, but must be an iterable of tokens; split it into words first, "
            "and put even one document in a list");
      }
      if (py::hasattr(document, "items") && !py::hasattr(document, "iloc")) {
        return document.attr("items")();
      }
      if (!py::isinstance<py::iterable>(document)) {
        refuse(" is " + type_name(document) + ", but must be an iterable of tokens or a dict");
      }
    }
    return py::reinterpret_borrow<py::object>(document);
  }

  void add(py::handle token) {
    if (is_text(token)) return hasher_.add(utf8(token));
    const bool sequence = PyTuple_Check(token.ptr()) || PySequence_Check(token.ptr()) != 0;
    if (!sequence || py::len(token) != 2) {
      refuse(" has the token " + std::string(py::repr(token)) +
             ", but tokens must be str, bytes or (name, value) pairs");
    }
    const auto pair = py::reinterpret_borrow<py::sequence>(token);
    add(pair[0], pair[1]);
  }

  void add(const py::object& name, const py::object& value) {
    if (PyUnicode_Check(value.ptr())) {
      const auto joined =
          py::reinterpret_steal<py::str>(PyUnicode_FromFormat("%S=%S", name.ptr(), value.ptr()));
      if (!joined) throw py::error_already_set();
      return hasher_.add(utf8(joined));
    }
    if (!is_text(name)) {
      refuse(": feature names must be strings, got " + std::string(py::repr(name)));
    }
    const double number = PyFloat_AsDouble(value.ptr());
    if (number == -1 && PyErr_Occurred() != nullptr) {
      PyErr_Clear();
      refuse(": the value of " + std::string(py::repr(name)) +
             " must be a str or a number that fits a float, got " + type_name(value));
    }
    hasher_.add(utf8(name), static_cast<T>(number));
  }

  TokenHasher<T> hasher_;
  std::size_t document_ = 0;
  std::size_t steps_ = 0;
};

}  // namespace

void bind_tokens(py::module_& module) {
  constexpr Hashing kDefault;
  module.attr("HASHED_FEATURES") = kDefault.n_features;
  module.attr("HASH_SEED") = kDefault.seed;
  module.attr("HASH_SIGNED") = kDefault.signed_values;
  module.def("hash_tokens", [](py::handle documents, py::handle n_features, py::handle seed,
                               bool signed_values, bool single) {
    const Hashing hashing{whole_number(n_features, "n_features", 1),
                          static_cast<std::uint32_t>(whole_number(seed, "seed", 0, UINT32_MAX)),
                          signed_values};
    return single ? to_arrays(DocumentReader<float>(hashing).read(documents))
                  : to_arrays(DocumentReader<double>(hashing).read(documents));
  });
}

}  // namespace jlsketch::bindings
