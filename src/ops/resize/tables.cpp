#include "ops/resize/tables.hpp"

#include <algorithm>
#include <limits>

#include "ops/resize/conventions.hpp"

namespace tenon::resize {
namespace {

// With more taps, the rounding of 16-bit weights could add up to half a level.
constexpr int64_t kWidestInexactFixedSum = 64;

/// Whether the library itself filters uint8 in fixed point, with a uint8 image between the passes.
bool is_bit_exact(const Spec& spec) {
  return is_pillow(spec.convention) || (spec.convention == Convention::kPyTorch && spec.filter != Filter::kArea);
}

Arithmetic choose_arithmetic(const Spec& spec, const std::array<AxisTable, 3>& axes) {
  const bool untouched = std::ranges::all_of(axes, &AxisTable::identity) && spec.result_dtype() == spec.dtype;
  if (untouched || (spec.is_nearest() && !spec.backward)) return Arithmetic::kCopy;
  const int64_t widest = std::max({axes[kDepth].widest, axes[kHeight].widest, axes[kWidth].widest});
  if (spec.result_dtype() == DType::kUInt8 && axes[kDepth].identity &&
      (is_bit_exact(spec) || widest <= kWidestInexactFixedSum)) {
    return Arithmetic::kFixed;
  }
  return spec.dtype == DType::kFloat64 || widest > kWidestFloat32Sum ? Arithmetic::kFloat64 : Arithmetic::kFloat32;
}

void make_fixed_point(const Spec& spec, AxisTable& width, AxisTable& height) {
  // Elsewhere nothing may be clipped before the end, so the passes meet in 16 bits, 5 of them a fraction.
  const int fraction = is_bit_exact(spec) || width.identity ? 0 : 5;
  for (AxisTable* axis : {&width, &height}) {
    const int precision = is_pillow(spec.convention) && !axis->identity
                              ? kMostPrecision
                              : int16_precision(axis->taps, is_bit_exact(spec) ? kMostPrecision : 16);
    axis->taps = to_fixed_point(std::move(axis->taps), precision);
  }
  width.rounding.shift = width.taps.precision - fraction;
  height.rounding.shift = height.taps.precision + fraction;
  if (fraction > 0) {
    width.rounding.lowest = std::numeric_limits<std::int16_t>::min();
    width.rounding.highest = std::numeric_limits<std::int16_t>::max();
  }
}

}  // namespace

Tables::Tables(const Spec& spec) {
  for (size_t i = 0; i < axes.size(); ++i) {
    Taps taps = convention_taps(spec, i);
    if (spec.backward) taps = transposed(taps);
    axes[i].identity = taps.is_identity();
    axes[i].halving = taps.is_halving();
    axes[i].widest = taps.widest();
    axes[i].step = static_cast<double>(taps.inputs) / static_cast<double>(taps.outputs());
    axes[i].taps = std::move(taps);
  }
  arithmetic = choose_arithmetic(spec, axes);
  if (arithmetic == Arithmetic::kFixed) make_fixed_point(spec, axes[kWidth], axes[kHeight]);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Axis& axis = spec.axes[i];
    if (axis.kept != axis.outputs) axes[i].taps = cropped(axes[i].taps, axis.kept_begin, axis.kept);
  }
}

size_t Tables::bytes() const {
  return axes[kDepth].taps.bytes() + axes[kHeight].taps.bytes() + axes[kWidth].taps.bytes();
}

}  // namespace tenon::resize
