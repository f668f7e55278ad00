// For a layer with so few outputs that they would leave most of the packed product's lanes idle.
#include "cpu/dispatch.hpp"

#include "cpu/layers/dots.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layers/dots.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

template <int kRows>
HWY_INLINE void dots_of_rows(const LinearPlan& plan, const float* weights, int64_t first) {
  const hn::ScalableTag<float> d;
  const int64_t units = plan.affine.units;
  const int64_t depth = plan.affine.depth;
  const float* input = plan.input + first * plan.input_stride;
  // The last vector overlaps the one before it, whose lanes it leaves out.
  const int64_t last = depth - kLanes<float>;
  const auto repeated = hn::FirstN(d, static_cast<size_t>(round_up(depth, kLanes<float>) - depth));
  for (int64_t unit = 0; unit < units; ++unit, weights += depth) {
    hn::Vec<decltype(d)> sums[kRows];
    TENON_UNROLL
    for (int row = 0; row < kRows; ++row) {
      sums[row] = hn::IfThenZeroElse(
          repeated, hn::Mul(hn::LoadU(d, input + row * plan.input_stride + last), hn::LoadU(d, weights + last)));
    }
    for (int64_t at = 0; at < last; at += kLanes<float>) {
      TENON_UNROLL
      for (int row = 0; row < kRows; ++row) {
        sums[row] =
            hn::MulAdd(hn::LoadU(d, input + row * plan.input_stride + at), hn::LoadU(d, weights + at), sums[row]);
      }
    }
    TENON_UNROLL
    for (int row = 0; row < kRows; ++row) {
      plan.output[(first + row) * units + unit] = hn::GetLane(hn::SumOfLanes(d, sums[row])) + plan.affine.bias[unit];
    }
  }
}

void dots(const LinearPlan& plan, const float* weights, Range rows) {
  for (; rows.begin + 8 <= rows.end; rows.begin += 8) dots_of_rows<8>(plan, weights, rows.begin);
  for (; rows.begin < rows.end; ++rows.begin) dots_of_rows<1>(plan, weights, rows.begin);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
tenon::cpu::Dots tenon::cpu::dots_kernel() { return TENON_DISPATCH(dots); }
#endif
