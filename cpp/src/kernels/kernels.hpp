// What the SIMD kernels offer the rest of the core: plain arguments and a table of functions.
// Strides count elements unless they say otherwise.
#pragma once

#include <array>
#include <type_traits>

#include "common.hpp"
#include "jlsketch/views.hpp"

namespace jlsketch {

/// Lines of memory that a kernel fetches while it computes, for the call after it.
struct Upcoming {
  std::uintptr_t first = 0;
  ptrdiff_t stride = 0;  ///< In bytes.
  size_t lines = 0;
  size_t bytes = 0;  ///< Of each line.
};

// Random numbers. docs/format.md defines every draw.

/// Names one sequence of 32-bit words for each column.
struct Stream {
  uint64_t seed;
  uint32_t tag;
};

/// Kernels generate many columns at a time, one in each lane.
inline constexpr size_t kMostColumns = 320;
using ColumnWords = std::array<uint32_t, kMostColumns>;

struct Columns {
  alignas(64) ColumnWords low{};
  alignas(64) ColumnWords high{};
  size_t count = 0;
};

/// Words 4g .. 4g + 3 of each column's sequence.
struct WordGroup {
  alignas(64) std::array<ColumnWords, 4> word;
};

/// `sequence` writes whole multiples of this many words.
inline constexpr size_t kSequenceChunk = 64;

// Walsh-Hadamard transforms.

/// Transforms of up to this many bytes are done in the L1 cache by one kernel call.
inline constexpr size_t kLeafBytes = 16 << 10;

/// Negates some elements of an array. At most one of the two is set.
template <class T>
struct Signs {
  const std::uint8_t* bits = nullptr;  ///< Bit i negates element i.
  const T* lines = nullptr;  ///< For interleaved vectors: a signed zero for each line of them.
};

/// Stages first .. last - 1 on consecutive blocks of 2^last elements. Stage s replaces each pair
/// (a, b) that lies 2^s apart with (a + b, a - b).
template <class T>
struct Butterflies {
  const T* x;
  T* y;  ///< May be x.
  size_t length;
  unsigned last;
  unsigned first = 0;
  size_t valid = length;     ///< x ends here. The rest counts as zeros of either sign.
  Signs<T> signs{};          ///< Of x. Lines are 2^first long.
  T scale = 1;               ///< Multiplies the result.
  std::uintptr_t ahead = 0;  ///< Memory to fetch meanwhile. It need not exist.
  size_t ahead_bytes = 0;
};

/// The same job on `length` elements from `at`, a multiple of 8.
template <class T>
static inline Butterflies<T> part_of(Butterflies<T> job, size_t at, size_t length) {
  job.x += std::min(at, job.valid);
  job.y += at;
  job.valid = std::min(length, job.valid - std::min(at, job.valid));
  job.length = length;
  if (job.signs.bits != nullptr) job.signs.bits += at / 8;
  if (job.signs.lines != nullptr) job.signs.lines += at >> job.first;
  const size_t fetched = std::min(at * sizeof(T), job.ahead_bytes);
  job.ahead += fetched;
  job.ahead_bytes = std::min(length * sizeof(T), job.ahead_bytes - fetched);
  return job;
}

/// Up to kMostStagesAcross stages across 2^stages rows, then a scale. y may be x.
template <class T>
struct RowButterflies {
  const T* x;
  ptrdiff_t x_stride;
  T* y;
  ptrdiff_t y_stride;
  size_t width;
  unsigned stages;
  T scale = 1;
};
inline constexpr unsigned kMostStagesAcross = 3;

// Dense matrices. A cell holds the unscaled weights from one input to 16 outputs, and a strip the
// cells of consecutive inputs.

inline constexpr size_t kCellWidth = 16;

/// The inputs of a tile: a multiple of 16, for transposing, and of what one round of look-ups
/// covers, and no power of two, whose strides collide in cache.
inline constexpr size_t kDepth = 240;

struct NormalCell {
  alignas(64) std::array<float, kCellWidth> weights;
};

/// Two bits a weight: 00 is 0, 01 is +1 and 11 is -1.
struct SignCell {
  uint32_t fields;
};

/// How a matrix's weights are drawn.
struct Distribution {
  Stream stream;
  uint32_t threshold = 0;  ///< If set, signs are non-zero with probability threshold / 2^31.
};

template <class Cell>
struct Strips {
  Cell* cells;
  size_t stride;
};

/// y = (x w + y) * scale, or without the old y. y's rows are padded to whole cells.
template <class T>
struct Product {
  const T* x;
  ptrdiff_t x_stride;
  size_t rows;
  size_t depth;
  T* y;
  ptrdiff_t y_stride;
  size_t outputs;
  bool accumulate;
  T scale;
  Upcoming upcoming{};
};

/// The inputs that one round of look-ups covers, in a sign matrix with or without zeros.
constexpr size_t inputs_per_round(bool zeros) { return zeros ? 30 : 60; }

/// One stored value of a sparse batch. `vector` counts from the start of the band being read.
template <class T>
struct Entry {
  uint64_t feature;
  uint32_t vector;
  T value;
};

// Sparse matrices.

/// Column columns[c] has the non-zeros targets[t * count + c], for t < depth. A target is twice the
/// row, plus one if it is negative.
struct Nonzeros {
  const uint32_t* columns;
  const uint32_t* targets;
  size_t count;
  size_t depth;
};

/// k rows cut into s blocks whose sizes differ by at most one, and the bits that pick a row in one.
struct RowBlocks {
  uint32_t count;
  uint32_t short_size;
  uint32_t long_count;
  unsigned draw_bits;  ///< 16, 32 or 64
};

/// Adds lines of x, each times +-scale, to lines of y.
template <class T>
struct Routing {
  const T* x;
  ptrdiff_t x_stride;
  T* y;
  ptrdiff_t y_stride;
  size_t width;  ///< To scatter: 1, one or two cache lines, or anything longer.
  T scale;
  Upcoming upcoming{};
};

// Codes. docs/format.md defines them.

/// Codes are made up to this many rows at a time, one in each lane.
inline constexpr size_t kRowsRounded = kPerCacheLine<float>;

/// The sums over 32 coordinates r of each row, which are rounded to y.
struct WordSums {
  alignas(64) std::array<float, kRowsRounded> sizes;  ///< |r|
  std::array<float, kRowsRounded> products;           ///< r y, above one bit
  std::array<float, kRowsRounded> squares;            ///< y y, above one bit
};

struct Rounding {
  const float* lines;     ///< Each holds one coordinate of the interleaved rows.
  const uint32_t* order;  ///< The lines to round.
  size_t count;
  unsigned bits;
  const float* inverse_steps;  ///< One for each row.
  uint32_t* words;             ///< [word][plane][row]
  WordSums* sums;              ///< [word]
};

// Search.

/// scores[q * stride + r] for every query and row: the squared distance, or minus the inner
/// product. A pair gets the same bits whatever is scored beside it.
template <class T>
struct Scoring {
  const T* const* queries;
  size_t query_count;
  const T* const* rows;
  size_t row_count;  ///< At most kMostScored.
  size_t width;      ///< At least a cache line.
  bool products;
  T* scores;
  size_t stride;        ///< At least row_count, rounded up to a multiple of 16.
  Upcoming upcoming{};  ///< Only its first line is fetched.
  bool halves = false;  ///< For float: the rows really hold float16.
};
inline constexpr size_t kMostScored = 256;

/// Signs are scanned in blocks of rows, and in sections of coordinates. One section of one block is
/// a cache line for each of its 8 bytes, in which the block's rows lie side by side.
inline constexpr size_t kBlockRows = kCacheLine;
inline constexpr size_t kSectionSigns = 64;
inline constexpr size_t kSectionBytes = kSectionSigns / 8 * kBlockRows;
/// A query has a table of 16 penalties for every four signs. The 16 of a section add up in a byte.
inline constexpr size_t kSectionTableBytes = kSectionSigns / 4 * 16;
inline constexpr int kMostPenalty = 15;
inline constexpr size_t kRunBlocks = 64;
inline constexpr size_t kQueriesScanned = 4;

/// Those of a block's even rows, and then those of its odd rows, which are summed apart.
struct BlockPenalties {
  alignas(64) std::array<std::int16_t, kBlockRows> of;

  static constexpr size_t index_of(size_t row) { return row / 2 + row % 2 * (kBlockRows / 2); }
  static constexpr size_t row_at(size_t index) {
    return index % (kBlockRows / 2) * 2 + index / (kBlockRows / 2);
  }
};

using BlockValues = std::array<float, kRunBlocks>;

/// Up to kRunBlocks blocks, and the extremes of each. search/sign_filter.cpp has the formulas.
struct SignRun {
  const std::uint8_t* signs;  ///< [section][block]
  size_t blocks;
  const BlockValues* least_base;
  const BlockValues* inverse_norm;
  const BlockValues* least_alignments;  ///< [stage]
  const void* details;                  ///< 16 bytes for each place, fetched for each hit.
  const uint64_t* allowed = nullptr;    ///< A bit for each place that may be a hit.
};

/// A query's figures for the test that ends a stage of the scan.
struct SignStage {
  size_t sections;  ///< From the first on.
  float row_variance;
  float table_variance;
  float best_penalty;
  float penalty_slope;
};

struct SignHit {
  std::uint16_t place;  ///< In the run.
  std::int16_t penalty;
};

struct SignQuery {
  const std::uint8_t* tables;
  const SignStage* stages;
  /// A row is within the threshold only from the cosine (least_base + shift) inverse_norm gain up.
  float shift;
  float gain;
  SignHit* hits = nullptr;  ///< Room for every row of the run.
  size_t hit_count = 0;
};

/// The most that a row of each block may be penalised, and stay in the running.
using BlockLimits = std::array<std::int16_t, kRunBlocks>;

// Distortion.

/// Figures of consecutive points. Each array can be read for a cache line past its end.
struct PointTerms {
  const double* squares;  ///< Of its length before the map.
  const double* gains;    ///< What the map adds to that.
  const double* inverse_lengths;
  const double* reaches;  ///< A pair of it that is nearer than this is noted.
};

/// The squared distances from one point to some others, before and after a map.
struct PairLine {
  const double* before;
  const double* after;
  size_t count;
  PointTerms own;
  PointTerms others;
  double zero;  ///< Pairs no farther apart are duplicates. They are noted, and have the ratio NaN.
  double low;   ///< Ratios outside low .. high are noted.
  double high;
  double* ratios;   ///< Written in whole cache lines.
  uint32_t* noted;  ///< Their places.
};

struct PairSums {
  double deviations = 0;  ///< Of the ratios from 1.
  double squares = 0;
  double products = 0;  ///< The number of inner products measured.
  double product_squares = 0;
  double worst_product = 0;
};

// Products of a matrix's rows with a panel: vectors side by side, one or a cache line of them.

template <class T>
struct DenseRows {
  const T* first;
  ptrdiff_t stride;
  size_t count;
  size_t width;
  ptrdiff_t ahead = 0;  ///< The bytes to the rows that come next, which are fetched meanwhile.
};

template <class T>
struct SparseRows {
  const size_t* starts;  ///< One more than `count`. They count from `values` and `columns`.
  size_t count;
  const T* values;
  const void* columns;
  bool wide_columns;  ///< Whether those have 64 bits, or 32.
};

template <class T, class Rows>
struct PanelKernels {
  /// y += rows v.
  void (*forward)(const Rows&, size_t panel_width, const T* v, T* y);
  /// z += the transpose of the rows times y.
  void (*backward)(const Rows&, size_t panel_width, const T* y, T* z);
};

template <class Cell>
struct CellKernels {
  /// Generates `strips` of the given columns, padded to a multiple of 16 columns.
  void (*generate)(const Distribution&, const Columns&, Range strips, Strips<Cell>);
  /// Transposes the 16 x 16 weights in 16 cells.
  void (*transpose)(const Cell* from, Cell* to);
};

template <class T, class Cell>
struct ProductKernels {
  void (*multiply)(const Product<T>&, Strips<const Cell>);
  /// Adds each entry's value times the column that starts at cells[i] to its vector's row of y.
  void (*add_columns)(const Entry<T>*, const Cell* const* cells, size_t count, size_t strip_stride,
                      T* y, ptrdiff_t y_stride, size_t outputs);
};

/// One `Of<Cell>` for each kind of cell.
template <template <class> class Of>
struct PerCell : Of<NormalCell>, Of<SignCell> {
  template <class Cell>
  [[nodiscard]] const Of<Cell>& of() const {
    return *this;
  }
};

template <class T>
struct Kernels {
  template <class Cell>
  using Products = ProductKernels<T, Cell>;

  /// How many vectors are interleaved, so that a line holds one entry of each.
  size_t interleaved;

  /// Converts vectors that have no outer axes, at any strides on both sides.
  void (*copy)(const DenseView&, T* y, ptrdiff_t vector_stride, ptrdiff_t entry_stride);
  /// Whether every |x[i]| <= limit, which NaN is not.
  bool (*within)(const T* x, size_t count, T limit);
  /// y[i] = +-x[i] * scale.
  void (*flip)(const T* x, T* y, size_t count, Signs<T>, T scale);
  /// (a, b) = (+-a + b, +-a - b) * scale or, transposed, (+-(a + b), a - b) * scale.
  void (*fold)(T* a, T* b, size_t count, Signs<T>, T scale, bool transposed);
  /// y[i] = x[i] * factors[i].
  void (*multiply)(const T* x, const T* factors, T* y, size_t count);
  /// y[i] = x[i] / divisor.
  void (*divide)(const T* x, T divisor, T* y, size_t count);
  /// The sum of a[i] * b[i], in the order that docs/format.md defines.
  T (*dot)(const T* a, const T* b, size_t count);
  /// y[i] = (y[i] +- x[picks[i]]) * scale, or with 0 for the old y[i]. `signs` may be null.
  void (*sample)(const T* x, const uint32_t* picks, size_t count, const std::uint8_t* signs, T* y,
                 bool accumulate, T scale);
  void (*butterflies)(const Butterflies<T>&);  ///< Blocks of at most kLeafBytes.
  void (*row_butterflies)(const RowButterflies<T>&);
  /// Routes from each non-zero's column to its row or, transposed, from its row to its column.
  void (*scatter)(const Routing<T>&, Nonzeros, bool transposed);
  /// Routes by sums in registers. `bundles` is a sequence of: a length, a count, and that many
  /// times a line of y followed by `length` sources, each twice a line of x plus its sign bit. At a
  /// width of 1, x must hold each number and then its negative, both scaled already.
  void (*gather)(const Routing<T>&, const uint32_t* bundles, const uint32_t* end);
  /// `multiply` by a sign matrix, for a cache line of vectors: x and y are transposed, and x is
  /// padded with zeros to whole rounds.
  void (*look_up)(const Product<T>&, bool zeros, const uint64_t* codes);
  /// y[i] = x[i] - centre[i], rounded to float. Returns y's `dot` with itself and with `direction`.
  std::array<float, 2> (*centre)(const T* x, const T* centre, const float* direction, float* y,
                                 size_t count);
  void (*score)(const Scoring<T>&);
  /// Turns squares into their inverse roots, or else multiplies them by `factor`. One that may have
  /// overflowed or lost terms becomes NaN. It works on whole vectors.
  void (*square_terms)(T* squares, size_t count, bool invert, T factor);
  /// Lists the places of the scores that are not above `limit`, and counts them.
  size_t (*select)(const T* scores, size_t count, T limit, uint32_t* places);
  /// Gives `scale` times the cosines and sines of the angles of x[i] * rate + phase turns.
  void (*waves)(const T* x, size_t count, T rate, T phase, T scale, T* cosines, T* sines);
  PanelKernels<T, DenseRows<T>> dense_panels;
  PanelKernels<T, SparseRows<T>> sparse_panels;
  PerCell<Products> products;
};

struct KernelSet {
  const char* isa;
  void (*words)(Stream, const Columns&, uint32_t group, WordGroup&);
  /// Words 4 * first_group onwards of one column's sequence.
  void (*sequence)(Stream, uint64_t column, uint32_t first_group, size_t count, uint32_t* words);
  /// The targets of `blocks`, with 16 spare elements after them. The range starts on a word group.
  void (*block_targets)(Stream, const Columns&, const RowBlocks&, Range blocks, uint32_t* targets);
  /// Writes codes[round][output], the table entries that `look_up` adds to each output.
  void (*encode)(Strips<const SignCell>, bool zeros, size_t depth, size_t outputs, uint64_t* codes);
  /// Starts to fetch memory into the cache.
  void (*fetch)(std::uintptr_t first, size_t bytes);
  void (*round)(const Rounding&);
  /// The odd integers y of a code's first `count` coordinates, a multiple of 16.
  void (*unpack)(const std::uint8_t* planes, size_t plane_bytes, unsigned bits, size_t count,
                 float* y);
  /// From the cosines `found` between codes and a query, the rows' own: estimated, and at most. It
  /// reads and writes whole cache lines.
  void (*largest_cosines)(const float* found, const float* alignments, size_t count,
                          float row_variance, float table_variance, float* estimates,
                          float* largest);
  /// For each group of four coordinates, what each of the 16 patterns of signs costs: the sizes
  /// of those that it gets wrong, times `per_size`, rounded and capped.
  void (*penalty_tables)(const float* query, size_t groups, float per_size, std::uint8_t* tables);
  void (*block_limits)(const SignRun&, const SignQuery&, size_t stage, BlockLimits&);
  /// Adds the penalties of some sections to those of each block, and finds each block's least.
  void (*add_penalties)(const SignRun&, Range sections, const std::uint8_t* tables, BlockPenalties*,
                        BlockLimits& least);
  /// Finds the rows that pass a stage, from penalties that have been added up to it.
  void (*select_signs)(const SignRun&, size_t stage, const BlockPenalties*, SignQuery&);
  /// For up to kQueriesScanned queries, finds the rows that pass the last of these stages. A block
  /// is given up as soon as none of its rows passes one.
  void (*scan_signs)(const SignRun&, Range stages, SignQuery* queries, size_t count);
  /// Adds a line of pairs to the sums, and returns how many it noted.
  size_t (*sum_pairs)(const PairLine&, PairSums&);
  PerCell<CellKernels> cells;
  Kernels<float> float32;
  Kernels<double> float64;
};

}  // namespace jlsketch
