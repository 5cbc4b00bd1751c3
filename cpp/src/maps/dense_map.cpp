#include "maps/dense_map.hpp"

#include "data/sparse.hpp"
#include "maps/draws.hpp"
#include "runtime/parallel.hpp"

namespace jlsketch {
namespace {

/// Beyond these many rows, even one strip of the adjoint would take over 16 MB.
constexpr size_t kTallestPanel = 1 << 18;

Range strips_of(Range outputs) {
  return {outputs.begin / kCellWidth, ceil_div(outputs.end, kCellWidth)};
}

/// The vectors and outputs of one task.
struct TaskShape {
  size_t vectors;
  size_t outputs;
};

/// Cuts a product into even tasks of at most `most`, whose sides are multiples of `unit`'s.
TaskShape shape_tasks(TaskShape whole, TaskShape most, TaskShape unit, unsigned threads) {
  size_t down = ceil_div(whole.vectors, most.vectors);
  size_t across = ceil_div(whole.outputs, most.outputs);
  if (down * across < size_t{8} * threads && down * across % threads != 0) {
    // Too few to even out by themselves. Cutting the longer side repeats the least work.
    const bool by_vectors = whole.vectors > whole.outputs || whole.outputs <= unit.outputs;
    size_t& cuts = by_vectors ? down : across;
    cuts = round_up(cuts, threads);
  }
  return {round_up(ceil_div(whole.vectors, down), unit.vectors),
          round_up(ceil_div(whole.outputs, across), unit.outputs)};
}

/// Calls visit(inputs from the job's start, their cells, is it the first tile, its scale) on each
/// tile of weights that leads to `outputs`.
template <class T, class Cell, class Weights, class Visit>
void for_each_tile(const Weights& weights, const DenseJob& job, Range outputs, const Visit& visit) {
  const Range inputs{job.start, job.start + job.x.width()};
  const Scratch<Cell> spare(weights.spare_cells(outputs));
  size_t done = 0;
  for_each_aligned(inputs, kDepth, [&](Range part) {
    if (++done % 32 == 0) checkpoint();
    visit(part.from(job.start), weights.tile(part, outputs, spare.data()), part.begin > job.start,
          static_cast<T>(part.end == inputs.end ? weights.scale() : 1));
  });
}

template <class T, class Cell, class Weights>
void multiply(const Weights& weights, const DenseJob& job, Range vectors, Range outputs) {
  const Window<T> y(job.y, {vectors, outputs, Line::vector, kCellWidth},
                    job.x.width() > kDepth ? Use::sums : Use::once);
  for_each_tile<T, Cell>(weights, job, outputs,
                         [&](Range inputs, Strips<const Cell> cells, bool accumulate, T scale) {
                           const InputTile<T> x(job.x, {vectors, inputs});
                           kernels<T>().products.template of<Cell>().multiply(
                               {x.data, x.stride, vectors.size(), inputs.size(), y.data, y.stride,
                                outputs.size(), accumulate, scale},
                               cells);
                         });
  job.deliver(y);
}

template <class T, class Weights>
void look_up(const Weights& weights, bool zeros, const DenseJob& job, Range vectors,
             Range outputs) {
  constexpr size_t kLine = kPerCacheLine<T>;
  const size_t round = inputs_per_round(zeros);
  const size_t groups = ceil_div(vectors.size(), kLine);
  const Scratch<T> sums(groups * outputs.size() * kLine);
  const Scratch<T> x(kDepth * kLine);
  const Scratch<uint64_t> codes(kDepth / round * round_up(outputs.size(), kCellWidth));
  for_each_tile<T, SignCell>(
      weights, job, outputs,
      [&](Range inputs, Strips<const SignCell> cells, bool accumulate, T scale) {
        kernel_set().encode(cells, zeros, inputs.size(), outputs.size(), codes.data());
        std::fill(x.data() + inputs.size() * kLine,
                  x.data() + round_up(inputs.size(), round) * kLine, 0);
        for (size_t group = 0; group < groups; ++group) {
          const Range members = vectors.piece(group, kLine);
          const Upcoming next =
              group + 1 < groups
                  ? upcoming(job.x, vectors.piece(group + 1, kLine), inputs)
                  : upcoming(job.x, vectors.piece(0, kLine), {inputs.end, inputs.end + kDepth});
          T* y = &sums[group * outputs.size() * kLine];
          load(job.x, Tile<T>{{members, inputs, Line::entry, kLine}, x.data(), kLine});
          kernels<T>().look_up({x.data(), kLine, kLine, inputs.size(), y, kLine, outputs.size(),
                                accumulate, scale, next},
                               zeros, codes.data());
          if (inputs.end < job.x.width()) continue;
          job.deliver(Tile<T>{{members, outputs, Line::entry, kLine}, y, kLine});
        }
      });
}

/// How many of a sign matrix's vectors go by look-up, the first ones, rather than by multiplying.
/// The two round differently, so this depends on sizes alone.
template <class T>
size_t vectors_to_look_up(TaskShape whole, size_t inputs, bool zeros, bool small) {
  // The cycles that one input costs.
  constexpr size_t kLine = kPerCacheLine<T>;
  const auto outputs = static_cast<double>(std::min<size_t>(whole.outputs, 512));
  const double multiplying = outputs / kLine * 0.6;
  const double padding = static_cast<double>(round_up(inputs, inputs_per_round(zeros)) + 12) /
                         static_cast<double>(inputs);
  const double group = 6 + padding * (zeros ? 11 + 0.3 * outputs : 8 + 0.17 * outputs);
  const double encoding = outputs / 12;

  const size_t rest = whole.vectors % kLine;
  // A second pass would have to generate a large matrix again.
  const size_t taken = small && static_cast<double>(rest) * multiplying < group
                           ? whole.vectors - rest
                           : whole.vectors;
  const double cost = encoding + group * static_cast<double>(ceil_div(taken, kLine));
  return cost < multiplying * static_cast<double>(taken) ? taken : 0;
}

}  // namespace

/// The matrix or its transpose, as tiles from inputs to outputs. A table holds every tile of
/// kDepth inputs in turn, each as all its strips.
template <class Cell>
class DenseMap<Cell>::Weights {
 public:
  Weights(const DenseMap& map, Direction direction)
      : map_(map),
        forward_(direction == Direction::forward),
        inputs_(forward_ ? map.d : map.k),
        strips_(ceil_div(forward_ ? map.k : map.d, kCellWidth)),
        stride_(std::min(kDepth, inputs_)),
        table_(map.tables_[forward_ ? 0 : 1].find()) {}

  [[nodiscard]] double bytes() const {
    return static_cast<double>(ceil_div(inputs_, kDepth)) * static_cast<double>(strips_) *
           static_cast<double>(stride_ * sizeof(Cell));
  }

  void keep_if_small(unsigned threads) {
    const size_t tiles = ceil_div(inputs_, kDepth);
    table_ = map_.tables_[forward_ ? 0 : 1].find_or_build(map_.budget_, bytes(), [&] {
      Buffer table(static_cast<size_t>(bytes()) + kCellWidth * sizeof(Cell));
      parallel_for(tiles, threads_worth(bytes() / 4, threads), [&](size_t tile) {
        generate(Range{0, inputs_}.piece(tile, kDepth), {0, strips_ * kCellWidth},
                 {table.as<Cell>() + tile * strips_ * stride_, stride_});
      });
      return table;
    });
  }

  [[nodiscard]] bool kept() const { return table_ != nullptr; }
  [[nodiscard]] double scale() const { return map_.scale_; }
  [[nodiscard]] size_t spare_cells(Range outputs) const {
    return kept() ? 0 : strips_of(outputs).size() * stride_ + kCellWidth;
  }

  /// From the table.
  [[nodiscard]] Strips<const Cell> find(uint64_t input, size_t output) const {
    const size_t strip = input / kDepth * strips_ + output / kCellWidth;
    return {table_->as<Cell>() + strip * stride_ + input % kDepth, stride_};
  }

  /// The inputs lie in one tile, and the outputs start on a strip.
  [[nodiscard]] Strips<const Cell> tile(Range inputs, Range outputs, Cell* spare) const {
    if (kept()) return find(inputs.begin, outputs.begin);
    generate(inputs, outputs, {spare, stride_});
    return {spare, stride_};
  }

  /// Each strip runs over to a multiple of 16 cells, and the next one writes over the excess.
  void generate(Range inputs, Range outputs, Strips<Cell> cells) const {
    const CellKernels<Cell>& kernel = kernel_set().cells.of<Cell>();
    Columns columns;
    if (forward_) {
      set_columns(columns, inputs);
      return kernel.generate(map_.distribution_, columns, strips_of(outputs), cells);
    }
    constexpr size_t kPiece = 64;
    const Range rows = strips_of(inputs);
    const Scratch<Cell> drawn(rows.size() * kPiece);
    for_each_aligned(outputs, kPiece, [&](Range piece) {
      set_columns(columns, piece);
      kernel.generate(map_.distribution_, columns, rows, {drawn.data(), kPiece});
      for (size_t at = 0; at < piece.size(); at += kCellWidth) {
        Cell* strip = cells.cells + (piece.begin + at - outputs.begin) / kCellWidth * cells.stride;
        for (size_t row = 0; row < rows.size(); ++row) {
          kernel.transpose(&drawn[row * kPiece + at], strip + row * kCellWidth);
        }
      }
    });
  }

 private:
  const DenseMap& map_;
  bool forward_;
  size_t inputs_;
  size_t strips_;
  size_t stride_;
  const Buffer* table_;
};

template <class Cell>
void DenseMap<Cell>::apply(Direction direction, const DenseJob& job) const {
  const TaskShape whole{job.x.count(), job.y.width()};
  Weights weights(*this, direction);
  // A share does not pay for the whole table.
  if (direction == Direction::adjoint || job.x.width() == d) weights.keep_if_small(job.threads);

  const double positions = static_cast<double>(job.x.width()) * static_cast<double>(whole.outputs);
  const double cycles_each =
      static_cast<double>(whole.vectors + 3) / 32 + (weights.kept() ? 0 : 0.5);
  const unsigned threads = threads_worth(positions * cycles_each, job.threads);

  with_result_type(job.y, [&]<class T>(T) {
    const auto in_tasks = [&](Range vectors, size_t unit, const auto& product) {
      if (vectors.size() == 0) return;
      // Taller tasks spread the cost of generating over more vectors.
      const TaskShape most{(weights.kept() ? 1024 : 4096) / sizeof(T),
                           vectors.size() < 4 ? size_t{4096} : size_t{512}};
      // Whole panels of outputs, so that the cuts cannot change the order of a sum.
      const TaskShape task =
          shape_tasks({vectors.size(), whole.outputs}, most, {unit, 64}, threads);
      const size_t across = ceil_div(whole.outputs, task.outputs);
      parallel_for(ceil_div(vectors.size(), task.vectors) * across, threads, [&](size_t index) {
        product(vectors.piece(index / across, task.vectors),
                Range{0, whole.outputs}.piece(index % across, task.outputs));
      });
    };
    size_t looked_up = 0;
    if constexpr (std::is_same_v<Cell, SignCell>) {
      const bool zeros = distribution_.threshold > 0;
      looked_up = vectors_to_look_up<T>(whole, job.x.width(), zeros,
                                        2 * weights.bytes() <= Budget::kDefault);
      in_tasks({0, looked_up}, kPerCacheLine<T>, [&](Range vectors, Range outputs) {
        look_up<T>(weights, zeros, job, vectors, outputs);
      });
    }
    in_tasks({looked_up, whole.vectors}, 6, [&](Range vectors, Range outputs) {
      multiply<T, Cell>(weights, job, vectors, outputs);
    });
  });
}

template <class Cell>
void DenseMap<Cell>::apply_sparse(Direction direction, const SparseJob& job) const {
  if (direction == Direction::forward) return ColumnMap::apply_sparse(direction, job);
  // Fuller input is quicker as dense tiles.
  const auto entries = static_cast<double>(job.x.values.size);
  if (8 * entries > static_cast<double>(job.x.count + 8) * static_cast<double>(k) ||
      k > kTallestPanel) {
    return apply_as_dense(direction, job);
  }
  Weights weights(*this, direction);
  weights.keep_if_small(job.threads);
  if (weights.kept()) return add_all_columns(direction, job);
  with_result_type(job.y, [&]<class T>(T) { adjoint_by_panels<T>(job); });
}

/// Generates every row for a few outputs at a time, and sums as it would from the table.
template <class Cell>
template <class T>
void DenseMap<Cell>::adjoint_by_panels(const SparseJob& job) const {
  const Weights weights(*this, Direction::adjoint);
  const size_t stride = round_up(k, kCellWidth) | kCellWidth;
  const size_t width = std::clamp<size_t>((2 << 20) / (stride * sizeof(Cell)), 1, 32) * kCellWidth;
  parallel_pieces(d, width, job.threads, [&](Range outputs) {
    const Scratch<Cell> panel(strips_of(outputs).size() * stride + kCellWidth);
    for_each_aligned({0, k}, kDepth, [&](Range inputs) {
      weights.generate(inputs, outputs, {&panel[inputs.begin], stride});
    });
    const size_t band = band_length(job.x, vectors_in<T>(2 << 20, width), 8);
    for_each_aligned({0, job.x.count}, band, [&](Range vectors) {
      const Window<T> y(job.y, {vectors, outputs, Line::vector, kCellWidth});
      y.clear();
      read_entries<T>(job.x, vectors, [&](std::span<Entry<T>> entries) {
        std::array<const Cell*, kEntryChunk> cells;
        for (size_t i = 0; i < entries.size(); ++i) {
          entries[i].value *= static_cast<T>(scale_);
          cells[i] = &panel[entries[i].feature];
        }
        kernels<T>().products.template of<Cell>().add_columns(
            entries.data(), cells.data(), entries.size(), stride, y.data, y.stride, outputs.size());
      });
      job.deliver(y);
      checkpoint();
    });
  });
}

template <class Cell>
void DenseMap<Cell>::prepare(const SparseJob& job) const {
  // Without a table, the cost stays in proportion to the entries.
  if (job.one_off || 1024 * static_cast<double>(job.x.values.size) < static_cast<double>(d)) return;
  Weights(*this, Direction::forward).keep_if_small(job.threads);
}

template <class Cell>
double DenseMap<Cell>::cycles_per_column(Direction direction) const {
  const auto outputs = static_cast<double>(direction == Direction::forward ? k : d);
  return 8 + outputs / (Weights(*this, direction).kept() ? 12 : 2);
}

template <class Cell>
template <class T>
void DenseMap<Cell>::add_typed_columns(Direction direction, std::span<Entry<T>> entries,
                                       uint64_t start, const Tile<T>& y) const {
  const auto add = kernels<T>().products.template of<Cell>().add_columns;
  const Weights weights(*this, direction);
  const size_t width = y.shape.length();
  for (Entry<T>& entry : entries) entry.value *= static_cast<T>(scale_);
  std::array<const Cell*, kEntryChunk> cells;
  if (width > 4096) checkpoint();
  if (weights.kept()) {
    for (size_t i = 0; i < entries.size(); ++i) {
      cells[i] = weights.find(start + entries[i].feature, 0).cells;
    }
    return add(entries.data(), cells.data(), entries.size(), weights.find(0, 0).stride, y.data,
               y.stride, width);
  }

  constexpr size_t kOutputs = 128;
  constexpr size_t kStride = kEntryChunk + kCellWidth;
  const Scratch<Cell> drawn(kOutputs / kCellWidth * kStride);
  Columns columns;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (i == 0 || entries[i].feature != entries[i - 1].feature) {
      set_column(columns, columns.count++, start + entries[i].feature);
    }
    cells[i] = &drawn[columns.count - 1];
  }
  for_each_aligned({0, k}, kOutputs, [&](Range outputs) {
    if (outputs.end % (512 * kOutputs) == 0) checkpoint();
    kernel_set().cells.of<Cell>().generate(distribution_, columns, strips_of(outputs),
                                           {drawn.data(), kStride});
    add(entries.data(), cells.data(), entries.size(), kStride, y.data + outputs.begin, y.stride,
        outputs.size());
  });
}

template <class Cell>
void DenseMap<Cell>::add_columns(Direction direction, std::span<Entry<float>> entries,
                                 uint64_t start, const Tile<float>& y) const {
  add_typed_columns(direction, entries, start, y);
}

template <class Cell>
void DenseMap<Cell>::add_columns(Direction direction, std::span<Entry<double>> entries,
                                 uint64_t start, const Tile<double>& y) const {
  add_typed_columns(direction, entries, start, y);
}

template class DenseMap<NormalCell>;
template class DenseMap<SignCell>;

}  // namespace jlsketch
