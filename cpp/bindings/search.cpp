#include <pybind11/stl.h>

#include "arguments.hpp"

namespace jlsketch::bindings {
namespace {

using RowNumbers = py::array_t<std::int64_t, py::array::c_style>;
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

class HeldCorpus {
 public:
  HeldCorpus(const py::object& rows, py::handle metric, std::optional<Doubles> scale,
             bool normalize, std::optional<RowNumbers> subset)
      : rows_(rows), scale_(std::move(scale)), subset_(std::move(subset)) {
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

py::tuple search_exact(const HeldCorpus& held, py::handle queries, const RequestParts& request,
                       py::handle threads) {
  const HeldMatrix matrix(queries);
  return run(request, threads, [&](const Request& wanted, const Options& options) {
    return search_exactly(held.corpus, matrix.view, wanted, options);
  });
}

py::tuple rerank_listed(const HeldCorpus& held, py::handle queries, const RowNumbers& listed,
                        const RequestParts& request, py::handle threads) {
  const HeldMatrix matrix(queries);
  const auto rows = span_of(listed);
  return run(request, threads, [&](const Request& wanted, const Options& options) {
    return rerank(held.corpus, matrix.view, rows, wanted.top, options);
  });
}

py::tuple search_projected(const HeldCorpus& held, const Projection& map, const py::array& rows,
                           const py::array& projected_queries, double unit, double error,
                           const Doubles& squared_norms, py::handle queries,
                           const RequestParts& request, py::handle threads) {
  const HeldMatrix matrix(queries);
  const Projections projections{map,   matrix_view(rows),     matrix_view(projected_queries), unit,
                                error, span_of(squared_norms)};
  return run(request, threads, [&](const Request& wanted, const Options& options) {
    return search_projections(held.corpus, projections, matrix.view, wanted, options);
  });
}

/// An index that reranks must not outlive its corpus.
struct HeldIndex {
  Index index;
  py::object corpus;
};

HeldIndex make_index(const py::object& corpus, py::handle seed, py::handle bits,
                     py::handle n_components, bool rerank, py::handle threads) {
  IndexSettings settings{whole_number(seed, "seed"), std::nullopt,
                         optional_number(n_components, "n_components"), rerank};
  if (!bits.is_none()) settings.bits = static_cast<unsigned>(whole_number(bits, "bits", 0, 255));
  const Corpus& rows = corpus.cast<const HeldCorpus&>().corpus;
  const auto build = [&] {
    const CoreCall call(threads);
    return Index(rows, settings, call.options);
  };
  return {build(), rerank ? corpus : py::none()};
}

template <auto Method>
py::tuple search_codes(const HeldIndex& held, const py::array& queries, const RequestParts& request,
                       py::handle threads) {
  const DenseView view = matrix_view(queries);
  return run(request, threads, [&](const Request& wanted, const Options& options) {
    return (held.index.*Method)(view, wanted, options);
  });
}

}  // namespace

void bind_search(py::module_& module) {
  constexpr Request kDefault;
  module.attr("DEFAULT_RECALL") = kDefault.recall;
  module.attr("DEFAULT_TOP") = kDefault.top;
  module.attr("MOST_RESULTS") = kDefault.most_results;
  py::register_local_exception<TooManyResults>(module, "TooManyResults", PyExc_ValueError);

  py::class_<HeldCorpus>(module, "Corpus")
      .def(py::init<const py::object&, py::handle, std::optional<Doubles>, bool,
                    std::optional<RowNumbers>>());
  py::class_<HeldIndex>(module, "Index")
      .def(py::init(&make_index))
      .def_property_readonly("bits", [](const HeldIndex& held) { return held.index.bits(); })
      .def_property_readonly("n_components",
                             [](const HeldIndex& held) { return held.index.n_components(); })
      .def_property_readonly("nbytes", [](const HeldIndex& held) { return held.index.nbytes(); })
      .def("search", search_codes<&Index::search>)
      .def("shortlist", search_codes<&Index::shortlist>);
  module.def("search_exactly", search_exact);
  module.def("rerank", rerank_listed);
  module.def("search_projections", search_projected);
  module.def("follows_chi_square", follows_chi_square);
}

}  // namespace jlsketch::bindings
