// The public transform: picks, for the layout at hand, the direction in which to vectorise.
#include <cmath>
#include <optional>

#include "data/tiles.hpp"
#include "hadamard/passes.hpp"
#include "jlsketch/hadamard.hpp"

namespace jlsketch {
namespace {

constexpr size_t kLongest = size_t{1} << 36U;

template <class T>
struct Transform {
  DenseView x;
  OutputView y;
  T scale;
  Order order;
  unsigned threads;
  bool streamed;  ///< The input is too large to be in the L2 cache.
  unsigned first_stage = 0;
};

uint64_t reverse_bits(uint64_t value, unsigned bits) {
  uint64_t mask = ~uint64_t{0};
  for (unsigned shift = 32; shift > 0; shift /= 2) {
    mask ^= mask << shift;
    value = (value >> shift & mask) | (value & mask) << shift;
  }
  return bits == 0 ? 0 : value >> (64 - bits);
}

/// Coefficient i is the natural one at i reversed (dyadic), or at i's Gray code reversed.
template <class T>
void reorder(const T* natural, T* y, unsigned bits, Order order) {
  const auto source = [&](uint64_t i) {
    return reverse_bits(order == Order::sequency ? i ^ i >> 1U : i, bits);
  };
  // `source` is linear over XOR. Varying the lowest and highest bits together uses up whole
  // cache lines on both sides.
  const unsigned edge = std::min(4U, bits / 2);
  std::array<uint64_t, 16> low{};
  std::array<uint64_t, 16> high{};
  const size_t side = size_t{1} << edge;
  for (size_t i = 0; i < side; ++i) {
    low[i] = source(i);
    high[i] = source(i << (bits - edge));
  }
  for (size_t middle = 0; middle < size_t{1} << (bits - edge); middle += side) {
    const uint64_t base = source(middle);
    for (size_t top = 0; top < side; ++top) {
      T* line = y + (top << (bits - edge)) + middle;
      for (size_t i = 0; i < side; ++i) line[i] = natural[base ^ high[top] ^ low[i]];
    }
    if ((middle + side) % (1U << 16U) == 0) checkpoint();
  }
}

template <class T>
void transform_tile(const Transform<T>& job, Range vectors, unsigned threads) {
  const size_t n = job.y.width();
  const TileShape kept{vectors, {0, std::min(n, job.x.width())}};
  const Window<T> y(job.y, {vectors, {0, n}});
  Tile<const T> x{kept, y.data, y.stride};
  if (is_direct<T>(job.x, kept)) {
    x.data = reinterpret_cast<const T*>(address(job.x, vectors.begin));
    x.stride = job.x.vectors.stride / ptrdiff_t{sizeof(T)};
  } else {
    load(job.x, Tile<T>{kept, y.data, y.stride});
  }

  const bool natural = job.order == Order::natural;
  const auto width = static_cast<ptrdiff_t>(n);
  const bool packed = natural && x.stride == width && y.stride == width && kept.length() == n;
  const size_t together = packed && n * sizeof(T) < kLeafBytes ? vectors.size() : 1;
  const Scratch<T> unordered(natural ? 0 : n);
  for (size_t row = 0; row < vectors.size(); row += together) {
    Butterflies<T> pass{x.line(row),     natural ? y.line(row) : unordered.data(),
                        together * n,    exponent_of(n),
                        job.first_stage, together * kept.length()};
    pass.scale = job.scale;
    if (job.streamed) {
      // Short vectors that lie apart fetch the next one; others, what follows them.
      const size_t bytes = pass.valid * sizeof(T);
      const bool next_row = bytes < kLeafBytes && row + together < vectors.size();
      pass.ahead = next_row ? reinterpret_cast<std::uintptr_t>(x.line(row + 1))
                            : reinterpret_cast<std::uintptr_t>(pass.x) +
                                  std::min(n * sizeof(T) + 4096, kLeafBytes);
      pass.ahead_bytes = bytes;
    }
    hadamard(pass, threads);
    if (!natural) reorder(unordered.data(), y.line(row), exponent_of(n), job.order);
  }
  y.write_to(job.y);
}

/// Vectorises along each vector.
template <class T>
void transform_rows(const Transform<T>& job) {
  const size_t count = job.y.count();
  if (count == 1) return transform_tile(job, {0, 1}, job.threads);
  parallel_pieces(count, vectors_per_task<T>(count, job.y.width(), job.threads), job.threads,
                  [&](Range vectors) { transform_tile(job, vectors, 1); });
}

/// Vectorises across the vectors of each run, which lie side by side in memory.
template <class T>
void transform_columns(const Transform<T>& job) {
  constexpr auto kSize = static_cast<ptrdiff_t>(sizeof(T));
  const size_t n = job.y.width();
  const size_t run = job.y.vectors.extent;
  // Short vectors go a cache-sized group at a time; long ones need whole rows to stream well.
  const size_t group = n <= 64 ? vectors_in<T>(256 << 10, n) : run;
  const size_t groups = ceil_div(run, group);
  const size_t tasks = job.y.count() / run * groups;
  const bool split_each = tasks < job.threads;
  parallel_for(tasks, split_each ? 1 : job.threads, [&](size_t task) {
    const Range columns = Range{0, run}.piece(task % groups, group);
    const size_t first = task / groups * run + columns.begin;
    hadamard_across<T>({reinterpret_cast<const T*>(address(job.x, first)),
                        job.x.entries.stride / kSize, reinterpret_cast<T*>(address(job.y, first)),
                        job.y.entries.stride / kSize, columns.size(), exponent_of(n), job.scale},
                       split_each ? job.threads : 1);
  });
}

/// A few interleaved vectors, such as the parts of complex ones, seen as one longer vector.
template <class Byte>
Vectors<Byte> fuse_run(Vectors<Byte> view) {
  view.entries = {view.entries.extent * view.vectors.extent, view.vectors.stride};
  view.vectors = view.outer.empty() ? Axis{1, 0} : view.outer.back();
  if (!view.outer.empty()) view.outer = view.outer.first(view.outer.size() - 1);
  return view;
}

template <class T>
void transform(Transform<T> job) {
  const size_t run = job.y.vectors.extent;
  const auto side_by_side = [&](const DenseView& view) {
    return holds<T>(view) && view.vectors.extent == run && view.vectors.stride == sizeof(T);
  };
  if (run > 1 && job.order == Order::natural && side_by_side(job.x) && side_by_side(job.y)) {
    const auto row = static_cast<ptrdiff_t>(run * sizeof(T));
    if (std::has_single_bit(run) && run <= 64 && job.x.entries.stride == row &&
        job.y.entries.stride == row) {
      job.x = fuse_run(job.x);
      job.y = fuse_run(job.y);
      job.first_stage = exponent_of(run);
    } else if (run >= kPerCacheLine<T> && job.x.width() >= job.y.width() && job.y.width() > 1) {
      return transform_columns(job);
    }
  }
  transform_rows(job);
}

}  // namespace

void check_fwht_length(size_t n) {
  if (!std::has_single_bit(n)) {
    refuse("the Walsh-Hadamard transform needs a length that is a power of two, got ", n,
           "; pad or cut to one with n=, or use Rotation, which takes any width");
  }
  require_between("the length of a Walsh-Hadamard transform", n, 1, kLongest);
}

void fwht(const DenseView& x, const OutputView& y, Convention convention, const Options& options) {
  const size_t n = y.width();
  check_fwht_length(n);
  if (x.width() == 0) refuse("cannot transform vectors of length 0");
  check_output(y, x.count(), n);
  const bool in_place = check_overlap(x, y, true);
  const double bytes = static_cast<double>(x.count()) * static_cast<double>(n * size_of(y.dtype));
  const unsigned threads = threads_worth(bytes / 6, checked_threads(options));
  if (x.count() == 0) return;

  const auto length = static_cast<double>(n);
  const double scale = convention.norm == Norm::backward ? 1
                       : convention.norm == Norm::ortho  ? 1 / std::sqrt(length)
                                                         : 1 / length;
  const Interruptible scope(in_place ? nullptr : &options.interrupt);
  with_result_type(y, [&]<class T>(T) {
    transform<T>({x, y, static_cast<T>(scale), convention.order, threads, bytes > 2e6});
  });
}

}  // namespace jlsketch
