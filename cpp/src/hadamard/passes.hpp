// Splits transforms that outgrow the L1 cache into kernel calls, depth first, so that each level
// of cache is passed over as few times as possible.
#pragma once

#include "runtime/isa.hpp"
#include "runtime/parallel.hpp"

namespace jlsketch {

/// How many of `stages` the outermost pass takes: passes are as few and as even as can be.
inline unsigned outer_stages(unsigned stages) {
  return static_cast<unsigned>(ceil_div(stages, ceil_div(stages, kMostStagesAcross)));
}

/// One pass, on each of `groups` sets of rows that start `step` apart.
template <class T>
void run_pass(const RowButterflies<T>& pass, size_t groups, ptrdiff_t step, unsigned threads) {
  constexpr size_t kPiece = 8192;
  const size_t pieces = ceil_div(pass.width, kPiece);
  const size_t per_task = ceil_div(kPiece, pass.width);
  parallel_pieces(groups * pieces, per_task, threads, [&](Range tasks) {
    for (size_t task = tasks.begin; task < tasks.end; ++task) {
      const Range columns = Range{0, pass.width}.piece(task % pieces, kPiece);
      const auto offset =
          static_cast<ptrdiff_t>(task / pieces) * step + static_cast<ptrdiff_t>(columns.begin);
      RowButterflies<T> part = pass;
      part.x += offset;
      part.y += offset;
      part.width = columns.size();
      kernels<T>().row_butterflies(part);
    }
  });
}

/// Kernels<T>::butterflies for blocks of any size.
template <class T>
void hadamard(const Butterflies<T>& job, unsigned threads = 1) {
  constexpr unsigned kLeafStages = exponent_of(kLeafBytes / sizeof(T));
  if (job.last <= kLeafStages) return kernels<T>().butterflies(job);

  const unsigned stages = outer_stages(job.last - kLeafStages);
  Butterflies<T> inner = job;
  inner.last -= stages;
  inner.scale = 1;
  const size_t part = size_t{1} << inner.last;
  const auto stride = static_cast<ptrdiff_t>(part);
  const auto run_part = [&](size_t index) { hadamard(part_of(inner, index * part, part)); };
  if (threads == 1 && inner.last == kLeafStages) {  // too short to be worth a checkpoint each
    for (size_t index = 0; index < job.length / part; ++index) run_part(index);
  } else {
    parallel_for(job.length / part, threads, run_part);
  }
  run_pass<T>({job.y, stride, job.y, stride, part, stages, job.scale}, job.length >> job.last,
              stride << stages, threads);
}

/// Kernels<T>::row_butterflies for any number of stages from one up.
template <class T>
void hadamard_across(const RowButterflies<T>& job, unsigned threads = 1) {
  if (job.stages <= kMostStagesAcross) return run_pass(job, 1, 0, threads);

  const unsigned stages = outer_stages(job.stages);
  const size_t rows = size_t{1} << (job.stages - stages);
  parallel_for(size_t{1} << stages, threads, [&](size_t index) {
    const auto first = static_cast<ptrdiff_t>(index * rows);
    hadamard_across<T>({job.x + first * job.x_stride, job.x_stride, job.y + first * job.y_stride,
                        job.y_stride, job.width, job.stages - stages});
  });
  const ptrdiff_t stride = static_cast<ptrdiff_t>(rows) * job.y_stride;
  const size_t merged = job.y_stride == static_cast<ptrdiff_t>(job.width) ? rows : 1;
  run_pass<T>({job.y, stride, job.y, stride, job.width * merged, stages, job.scale}, rows / merged,
              job.y_stride, threads);
}

}  // namespace jlsketch
