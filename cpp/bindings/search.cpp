#include <pybind11/stl.h>

#include "arguments.hpp"

namespace jlsketch::bindings {
namespace {

using RowNumbers = py::array_t<std::int64_t, py::array::c_style>;
using Bits = py::array_t<std::uint8_t, py::array::c_style>;
using Words = py::array_t<std::uint64_t, py::array::c_style>;
using Sums = py::array_t<std::uint32_t, py::array::c_style>;
using Doubles = py::array_t<double, py::array::c_style>;

template <class T>
std::span<const T> span_of(const py::array_t<T, py::array::c_style>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

/// A matrix, or the parts of a sparse one, and the arrays that its view points into.
struct HeldMatrix {
  explicit HeldMatrix(py::handle given) {
    if (py::isinstance<py::array>(given)) {
      view = matrix_view(py::reinterpret_borrow<py::array>(given));
      arrays = py::reinterpret_borrow<py::object>(given);
    } else {
      auto parts = given.cast<SparseParts>();
      view = view_of(parts);
      arrays = py::cast(parts);
    }
  }

  Queries view;
  py::object arrays;
};

/// `source` has a shape and a dtype, and gives a matrix for an array of row numbers. The corpus
/// keeps it alive, so the reader can be copied without the GIL.
RowReader reader_of(py::handle source) {
  const auto [count, width] = source.attr("shape").cast<std::pair<std::size_t, std::size_t>>();
  const py::dtype type = element_of(source.attr("dtype")).result_type();
  return {count, width, element_of(type).dtype,
          [source](std::span<const std::int64_t> rows, const OutputView& out) {
            const py::gil_scoped_acquire gil;
            const RowNumbers wanted(static_cast<py::ssize_t>(rows.size()), rows.data());
            const py::array block = source[wanted];
            preprocess(matrix_view(block), out, {});
          }};
}

struct HeldChecks {
  HeldChecks(Sums given, std::string name)
      : sums(std::move(given)), checks(span_of(sums), std::move(name)) {}

  Sums sums;
  RowChecks checks;
};

class HeldCorpus {
 public:
  HeldCorpus(const py::object& rows, py::handle metric, std::optional<Doubles> scale,
             bool normalize, std::optional<RowNumbers> subset, const py::object& checks)
      : rows_(rows), checks_(checks), scale_(std::move(scale)), subset_(std::move(subset)) {
    if (!checks.is_none()) corpus.checks = &checks.cast<const HeldChecks&>().checks;
    if (py::isinstance<py::array>(rows) || py::isinstance<py::tuple>(rows)) {
      const HeldMatrix matrix(rows);
      std::visit([&](const auto& view) { corpus.rows = view; }, matrix.view);
      rows_ = matrix.arrays;
    } else {
      corpus.rows = reader_of(rows);
    }
    corpus.metric = choose<Metric>(metric, "metric", {"euclidean", "cosine", "inner_product"});
    corpus.steps.normalize = normalize;
    if (scale_) corpus.steps.scale = span_of(*scale_);
    if (subset_) corpus.subset = span_of(*subset_);
  }

  Corpus corpus;

 private:
  py::object rows_;
  py::object checks_;
  std::optional<Doubles> scale_;
  std::optional<RowNumbers> subset_;
};

/// (top, radius, recall, most results, the first query's row if it is after pairs)
using RequestParts =
    std::tuple<std::size_t, std::optional<double>, double, std::size_t, std::optional<std::size_t>>;

/// Runs search(request, options) without the GIL, and gives (starts, rows, values, reranked).
template <class Search>
py::tuple run(const RequestParts& parts, py::handle threads, const Search& search) {
  const auto& [top, radius, recall, most, first_row] = parts;
  Neighbours found;
  {
    CoreCall call(threads);
    call.options.first_vector = first_row.value_or(0);
    found = search(Request{top, radius, recall, most, first_row.has_value()}, call.options);
  }
  return py::make_tuple(to_array(std::move(found.starts)), to_array(std::move(found.rows)),
                        to_array(std::move(found.values)), found.reranked);
}

py::tuple rerank_listed(const HeldCorpus& held, py::handle queries, const RowNumbers& listed,
                        const RequestParts& request, py::handle threads) {
  const HeldMatrix matrix(queries);
  const auto rows = span_of(listed);
  return run(request, threads, [&](const Request& wanted, const Options& options) {
    return rerank(held.corpus, matrix.view, rows, wanted.top, options);
  });
}

/// It keeps alive what the index points into.
struct HeldIndex {
  Index index;
  py::object corpus;
  py::object table;
};

HeldIndex make_index(const py::object& corpus, py::handle seed, py::handle bits,
                     py::handle n_components, bool rerank, const std::optional<Doubles>& center,
                     const std::optional<Bits>& table, py::handle threads) {
  IndexSettings settings{whole_number(seed, "seed"), std::nullopt,
                         optional_number(n_components, "n_components"), rerank};
  if (!bits.is_none()) settings.bits = static_cast<unsigned>(whole_number(bits, "bits", 0, 255));
  if (center) settings.center = span_of(*center);
  const Corpus& rows = corpus.cast<const HeldCorpus&>().corpus;
  const auto saved = table ? std::optional(std::as_bytes(span_of(*table))) : std::nullopt;
  const auto build = [&] {
    const CoreCall call(threads);
    return saved ? Index(rows, settings, *saved) : Index(rows, settings, call.options);
  };
  return {build(), rerank ? corpus : py::none(), py::cast(table)};
}

HeldIndex select_codes(const py::object& corpus,
                       const std::vector<std::pair<const HeldIndex*, RowNumbers>>& given) {
  std::vector<Selection> selections;
  selections.reserve(given.size());
  for (const auto& [held, rows] : given) selections.push_back({held->index, span_of(rows)});
  const Corpus& rows = corpus.cast<const HeldCorpus&>().corpus;
  const auto build = [&] {
    const CoreCall call;
    return Index(selections, rows, call.options);
  };
  return {build(), given.at(0).first->corpus.is_none() ? py::none() : corpus, py::none()};
}

struct HeldProjections {
  ProjectedCorpus projected;
  py::object owners;
};

HeldProjections make_projections(const py::object& corpus, const Projection& map,
                                 const py::array& rows, const py::array& queries, double unit,
                                 double error, const Doubles& squared_norms) {
  return {{corpus.cast<const HeldCorpus&>().corpus,
           {map, matrix_view(rows), matrix_view(queries), unit, error, span_of(squared_norms)}},
          py::make_tuple(corpus, rows, queries, squared_norms)};
}

struct HeldPart {
  Part part;
  py::object owners;
};

HeldPart make_part(const py::object& rows, const std::optional<Bits>& allowed, std::size_t count,
                   const std::optional<Words>& placed, const std::optional<RowNumbers>& numbers,
                   std::int64_t first_number, bool estimates) {
  Part part = py::isinstance<HeldIndex>(rows)    ? Part{rows.cast<const HeldIndex&>().index}
              : py::isinstance<HeldCorpus>(rows) ? Part{rows.cast<const HeldCorpus&>().corpus}
                                                 : Part{rows.cast<HeldProjections&>().projected};
  if (allowed) part.allowed = span_of(*allowed);
  if (placed) part.placed = span_of(*placed);
  if (numbers) part.numbers = span_of(*numbers);
  part.allowed_count = count;
  part.first_number = first_number;
  part.estimates = estimates;
  return {std::move(part), py::make_tuple(rows, allowed, placed, numbers)};
}

py::tuple search(const py::tuple& held, py::handle queries, const RequestParts& request,
                 py::handle threads) {
  const HeldMatrix matrix(queries);
  std::vector<Part> parts;
  for (const py::handle each : held) parts.push_back(each.cast<const HeldPart&>().part);
  return run(request, threads, [&](const Request& wanted, const Options& options) {
    return search_parts(parts, matrix.view, wanted, options);
  });
}

py::array checksums(const py::array& rows) {
  const DenseView view = matrix_view(rows);
  const auto compute = [&] {
    const CoreCall call;
    return row_checksums(view, call.options);
  };
  return to_array(compute());
}

/// A read-only view of memory that `owner` holds.
template <class T>
py::array view_held(std::span<const T> values, const py::object& owner) {
  py::array_t<T> array(static_cast<py::ssize_t>(values.size()), values.data(), owner);
  array.attr("setflags")(false);
  return array;
}

}  // namespace

void bind_search(py::module_& module) {
  constexpr Request kDefault;
  module.attr("DEFAULT_RECALL") = kDefault.recall;
  module.attr("DEFAULT_TOP") = kDefault.top;
  module.attr("MOST_RESULTS") = kDefault.most_results;
  py::register_local_exception<TooManyResults>(module, "TooManyResults", PyExc_ValueError);

  py::class_<HeldChecks>(module, "RowChecks").def(py::init<Sums, std::string>());
  py::class_<HeldCorpus>(module, "Corpus")
      .def(py::init<const py::object&, py::handle, std::optional<Doubles>, bool,
                    std::optional<RowNumbers>, const py::object&>());
  py::class_<HeldProjections>(module, "Projections").def(py::init(&make_projections));
  py::class_<HeldPart>(module, "Part").def(py::init(&make_part));
  py::class_<HeldIndex>(module, "Index")
      .def(py::init(&make_index))
      .def_static("select", select_codes)
      .def_property_readonly("bits", [](const HeldIndex& held) { return held.index.bits(); })
      .def_property_readonly("n_components",
                             [](const HeldIndex& held) { return held.index.n_components(); })
      .def_property_readonly("center",
                             [](const py::object& self) {
                               return view_held(self.cast<HeldIndex&>().index.center(), self);
                             })
      .def_property_readonly("table",
                             [](const py::object& self) {
                               const auto bytes = self.cast<HeldIndex&>().index.table();
                               const auto* first =
                                   reinterpret_cast<const std::uint8_t*>(bytes.data());
                               return view_held(std::span(first, bytes.size()), self);
                             })
      .def("placed", [](const HeldIndex& held, const Bits& rows) {
        return to_array(held.index.placed(span_of(rows)));
      });
  module.def("search", search);
  module.def("rerank", rerank_listed);
  module.def("row_checksums", checksums);
  module.def("follows_chi_square", follows_chi_square);
}

}  // namespace jlsketch::bindings
