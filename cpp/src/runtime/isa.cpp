#include "runtime/isa.hpp"

#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>
#include <xsimd/xsimd.hpp>

#include "common.hpp"
#include "jlsketch/runtime.hpp"

namespace jlsketch {

// kernels/kernels.cpp defines one of these each time that it is compiled.
namespace sse2 {
extern const KernelSet kKernels;
}
namespace avx2 {
extern const KernelSet kKernels;
}
namespace avx512 {
extern const KernelSet kKernels;
}
namespace neon {
extern const KernelSet kKernels;
}

namespace {

/// Slowest first.
std::vector<const KernelSet*> available() {
#if XSIMD_WITH_NEON64
  return {&neon::kKernels};
#else
  std::vector sets{&sse2::kKernels};
  const auto cpu = xsimd::available_architectures();
  if (cpu.fma3_avx2 != 0) sets.push_back(&avx2::kKernels);
  if (cpu.avx512bw != 0 && cpu.avx512dq != 0) sets.push_back(&avx512::kKernels);
  return sets;
#endif
}

const KernelSet& choose() {
  const auto sets = available();
  const char* forced = std::getenv("JLSKETCH_ISA");  // NOLINT(concurrency-mt-unsafe): read once
  if (forced == nullptr || *forced == '\0') return *sets.back();
  std::string names;
  for (const KernelSet* set : sets) {
    if (std::string_view(set->isa) == forced) return *set;
    names += text(names.empty() ? "" : ", ", set->isa);
  }
  refuse("JLSKETCH_ISA is '", forced, "', but this CPU runs only: ", names);
}

}  // namespace

const KernelSet& kernel_set() {
  static const KernelSet& chosen = choose();
  return chosen;
}

Info info() {
  Info result{JLSKETCH_VERSION, kernel_set().isa, {}, default_threads()};
  for (const KernelSet* set : available()) result.available_isas.emplace_back(set->isa);
  return result;
}

}  // namespace jlsketch
