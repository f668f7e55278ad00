// uint8 in fixed point: 16-bit pixels times 16-bit weights, two taps at a time, into 32-bit sums.
#if defined(TENON_CPU_RESIZE_FIXED_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_RESIZE_FIXED_INL_H
#undef TENON_CPU_RESIZE_FIXED_INL_H
#else
#define TENON_CPU_RESIZE_FIXED_INL_H
#endif

#include <algorithm>

#include "cpu/resize/filters.hpp"
#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

using Words = hn::ScalableTag<std::int16_t>;
using Sums = hn::ScalableTag<std::int32_t>;

/// A vector of 32-bit sums. With kWide each weight comes in two parts, which are summed apart.
template <bool kWide>
class Accumulator {
 public:
  static constexpr int kParts = kWide ? 2 : 1;
  using Weights = hn::Vec<Words>[kParts];

  // NOLINTNEXTLINE(modernize-use-equals-default): GCC would compile an implicit one without NEON's target
  HWY_INLINE Accumulator() {}

  HWY_INLINE void clear() {
    parts_[0] = hn::Zero(Sums());
    parts_[kParts - 1] = hn::Zero(Sums());
  }

  /// The next pair of weights from PackedTaps, in every lane.
  static HWY_INLINE void broadcast(const std::int32_t*& pairs, Weights& weights) {
    TENON_UNROLL
    for (int part = 0; part < kParts; ++part) weights[part] = hn::BitCast(Words(), hn::Set(Sums(), *pairs++));
  }

  /// Each sum gains the products of two adjacent lanes. A long unrolled run of these needs kInOrder.
  template <bool kInOrder = true>
  HWY_INLINE void add(hn::Vec<Words> pixels, const Weights& weights) {
    TENON_UNROLL
    for (int part = 0; part < kParts; ++part) {
#if HWY_TARGET == HWY_AVX3_DL
      // Highway 1.0.3 checks that the CPU has VNNI, but does not let the compiler use it.
      auto sums = parts_[part].raw;
      asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(weights[part].raw), "v"(pixels.raw));
      parts_[part].raw = sums;
#else
      const Sums d;
      auto odd = hn::Zero(d);
      const auto even = hn::ReorderWidenMulAccumulate(d, pixels, weights[part], hn::Zero(d), odd);
      parts_[part] = hn::Add(parts_[part], hn::RearrangeToOddPlusEven(even, odd));
      if (kInOrder) settle(parts_[part]);
#endif
    }
  }

  HWY_INLINE hn::Vec<Sums> total() const {
    if constexpr (kWide) return hn::Add(hn::ShiftLeft<kLowWeightBits>(parts_[0]), parts_[1]);
    return parts_[0];
  }

 private:
  hn::Vec<Sums> parts_[kParts];
};

/// Drops the last `bits` of each lane, rounding half up. A sum takes this step once it is 16 bits wide, where it costs
/// half as much as adding the half before.
class WordRounder {
 public:
  HWY_INLINE explicit WordRounder(int bits) : factor_(hn::Set(Words(), static_cast<std::int16_t>(1 << (15 - bits)))) {}
  HWY_INLINE hn::Vec<Words> operator()(hn::Vec<Words> words) const { return hn::MulFixedPoint15(words, factor_); }

 private:
  hn::Vec<Words> factor_;
};

/// Ends the first pass: two rows' sums become one row of 16-bit pairs.
/// With kHighHalves the shift is known to be above 16.
template <bool kHighHalves = false>
class PairRounder {
 public:
  HWY_INLINE PairRounder(Rounding rounding, bool clamps)
      : round_(spare_bits(rounding)), shift_(rounding.shift - spare_bits(rounding)), clamps_(clamps) {}

  HWY_INLINE hn::Vec<Bytes> operator()(hn::Vec<Sums> upper_row, hn::Vec<Sums> lower_row) const {
    const Words d;
    const auto even = hn::BitCast(d, hn::ShiftRightSame(upper_row, kHighHalves ? 16 : shift_));
    const auto odd = hn::BitCast(d, kHighHalves ? lower_row : hn::ShiftLeftSame(lower_row, 16 - shift_));
    const auto pairs = round_(hn::OddEven(odd, even));
    return hn::BitCast(Bytes(), clamps_ ? hn::Min(hn::Max(pairs, hn::Zero(d)), hn::Set(d, 255)) : pairs);
  }

 private:
  static int spare_bits(Rounding rounding) { return std::max(rounding.shift - 16, 1); }

  WordRounder round_;
  int shift_;
  bool clamps_;
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
