#include "maps/dense_map.hpp"

#include "data/sparse.hpp"
#include "maps/draws.hpp"
#include "runtime/parallel.hpp"

namespace jlsketch {
namespace {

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
  for_each_aligned(inputs, Cell::kDepth, [&](Range part) {
    if (++done % 32 == 0) checkpoint();
    visit(part.from(job.start), weights.tile(part, outputs, spare.data()), part.begin > job.start,
          static_cast<T>(part.end == inputs.end ? weights.scale() : 1));
  });
}

template <class T, class Cell, class Weights>
void multiply(const Weights& weights, const DenseJob& job, Range vectors, Range outputs) {
  const Window<T> y(job.y, {vectors, outputs, Line::vector, kCellWidth});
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

template <class T, class Cell, class Weights>
void look_up(const Weights& weights, const DenseJob& job, Range vectors, Range outputs) {
  constexpr size_t kLine = kLookupVectors<T>;
  const size_t groups = ceil_div(vectors.size(), kLine);
  const Scratch<T> sums(groups * outputs.size() * kLine);
  const Scratch<T> x(Cell::kDepth * kLine);
  const Scratch<uint32_t> codes(Cell::kDepth / kInputsPerCode<Cell> *
                                round_up(outputs.size(), kCellWidth));
  for_each_tile<T, Cell>(
      weights, job, outputs, [&](Range inputs, Strips<const Cell> cells, bool accumulate, T scale) {
        kernel_set().cells.of<Cell>().encode(cells, inputs.size(), outputs.size(), codes.data());
        std::fill(x.data() + inputs.size() * kLine,
                  x.data() + round_up(inputs.size(), kInputsPerCode<Cell>) * kLine, 0);
        for (size_t group = 0; group < groups; ++group) {
          const Range members = vectors.piece(group, kLine);
          T* y = &sums[group * outputs.size() * kLine];
          load(job.x, Tile<T>{{members, inputs, Line::entry, kLine}, x.data(), kLine});
          kernels<T>().products.template of<Cell>().look_up(
              {x.data(), kLine, kLine, inputs.size(), y, kLine, outputs.size(), accumulate, scale},
              codes.data());
          if (inputs.end < job.x.width()) continue;
          job.deliver(Tile<T>{{members, outputs, Line::entry}, y, kLine});
        }
      });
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
        stride_(std::min(Cell::kDepth, round_up(inputs_, kCellWidth))),
        table_(map.tables_[forward_ ? 0 : 1].find()) {}

  void keep_if_small(unsigned threads) {
    const size_t tiles = ceil_div(inputs_, Cell::kDepth);
    const double bytes = static_cast<double>(tiles) * static_cast<double>(strips_) *
                         static_cast<double>(stride_ * sizeof(Cell));
    table_ = map_.tables_[forward_ ? 0 : 1].find_or_build(map_.budget_, bytes, [&] {
      Buffer table(static_cast<size_t>(bytes));
      parallel_for(tiles, threads_worth(bytes / 4, threads), [&](size_t tile) {
        generate(Range{0, inputs_}.piece(tile, Cell::kDepth), {0, strips_ * kCellWidth},
                 table.as<Cell>() + tile * strips_ * stride_);
      });
      return table;
    });
  }

  [[nodiscard]] bool kept() const { return table_ != nullptr; }
  [[nodiscard]] double scale() const { return map_.scale_; }
  [[nodiscard]] size_t spare_cells(Range outputs) const {
    return kept() ? 0 : strips_of(outputs).size() * stride_;
  }

  /// From the table.
  [[nodiscard]] Strips<const Cell> find(uint64_t input, size_t output) const {
    const size_t strip = input / Cell::kDepth * strips_ + output / kCellWidth;
    return {table_->as<Cell>() + strip * stride_ + input % Cell::kDepth, stride_};
  }

  /// The inputs lie in one tile, and the outputs start on a strip.
  [[nodiscard]] Strips<const Cell> tile(Range inputs, Range outputs, Cell* spare) const {
    if (kept()) return find(inputs.begin, outputs.begin);
    generate(inputs, outputs, spare);
    return {spare, stride_};
  }

 private:
  void generate(Range inputs, Range outputs, Cell* cells) const {
    const CellKernels<Cell>& kernel = kernel_set().cells.of<Cell>();
    Columns columns;
    if (forward_) {
      set_columns(columns, inputs);
      return kernel.generate(map_.stream_, map_.threshold_, columns, strips_of(outputs),
                             {cells, stride_});
    }
    constexpr size_t kPiece = 64;
    const Range rows = strips_of(inputs);
    const Scratch<Cell> drawn(rows.size() * kPiece);
    for_each_aligned(outputs, kPiece, [&](Range piece) {
      set_columns(columns, piece);
      kernel.generate(map_.stream_, map_.threshold_, columns, rows, {drawn.data(), kPiece});
      for (size_t at = 0; at < piece.size(); at += kCellWidth) {
        Cell* strip = cells + (piece.begin + at - outputs.begin) / kCellWidth * stride_;
        for (size_t row = 0; row < rows.size(); ++row) {
          kernel.transpose(&drawn[row * kPiece + at], strip + row * kCellWidth);
        }
      }
    });
  }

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
    // Tables of sums pay once most lanes are full, and enough outputs use each.
    const bool by_look_up = SignedCell<Cell> && whole.vectors >= kLookupVectors<T> / 2 &&
                            whole.outputs >= 48 && job.x.width() >= 32;
    // Taller tasks spread the cost of generating over more vectors.
    const size_t tallest = (weights.kept() ? 1024 : 4096) / sizeof(T);
    const TaskShape task =
        shape_tasks(whole, {tallest, whole.vectors < 4 ? size_t{4096} : size_t{512}},
                    {by_look_up ? kLookupVectors<T> : 6, 64}, threads);
    const size_t across = ceil_div(whole.outputs, task.outputs);
    parallel_for(ceil_div(whole.vectors, task.vectors) * across, threads, [&](size_t index) {
      const Range vectors = Range{0, whole.vectors}.piece(index / across, task.vectors);
      const Range outputs = Range{0, whole.outputs}.piece(index % across, task.outputs);
      if constexpr (SignedCell<Cell>) {
        if (by_look_up) return look_up<T, Cell>(weights, job, vectors, outputs);
      }
      multiply<T, Cell>(weights, job, vectors, outputs);
    });
  });
}

template <class Cell>
void DenseMap<Cell>::expect_columns(size_t count, unsigned threads) const {
  if (count > d) Weights(*this, Direction::forward).keep_if_small(threads);
}

template <class Cell>
template <class T>
void DenseMap<Cell>::add_typed_columns(std::span<Entry<T>> entries, uint64_t start,
                                       const Tile<T>& y) const {
  const auto add = kernels<T>().products.template of<Cell>().add_columns;
  const Weights weights(*this, Direction::forward);
  for (Entry<T>& entry : entries) entry.value *= static_cast<T>(scale_);
  std::array<const Cell*, kEntryChunk> cells{};
  if (k > 4096) checkpoint();
  if (weights.kept()) {
    for (size_t i = 0; i < entries.size(); ++i) {
      cells[i] = weights.find(start + entries[i].feature, 0).cells;
    }
    return add(entries.data(), cells.data(), entries.size(), weights.find(0, 0).stride, y.data,
               y.stride, k);
  }

  constexpr size_t kOutputs = 128;
  constexpr size_t kStride = kEntryChunk + kCellWidth;
  const Scratch<Cell> drawn(kOutputs / kCellWidth * kStride);
  Columns columns;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (i == 0 || entries[i].feature != entries[i - 1].feature) {
      append_column(columns, start + entries[i].feature);
    }
    cells[i] = &drawn[columns.count - 1];
  }
  for_each_aligned({0, k}, kOutputs, [&](Range outputs) {
    if (outputs.end % (512 * kOutputs) == 0) checkpoint();
    kernel_set().cells.of<Cell>().generate(stream_, threshold_, columns, strips_of(outputs),
                                           {drawn.data(), kStride});
    add(entries.data(), cells.data(), entries.size(), kStride, y.data + outputs.begin, y.stride,
        outputs.size());
  });
}

template <class Cell>
void DenseMap<Cell>::add_columns(std::span<Entry<float>> entries, uint64_t start,
                                 const Tile<float>& y) const {
  add_typed_columns(entries, start, y);
}

template <class Cell>
void DenseMap<Cell>::add_columns(std::span<Entry<double>> entries, uint64_t start,
                                 const Tile<double>& y) const {
  add_typed_columns(entries, start, y);
}

template class DenseMap<NormalCell>;
template class DenseMap<SignCell>;
template class DenseMap<TernaryCell>;

}  // namespace jlsketch
