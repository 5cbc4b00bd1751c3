#include "maps/finite.hpp"

#include "data/sparse.hpp"
#include "runtime/parallel.hpp"

namespace jlsketch {
namespace {

constexpr size_t kPiece = 8192;

bool is_float(DType dtype) { return dtype > DType::boolean; }

/// Calls visit(position, value) on the values of one vector.
template <class Visit>
void for_each_value(const DenseView& x, size_t vector, const Visit& visit) {
  for_each_aligned({0, x.width()}, kPiece, [&](Range entries) {
    const InputTile<double> tile(x, {{vector, vector + 1}, entries});
    for (size_t i = 0; i < entries.size(); ++i) visit(entries.begin + i, tile.data[i]);
  });
}

template <class Visit>
void for_each_value(const SparseView& x, size_t vector, const Visit& visit) {
  read_entries<double>(x, {vector, vector + 1}, [&](std::span<Entry<double>> entries) {
    for (const Entry<double>& entry : entries) visit(entry.feature, entry.value);
  });
}

}  // namespace

template <class T>
void inspect_input(const DenseView& x, T limit, unsigned threads, FiniteCheck& check) {
  if (!is_float(x.dtype) || x.width() == 0) return;
  const size_t count = x.count();
  const Line line = is_columnar(x) ? Line::entry : Line::vector;
  const size_t length = std::min(kPiece, line == Line::entry ? count : x.width());
  const size_t lines = 4 * kPiece / length;
  const size_t vectors = line == Line::entry ? length : lines;
  const size_t entries = line == Line::entry ? lines : length;
  const size_t across = ceil_div(x.width(), entries);
  const double cycles = static_cast<double>(count) * static_cast<double>(x.width()) / 4;
  parallel_for(ceil_div(count, vectors) * across, threads_worth(cycles, threads), [&](size_t task) {
    const InputTile<T> tile(x, {Range{0, count}.piece(task / across, vectors),
                                Range{0, x.width()}.piece(task % across, entries), line});
    check.inspect<T>(tile, 0, limit);
  });
}

template <class T>
void inspect_input(const SparseView& x, T limit, unsigned /*threads*/, FiniteCheck& check) {
  FiniteCheck values;  // the usual answer needs no indices
  inspect_input(as_vector(x.values), limit, 1, values);
  if (values.first() == FiniteCheck::kNone) return;
  for_each_aligned({0, x.count}, band_length(x, kPiece, 1), [&](Range band) {
    read_entries<T>(x, band, [&](std::span<Entry<T>> entries) {
      for (const Entry<T>& entry : entries) {
        if (!(std::abs(entry.value) <= limit)) check.report(band.begin + entry.vector);
      }
    });
  });
}

template <class Input>
void require_finite(const Input& x, size_t vector, size_t number) {
  for_each_value(x, vector, [&](uint64_t position, double value) {
    if (std::isfinite(value)) return;
    const bool nan = std::isnan(value);
    throw NotFinite(text("vector ", number, " of the input contains ", nan ? "NaN" : "infinity",
                         ", at position ", position),
                    nan ? NotFinite::Cause::nan : NotFinite::Cause::infinity, number, position);
  });
}

template <class Input>
void refuse_if_reported(const FiniteCheck& check, const Input& x, DType result,
                        const Options& options) {
  if (check.first() == FiniteCheck::kNone) return;
  const size_t number = options.first_vector + check.first();
  require_finite(x, check.first(), number);
  refuse_overflow(number, result);
}

void refuse_overflow(size_t number, DType result) {
  const char* advice = result == DType::float32
                           ? "float32; scale the input down, or give it as float64"
                           : "float64; scale the input down";
  throw NotFinite(text("the result of vector ", number, " overflows ", advice),
                  NotFinite::Cause::overflow, number);
}

template void inspect_input(const DenseView&, float, unsigned, FiniteCheck&);
template void inspect_input(const DenseView&, double, unsigned, FiniteCheck&);
template void inspect_input(const SparseView&, float, unsigned, FiniteCheck&);
template void inspect_input(const SparseView&, double, unsigned, FiniteCheck&);
template void require_finite(const DenseView&, size_t, size_t);
template void require_finite(const SparseView&, size_t, size_t);
template void refuse_if_reported(const FiniteCheck&, const DenseView&, DType, const Options&);
template void refuse_if_reported(const FiniteCheck&, const SparseView&, DType, const Options&);

}  // namespace jlsketch
