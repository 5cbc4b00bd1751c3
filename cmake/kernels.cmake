# Compiles the kernels once for each instruction set of the target architecture.
function(jlsketch_add_kernels isa arch gnu_flags msvc_flags)
  set(target jlsketch_${isa})
  add_library(${target} OBJECT cpp/src/kernels/kernels.cpp)
  jlsketch_use_internals(${target})
  target_compile_definitions(${target} PRIVATE JLSKETCH_TARGET=${isa} JLSKETCH_TARGET_NAME="${isa}"
                                               "JLSKETCH_ARCH=xsimd::${arch}")
  # Optimised even in debug builds: small shared helpers must be inlined, not left for the linker
  # to pick from an instruction set that the CPU may lack. The build type None keeps its own flags.
  if(MSVC)
    target_compile_options(${target} PRIVATE ${msvc_flags})
  else()
    target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:None>>:-O3> ${gnu_flags})
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # GCC 12 finds these in its own AVX-512 headers, and on Arm notes an old change of ABI.
    target_compile_options(${target} PRIVATE -Wno-uninitialized -Wno-maybe-uninitialized -Wno-psabi)
  endif()
  target_sources(jlsketch PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #if !defined(__x86_64__) && !defined(_M_X64)
  #error
  #endif
  int main() {}" JLSKETCH_TARGETS_X86)

# The baseline comes first, because linkers keep the first copy of a shared function.
if(JLSKETCH_TARGETS_X86)
  jlsketch_add_kernels(sse2 sse2 "" "")
  jlsketch_add_kernels(avx2 "fma3<xsimd::avx2>" "-mavx2;-mfma;-mf16c" /arch:AVX2)
  jlsketch_add_kernels(avx512 avx512bw
    "-mavx512f;-mavx512cd;-mavx512dq;-mavx512bw;-mavx512vl;-mfma;-mf16c;-mbmi2" /arch:AVX512)
else()
  jlsketch_add_kernels(neon neon64 "" "")
endif()
