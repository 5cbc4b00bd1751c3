#include <utility>

#include "data/dense.hpp"
#include "jlsketch/search.hpp"
#include "jlsketch/tokens.hpp"
#include "runtime/parallel.hpp"

namespace jlsketch {
namespace {

uint32_t checksum(const DenseView& rows, size_t row) {
  const size_t size = size_of(rows.dtype);
  if (!rows.outer.empty() || (rows.width() > 1 && std::cmp_not_equal(rows.entries.stride, size))) {
    refuse("checksums need rows whose values lie side by side");
  }
  return murmur3({reinterpret_cast<const char*>(address(rows, row)), rows.width() * size});
}

}  // namespace

std::vector<uint32_t> row_checksums(const DenseView& rows, const Options& options) {
  const Interruptible scope(&options.interrupt);
  std::vector<uint32_t> sums(rows.count());
  const size_t length = 1 + (size_t{1} << 16U) / std::max<size_t>(1, rows.width());
  parallel_pieces(sums.size(), length, checked_threads(options), [&](Range part) {
    for (size_t row = part.begin; row < part.end; ++row) sums[row] = checksum(rows, row);
  });
  return sums;
}

RowChecks::RowChecks(std::span<const uint32_t> sums, std::string name)
    : sums_(sums), name_(std::move(name)), passed_(sums.size()) {}

void RowChecks::check(const DenseView& rows, size_t row) const {
  if (passed_[row].load(std::memory_order_relaxed)) return;
  if (checksum(rows, row) != sums_[row]) {
    refuse(name_, ": row ", row, " does not match its checksum, so was changed or damaged");
  }
  passed_[row].store(true, std::memory_order_relaxed);
}

}  // namespace jlsketch
