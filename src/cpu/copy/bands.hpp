// On some CPUs, a copy too large for the caches takes a short piece from each of kBands bands in turn. The bands become
// the rows of its tiles, so that the kernels' own loops take the turns: any bookkeeping between them would queue behind
// the writes.
#pragma once

#include <algorithm>
#include <optional>

#include "cpu/cache.hpp"
#include "cpu/copy/tile.hpp"
#include "cpu/dispatch.hpp"

namespace tenon::cpu {

/// Turns gain up to 1.7 times on Zen 3, and lose up to three times on Zen 5. The
/// baseline target takes them as well, so that every machine tests them.
inline bool cpu_suits_turns() {
#if defined(__x86_64__)
  return __builtin_cpu_is("amdfam19h") != 0 || target() == Target::kBaseline;
#else
  return false;
#endif
}

/// In elements. Shorter pieces suit the memory, but a conversion is a call for each.
constexpr int64_t piece_length(const CopyPlan& plan) {
  const int64_t bytes = plan.to_dtype == plan.from_dtype ? 512 : 1024;
  return bytes / std::max(element_size(plan.to_dtype), element_size(plan.from_dtype));
}

/// The outermost axis that is long enough to fold, if the plan has room for one more.
constexpr std::optional<size_t> axis_to_fold(const CopyPlan& plan) {
  for (size_t axis = plan.rank; plan.rank < plan.axes.size() && axis-- > 0;) {
    if (plan.axes[axis].size >= 8 * kBands * (axis == 0 ? piece_length(plan) : 1)) return axis;
  }
  return std::nullopt;
}

/// Folds that axis into bands, which become axis 1. Gives the copy of what they leave over, if anything.
constexpr std::optional<CopyPlan> fold_into_bands(CopyPlan& plan, size_t axis) {
  const auto [size, to_stride, from_stride] = plan.axes[axis];
  const int64_t band = band_length(size, axis == 0 ? piece_length(plan) : 1);
  CopyPlan rest = plan;
  rest.to += kBands * band * to_stride * element_size(plan.to_dtype);
  rest.from += kBands * band * from_stride * element_size(plan.from_dtype);
  rest.axes[axis].size -= kBands * band;

  plan.axes[axis].size = band;
  std::shift_right(plan.axes.begin() + 1, plan.axes.end(), 1);
  plan.axes[1] = {kBands, band * to_stride, band * from_stride};
  ++plan.rank;
  return rest.axes[axis].size > 0 ? std::optional(rest) : std::nullopt;
}

/// Calls copy(to, from, part) for parts of a folded plan's tile, whose rows are about a piece long.
template <class Copy>
void for_each_part(const CopyPlan& plan, std::byte* to, const std::byte* from, const CopyTile& tile, const Copy& copy) {
  const auto [size, to_stride, from_stride] = tile.inner;
  const int64_t length = piece_length(plan);
  const int64_t count = (size - length / 2) / length;
  if (count < 1) return copy(to, from, tile);
  const CopyAxis turns{count, length * to_stride, length * from_stride};
  const CopyTile pieces{{length, to_stride, from_stride}, tile.outer, turns};
  const CopyTile last{{size - count * length, to_stride, from_stride}, tile.outer};
  const int64_t to_size = element_size(plan.to_dtype);
  const int64_t from_size = element_size(plan.from_dtype);
  for (int64_t row = 0; row < tile.planes.size; ++row) {
    copy(to, from, pieces);
    copy(to + count * turns.to_stride * to_size, from + count * turns.from_stride * from_size, last);
    to += tile.planes.to_stride * to_size;
    from += tile.planes.from_stride * from_size;
  }
}

}  // namespace tenon::cpu
