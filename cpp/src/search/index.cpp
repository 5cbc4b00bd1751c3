// Builds an index's codes, and chooses how each call searches them.
#include "search/corpus.hpp"
#include "search/driver.hpp"
#include "search/sign_filter.hpp"

namespace jlsketch {
namespace {

/// The mean of this many rows adds about a thousandth to the codes' squared error.
constexpr size_t kRowsAveraged = 1024;

CodeSettings code_settings(const IndexSettings& settings) {
  const unsigned bits = settings.bits.value_or(settings.rerank ? CodeSettings{}.bits : 4);
  if (!settings.rerank && bits < 4) refuse("without reranking, bits must be 4 or 8, got ", bits);
  return {bits, settings.n_components};
}

std::vector<double> centre_of(const Corpus& corpus, std::span<const double> given, bool precise) {
  if (!given.empty()) return {given.begin(), given.end()};
  std::vector<double> centre = sample_spread(corpus, kRowsAveraged).mean;
  // Any centre is valid, and floats are subtracted faster from one that float holds.
  const bool narrow = !precise && fits_float(dtype_in(corpus));
  if (narrow && kernels<double>().within(centre.data(), centre.size(), 1e38)) {
    for (double& value : centre) value = static_cast<float>(value);
  }
  return centre;
}

Corpus checked(const Corpus& corpus) {
  check_corpus(corpus);
  if (std::holds_alternative<SparseView>(corpus.rows)) refuse("codes need dense rows");
  return corpus;
}

}  // namespace

struct Index::State {
  template <class MakeTable>
  State(const Corpus& given, IndexSettings its_settings, const MakeTable& make_table)
      : corpus(checked(given)),
        settings(its_settings),
        precise(is_bunched(corpus)),
        codec(width_of(corpus), settings.seed, code_settings(settings),
              centre_of(corpus, settings.center, precise)),
        table(make_table(*this)) {
    settings.center = codec.centre;
    if (settings.rerank) return;
    // Only the shape and type of the rows remain, and the steps that queries take.
    corpus.rows = DenseView{nullptr, dtype_in(given), {table.count, 0}, {codec.d, 0}};
    corpus.subset.reset();
    corpus.checks = nullptr;
    precise = corpus.steps.scale || steps_of(corpus).normalize;  // no rows are left to tell
    if (!corpus.steps.scale) return;
    scale.resize(corpus.steps.scale->size);
    copy_view<double>(as_vector(*corpus.steps.scale), rows(scale.data(), 1, scale.size()));
    corpus.steps.scale = scale;
  }

  Corpus corpus;
  IndexSettings settings;
  bool precise;
  Codec codec;
  CodeTable table;
  std::vector<double> scale;
};

Store store_of(const Index& index, const Queries& queries, double recall, bool estimates) {
  const Index::State& state = index.state();
  const bool exact = state.settings.rerank && !estimates;
  Store store = store_of(state.corpus, queries, state.precise);
  if (!exact) {
    store.serial = false;
    store.scorer = [&state, originals = store.scorer](const QueryGroup& group) {
      return estimate_scorer(state.table, state.corpus.metric, originals(group),
                             group.members.size());
    };
  }
  if (recall < 1 && state.codec.d >= kNarrowestFiltered && state.table.count > 0) {
    store.filter = [&state, recall, exact](const QueryGroup& group, const Scorer& scorer,
                                           const Allowed& allowed) {
      return sign_filter(state.table, scorer, group.members.size(), recall, exact, allowed);
    };
  }
  return store;
}

Index::Index(const Corpus& corpus, IndexSettings settings, const Options& options) {
  const Interruptible scope(&options.interrupt);
  state_ = std::make_shared<const State>(corpus, settings, [&](const State& state) {
    return CodeTable(state.corpus, state.codec, state.precise, options);
  });
}

Index::Index(std::span<const Selection> selections, const Corpus& corpus, const Options& options) {
  if (selections.empty()) refuse("there must be a selection to copy from");
  const Interruptible scope(&options.interrupt);
  const State& first = selections[0].index.state();
  std::vector<CodeTable::Source> sources;
  size_t count = 0;
  for (const auto& [index, selected] : selections) {
    const Codec& codec = index.state().codec;
    if (codec.centre != first.codec.centre || codec.seed != first.codec.seed ||
        codec.bits != first.codec.bits || codec.m != first.codec.m ||
        index.state().corpus.metric != corpus.metric) {
      refuse("codes are copied only between indexes of one centre, seed, size and metric");
    }
    for (const std::int64_t row : selected) {
      if (static_cast<size_t>(row) >= index.size()) refuse("no row ", row, " in ", index.size());
    }
    sources.push_back({&index.state().table, selected});
    count += selected.size();
  }
  if (count != count_of(corpus)) refuse(count, " rows are selected for ", count_of(corpus));
  state_ = std::make_shared<const State>(corpus, first.settings, [&](const State& state) {
    return CodeTable(state.corpus, state.codec, sources, options);
  });
}

Index::Index(const Corpus& corpus, IndexSettings settings, std::span<const std::byte> table) {
  if (settings.center.empty() || table.empty()) refuse("a table needs its bytes and its centre");
  state_ = std::make_shared<const State>(corpus, settings, [&](const State& state) {
    return CodeTable(state.corpus, state.codec, table);
  });
}

Neighbours Index::search(const DenseView& queries, const Request& request,
                         const Options& options) const {
  return search_parts(std::array{Part{*this}}, queries, request, options);
}

Neighbours Index::shortlist(const DenseView& queries, const Request& request,
                            const Options& options) const {
  const Part part{.rows = *this, .estimates = true};
  return search_parts({&part, 1}, queries, request, options);
}

std::size_t Index::size() const { return state_->table.count; }
unsigned Index::bits() const { return state_->codec.bits; }
std::uint64_t Index::n_components() const { return state_->codec.m; }
std::size_t Index::nbytes() const { return table().size(); }
std::span<const double> Index::center() const { return state_->codec.centre; }
std::span<const std::byte> Index::table() const { return state_->table.bytes(); }
std::vector<uint64_t> Index::placed(RowBits rows) const { return state_->table.placed(rows); }

}  // namespace jlsketch
