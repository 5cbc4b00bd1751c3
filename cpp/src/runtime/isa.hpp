// The kernels of the instruction set that this process uses.
#pragma once

#include <type_traits>

#include "kernels/kernels.hpp"

namespace jlsketch {

const KernelSet& kernel_set();

template <class T>
const Kernels<T>& kernels() {
  if constexpr (std::is_same_v<T, float>) {
    return kernel_set().float32;
  } else {
    return kernel_set().float64;
  }
}

}  // namespace jlsketch
