// Checks each call on a map, whatever its family, and hands it on as a job.
#include "jlsketch/projection.hpp"

#include <numeric>
#include <vector>

#include "data/sparse.hpp"
#include "maps/finite.hpp"
#include "maps/map.hpp"
#include "runtime/parallel.hpp"

namespace jlsketch {

struct Projection::State {
  const Family* family;
  Seed seed;
  std::vector<Parameter> parameters;
  std::string spec;
  std::unique_ptr<const Map> map;
};

namespace {

size_t count_of(const DenseView& x) { return x.count(); }
size_t count_of(const SparseView& x) { return x.count; }
size_t width_of(const DenseView& x) { return x.width(); }
size_t width_of(const SparseView& x) { return x.width; }

void clear(const OutputView& y) {
  with_result_type(y, [&]<class T>(T) {
    for_each_aligned({0, y.count()}, vectors_in<T>(1 << 20, y.width()), [&](Range vectors) {
      const Window<T> tile(y, {vectors, {0, y.width()}});
      tile.clear();
      tile.write_to(y);
    });
  });
}

void check_width(const Map& map, Direction direction, std::optional<uint64_t> start, size_t width) {
  if (direction == Direction::adjoint) {
    if (width == map.k) return;
    refuse("the input has width ", width, ", but the map has n_components=", map.k);
  }
  if (!start && width != map.d) {
    refuse("the input has ", width, " features, but the map has n_features=", map.d,
           width < map.d ? "; for a range of the features, give its start" : "");
  }
  if (start && (*start > map.d || width > map.d - *start)) {
    refuse("start=", *start, " and ", width, " features reach past n_features=", map.d);
  }
}

/// Lets an in-place call fail before it has changed anything.
template <class T>
void check_before_overwriting(const Map& map, Direction direction, DenseJob job) {
  // No step of a rotation makes a value larger than d times the largest input.
  FiniteCheck large;
  const T safe = std::numeric_limits<T>::max() / static_cast<T>(2 * map.d);
  inspect_input(job.x, safe, job.threads, large);
  if (large.first() == FiniteCheck::kNone) return;
  const Scratch<T> result(map.d);
  job.y = rows(result.data(), 1, map.d);
  const DenseView all = job.x;
  for (job.first_vector = large.first(); job.first_vector < all.count(); ++job.first_vector) {
    job.x = slice(all, {job.first_vector, job.first_vector + 1}, {0, map.d});
    map.apply(direction, job);
  }
}

/// Runs compute(job) under check_finite and the interrupt.
template <class Input, class Compute>
void run_checked(const Family& family, const Map& map, Direction direction, Job<Input> job,
                 bool in_place, const Options& options, const Compute& compute) {
  const Interruptible scope(in_place ? nullptr : &options.interrupt);
  if (!options.check_finite) return compute(job);

  FiniteCheck check;
  job.check = &check;
  with_result_type(job.y, [&]<class T>(T) {
    // Any sparse matrix may have an empty row.
    if (map.traits.skips_inputs || (direction == Direction::adjoint && family.sparse)) {
      inspect_input(job.x, std::numeric_limits<T>::max(), job.threads, check);
    }
    if constexpr (std::is_same_v<Input, DenseView>) {
      if (in_place) check_before_overwriting<T>(map, direction, job);
    }
  });
  if (check.first() == FiniteCheck::kNone) {
    if (in_place) job.check = nullptr;
    compute(job);
  }
  refuse_if_reported(check, job.x, job.y.dtype, options);
}

template <class Input>
void run(const Family& family, const Map& map, Direction direction, std::optional<uint64_t> start,
         const Input& x, const OutputView& y, const Options& options, bool one_off = false) {
  constexpr bool kDense = std::is_same_v<Input, DenseView>;
  check_width(map, direction, start, width_of(x));
  check_output(y, count_of(x), direction == Direction::forward ? map.k : map.d);
  bool in_place = false;
  if constexpr (kDense) {
    in_place = check_overlap(x, y, family.orthogonal);
  } else {
    check_sparse(x);
    if (!y.outer.empty()) refuse("the result of sparse input cannot have outer axes");
    for (const ArrayView& array : {x.major, x.minor, x.values}) {
      check_overlap(as_vector(array), y, false);
    }
  }
  const Job<Input> job{x, y, start.value_or(0), checked_threads(options), nullptr, 0, one_off};
  if (count_of(x) == 0) return;
  if (width_of(x) == 0) return clear(y);
  run_checked(family, map, direction, job, in_place, options, [&](const Job<Input>& checked) {
    if constexpr (kDense) {
      map.apply(direction, checked);
    } else {
      map.apply_sparse(direction, checked);
    }
  });
}

}  // namespace

Projection::Projection(std::string_view family, Seed seed, std::unique_ptr<const Map> map,
                       std::vector<Parameter> parameters) {
  std::string line =
      text("jlsketch/1 ", family, " n_features=", map->d, " n_components=", map->k, " seed=", seed);
  for (const auto& [name, value] : parameters) {
    const auto* density = std::get_if<Density>(&value);
    line += text(" ", name, "=",
                 density != nullptr ? text(density->numerator(), "/", density->denominator())
                                    : text(std::get<uint64_t>(value)));
  }
  state_ = std::make_shared<const State>(
      State{&family_named(family), seed, std::move(parameters), std::move(line), std::move(map)});
}

const std::string& Projection::spec() const { return state_->spec; }
std::string_view Projection::family() const { return state_->family->name; }
Projection::Size Projection::n_features() const { return state_->map->d; }
Projection::Size Projection::n_components() const { return state_->map->k; }
Projection::Seed Projection::seed() const { return state_->seed; }
std::span<const Parameter> Projection::parameters() const { return state_->parameters; }
const Family& Projection::traits() const { return *state_->family; }
double Projection::nonzeros_per_column() const { return state_->map->nonzeros_per_column(); }
bool Projection::prefers_column_major() const { return !state_->map->traits.cheaper_by_rows; }

size_t Projection::count_rows(size_t size, Size width) {
  if (size % width != 0) refuse(size, " numbers do not make whole rows of ", width);
  return size / width;
}

void Projection::transform(const DenseView& x, const OutputView& y, const Options& options) const {
  run(traits(), *state_->map, Direction::forward, std::nullopt, x, y, options);
}

void Projection::transform(const SparseView& x, const OutputView& y, const Options& options) const {
  run(traits(), *state_->map, Direction::forward, std::nullopt, x, y, options);
}

void Projection::share(Size start, const DenseView& x, const OutputView& y,
                       const Options& options) const {
  run(traits(), *state_->map, Direction::forward, start, x, y, options);
}

void Projection::share(Size start, const SparseView& x, const OutputView& y,
                       const Options& options) const {
  run(traits(), *state_->map, Direction::forward, start, x, y, options);
}

void Projection::adjoint(const DenseView& y, const OutputView& x, const Options& options) const {
  run(traits(), *state_->map, Direction::adjoint, std::nullopt, y, x, options);
}

void Projection::adjoint(const SparseView& y, const OutputView& x, const Options& options) const {
  run(traits(), *state_->map, Direction::adjoint, std::nullopt, y, x, options);
}

void Projection::inverse(const DenseView& y, const OutputView& x, const Options& options) const {
  if (!traits().orthogonal) {
    refuse("only a rotation has an inverse, and this map is ", family(), "; it has an adjoint");
  }
  adjoint(y, x, options);
}

template <class T>
CsrMatrix<T> Projection::transform_to_csr(const SparseView& x, std::optional<Size> start,
                                          const Options& options) const {
  const Map& map = *state_->map;
  if (!traits().sparse) {
    refuse("the results of ", family(),
           " are dense; sparse ones need sparsejl, countsketch or "
           "achlioptas");
  }
  check_width(map, Direction::forward, start, x.width);
  check_sparse(x);
  const SparseJob job{x, rows<T>(nullptr, 0, map.k), start.value_or(0), checked_threads(options)};
  CsrMatrix<T> result{map.k};
  if (x.count == 0) return result;
  run_checked(traits(), map, Direction::forward, job, false, options,
              [&](const SparseJob& checked) {
                result = std::get<CsrMatrix<T>>(map.apply_to_csr(checked));
              });
  return result;
}

template JLSKETCH_API CsrMatrix<float> Projection::transform_to_csr(const SparseView&,
                                                                    std::optional<Size>,
                                                                    const Options&) const;
template JLSKETCH_API CsrMatrix<double> Projection::transform_to_csr(const SparseView&,
                                                                     std::optional<Size>,
                                                                     const Options&) const;

void Projection::to_dense(const OutputView& matrix, const Options& options) const {
  check_output(matrix, n_components(), n_features());
  if (!matrix.outer.empty()) refuse("a matrix cannot have outer axes");
  // The matrix is the image of the identity, which is taken a band at a time.
  OutputView images = matrix;
  if (prefers_column_major()) std::swap(images.vectors, images.entries);
  const Direction direction = prefers_column_major() ? Direction::forward : Direction::adjoint;
  Options unchecked = options;
  unchecked.check_finite = false;

  const size_t size = images.count();
  for_each_aligned({0, size}, 1 << 16, [&](Range band) {
    std::vector<uint64_t> indptr(band.size() + 1);
    std::vector<uint64_t> indices(band.size());
    const std::vector<std::uint8_t> ones(band.size(), 1);
    std::iota(indptr.begin(), indptr.end(), 0);
    std::iota(indices.begin(), indices.end(), band.begin);
    if (options.interrupt) options.interrupt();
    run(traits(), *state_->map, direction, std::nullopt,
        csr(band.size(), size, indptr, indices, ones), slice(images, band, {0, images.width()}),
        unchecked, /*one_off=*/true);
  });
}

}  // namespace jlsketch
