// The nudged ranges, laid out for vectors.
#if defined(TENON_CPU_FAKE_QUANT_TABLE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_FAKE_QUANT_TABLE_INL_H
#undef TENON_CPU_FAKE_QUANT_TABLE_INL_H
#else
#define TENON_CPU_FAKE_QUANT_TABLE_INL_H
#endif

#include <algorithm>
#include <bit>
#include <optional>

#include "cpu/fake_quant/formulas-inl.h"
#include "ops/fake_quant_plan.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// The widest vector of any target, so that the order of the sums is the same on all.
inline constexpr int64_t kWidestVector = 16;

/// The fields of NudgedRange, each as an array over the columns of a period, padded with zeros to whole vectors.
/// A period is the channels' runs, repeated until they fill whole vectors; or, `by_runs`, just the channels.
struct RangeTable {
  enum Field { kLowest, kHighest, kStep, kInverseStep, kZeroLevel, kFields };
  // A shorter run is worth columns of its own; the more so where they serve many rows.
  static constexpr int64_t kLongRun = 8;
  static constexpr int64_t kLongRepeatedRun = 128;

  RangeTable(const QuantRanges& ranges, int64_t count)
      : channels(ranges.channels),
        run(channels == 1 ? std::max<int64_t>(count, 1) : ranges.run),
        by_runs(channels == 1 || run >= (count < 8 * channels * run ? kLongRun : kLongRepeatedRun)),
        period(by_runs ? channels : choose_period(channels * run, count)) {}

  float* field(int which) const { return data + which * pitch; }
  int64_t columns_of_a_channel() const { return by_runs ? 1 : run; }

  HWY_INLINE RangeLanes at_columns(int64_t first) const {
    const auto load = [&](Field which) HWY_ATTR { return hn::Load(D(), field(which) + first); };
    return {load(kLowest), load(kHighest), load(kStep), load(kInverseStep), load(kZeroLevel)};
  }

  HWY_INLINE RangeLanes of_channel(int64_t channel) const {
    const auto set = [&](Field which) HWY_ATTR { return hn::Set(D(), field(which)[channel]); };
    return {set(kLowest), set(kHighest), set(kStep), set(kInverseStep), set(kZeroLevel)};
  }

  /// Gives the first channel that is not usable. Not inlined, so that no arithmetic moves out of its caller's mode.
  HWY_NOINLINE std::optional<int64_t> fill(const QuantRanges& ranges) const {
    for (int which = 0; which < kFields; ++which) std::fill_n(field(which + 1) - kWidestVector, kWidestVector, 0.0F);
    if (!nudge_all(ranges, field(kLowest), field(kHighest), field(kStep), field(kInverseStep), field(kZeroLevel))) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const float min = ranges.min[channel];
        const float max = ranges.max[channel];
        if (!is_usable(min, max, nudge(min, max, ranges.levels))) return channel;
      }
    }
    const int64_t columns = columns_of_a_channel();
    for (int which = 0; columns > 1 && which < kFields; ++which) spread_over_runs(field(which));
    const int64_t cycle = channels * columns;
    for (int64_t column = cycle, first = 0; column < period; ++column) {
      for (int which = 0; which < kFields; ++which) field(which)[column] = field(which)[first];
      first = first + 1 == cycle ? 0 : first + 1;
    }
    return std::nullopt;
  }

  /// Whether a channel's range is [0, 0].
  bool has_zero_range() const { return std::count(field(kStep), field(kStep) + period, 0.0F) > 0; }

  int64_t channels;
  int64_t run;
  bool by_runs;
  int64_t period;
  int64_t pitch = round_up(period, kWidestVector);
  float* data = nullptr;

 private:
  /// In place, and so backwards. A vector that ends with a run spills only over runs that are yet to be written.
  void spread_over_runs(float* values) const {
    const D d;
    const int64_t length = run;
    int64_t channel = channels - 1;
    for (; channel * (length - 1) >= kLanes<float>; --channel) {
      const auto value = hn::Set(d, values[channel]);
      float* first = values + channel * length - kLanes<float>;
      for (int64_t i = length; i > 0; i -= kLanes<float>) hn::StoreU(value, d, first + i);
    }
    for (; channel >= 0; --channel) std::fill_n(values + channel * length, length, +values[channel]);
  }

  static int64_t choose_period(int64_t cycle, int64_t count) {
    constexpr int64_t kShortest = 128;   // of a large input, so that the loop over a row is worth starting
    constexpr int64_t kLongest = 1024;   // the table should stay in L1
    constexpr int64_t kFewestRows = 16;  // and be used often enough to repay filling it
    const int64_t longest = std::clamp(count / kFewestRows, 4 * kWidestVector, kLongest);
    const int64_t whole_vectors = cycle * kWidestVector >> std::countr_zero(static_cast<size_t>(cycle | 16));
    if (whole_vectors > longest) return std::max(cycle, longest / cycle * cycle);
    return whole_vectors < kShortest && count > kLongest * kFewestRows ? round_up(kShortest, whole_vectors)
                                                                       : whole_vectors;
  }

  static bool nudge_all(const QuantRanges ranges, float* HWY_RESTRICT lowest, float* HWY_RESTRICT highest,
                        float* HWY_RESTRICT step, float* HWY_RESTRICT inverse_step, float* HWY_RESTRICT zero_level) {
    int unusable = 0;
    for (int64_t channel = 0; channel < ranges.channels; ++channel) {  // the compiler vectorises this
      const NudgedRange range = nudge(ranges.min[channel], ranges.max[channel], ranges.levels);
      unusable |= is_usable(ranges.min[channel], ranges.max[channel], range) ? 0 : 1;
      lowest[channel] = range.lowest;
      highest[channel] = range.highest;
      step[channel] = range.step;
      inverse_step[channel] = range.inverse_step;
      zero_level[channel] = range.zero_level;
    }
    return unusable == 0;
  }
};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
