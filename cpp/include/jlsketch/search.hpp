// Nearest neighbours: exactly, or at a stated recall through codes or projections.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "jlsketch/export.hpp"
#include "jlsketch/preprocessing.hpp"
#include "jlsketch/projection.hpp"
#include "jlsketch/quantizer.hpp"
#include "jlsketch/runtime.hpp"
#include "jlsketch/views.hpp"

namespace jlsketch {

/// Results hold the distance, 1 - cosine, or the inner product. A zero vector has a cosine of 0.
enum class Metric : std::uint8_t { euclidean, cosine, inner_product };

/// Dense rows that are not in memory. `read` is called only on the thread that calls the library.
struct RowReader {
  std::size_t count;
  std::size_t width;
  DType dtype;  ///< Of the output that `read` fills: float32 or float64.
  std::function<void(std::span<const std::int64_t> rows, const OutputView& out)> read;
};

/// The murmur3 of each row's bytes, with seed 0. A row's values must lie side by side.
JLSKETCH_API std::vector<std::uint32_t> row_checksums(const DenseView& rows,
                                                      const Options& options = {});

/// Holds each row of a file against its checksum, the first time that it is scored.
class JLSKETCH_API RowChecks {
 public:
  /// `sums` must outlive it. Errors call the file `name`.
  RowChecks(std::span<const std::uint32_t> sums, std::string name);

  [[nodiscard]] std::size_t size() const { return sums_.size(); }
  void check(const DenseView& rows, std::size_t row) const;

 private:
  std::span<const std::uint32_t> sums_;
  std::string name_;
  mutable std::vector<std::atomic<bool>> passed_;
};

/// The rows to search. Nothing is copied, so all that it points to must outlive its use.
struct Corpus {
  /// Sparse rows are CSR, with rising indices in each row.
  std::variant<DenseView, SparseView, RowReader> rows;
  Metric metric = Metric::euclidean;
  Preprocessing steps{};  ///< Applied to rows and to queries.
  /// Searches only these of the dense rows, and numbers them by their place in this list.
  std::optional<std::span<const std::int64_t>> subset = std::nullopt;
  const RowChecks* checks = nullptr;  ///< For dense rows in memory.
};

/// Dense for dense rows, and CSR with rising indices for sparse ones.
using Queries = std::variant<DenseView, SparseView>;

struct Request {
  std::size_t top = 10;
  /// In place of `top`: every row at most this far or, for inner products, at least this large.
  std::optional<double> radius = std::nullopt;
  /// Each true neighbour is found with at least this chance, over the seed. 1 is exact search.
  double recall = 0.99;
  /// With a radius, finding more than this many in all throws TooManyResults.
  std::size_t most_results = 100'000'000;
  /// The queries are the corpus's own rows from Options::first_vector on, and each looks only at
  /// the rows after it. With a radius, that finds every near pair once.
  bool pairs = false;
};

class JLSKETCH_API TooManyResults : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// Query q has the results starts[q] .. starts[q + 1] - 1, best first, and equal ones in row order.
struct Neighbours {
  std::vector<std::int64_t> starts{0};
  std::vector<std::int64_t> rows{};
  std::vector<double> values{};  ///< Rounded to float, if that holds both rows and queries.
  std::size_t reranked = 0;      ///< The pairs of a query and a row that were scored exactly.
};

/// Compares every query with every row.
JLSKETCH_API Neighbours search_exactly(const Corpus& corpus, const Queries& queries,
                                       const Request& request = {}, const Options& options = {});

/// The best `top` of the rows listed for each query. The lists are equally long and lie end to end.
/// They hold no row twice, and -1 for none.
JLSKETCH_API Neighbours rerank(const Corpus& corpus, const Queries& queries,
                               std::span<const std::int64_t> listed, std::size_t top,
                               const Options& options = {});

/// Whether a map's squared distances are chi-square distributed, by proof or by measurement.
JLSKETCH_API bool follows_chi_square(const Projection& map);

/// The rows and queries after their preprocessing (and normalising, for cosine) and a map.
struct Projections {
  Projection map;  ///< It must follow the chi-square law.
  DenseView rows;
  DenseView queries;
  double unit = 1;   ///< What both were divided by.
  double error = 0;  ///< Bounds the stored rows' relative error, beyond the rounding to their type.
  /// For inner products: the squared length of each row after its preprocessing.
  std::span<const double> squared_norms{};
};

/// Scans the projections, and reranks the rows that they cannot rule out.
JLSKETCH_API Neighbours search_projections(const Corpus& corpus, const Projections& projections,
                                           const Queries& queries, const Request& request = {},
                                           const Options& options = {});

struct IndexSettings {
  std::uint64_t seed = 0;
  /// By default 1, or 4 without reranking, which takes only 4 or 8.
  std::optional<unsigned> bits = std::nullopt;
  std::optional<std::uint64_t> n_components = std::nullopt;
  /// Without reranking, the corpus is no longer needed, results are estimates, and the recall is
  /// not promised.
  bool rerank = true;
  /// What is subtracted from the rows before they are encoded; by default the mean of a sample.
  std::span<const double> center{};
};

/// One bit for each row, lowest first.
using RowBits = std::span<const std::uint8_t>;

struct Selection;

/// Scans the codes of dense rows, and reranks the rows that they cannot rule out. It is immutable.
/// Copies are cheap, and any number of threads may search one.
class JLSKETCH_API Index {
 public:
  explicit Index(const Corpus& corpus, IndexSettings settings = {}, const Options& options = {});
  /// Copies codes, and reads no row. `corpus` holds the selected rows, one selection after the
  /// other. The indexes must agree in their settings and centre.
  Index(std::span<const Selection> selections, const Corpus& corpus, const Options& options = {});
  /// On what table() and center() gave, which `settings` must repeat. `table` starts on a multiple
  /// of 64 bytes and must outlive the index. A damaged one can give wrong results, but is safe.
  Index(const Corpus& corpus, IndexSettings settings, std::span<const std::byte> table);

  // Copy only: a moved-from index would be an empty one, which does not exist.
  Index(const Index&) = default;
  Index& operator=(const Index&) = default;
  ~Index() = default;

  [[nodiscard]] Neighbours search(const DenseView& queries, const Request& request = {},
                                  const Options& options = {}) const;

  /// The same by the codes' estimates alone: a shortlist for rerank().
  [[nodiscard]] Neighbours shortlist(const DenseView& queries, const Request& request,
                                     const Options& options = {}) const;

  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] unsigned bits() const;
  [[nodiscard]] std::uint64_t n_components() const;
  /// What it holds beside the corpus.
  [[nodiscard]] std::size_t nbytes() const;
  [[nodiscard]] std::span<const double> center() const;
  /// The codes as they are scanned. docs/format.md defines them.
  [[nodiscard]] std::span<const std::byte> table() const;
  /// The same rows in the order of the scan, for Part::placed.
  [[nodiscard]] std::vector<std::uint64_t> placed(RowBits rows) const;

  struct State;
  [[nodiscard]] const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

struct Selection {
  Index index;
  std::span<const std::int64_t> rows;
};

struct ProjectedCorpus {
  Corpus corpus;
  Projections projections;
};

/// Some of the rows of a search, and the way to them: exact, or through projections or codes.
struct Part {
  std::variant<Corpus, ProjectedCorpus, Index> rows;
  /// Only these rows are found, with the recall that was asked for.
  std::optional<RowBits> allowed = std::nullopt;
  std::size_t allowed_count = 0;  ///< It decides only how they are searched.
  /// Index::placed of at least the allowed rows. It lets the scan pass over the others.
  std::span<const std::uint64_t> placed{};
  /// Results call row i numbers[i] or, without these, first_number + i.
  std::span<const std::int64_t> numbers{};
  std::int64_t first_number = 0;
  /// For an index: ranks by the codes' estimates, as Index::shortlist does.
  bool estimates = false;
};

/// Searches all as one corpus, whose row order is that of the parts. They share a metric.
JLSKETCH_API Neighbours search_parts(std::span<const Part> parts, const Queries& queries,
                                     const Request& request = {}, const Options& options = {});

}  // namespace jlsketch
