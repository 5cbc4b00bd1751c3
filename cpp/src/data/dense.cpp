#include "data/dense.hpp"

namespace jlsketch {
namespace {

template <class Visit>
void for_each_axis(const DenseView& view, const Visit& visit) {
  const auto visit_if_real = [&](const Axis& axis) {
    if (axis.extent > 1) visit(axis);
  };
  visit_if_real(view.entries);
  visit_if_real(view.vectors);
  for (const Axis& axis : view.outer) visit_if_real(axis);
}

size_t step(const Axis& axis) { return static_cast<size_t>(std::abs(axis.stride)); }

/// The addresses that a view covers, leaving out the axes that step by a multiple of `period`.
Range footprint(const DenseView& view, size_t period = 0) {
  const auto first = reinterpret_cast<std::uintptr_t>(view.data);
  Range bytes{first, first + size_of(view.dtype)};
  for_each_axis(view, [&](const Axis& axis) {
    if (period != 0 && step(axis) % period == 0) return;
    const size_t reach = (axis.extent - 1) * step(axis);
    axis.stride < 0 ? bytes.begin -= reach : bytes.end += reach;
  });
  return bytes;
}

bool may_overlap(const DenseView& a, const DenseView& b) {
  if (footprint(a).end <= footprint(b).begin || footprint(b).end <= footprint(a).begin)
    return false;
  // Interleaved views, such as two column ranges of one matrix, are apart modulo some stride.
  bool apart = false;
  const auto try_period = [&](const Axis& axis) {
    const size_t period = step(axis);
    if (period == 0) return;
    const Range first = footprint(a, period);
    const Range second = footprint(b, period);
    const size_t gap = (second.begin % period + period - first.begin % period) % period;
    apart = apart || (first.size() <= gap && gap + second.size() <= period);
  };
  for_each_axis(a, try_period);
  for_each_axis(b, try_period);
  return !apart;
}

/// False if every axis steps over all that the shorter steps can reach.
bool may_overlap_itself(const DenseView& view) {
  bool overlaps = false;
  for_each_axis(view, [&](const Axis& axis) {
    size_t reach = size_of(view.dtype);
    for_each_axis(view, [&](const Axis& other) {
      if (&other != &axis && step(other) <= step(axis)) reach += (other.extent - 1) * step(other);
    });
    overlaps = overlaps || step(axis) < reach;
  });
  return overlaps;
}

bool same_elements(const DenseView& a, const DenseView& b) {
  const auto same = [](const Axis& p, const Axis& q) {
    return p.extent == q.extent && (p.extent == 1 || p.stride == q.stride);
  };
  return a.data == b.data && a.dtype == b.dtype && a.byte_swapped == b.byte_swapped &&
         same(a.entries, b.entries) && same(a.vectors, b.vectors) &&
         std::ranges::equal(a.outer, b.outer, same);
}

}  // namespace

void check_output(const OutputView& y, size_t count, size_t width) {
  if (y.count() != count || y.width() != width) {
    refuse("out must hold ", count, " vectors of width ", width, ", but holds ", y.count(),
           " of width ", y.width());
  }
  if (count == 0) return;
  if (!holds<float>(y) && !holds<double>(y)) {
    refuse("out must be aligned float32 or float64 memory, in this machine's byte order");
  }
  if (may_overlap_itself(y)) refuse("the strides of out make its elements overlap each other");
}

bool check_overlap(const DenseView& x, const OutputView& y, bool may_be_same) {
  if (x.count() == 0 || x.width() == 0 || y.count() == 0) return false;
  if (may_be_same && same_elements(x, y)) return true;
  if (may_overlap(x, y)) {
    refuse("out overlaps the input; ", may_be_same
                                           ? "to work in place it must be the very same view"
                                           : "this call cannot work in place");
  }
  return false;
}

}  // namespace jlsketch
