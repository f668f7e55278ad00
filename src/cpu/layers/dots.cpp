#include "cpu/dispatch.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "cpu/layers/dots.hpp"
#include "cpu/stride.hpp"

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

/// `weights` is one group's. With kIsWholeRow the results of a tile are adjacent.
template <int kRows, int kUnits, bool kIsWholeRow, class D>
HWY_NOINLINE void dot_tiles(const LinearPlan& plan, const float* weights, Range rows, int64_t first_unit) {
  constexpr int kSums = kRows * kUnits;
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  const D d;
  const hn::Full128<float> four;
  // The last vector overlaps the one before it, whose lanes it leaves out.
  const int64_t last = plan.affine.depth - kStep;
  const auto repeated = hn::FirstN(d, static_cast<size_t>(-plan.affine.depth & (kStep - 1)));
  const Stride<float> pitch(plan.input_stride);
  const Stride<float> out_pitch(plan.affine.units);
  const float* input = pitch.skip(plan.input, rows.begin);
  float* out = out_pitch.skip(plan.output + first_unit, rows.begin);
  for (; rows.begin + kRows <= rows.end; rows.begin += kRows, input = pitch.skip(input, kRows)) {
    hn::Vec<D> sums[kSums];
    const float* weight = weights + kGroupBiases;
    const auto add = [&](const float* values, auto is_first) TENON_INLINE_LAMBDA {
      TENON_UNROLL
      for (int row = 0; row < kRows; ++row) {
        auto value = hn::LoadU(d, pitch.walk(values, row));
        if (is_first) value = hn::IfThenZeroElse(repeated, value);
        settle(value);
        TENON_UNROLL
        for (int unit = 0; unit < kUnits; ++unit) {
          auto& sum = sums[row * kUnits + unit];
          const auto factor = hn::Load(d, weight + unit * kStep);
          sum = is_first ? hn::Mul(value, factor) : hn::MulAdd(value, factor, sum);
        }
      }
      weight += kUnits * kStep;
    };
    add(input + last, std::true_type());
    for (const float* values = input; values < input + last; values = opaque(values + kStep))
      add(values, std::false_type());

    HWY_ALIGN float totals[round_up(kSums, 4)];
    TENON_UNROLL
    for (int i = 0; i < kSums; i += 4) {
      const auto sum = [&](int j) HWY_ATTR { return sums[std::min(i + j, kSums - 1)]; };
      hn::Vec<D> some[4] = {sum(0), sum(1), sum(2), sum(3)};
      const auto total = hn::Add(fold_blocks(d, block_totals(d, some)), hn::LoadU(four, weights + i % kUnits));
      const bool in_place = kUnits == 4 || (kIsWholeRow && kSums % 4 == 0);
      hn::StoreU(total, four, in_place ? out : totals + i);
      if (in_place) out = kUnits == 4 ? out_pitch.skip(out, 1) : out + 4;
    }
    if (kUnits == 4 || (kIsWholeRow && kSums % 4 == 0)) continue;
    TENON_UNROLL
    for (int row = 0; row < kRows; ++row, out = out_pitch.skip(out, 1))
      std::memcpy(out, totals + row * kUnits, kUnits * sizeof(float));
  }
  if constexpr (kRows > 1) {
    if (rows.begin < rows.end) dot_tiles<kRows == 3 ? 2 : kRows / 2, kUnits, false, D>(plan, weights, rows, first_unit);
  }
}

template <class D>
void dot_groups(const LinearPlan& plan, const float* weights, Range rows, int64_t first_unit) {
  if constexpr (hn::MaxLanes(D()) > 4) {
    if (plan.affine.depth < static_cast<int64_t>(hn::MaxLanes(D())))
      return dot_groups<hn::Half<D>>(plan, weights, rows, first_unit);
  }
  // Eight to twelve sums keep the multiply-add units busy, and fit in the registers.
  static constexpr std::array kByUnits = {&dot_tiles<8, 1, false, D>, &dot_tiles<4, 2, false, D>,
                                          &dot_tiles<4, 3, false, D>, &dot_tiles<3, 4, false, D>};
  static constexpr std::array kForWholeRows = {&dot_tiles<8, 1, true, D>, &dot_tiles<4, 2, true, D>,
                                               &dot_tiles<4, 3, true, D>};
  if (plan.affine.units < 4) return kForWholeRows.data()[plan.affine.units - 1](plan, weights, rows, 0);
  for (int64_t unit = first_unit, count = 0; unit < plan.affine.units; unit += count) {
    count = group_units(plan.affine.units - unit);
    kByUnits.data()[count - 1](plan, weights, rows, unit);
    weights += group_size(count, plan.affine.depth, kLanes<float>);
  }
}

void dots(const LinearPlan& plan, const float* weights, Range rows, int64_t first_unit) {
  dot_groups<hn::ScalableTag<float>>(plan, weights, rows, first_unit);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

int64_t dots_size(int64_t units, int64_t depth, int64_t lanes) {
  int64_t size = 0;
  for (; units > 0; units -= group_units(units)) size += group_size(group_units(units), depth, lanes);
  return size;
}

void pack_dots(const Affine& row_major, int64_t first_unit, int64_t lanes, float* zeroed) {
  const int64_t depth = row_major.depth;
  const int64_t step = dot_lanes(depth, lanes);
  const int64_t whole = (depth - 1) / step * step;
  for (int64_t first = first_unit, count = 0; first < row_major.units; first += count) {
    count = group_units(row_major.units - first);
    for (int64_t i = 0; row_major.bias != nullptr && i < kGroupBiases; ++i)
      zeroed[i] = row_major.bias[first + i % count];
    for (int64_t unit = 0; unit < count; ++unit) {
      const float* row = row_major.weights + (first + unit) * depth;
      float* vector = zeroed + kGroupBiases + unit * step;
      std::copy_backward(row + whole, row + depth, vector + step);
      for (int64_t k = 0; k < whole; k += step) std::copy_n(row + k, step, vector += count * step);
    }
    zeroed += group_size(count, depth, lanes);
  }
}

Dots dots_kernel() { return TENON_DISPATCH(dots); }

}  // namespace tenon::cpu
#endif
