// The arithmetic of the forward and the backward pass, on a vector from each of a few rows that share their ranges.
#if defined(TENON_CPU_FAKE_QUANT_FORMULAS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_FAKE_QUANT_FORMULAS_INL_H
#undef TENON_CPU_FAKE_QUANT_FORMULAS_INL_H
#else
#define TENON_CPU_FAKE_QUANT_FORMULAS_INL_H
#endif

#include "cpu/compare-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;

/// The fields of NudgedRange, lane by lane.
struct RangeLanes {
  V lowest;
  V highest;
  V step;
  V inverse_step;
  V zero_level;
};

/// For each column, the gradients of the inputs below the range, and of those above.
struct Sums {
  double* below;
  double* above;
};

/// kMasks singles out the channels whose range is [0, 0].
template <bool kDivides, bool kMasks>
struct Quantiser {
  static constexpr bool kSums = false;

  template <int kRows, class Lanes>
  HWY_INLINE void run(Lanes lanes, int64_t at, int64_t apart, const RangeLanes& range, Sums, int64_t) const {
    const auto has_levels = hn::Gt(range.step, hn::Zero(D()));
    V values[kRows];
    TENON_UNROLL
    for (int row = 0; row < kRows; ++row) values[row] = lanes.load(inputs + at + row * apart);
    TENON_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const V distance = hn::Sub(raise_to(lower_to(values[row], range.highest), range.lowest), range.lowest);
      const V steps = kDivides ? hn::Div(distance, range.step) : hn::Mul(distance, range.inverse_step);
      const V level = hn::Floor(hn::Add(hn::Sub(steps, range.zero_level), hn::Set(D(), 0.5F)));
      const V result = hn::Mul(level, range.step);
      lanes.store(kMasks ? hn::IfThenElseZero(has_levels, result) : result, out + at + row * apart);
    }
  }

  float* out;
  const float* inputs;
};

HWY_INLINE void add_widened(V values, double* sums) {
  const hn::ScalableTag<double> wide;
  const hn::Half<D> half;
  double* upper = sums + kLanes<double>;
  hn::Store(hn::Add(hn::Load(wide, sums), hn::PromoteTo(wide, hn::LowerHalf(half, values))), wide, sums);
  hn::Store(hn::Add(hn::Load(wide, upper), hn::PromoteTo(wide, hn::UpperHalf(half, values))), wide, upper);
}

template <bool kHasBounds, bool kMasks>
struct Gate {
  static constexpr bool kSums = kHasBounds;

  template <int kRows, class Lanes>
  HWY_INLINE void run(Lanes lanes, int64_t at, int64_t apart, const RangeLanes& range, Sums sums,
                      int64_t column) const {
    const auto has_levels = hn::Gt(range.step, hn::Zero(D()));
    const V one = hn::Set(D(), 1);
    V below = hn::Zero(D());
    V above = hn::Zero(D());
    V passed[kRows];
    TENON_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const V input = lanes.load(inputs + at + row * apart);
      const V gradient = lanes.load(gradients + at + row * apart);
      const V from_lowest = hn::IfThenElseZero(hn::Ge(input, range.lowest), one);
      const V up_to_highest = hn::IfThenElseZero(hn::Le(input, range.highest), one);
      const V gated = hn::Mul(gradient, hn::And(from_lowest, up_to_highest));
      passed[row] = kMasks ? hn::IfThenElse(has_levels, gated, gradient) : gated;
      // These products are exact, so fusing them changes no bit.
      below = hn::MulAdd(gradient, hn::AndNot(from_lowest, up_to_highest), below);
      above = hn::MulAdd(gradient, hn::AndNot(up_to_highest, from_lowest), above);
    }
    TENON_UNROLL
    for (int row = 0; row < kRows; ++row) lanes.store(passed[row], out + at + row * apart);
    if constexpr (kSums) {
      add_widened(kMasks ? hn::IfThenElseZero(has_levels, below) : below, sums.below + column);
      add_widened(kMasks ? hn::IfThenElseZero(has_levels, above) : above, sums.above + column);
    }
  }

  float* out;
  const float* gradients;
  const float* inputs;
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
