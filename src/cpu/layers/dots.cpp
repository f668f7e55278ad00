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

/// Multiplies a few rows by a group's weights, kStep of the depth at a time.
template <int kVectors, int64_t kStep, class D, int kSums>
HWY_INLINE void sum_tile(D d, const float* input, Stride<float> pitch, int64_t depth, const float* weight,
                         hn::Vec<D> (&sums)[kSums]) {
  constexpr auto kWidth = static_cast<int64_t>(hn::MaxLanes(D()));
  const hn::RebindToSigned<D> di;
  // The last step overlaps the one before it, whose lanes it leaves out.
  const float* const last = input + depth - kStep;
  const auto places = hn::And(hn::Iota(di, 0), hn::Set(di, kStep - 1));
  const auto repeated = hn::RebindMask(d, hn::Lt(places, hn::Set(di, static_cast<int>(-depth & (kStep - 1)))));
  const auto add = [&](const float* values, auto is_first) TENON_INLINE_LAMBDA {
    TENON_UNROLL
    for (int row = 0; row < kSums / kVectors; ++row) {
      const float* from = pitch.walk(values, row);
      auto value = kStep == kWidth ? hn::LoadU(d, from) : hn::LoadDup128(d, from);
      if (is_first) value = hn::IfThenZeroElse(repeated, value);
      settle(value);
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        auto& sum = sums[row * kVectors + v];
        const auto factor = hn::Load(d, weight + v * kWidth);
        sum = is_first ? hn::Mul(value, factor) : hn::MulAdd(value, factor, sum);
      }
    }
    weight += kVectors * kWidth;
  };
  add(last, std::true_type());
  for (; input < last; input = opaque(input + kStep)) add(input, std::false_type());
}

/// `weights` is one group's. With kIsWholeRow the results of a tile are adjacent.
template <int kRows, int kUnits, bool kIsWholeRow, class D>
HWY_NOINLINE void dot_tiles(const LinearPlan& plan, const float* weights, Range rows, int64_t first_unit) {
  constexpr int kSums = kRows * kUnits;
  const D d;
  const hn::Full128<float> four;
  const int64_t depth = plan.affine.depth;
  const Stride<float> pitch(plan.input_stride);
  const Stride<float> out_pitch(plan.affine.units);
  const float* input = pitch.skip(plan.input, rows.begin);
  float* out = out_pitch.skip(plan.output + first_unit, rows.begin);
  for (; rows.begin + kRows <= rows.end; rows.begin += kRows, input = pitch.skip(input, kRows)) {
    hn::Vec<D> sums[kSums];
    sum_tile<kUnits, hn::MaxLanes(D())>(d, input, pitch, depth, weights + kGroupBiases, sums);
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

/// The same where four units share a vector.
template <int kRows, int kVectors, class D>
HWY_NOINLINE void shared_tiles(const LinearPlan& plan, const float* weights, Range rows, int64_t first_unit) {
  static constexpr std::array<std::int32_t, 16> kByUnit = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  const D d;
  const int64_t depth = plan.affine.depth;
  const int64_t units = std::min<int64_t>(plan.affine.units - first_unit, 4 * kVectors);
  const Stride<float> pitch(plan.input_stride);
  const Stride<float> out_pitch(plan.affine.units);
  const float* input = pitch.skip(plan.input, rows.begin);
  float* out = out_pitch.skip(plan.output + first_unit, rows.begin);
  for (; rows.begin + kRows <= rows.end; rows.begin += kRows, input = pitch.skip(input, kRows)) {
    hn::Vec<D> sums[kRows * kVectors];
    sum_tile<kVectors, 4>(d, input, pitch, depth, weights + kGroupBiases, sums);
    const auto by_unit = hn::SetTableIndices(d, kByUnit.data());
    const auto biases = hn::Load(d, weights);
    TENON_UNROLL
    for (int row = 0; row < kRows; ++row, out = out_pitch.skip(out, 1)) {
      const auto sum = [&](int v) HWY_ATTR { return sums[row * kVectors + v % kVectors]; };
      hn::Vec<D> some[4] = {sum(0), sum(1), sum(2), sum(3)};
      store_first(hn::Add(hn::TableLookupLanes(block_totals(d, some), by_unit), biases), d, out, units);
    }
  }
  if constexpr (kRows > 1) {
    if (rows.begin < rows.end) shared_tiles<(kRows + 1) / 2, kVectors, D>(plan, weights, rows, first_unit);
  }
}

template <class D>
Dots group_kernel(const DotLayout& layout, int64_t units, bool is_whole_row) {
  if constexpr (hn::MaxLanes(D()) == 16) {
    static constexpr std::array kByVectors = {&shared_tiles<8, 2, D>, &shared_tiles<8, 3, D>, &shared_tiles<6, 4, D>};
    if (layout.together > 1) return kByVectors.data()[layout.vectors(units) - 2];
  }
  if constexpr (hn::MaxLanes(D()) > 4) {
    if (layout.step < static_cast<int64_t>(hn::MaxLanes(D())))
      return group_kernel<hn::Half<D>>(layout, units, is_whole_row);
  }
  // Eight to twelve sums keep the multiply-add units busy, and fit in the registers.
  static constexpr std::array kByUnits = {&dot_tiles<8, 1, false, D>, &dot_tiles<4, 2, false, D>,
                                          &dot_tiles<4, 3, false, D>, &dot_tiles<3, 4, false, D>};
  static constexpr std::array kForWholeRows = {&dot_tiles<8, 1, true, D>, &dot_tiles<4, 2, true, D>,
                                               &dot_tiles<4, 3, true, D>, &dot_tiles<3, 4, false, D>};
  return (is_whole_row ? kForWholeRows : kByUnits).data()[units - 1];
}

void dots(const LinearPlan& plan, const float* weights, Range rows, int64_t first_unit) {
  const int64_t units = plan.affine.units;
  const DotLayout layout(units - first_unit, plan.affine.depth, kLanes<float>);
  for (int64_t unit = first_unit, count = 0; unit < units; unit += count) {
    count = layout.group_units(units - unit);
    group_kernel<hn::ScalableTag<float>>(layout, count, count == units)(plan, weights, rows, unit);
    weights += layout.group_size(count);
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

int64_t dots_size(int64_t units, int64_t depth, int64_t lanes) {
  const DotLayout layout(units, depth, lanes);
  int64_t size = 0;
  for (; units > 0; units -= layout.group_units(units)) size += layout.group_size(layout.group_units(units));
  return size;
}

void pack_dots(const Affine& row_major, int64_t first_unit, int64_t lanes, float* zeroed) {
  const int64_t depth = row_major.depth;
  const DotLayout layout(row_major.units - first_unit, depth, lanes);
  const int64_t step = layout.step;
  const int64_t whole = (layout.steps - 1) * step;
  for (int64_t first = first_unit, count = 0; first < row_major.units; first += count) {
    count = layout.group_units(row_major.units - first);
    const int64_t pitch = round_up(count, layout.together) * step;
    for (int64_t i = 0; row_major.bias != nullptr && i < kGroupBiases; ++i)
      zeroed[i] = row_major.bias[first + i % count];
    for (int64_t unit = 0; unit < count; ++unit) {
      const float* row = row_major.weights + (first + unit) * depth;
      float* vector = zeroed + kGroupBiases + unit * step;
      std::copy_backward(row + whole, row + depth, vector + step);
      for (int64_t k = 0; k < whole; k += step) std::copy_n(row + k, step, vector += pitch);
    }
    zeroed += layout.group_size(count);
  }
}

Dots dots_kernel() { return TENON_DISPATCH(dots); }

}  // namespace tenon::cpu
#endif
