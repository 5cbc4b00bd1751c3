// Looks ids up. NumPy would spend many times as long on the single id of most updates.
#include <pybind11/stl.h>

#include "arguments.hpp"

namespace jlsketch::bindings {
namespace {

using Keys = py::array_t<std::int64_t, py::array::c_style>;

/// The places of the sought keys that are found, and the last row that has each; or None. `order`
/// lists the rows by rising keys, unless they rise as they are or `is_sorted` is false.
py::object find_keys(const Keys& keys, const std::optional<Keys>& order, bool is_sorted,
                     const Keys& sought) {
  const py::ssize_t count = keys.size();
  if (order && order->size() != count) throw py::value_error("the ids' order has another length");
  const std::int64_t* key_at = keys.data();
  const auto row_at = [&](py::ssize_t place) {
    const std::int64_t row = order ? order->data()[place] : place;
    if (row < 0 || row >= count) throw py::value_error("the ids' order is damaged");
    return row;
  };
  std::vector<std::int64_t> places;
  std::vector<std::int64_t> rows;
  for (py::ssize_t place = 0; place < sought.size(); ++place) {
    const std::int64_t key = sought.data()[place];
    py::ssize_t end = count;  // of the places whose keys may be this one
    for (py::ssize_t begin = 0; is_sorted && begin < end;) {
      const py::ssize_t middle = begin + (end - begin) / 2;
      if (key_at[row_at(middle)] <= key) {
        begin = middle + 1;
      } else {
        end = middle;
      }
    }
    while (!is_sorted && end > 0 && key_at[end - 1] != key) --end;
    if (end == 0 || key_at[row_at(end - 1)] != key) continue;
    places.push_back(place);
    rows.push_back(row_at(end - 1));
  }
  if (rows.empty()) return py::none();
  return py::make_tuple(Keys(std::ssize(places), places.data()),
                        Keys(std::ssize(rows), rows.data()));
}

}  // namespace

void bind_ids(py::module_& module) { module.def("find_keys", find_keys); }

}  // namespace jlsketch::bindings
