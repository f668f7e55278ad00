// For outputs so few that they would leave most of the packed product's lanes idle.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <array>

#include "cpu/layers/dots.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layers/dots.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// The sum of a vector's blocks.
template <class D>
HWY_INLINE hn::Vec<hn::Full128<float>> fold_blocks(D /*d*/, hn::Vec<D> v) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return v;
  } else {
    const hn::Half<D> half;
    return fold_blocks(half, hn::Add(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
  }
}

template <int kRows, int kUnits>
HWY_INLINE void dot_tile(const LinearPlan& plan, const float* weights, int64_t first_row, int64_t first_unit) {
  constexpr int kSums = kRows * kUnits;
  const hn::ScalableTag<float> d;
  const int64_t depth = plan.affine.depth;
  const float* input = plan.input + first_row * plan.input_stride;
  const auto value = [&](int i, int64_t at)
                         HWY_ATTR { return hn::LoadU(d, input + i / kUnits * plan.input_stride + at); };
  const auto weight = [&](int i, int64_t at) HWY_ATTR { return hn::LoadU(d, weights + i % kUnits * depth + at); };
  // The last vector overlaps the one before it, whose lanes it leaves out.
  const int64_t last = depth - kLanes<float>;
  const auto repeated = hn::FirstN(d, static_cast<size_t>(round_up(depth, kLanes<float>) - depth));
  hn::Vec<decltype(d)> sums[kSums];
  TENON_UNROLL
  for (int i = 0; i < kSums; ++i) sums[i] = hn::IfThenZeroElse(repeated, hn::Mul(value(i, last), weight(i, last)));
  for (int64_t at = 0; at < last; at += kLanes<float>) {
    TENON_UNROLL
    for (int i = 0; i < kSums; ++i) sums[i] = hn::MulAdd(value(i, at), weight(i, at), sums[i]);
  }
  HWY_ALIGN float totals[round_up(kSums, 4)];
  TENON_UNROLL
  for (int i = 0; i < kSums; i += 4) {
    const auto sum = [&](int j) HWY_ATTR { return sums[std::min(i + j, kSums - 1)]; };
    hn::Vec<decltype(d)> four[4] = {sum(0), sum(1), sum(2), sum(3)};
    hn::Store(fold_blocks(d, block_totals(d, four)), hn::Full128<float>(), totals + i);
  }
  float* HWY_RESTRICT out = plan.output + first_row * plan.affine.units + first_unit;
  const float* HWY_RESTRICT bias = plan.affine.bias + first_unit;
  TENON_UNROLL
  for (int i = 0; i < kSums; ++i) out[i / kUnits * plan.affine.units + i % kUnits] = totals[i] + bias[i % kUnits];
}

/// Eight to twelve sums keep the multiply-add units busy, and fit in the registers.
template <int kUnits, int kRows = kUnits == 1   ? 8
                                  : kUnits == 4 ? 3
                                                : 4>
void dot_units(const LinearPlan& given, const float* weights, Range rows, int64_t first_unit) {
  const LinearPlan plan = given;  // a copy that no store can alias
  for (; rows.begin + kRows <= rows.end; rows.begin += kRows)
    dot_tile<kRows, kUnits>(plan, weights, rows.begin, first_unit);
  if constexpr (kRows > 1) dot_units<kUnits, kRows / 2>(plan, weights, rows, first_unit);
}

void dots(const LinearPlan& plan, const float* weights, Range rows, int64_t first_unit) {
  static constexpr std::array kByUnits = {&dot_units<1>, &dot_units<2>, &dot_units<3>, &dot_units<4>};
  for (int64_t left = plan.affine.units - first_unit; left > 0;) {
    const int64_t count = ceil_div(left, ceil_div(left, std::ssize(kByUnits)));
    kByUnits[static_cast<size_t>(count - 1)](plan, weights, rows, plan.affine.units - left);
    weights += count * plan.affine.depth;
    left -= count;
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
tenon::cpu::Dots tenon::cpu::dots_kernel() { return TENON_DISPATCH(dots); }
#endif
