#include "linalg/waves.hpp"

#include <numbers>

#include "runtime/isa.hpp"
#include "runtime/parallel.hpp"

namespace jlsketch {

template <class T>
void to_waves(std::span<T> rows, size_t width, double rate, double phase, double scale,
              const Options& options) {
  require_between("the width", width, 1, uint64_t{1} << 32U);
  const Interruptible scope(&options.interrupt);
  constexpr size_t kLine = kPerCacheLine<T>;
  const size_t angles = ceil_div(width, 2);
  const size_t whole = width / 2 / kLine * kLine;
  const auto waves = [&](T* values, size_t count, T* sines) {
    constexpr double kTurn = 2 * std::numbers::pi;
    kernels<T>().waves(values, count, static_cast<T>(rate / kTurn), static_cast<T>(phase / kTurn),
                       static_cast<T>(scale), values, sines);
  };
  const unsigned threads =
      threads_worth(static_cast<double>(rows.size()), checked_threads(options));
  parallel_pieces(rows.size() / width, 1 + (1 << 16) / width, threads, [&](Range some) {
    for (size_t i = some.begin; i < some.end; ++i) {
      T* row = &rows[i * width];
      waves(row, whole, row + angles);
      std::array<T, kLine> cosines{};
      std::array<T, kLine> sines;
      std::copy(row + whole, row + angles, cosines.data());
      waves(cosines.data(), kLine, sines.data());
      std::copy_n(cosines.data(), angles - whole, row + whole);
      std::copy_n(sines.data(), width / 2 - whole, row + angles + whole);
    }
  });
}

template void to_waves(std::span<float>, size_t, double, double, double, const Options&);
template void to_waves(std::span<double>, size_t, double, double, double, const Options&);

}  // namespace jlsketch
