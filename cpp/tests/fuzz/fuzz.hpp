#pragma once

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "../support.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace jlsketch::testing {

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fputs(what, stderr);
  std::abort();
}

inline bool close(double a, double b) { return std::abs(a - b) <= 0.02 + 1e-4 * std::abs(b); }

/// Turns the fuzzer's bytes into choices. Past their end, every choice is 0.
class Choices {
 public:
  Choices(const std::uint8_t* data, std::size_t size) : rest_(data, size) {}

  std::size_t below(std::size_t limit) {
    std::size_t value = 0;
    for (std::size_t reach = 1; reach < limit && !rest_.empty(); reach *= 256) {
      value += reach * rest_.front();
      rest_ = rest_.subspan(1);
    }
    return value % limit;
  }

  Projection map() {
    const std::size_t d = 1 + below(600);
    const auto maps = every_map(d, 1 + below(80));
    return maps[below(maps.size())];
  }

 private:
  std::span<const std::uint8_t> rest_;
};

}  // namespace jlsketch::testing
