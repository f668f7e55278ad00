// The data is read as rows of one period: the channels, repeated until they fill whole vectors. A table holds each
// column's range, and one load from it serves several rows.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <bit>

#include "core/parallel.hpp"
#include "core/scratch.hpp"
#include "cpu/cache.hpp"
#include "cpu/copy/stream.hpp"
#include "cpu/fake_quant.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/fake_quant.cpp"
#include <hwy/foreach_target.h>

#include "cpu/compare-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;

// The widest vector of any target, so that the order of the sums is the same on all.
constexpr int64_t kWidestVector = 16;
constexpr int kRowsAtOnce = 4;

int64_t choose_period(int64_t channels, int64_t count) {
  constexpr int64_t kShortest = 128;   // of a large input, so that the loop over a row is worth starting
  constexpr int64_t kLongest = 1024;   // the table should stay in L1
  constexpr int64_t kFewestRows = 16;  // and be used often enough to repay filling it
  const int64_t longest = std::clamp(count / kFewestRows, 4 * kWidestVector, kLongest);
  const int64_t whole_vectors = channels * kWidestVector >> std::countr_zero(static_cast<size_t>(channels | 16));
  if (whole_vectors > longest) return std::max(channels, longest / channels * channels);
  return whole_vectors < kShortest && count > kLongest * kFewestRows ? round_up(kShortest, whole_vectors)
                                                                     : whole_vectors;
}

/// The fields of NudgedRange, each as an array over the columns of a period, padded with zeros to whole vectors.
struct Table {
  enum Field { kLowest, kHighest, kStep, kInverseStep, kZeroLevel, kFields };

  float* field(int which) const { return data + which * pitch; }
  V load(Field which, int64_t column) const { return hn::Load(D(), field(which) + column); }

  int64_t period;
  int64_t pitch = round_up(period, kWidestVector);
  float* data = nullptr;
};

bool nudge_all(const QuantRanges ranges, float* HWY_RESTRICT lowest, float* HWY_RESTRICT highest,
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

/// Gives the first channel that is not usable. Not inlined, so that no arithmetic moves out of its caller's mode.
HWY_NOINLINE std::optional<int64_t> fill(const Table& table, const QuantRanges& ranges) {
  for (int which = 0; which < Table::kFields; ++which) {
    std::fill_n(table.field(which + 1) - kWidestVector, kWidestVector, 0.0F);
  }
  if (!nudge_all(ranges, table.field(Table::kLowest), table.field(Table::kHighest), table.field(Table::kStep),
                 table.field(Table::kInverseStep), table.field(Table::kZeroLevel))) {
    for (int64_t channel = 0; channel < ranges.channels; ++channel) {
      const float min = ranges.min[channel];
      const float max = ranges.max[channel];
      if (!is_usable(min, max, nudge(min, max, ranges.levels))) return channel;
    }
  }
  for (int64_t column = ranges.channels, channel = 0; column < table.period; ++column) {
    for (int which = 0; which < Table::kFields; ++which) table.field(which)[column] = table.field(which)[channel];
    channel = channel + 1 == ranges.channels ? 0 : channel + 1;
  }
  return std::nullopt;
}

/// Whether the kernels need kMasks, which singles out the channels whose range is [0, 0].
bool has_zero_range(const Table& table) {
  const float* step = table.field(Table::kStep);
  return std::count(step, step + table.period, 0.0F) > 0;
}

struct WholeVector {
  static V load(const float* from) { return hn::LoadU(D(), from); }
  static void store(V values, float* to) { hn::StoreU(values, D(), to); }
};

struct StreamedVector : WholeVector {
  static void store(V values, float* to) { hn::Stream(values, D(), to); }
};

/// Masking the count only tells the compiler that it is below a vector.
struct FirstLanes {
  HWY_NOINLINE V load(const float* from) const { return load_first(D(), from, count & (kLanes<float> - 1)); }
  HWY_NOINLINE void store(V values, float* to) const { store_first(values, D(), to, count & (kLanes<float> - 1)); }
  int64_t count;
};

template <int kRows, class Whole = WholeVector, class Kernel>
HWY_INLINE void run_rows(const Kernel& kernel, int64_t start, int64_t apart, int64_t width) {
  int64_t column = 0;
  for (; column + kLanes<float> <= width; column += kLanes<float>) {
    kernel.template run<kRows>(Whole(), start + column, apart, column);
  }
  if (column < width) kernel.template run<kRows>(FirstLanes{width - column}, start + column, apart, column);
}

/// Runs `kernel` on these rows of `count` elements; the last row may be short. By value, so that no store aliases it.
template <class Kernel>
HWY_NOINLINE void sweep(const Kernel kernel, Range rows, int64_t count, bool streams) {
  const int64_t period = kernel.table.period;
  const int64_t begin = rows.begin * period;
  const int64_t end = std::min(count, rows.end * period);
  // The rows that go together come from bands far apart, so that the hardware prefetcher sees plain streams.
  int64_t band_rows = (end - begin) / (kRowsAtOnce * period);
  if (band_rows >= 32 && band_rows % 2 == 0) --band_rows;  // or the streams would share their cache sets
  const int64_t band = band_rows * period;
  for (int64_t start = begin; start < begin + band; start += period) {
    streams ? run_rows<kRowsAtOnce, StreamedVector>(kernel, start, band, period)
            : run_rows<kRowsAtOnce>(kernel, start, band, period);
  }
  if (streams) end_streaming();
  for (int64_t start = begin + kRowsAtOnce * band; start < end; start += period) {
    run_rows<1>(kernel, start, 0, std::min(period, end - start));
  }
}

template <bool kDivides, bool kMasks>
struct Quantiser {
  template <int kRows, class Lanes>
  HWY_INLINE void run(Lanes lanes, int64_t at, int64_t apart, int64_t column) const {
    const V lowest = table.load(Table::kLowest, column);
    const V highest = table.load(Table::kHighest, column);
    const V step = table.load(Table::kStep, column);
    const V inverse_step = table.load(Table::kInverseStep, column);
    const V zero_level = table.load(Table::kZeroLevel, column);
    const auto has_levels = hn::Gt(step, hn::Zero(D()));
    V values[kRows];
    TENON_UNROLL
    for (int row = 0; row < kRows; ++row) values[row] = lanes.load(inputs + at + row * apart);
    TENON_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const V distance = hn::Sub(raise_to(lower_to(values[row], highest), lowest), lowest);
      const V steps = kDivides ? hn::Div(distance, step) : hn::Mul(distance, inverse_step);
      const V level = hn::Floor(hn::Add(hn::Sub(steps, zero_level), hn::Set(D(), 0.5F)));
      const V result = hn::Mul(level, step);
      lanes.store(kMasks ? hn::IfThenElseZero(has_levels, result) : result, out + at + row * apart);
    }
  }

  Table table;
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

template <bool kSums, bool kMasks>
struct Gate {
  template <int kRows, class Lanes>
  HWY_INLINE void run(Lanes lanes, int64_t at, int64_t apart, int64_t column) const {
    const V lowest = table.load(Table::kLowest, column);
    const V highest = table.load(Table::kHighest, column);
    const auto has_levels = hn::Gt(table.load(Table::kStep, column), hn::Zero(D()));
    const V one = hn::Set(D(), 1);
    V below = hn::Zero(D());
    V above = hn::Zero(D());
    V passed[kRows];
    TENON_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const V input = lanes.load(inputs + at + row * apart);
      const V gradient = lanes.load(gradients + at + row * apart);
      const V from_lowest = hn::IfThenElseZero(hn::Ge(input, lowest), one);
      const V up_to_highest = hn::IfThenElseZero(hn::Le(input, highest), one);
      const V gated = hn::Mul(gradient, hn::And(from_lowest, up_to_highest));
      passed[row] = kMasks ? hn::IfThenElse(has_levels, gated, gradient) : gated;
      // These products are exact, so fusing them changes no bit.
      below = hn::MulAdd(gradient, hn::AndNot(from_lowest, up_to_highest), below);
      above = hn::MulAdd(gradient, hn::AndNot(up_to_highest, from_lowest), above);
    }
    TENON_UNROLL
    for (int row = 0; row < kRows; ++row) lanes.store(passed[row], out + at + row * apart);
    if constexpr (kSums) {
      add_widened(below, sums + column);
      add_widened(above, sums + table.pitch + column);
    }
  }

  Table table;
  float* out;
  const float* gradients;
  const float* inputs;
  double* sums;  // a pitch of those below the range, then a pitch of those above
};

/// Adds up one side's sums over the parts and over each channel's columns.
HWY_NOINLINE void total(float* out, double* sums, int parts, const Table& table, int64_t channels) {
  for (int64_t part = 1; part < parts; ++part) {
    for (int64_t column = 0; column < table.period; ++column) sums[column] += sums[2 * part * table.pitch + column];
  }
  for (int64_t start = channels; start < table.period; start += channels) {
    for (int64_t channel = 0; channel < channels; ++channel) sums[channel] += sums[start + channel];
  }
  const float* step = table.field(Table::kStep);
  for (int64_t channel = 0; channel < channels; ++channel) {
    const auto sum = static_cast<float>(sums[channel]);
    out[channel] = step[channel] > 0 ? sum : 0;
  }
}

Tasks tasks_for(int64_t pieces, int64_t count) {
  constexpr double kElementsPerNanosecond = 6;
  return task_count(pieces, static_cast<double>(count) / kElementsPerNanosecond);
}

bool should_stream(const Table& table, const float* out, const float* inputs, int64_t count) {
  const int64_t bytes = count * int64_t{sizeof(float)};
  return table.period % kWidestVector == 0 && offset_in_line(out) == 0 && out != inputs &&
         is_worth_streaming(bytes, bytes);
}

template <class Kernel>
void sweep_in_parallel(const Kernel& kernel, int64_t count) {
  const int64_t rows = ceil_div(count, kernel.table.period);
  const Tasks tasks = tasks_for(rows, count);
  const bool streams = should_stream(kernel.table, kernel.out, kernel.inputs, count);
  parallel_for(
      tasks, [&](int task) { sweep(kernel, share(rows, tasks, task), count, streams); }, Subnormals::kFlush);
}

void run(const FakeQuantPlan& plan, const Table& table) {
  if (has_zero_range(table)) {
    return sweep_in_parallel(Quantiser<false, true>{table, plan.out, plan.inputs}, plan.count);
  }
  if (plan.divides) return sweep_in_parallel(Quantiser<true, false>{table, plan.out, plan.inputs}, plan.count);
  sweep_in_parallel(Quantiser<false, false>{table, plan.out, plan.inputs}, plan.count);
}

template <bool kMasks>
void gate_and_sum(const FakeQuantGradientPlan& plan, const Table& table) {
  // Each part has sums of its own. The shape alone sets their number, so the thread count changes no bit.
  constexpr int64_t kSmallestPart = 32 << 10;
  constexpr int64_t kFewestRows = 32;
  const int64_t rows = ceil_div(plan.count, table.period);
  const int64_t most_parts = std::clamp<int64_t>(std::min(plan.count / kSmallestPart, rows / kFewestRows), 1, 64);
  const auto parts = static_cast<int>(std::bit_floor(static_cast<size_t>(most_parts)));
  const Scratch memory(2 * table.pitch * int64_t{sizeof(double)}, parts);
  auto* sums = memory.get<double>();
  const Tasks tasks = tasks_for(parts, 2 * plan.count);
  const bool streams = should_stream(table, plan.out, plan.inputs, plan.count);
  const auto run_parts = [&](int task) {
    const Range mine = share(parts, tasks, task);
    for (int64_t part = mine.begin; part < mine.end; ++part) {
      const Gate<true, kMasks> gate{table, plan.out, plan.gradients, plan.inputs, sums + 2 * part * table.pitch};
      std::fill_n(gate.sums, 2 * table.pitch, 0.0);
      sweep(gate, share(rows, parts, static_cast<int>(part)), plan.count, streams);
    }
  };
  parallel_for(tasks, run_parts, Subnormals::kFlush);
  total(plan.min_out, sums, parts, table, plan.ranges.channels);
  total(plan.max_out, sums + table.pitch, parts, table, plan.ranges.channels);
}

void run(const FakeQuantGradientPlan& plan, const Table& table) {
  if (plan.min_out != nullptr) return (has_zero_range(table) ? gate_and_sum<true> : gate_and_sum<false>)(plan, table);
  sweep_in_parallel(Gate<false, false>{table, plan.out, plan.gradients, plan.inputs, nullptr}, plan.count);
}

template <class Plan>
std::optional<int64_t> nudge_and_run(const Plan& plan) {
  if (plan.ranges.channels == 0) return std::nullopt;
  Table table{choose_period(plan.ranges.channels, plan.count)};
  const Scratch memory(Table::kFields * table.pitch * int64_t{sizeof(float)});
  table.data = memory.get<float>();
  const FloatMode mode(Subnormals::kFlush);
  const std::optional<int64_t> unusable = fill(table, plan.ranges);
  if (!unusable) run(plan, table);
  return unusable;
}

}  // namespace

std::optional<int64_t> run_forward(const FakeQuantPlan& plan) { return nudge_and_run(plan); }
std::optional<int64_t> run_gradient(const FakeQuantGradientPlan& plan) { return nudge_and_run(plan); }

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

std::optional<int64_t> fake_quant(const FakeQuantPlan& plan) { return TENON_DISPATCH(run_forward)(plan); }

std::optional<int64_t> fake_quant_gradient(const FakeQuantGradientPlan& plan) {
  return TENON_DISPATCH(run_gradient)(plan);
}

}  // namespace tenon::cpu
#endif
