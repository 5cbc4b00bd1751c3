#include "runtime/isa.hpp"

#include <array>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>
#include <xsimd/xsimd.hpp>

#include "common.hpp"
#include "jlsketch/runtime.hpp"

#ifdef _MSC_VER
#include <intrin.h>
#elif !XSIMD_WITH_NEON64
#include <cpuid.h>
#endif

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

#if !XSIMD_WITH_NEON64
/// Where CPUID reports an extension that xsimd does not look for.
struct CpuidBit {
  unsigned leaf;
  unsigned word;  // EAX, EBX, ECX or EDX
  unsigned bit;
};
constexpr CpuidBit kPopcnt{1, 2, 23};
constexpr CpuidBit kF16c{1, 2, 29};
constexpr CpuidBit kBmi2{7, 1, 8};
constexpr CpuidBit kAvx512Vl{7, 1, 31};

bool has(CpuidBit extension) {
  std::array<unsigned, 4> words{};
#ifdef _MSC_VER
  __cpuidex(reinterpret_cast<int*>(words.data()), static_cast<int>(extension.leaf), 0);
#else
  __get_cpuid_count(extension.leaf, 0, words.data(), &words[1], &words[2], &words[3]);
#endif
  return (words[extension.word] >> extension.bit & 1U) != 0;
}
#endif

/// Slowest first.
std::vector<const KernelSet*> available() {
#if XSIMD_WITH_NEON64
  return {&neon::kKernels};
#else
  std::vector sets{&sse2::kKernels};
  const auto cpu = xsimd::available_architectures();
  // Every extension that cmake/kernels.cmake turns on: a virtual machine may hide any of them.
  if (cpu.fma3_avx2 == 0 || !has(kF16c) || !has(kPopcnt)) return sets;
  sets.push_back(&avx2::kKernels);
  if (cpu.avx512cd != 0 && cpu.avx512dq != 0 && cpu.avx512bw != 0 && has(kAvx512Vl) && has(kBmi2)) {
    sets.push_back(&avx512::kKernels);
  }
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
