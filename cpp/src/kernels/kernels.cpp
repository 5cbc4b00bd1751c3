// Compiled once for each instruction set, with JLSKETCH_TARGET and JLSKETCH_ARCH naming it.
#include "kernels/butterflies.hpp"
#include "kernels/cells.hpp"
#include "kernels/copy.hpp"
#include "kernels/elementwise.hpp"
#include "kernels/links.hpp"
#include "kernels/lookup.hpp"
#include "kernels/multiply.hpp"
#include "kernels/philox.hpp"

namespace jlsketch::JLSKETCH_TARGET {
namespace {

template <class Cell>
constexpr CellKernels<Cell> cell_kernels() noexcept {
  CellKernels<Cell> table{generate, transpose_cells<Cell>, nullptr};
  if constexpr (SignedCell<Cell>) table.encode = encode<Cell>;
  return table;
}

template <class T, class Cell>
constexpr ProductKernels<T, Cell> product_kernels() noexcept {
  ProductKernels<T, Cell> table{multiply<T, Cell>, nullptr, add_columns<T, Cell>};
  if constexpr (SignedCell<Cell>) table.look_up = look_up<T, Cell>;
  return table;
}

template <class T>
constexpr Kernels<T> typed_kernels() noexcept {
  return {copy<T>,
          within<T>,
          flip<T>,
          sample<T>,
          butterflies<T>,
          row_butterflies<T>,
          route<T>,
          {product_kernels<T, NormalCell>(), product_kernels<T, SignCell>(),
           product_kernels<T, TernaryCell>()}};
}

}  // namespace

// constinit: nothing here may run before the CPU has been checked.
extern constinit const KernelSet kKernels{
    JLSKETCH_TARGET_NAME,
    words,
    sequence,
    block_links,
    {cell_kernels<NormalCell>(), cell_kernels<SignCell>(), cell_kernels<TernaryCell>()},
    typed_kernels<float>(),
    typed_kernels<double>()};

}  // namespace jlsketch::JLSKETCH_TARGET
