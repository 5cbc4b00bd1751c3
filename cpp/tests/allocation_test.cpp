// Counts allocations by replacing operator new, which the sanitizers replace themselves.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && defined(__linux__) && \
    !defined(__clang__)

#include <doctest/doctest.h>

#include <array>
#include <cstdlib>
#include <new>

#include "support.hpp"

namespace {
thread_local std::size_t allocations = 0;
}

[[gnu::noinline]] void* operator new(std::size_t size, std::align_val_t alignment) {
  ++allocations;
  void* memory = nullptr;
  if (posix_memalign(&memory, static_cast<std::size_t>(alignment), size) != 0)
    throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void* operator new(std::size_t size) {
  return operator new(size, std::align_val_t{16});
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t) noexcept {
  std::free(memory);
}

namespace jlsketch::testing {

TEST_CASE("a warm call on one vector does not allocate") {
  const std::array indptr{0, 3};
  const std::array indices{4999, 3, 700};
  auto x = noise<float>(5000);
  for (const Projection& p : every_map(5000, 100)) {
    INFO(p.spec());
    std::vector<float> y(p.n_components());
    const auto allocations_of_calls = [&] {
      const std::size_t before = allocations;
      p.transform(x, y);
      p.transform(csr(1, 5000, indptr, indices, std::span(x).first(3)), y);
      p.adjoint(y, x);
      fwht(std::span(x).first(4096), {.norm = Norm::ortho});
      return allocations - before;
    };
    const std::size_t cold = allocations_of_calls();
    CHECK(allocations_of_calls() == 0);
    if (p.family() == "gaussian") CHECK(cold > 0);
  }
}

}  // namespace jlsketch::testing

#endif
