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

std::vector<double> centre_of(const Corpus& corpus, bool precise) {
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
  State(const Corpus& given, IndexSettings settings, const Options& options)
      : corpus(checked(given)),
        reranks(settings.rerank),
        precise(is_bunched(corpus)),
        codec(width_of(corpus), settings.seed, code_settings(settings), centre_of(corpus, precise)),
        table(corpus, codec, precise, options) {
    if (reranks) return;
    // Only the shape and type of the rows remain, and the steps that queries take.
    corpus.rows = DenseView{nullptr, dtype_in(given), {table.count, 0}, {codec.d, 0}};
    corpus.subset.reset();
    if (!corpus.steps.scale) return;
    scale.resize(corpus.steps.scale->size);
    copy_view<double>(as_vector(*corpus.steps.scale), rows(scale.data(), 1, scale.size()));
    corpus.steps.scale = scale;
  }

  [[nodiscard]] Neighbours search(const Queries& queries, const Request& request, bool exact,
                                  const Options& options) const {
    Store store = store_of(corpus, queries, precise);
    if (!exact) {
      store.serial = false;
      store.scorer = [&, originals = store.scorer](const QueryGroup& group) {
        return estimate_scorer(table, corpus.metric, originals(group), group.members.size());
      };
    }
    if (request.recall < 1 && codec.d >= kNarrowestFiltered && table.count > 0) {
      store.filter = [&](const QueryGroup& group, const Scorer& scorer) {
        return sign_filter(table, scorer, group.members.size(), request.recall, exact);
      };
    }
    return run_search(store, queries, request, options);
  }

  Corpus corpus;
  bool reranks;
  bool precise;
  Codec codec;
  CodeTable table;
  std::vector<double> scale;
};

Index::Index(const Corpus& corpus, IndexSettings settings, const Options& options) {
  const Interruptible scope(&options.interrupt);
  state_ = std::make_shared<const State>(corpus, settings, options);
}

Neighbours Index::search(const DenseView& queries, const Request& request,
                         const Options& options) const {
  return state_->search(queries, request, state_->reranks, options);
}

Neighbours Index::shortlist(const DenseView& queries, const Request& request,
                            const Options& options) const {
  return state_->search(queries, request, false, options);
}

std::size_t Index::size() const { return state_->table.count; }
unsigned Index::bits() const { return state_->codec.bits; }
std::uint64_t Index::n_components() const { return state_->codec.m; }
std::size_t Index::nbytes() const { return state_->table.nbytes(); }

}  // namespace jlsketch
