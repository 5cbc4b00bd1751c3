// Compiled once for each instruction set, with JLSKETCH_TARGET and JLSKETCH_ARCH naming it.
#include "kernels/butterflies.hpp"
#include "kernels/cells.hpp"
#include "kernels/copy.hpp"
#include "kernels/elementwise.hpp"
#include "kernels/lookup.hpp"
#include "kernels/multiply.hpp"
#include "kernels/pairs.hpp"
#include "kernels/panels.hpp"
#include "kernels/philox.hpp"
#include "kernels/rounding.hpp"
#include "kernels/routing.hpp"
#include "kernels/scores.hpp"
#include "kernels/signs.hpp"
#include "kernels/targets.hpp"
#include "kernels/waves.hpp"

namespace jlsketch::JLSKETCH_TARGET {
namespace {

template <class T>
constexpr Kernels<T> typed_kernels() noexcept {
  return {kInterleaved<T>,
          copy<T>,
          within<T>,
          flip<T>,
          fold<T>,
          multiply_each<T>,
          divide_each<T>,
          dot<T>,
          sample<T>,
          butterflies<T>,
          row_butterflies<T>,
          scatter<T>,
          gather<T>,
          look_up<T>,
          centre_row<T>,
          score<T>,
          square_terms<T>,
          select_scores<T>,
          waves<T>,
          {dense_forward<T>, dense_backward<T>},
          {sparse_product<true, T>, sparse_product<false, T>},
          {{multiply<T, NormalCell>, add_columns<T, NormalCell>},
           {multiply<T, SignCell>, add_columns<T, SignCell>}}};
}

}  // namespace

// constinit: nothing here may run before the CPU has been checked.
extern constinit const KernelSet kKernels{
    JLSKETCH_TARGET_NAME,
    words,
    sequence,
    block_targets,
    encode,
    fetch,
    round_rows,
    unpack,
    largest_cosines,
    penalty_tables,
    block_limits,
    add_penalties,
    select_signs,
    scan_signs,
    sum_pairs,
    {{generate, transpose_cells}, {generate, transpose_cells}},
    typed_kernels<float>(),
    typed_kernels<double>()};

}  // namespace jlsketch::JLSKETCH_TARGET
