#include "linalg/sweep.hpp"

#include <cstring>
#include <deque>

#include "data/tiles.hpp"
#include "runtime/isa.hpp"
#include "runtime/parallel.hpp"

namespace jlsketch {
namespace {

constexpr size_t kMostRows = 240;

size_t start_of(const SparseView& a, size_t row) {
  size_t start = 0;
  const size_t size = size_of(a.major.dtype);
  size == 4 ? std::memcpy(&start, a.major.data + 4 * row, 4)
            : std::memcpy(&start, a.major.data + 8 * row, 8);
  return start;
}

/// Hands out a few rows at a time as T, in place if they are that already.
template <class T>
class DenseReader {
 public:
  DenseReader(const DenseView& a, std::span<const T> offset, size_t vectors)
      : a_(a),
        offset_(offset),
        in_place_(holds<T>(a) && a.entries.stride == sizeof(T) && offset.empty()),
        stride_(round_up(a.width(), kPerCacheLine<T>) | kPerCacheLine<T>),
        // The rows stay in the cache between the two products. A panel needs enough of them to pay
        // for loading and storing its sums, and a column enough to fill cache lines.
        step_(std::clamp<size_t>((32 << 10) / (stride_ * sizeof(T)) / 12 * 12,
                                 is_columnar(a) ? 48
                                 : vectors > 2  ? 24
                                                : 6,
                                 kMostRows)),
        copy_(in_place_ ? 0 : step_ * stride_) {}

  [[nodiscard]] size_t step() const { return step_; }
  static const PanelKernels<T, DenseRows<T>>& kernel() { return kernels<T>().dense_panels; }

  DenseRows<T> read(Range rows) const {
    if (in_place_) {
      return {reinterpret_cast<const T*>(address(a_, rows.begin)),
              a_.vectors.stride / ptrdiff_t{sizeof(T)}, rows.size(), a_.width(),
              a_.vectors.stride * static_cast<ptrdiff_t>(rows.size())};
    }
    const auto stride = static_cast<ptrdiff_t>(stride_);
    copy_view<T>(slice(a_, rows, {0, a_.width()}),
                 strided(copy_.data(), rows.size(), a_.width(), stride, 1));
    for (size_t row = 0; row < rows.size(); ++row) {
      T* values = &copy_[row * stride_];
      for (size_t i = 0; i < offset_.size(); ++i) values[i] -= offset_[i];
    }
    return {copy_.data(), stride, rows.size(), a_.width()};
  }

 private:
  DenseView a_;
  std::span<const T> offset_;
  bool in_place_;
  size_t stride_;
  size_t step_;
  Scratch<T> copy_;
};

template <class T>
class SparseReader {
 public:
  SparseReader(const SparseView& a, std::span<const T> /*offset*/, size_t /*vectors*/) : a_(a) {}

  [[nodiscard]] static size_t step() { return 64; }
  static const PanelKernels<T, SparseRows<T>>& kernel() { return kernels<T>().sparse_panels; }

  SparseRows<T> read(Range rows) {
    const Range entries{start_of(a_, rows.begin), start_of(a_, rows.end)};
    for (size_t i = 0; i <= rows.size(); ++i)
      starts_[i] = start_of(a_, rows.begin + i) - entries.begin;
    const DenseView given = slice(as_vector(a_.values), {0, 1}, entries);
    const auto* values = reinterpret_cast<const T*>(given.data);
    if (!holds<T>(given)) {
      copy_.resize(entries.size());
      copy_view<T>(given, jlsketch::rows(copy_.data(), 1, entries.size()));
      values = copy_.data();
    }
    const size_t size = size_of(a_.minor.dtype);
    return {starts_.data(), rows.size(), values, a_.minor.data + size * entries.begin, size == 8};
  }

 private:
  SparseView a_;
  std::array<size_t, kMostRows + 1> starts_{};
  std::vector<T> copy_;
};

/// Adds the product of each pair of a row's entries once, and half of each square.
template <class Index>
void add_pairs(const SparseRows<double>& rows, const double* scales, size_t width, double* sums) {
  const auto column = [&](size_t entry) {
    Index index = 0;
    std::memcpy(&index, static_cast<const std::byte*>(rows.columns) + entry * sizeof(Index),
                sizeof(Index));
    return static_cast<size_t>(index);
  };
  for (size_t row = 0; row < rows.count; ++row) {
    const double scale = scales != nullptr ? scales[row] : 1;
    for (size_t i = rows.starts[row], end = rows.starts[row + 1]; i < end; ++i) {
      double* line = sums + column(i) * width;
      const double value = rows.values[i] * scale;
      line[column(i)] += value * value / 2;
      for (size_t j = i + 1; j < end; ++j) line[column(j)] += value * (rows.values[j] * scale);
    }
  }
}

/// The sweep of some of the vectors, which lie in panels that are Width wide.
template <class T, size_t Width>
class PanelSweep {
 public:
  PanelSweep(const Sweep<T>& job, Range vectors, size_t columns, unsigned threads)
      : job_(job),
        vectors_(vectors),
        panels_(ceil_div(vectors.size(), Width)),
        columns_(columns),
        threads_(threads),
        v_(job.v ? panels_ * columns * Width : 0) {
    if (!job.v) return;
    in_pieces([&](size_t panel, Range some) {
      load_panel(*job.v, some, panel, at(v_.data(), panel, some));
    });
  }

  /// Each thread takes the rows between two `cuts`, and sums into memory of its own.
  template <class Reader, class View>
  void run(const View& a, std::span<const size_t> cuts, size_t rows_a_sum) const {
    std::deque<Sums> sums;
    for (size_t i = 0; i + 1 < cuts.size(); ++i) sums.emplace_back(z_size(), panels_ * Width);
    parallel_for(sums.size(), threads_, [&](size_t lane) {
      Reader reader(a, job_.offset, vectors_.size());
      sum_rows(reader, {cuts[lane], cuts[lane + 1]}, rows_a_sum, sums[lane]);
    });
    for (const Sums& own : sums) {
      for (size_t i = 0; i < vectors_.size(); ++i) {
        if (!job_.totals.empty()) job_.totals[vectors_.begin + i] += own.totals[i];
        if (!job_.squares.empty()) job_.squares[vectors_.begin + i] += own.squares[i];
      }
    }
    if (!job_.z) return;
    in_pieces([&](size_t panel, Range some) {
      T* total = at(sums[0].z.data(), panel, some);
      for (size_t lane = 1; lane < sums.size(); ++lane) {
        add(at(sums[lane].z.data(), panel, some), some.size() * Width, total);
      }
      store_panel(total, some, panel, *job_.z);
    });
  }

 private:
  struct Sums {
    Sums(size_t z_size, size_t vectors) : z(z_size), totals(vectors), squares(vectors) {}
    Scratch<T> z;
    std::vector<double> totals;
    std::vector<double> squares;
  };

  [[nodiscard]] size_t z_size() const { return job_.z ? panels_ * columns_ * Width : 0; }
  [[nodiscard]] Range vectors_of(size_t panel) const { return vectors_.piece(panel, Width); }
  T* at(T* panels, size_t panel, Range some) const {
    return panels + (panel * columns_ + some.begin) * Width;
  }

  template <class Task>
  void in_pieces(const Task& task) const {
    parallel_pieces(columns_, 4096, threads_, [&](Range some) {
      for (size_t panel = 0; panel < panels_; ++panel) task(panel, some);
    });
  }

  static void add(const T* from, size_t count, T* to) {
    for (size_t i = 0; i < count; ++i) to[i] += from[i];
  }

  void load_panel(const DenseView& from, Range rows, size_t panel, T* to) const {
    const Range own = vectors_of(panel);
    if (own.size() < Width) std::fill_n(to, rows.size() * Width, 0);
    copy_view<T>(slice(from, rows, own), strided(to, rows.size(), own.size(), Width, 1));
  }

  void store_panel(const T* from, Range rows, size_t panel, const OutputView& to) const {
    const Range own = vectors_of(panel);
    copy_view<T>(strided(from, rows.size(), own.size(), Width, 1), slice(to, rows, own));
  }

  /// Rounding grows with the length of a sum, so that of many rows is taken in two levels.
  template <class Reader>
  void sum_rows(Reader& reader, Range rows, size_t rows_a_sum, Sums& sums) const {
    const Scratch<T> part(rows.size() > rows_a_sum ? z_size() : 0);
    std::fill_n(sums.z.data(), z_size(), 0);
    for (size_t piece = 0; piece * rows_a_sum < rows.size(); ++piece) {
      checkpoint();
      const Range some = rows.piece(piece, rows_a_sum);
      if (piece > 0) std::fill_n(part.data(), z_size(), 0);
      for (size_t tile = 0; tile * reader.step() < some.size(); ++tile) {
        multiply(reader, some.piece(tile, reader.step()), piece > 0 ? part.data() : sums.z.data(),
                 sums);
      }
      if (piece > 0) add(part.data(), z_size(), sums.z.data());
    }
  }

  template <class Reader>
  void multiply(Reader& reader, Range rows, T* z, Sums& sums) const {
    const auto tile = reader.read(rows);
    alignas(64) std::array<T, kMostRows * Width> y;
    for (size_t panel = 0; panel < panels_; ++panel) {
      std::fill_n(y.data(), rows.size() * Width, 0);
      if (job_.v) Reader::kernel().forward(tile, Width, at(v_.data(), panel, {}), y.data());
      finish(rows, panel, y.data());
      if (job_.y) store_panel(y.data(), rows, panel, *job_.y);
      if (!job_.squares.empty())
        sum_columns<true>(y.data(), rows.size(), &sums.squares[panel * Width]);
      if (!job_.z) continue;
      scale(rows, y.data());
      if (!job_.totals.empty())
        sum_columns<false>(y.data(), rows.size(), &sums.totals[panel * Width]);
      Reader::kernel().backward(tile, Width, y.data(), at(z, panel, {}));
    }
  }

  /// Turns rows of A V into those of Y.
  void finish(Range rows, size_t panel, T* y) const {
    if (!job_.shift.empty()) {
      std::array<T, Width> shift{};
      std::copy_n(&job_.shift[vectors_of(panel).begin], vectors_of(panel).size(), shift.data());
      for (size_t row = 0; row < rows.size(); ++row) {
        for (size_t i = 0; i < Width; ++i) y[row * Width + i] -= shift[i];
      }
    }
    if (job_.v) scale(rows, y);
    if (!job_.b) return;
    alignas(64) std::array<T, kMostRows * Width> b;
    load_panel(*job_.b, rows, panel, b.data());
    add(b.data(), rows.size() * Width, y);
  }

  void scale(Range rows, T* y) const {
    for (size_t row = 0; row < rows.size() && !job_.scales.empty(); ++row) {
      const T factor = job_.scales[rows.begin + row];
      for (size_t i = 0; i < Width; ++i) y[row * Width + i] *= factor;
    }
  }

  template <bool Squared>
  static void sum_columns(const T* y, size_t rows, double* totals) {
    // One vector's sum takes turns among a cache line of partial sums too.
    std::array<T, kPerCacheLine<T>> sums{};
    const size_t count = rows * Width;
    const auto term = [&](size_t at) { return Squared ? y[at] * y[at] : y[at]; };
    size_t at = 0;
    for (; at + sums.size() <= count; at += sums.size()) {
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += term(at + i);
    }
    for (; at < count; ++at) sums[0] += term(at);
    for (size_t i = 0; i < sums.size(); ++i) totals[i % Width] += sums[i];
  }

  const Sweep<T>& job_;
  Range vectors_;
  size_t panels_;
  size_t columns_;
  unsigned threads_;
  Scratch<T> v_;
};

template <class T>
void check_shapes(const Sweep<T>& job, size_t rows, size_t columns) {
  const auto fits = [&](const auto& view, size_t count) {
    return !view || (view->count() == count && view->width() == job.vectors);
  };
  const auto has = [](const auto& values, size_t count) {
    return values.empty() || values.size() == count;
  };
  const bool is_dense = std::holds_alternative<DenseView>(job.a);
  if (!(fits(job.v, columns) && fits(job.z, columns) && fits(job.b, rows) && fits(job.y, rows) &&
        has(job.offset, is_dense ? columns : 0) && has(job.scales, rows) &&
        has(job.shift, job.vectors) && has(job.totals, job.vectors) &&
        has(job.squares, job.vectors))) {
    refuse("the terms of a sweep do not fit a matrix of ", rows, " x ", columns);
  }
}

}  // namespace

template <class T>
void run(const Sweep<T>& sweep, const Options& options) {
  const Interruptible scope(&options.interrupt);
  const auto* dense = std::get_if<DenseView>(&sweep.a);
  const auto* sparse = std::get_if<SparseView>(&sweep.a);
  const size_t rows = dense ? dense->count() : sparse->count;
  const size_t columns = dense ? dense->width() : sparse->width;
  check_shapes(sweep, rows, columns);
  // A row costs about as much as four entries.
  const auto work_before = [&](size_t row) {
    return 4 * row + (dense ? row * columns : start_of(*sparse, row));
  };
  const size_t work = work_before(rows);

  // A thread's own Z must be worth clearing and adding.
  const unsigned allowed = threads_worth(static_cast<double>(work), checked_threads(options));
  const size_t lanes = std::clamp<size_t>(sweep.z ? work / (2 * columns + 1) : work, 1, allowed);
  std::vector<size_t> cuts{0};
  for (size_t lane = 1; lane < lanes; ++lane) {
    size_t cut = 0;
    for (size_t step = std::bit_floor(rows); step > 0; step /= 2) {
      if (cut + step <= rows && work_before(cut + step) <= work / lanes * lane) cut += step;
    }
    cuts.push_back(cut);
  }
  cuts.push_back(rows);
  const size_t rows_a_sum =
      round_up(std::max<size_t>(480, 64 * columns / (work / (rows + 1) + 1)), kMostRows);

  const auto in_groups = [&]<size_t Width>(size_t group) {
    for_each_aligned({0, sweep.vectors}, group, [&](Range vectors) {
      const PanelSweep<T, Width> part(sweep, vectors, columns, allowed);
      dense ? part.template run<DenseReader<T>>(*dense, cuts, rows_a_sum)
            : part.template run<SparseReader<T>>(*sparse, cuts, rows_a_sum);
    });
  };
  // Sparse rows reach all over a panel, so only one at a time stays in the cache.
  constexpr size_t kWidth = kPerCacheLine<T>;
  sweep.vectors <= 2 ? in_groups.template operator()<1>(2)
                     : in_groups.template operator()<kWidth>(dense ? 128 : kWidth);
}

void add_half_gram(const SparseView& a, std::span<const double> scales, std::span<double> half,
                   const Options& options) {
  const size_t n = a.width;
  if (half.size() != n * n || (!scales.empty() && scales.size() != a.count)) {
    refuse("a Gram matrix and its scales must have the shapes of their rows");
  }
  const double per_row = static_cast<double>(a.values.size) / static_cast<double>(a.count + 1) + 1;
  // Sums are kept short, for their rounding, but long enough to pay for adding them up.
  const size_t step = std::max<size_t>(
      480, static_cast<size_t>(2 * static_cast<double>(n * n) / (per_row * per_row)));
  const size_t lanes = std::min<size_t>(checked_threads(options), ceil_div(a.count, 4 * step));
  std::vector<std::vector<double>> totals(lanes);
  parallel_for(lanes, options.threads, [&](size_t lane) {
    SparseReader<double> reader(a, {}, 0);
    std::vector<double> sums(n * n);
    totals[lane].resize(lane > 0 ? n * n : 0);
    double* total = lane > 0 ? totals[lane].data() : half.data();
    for_each_aligned({a.count * lane / lanes, a.count * (lane + 1) / lanes}, step, [&](Range part) {
      for_each_aligned(part, reader.step(), [&](Range some) {
        checkpoint();
        const SparseRows<double> rows = reader.read(some);
        const double* own = scales.empty() ? nullptr : &scales[some.begin];
        rows.wide_columns ? add_pairs<std::int64_t>(rows, own, n, sums.data())
                          : add_pairs<std::int32_t>(rows, own, n, sums.data());
      });
      for (size_t i = 0; i < n * n; ++i) total[i] += std::exchange(sums[i], 0);
    });
  });
  for (const std::vector<double>& total : totals) {
    for (size_t i = 0; i < total.size(); ++i) half[i] += total[i];
  }
}

template <class T>
void write_rows(const DenseView& a, std::span<const T> offset, std::span<const T> scales,
                const OutputView& out, const Options& options) {
  check_shapes<T>({a, 0, offset, scales}, a.count(), a.width());
  check_output(out, a.count(), a.width());
  if (std::cmp_not_equal(out.entries.stride, size_of(out.dtype)) && a.width() > 1) {
    refuse("the rows to write must be contiguous");
  }
  const auto work = static_cast<double>(a.count() * a.width());
  parallel_pieces(
      a.count(), kMostRows, threads_worth(work, checked_threads(options)), [&](Range rows) {
        const DenseReader<T> reader(a, offset, 1);
        for_each_aligned(rows, reader.step(), [&](Range some) {
          const DenseRows<T> tile = reader.read(some);
          with_result_type(out, [&]<class Out>(Out) {
            for (size_t row = some.begin; row < some.end; ++row) {
              const T* from = tile.first + static_cast<ptrdiff_t>(row - some.begin) * tile.stride;
              const T scale = scales.empty() ? 1 : scales[row];
              Out* to = reinterpret_cast<Out*>(address(out, row));
              for (size_t i = 0; i < tile.width; ++i) to[i] = static_cast<Out>(from[i] * scale);
            }
          });
        });
      });
}

template void write_rows(const DenseView&, std::span<const float>, std::span<const float>,
                         const OutputView&, const Options&);
template void write_rows(const DenseView&, std::span<const double>, std::span<const double>,
                         const OutputView&, const Options&);
template void run(const Sweep<float>&, const Options&);
template void run(const Sweep<double>&, const Options&);

}  // namespace jlsketch
