// Where channels alternate quickly, the data is read as rows of one period, and one load from the table of ranges
// serves several rows. Where a channel has a long run of elements, its range stays in registers.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "core/parallel.hpp"
#include "core/scratch.hpp"
#include "cpu/cache.hpp"
#include "cpu/copy/stream.hpp"
#include "cpu/fake_quant/fake_quant.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/fake_quant/fake_quant.cpp"
#include <hwy/foreach_target.h>

#include "cpu/fake_quant/formulas-inl.h"
#include "cpu/fake_quant/table-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

struct WholeVector {
  static V load(const float* from) { return hn::LoadU(D(), from); }
  static void store(V values, float* to) { hn::StoreU(values, D(), to); }
};

struct StreamedVector : WholeVector {
  static void store(V values, float* to) { hn::Stream(values, D(), to); }
};

/// The first lanes of a vector that lies wholly within the task's share.
struct BlendedLanes {
  HWY_INLINE V load(const float* from) const { return hn::IfThenElseZero(wanted, hn::LoadU(D(), from)); }
  HWY_INLINE void store(V values, float* to) const {
    hn::StoreU(hn::IfThenElse(wanted, values, hn::LoadU(D(), to)), D(), to);
  }
  hn::Mask<D> wanted;
};

/// The first lanes of any vector. Masking the count only tells the compiler that it is below a vector.
struct FirstLanes {
  HWY_NOINLINE V load(const float* from) const { return load_first(D(), from, count & (kLanes<float> - 1)); }
  HWY_NOINLINE void store(V values, float* to) const { store_first(values, D(), to, count & (kLanes<float> - 1)); }
  int64_t count;
};

template <int kRows, class Whole = WholeVector, class Kernel, class Ranges>
HWY_INLINE void run_rows(const Kernel& kernel, const Ranges& ranges_at, Sums sums, int64_t start, int64_t apart,
                         int64_t width, int64_t end_of_share) {
  int64_t column = 0;
  for (; column + kLanes<float> <= width; column += kLanes<float>) {
    kernel.template run<kRows>(Whole(), start + column, apart, ranges_at(column), sums, column);
  }
  if (column == width) return;
  const int64_t at = start + column;
  if (at + (kRows - 1) * apart + kLanes<float> <= end_of_share) {
    const BlendedLanes lanes{hn::FirstN(D(), static_cast<size_t>(width - column))};
    return kernel.template run<kRows>(lanes, at, apart, ranges_at(column), sums, column);
  }
  kernel.template run<kRows>(FirstLanes{width - column}, at, apart, ranges_at(column), sums, column);
}

/// A task's elements.
struct Share {
  int64_t begin;
  int64_t end;
  bool is_cold;
  bool streams;
};

/// The last row may be short. By value, so that no store aliases the kernel or the table.
template <class Kernel>
HWY_NOINLINE void sweep_periods(const Kernel kernel, const RangeTable table, Sums sums, const Share share) {
  const auto ranges_at = [&](int64_t column) TENON_INLINE_LAMBDA { return table.at_columns(column); };
  const int64_t period = table.period;
  const int64_t band = band_length(share.end - share.begin, period);
  for (int64_t start = share.begin; start < share.begin + band; start += period) {
    share.streams ? run_rows<kBands, StreamedVector>(kernel, ranges_at, sums, start, band, period, share.end)
                  : run_rows<kBands>(kernel, ranges_at, sums, start, band, period, share.end);
  }
  for (int64_t start = share.begin + kBands * band; start < share.end; start += period) {
    run_rows<1>(kernel, ranges_at, sums, start, 0, std::min(period, share.end - start), share.end);
  }
}

/// Adds up a widest vector's columns, in the same order on every target.
HWY_INLINE double add_columns(const double* sums) {
  const hn::Full128<double> pair;
  const auto load = [&](int64_t first) TENON_INLINE_LAMBDA {
    return hn::Add(hn::Load(pair, sums + first), hn::Load(pair, sums + first + 8));
  };
  const auto total = hn::Add(hn::Add(load(0), load(2)), hn::Add(load(4), load(6)));
  return hn::GetLane(hn::SumOfLanes(pair, total));
}

/// Runs `kernel` on the part of one channel's run from `at` to `end`, in rows of a widest vector.
template <class Kernel>
HWY_INLINE void sweep_run(const Kernel& kernel, const RangeLanes& range, Sums sums, int64_t at, int64_t end,
                          const Share& share) {
  constexpr int64_t kWorthAligning = 512;
  constexpr int64_t kWorthBands = 16 << 10;
  constexpr int64_t kBandUnit = 128;  // bands a single line out of step stream seven times slower
  const auto ranges_at = [&](int64_t) TENON_INLINE_LAMBDA { return range; };
  const auto run_bands = [&](auto whole, int64_t band) TENON_INLINE_LAMBDA {
    for (int64_t start = at; start < at + band; start += kWidestVector) {
      run_rows<kBands, decltype(whole)>(kernel, ranges_at, sums, start, band, kWidestVector, end);
    }
    at += kBands * band;
  };
  if (end - at >= kWorthAligning) {
    const int64_t head = -at & (kWidestVector - 1);
    run_rows<1>(kernel, ranges_at, sums, std::exchange(at, at + head), 0, head, end);
    if (share.is_cold && end - at >= kWorthBands) {
      const int64_t band = band_length(end - at, kBandUnit);
      share.streams ? run_bands(StreamedVector(), band) : run_bands(WholeVector(), band);
    }
    while (share.streams && end - at >= kBands * kWidestVector) run_bands(StreamedVector(), kWidestVector);
  }
  while (end - at >= kBands * kWidestVector) run_bands(WholeVector(), kWidestVector);
  for (; end - at >= kWidestVector; at += kWidestVector)
    run_rows<1>(kernel, ranges_at, sums, at, 0, kWidestVector, end);
  run_rows<1>(kernel, ranges_at, sums, at, 0, (end - at) & (kWidestVector - 1), share.end);
}

template <class Kernel>
HWY_NOINLINE void sweep_runs(const Kernel kernel, const RangeTable table, Sums sums, const Share share) {
  const int64_t first_run = table.channels == 1 ? 0 : share.begin / table.run;
  int64_t channel = first_run == 0 ? 0 : first_run % table.channels;
  for (int64_t at = share.begin, end = (first_run + 1) * table.run; at < share.end; at = end, end += table.run) {
    alignas(64) double below[kWidestVector] = {};
    alignas(64) double above[kWidestVector] = {};
    sweep_run(kernel, table.of_channel(channel), {below, above}, at, std::min(end, share.end), share);
    if constexpr (Kernel::kSums) {
      sums.below[channel] += add_columns(below);
      sums.above[channel] += add_columns(above);
    }
    channel = channel + 1 == table.channels ? 0 : channel + 1;
  }
}

/// Cuts the data into shares of whole rows, and runs a kernel on one.
template <class Kernel>
class Sweep {
 public:
  Sweep(Kernel kernel, const RangeTable& table, int64_t count)
      : kernel_(kernel), table_(table), count_(count), row_(table.by_runs ? kWidestVector : table.period) {
    const int64_t bytes = count * int64_t{sizeof(float)};
    streams_ = row_ % kWidestVector == 0 && offset_in_line(kernel.out) == 0 && kernel.out != kernel.inputs &&
               is_worth_streaming(bytes, bytes);
  }

  int64_t rows() const { return ceil_div(count_, row_); }

  void run(int shares, int index, Sums sums = {}) const {
    const auto [first, last] = share(rows(), shares, index);
    const bool is_cold = count_ >= kColdFromBytes / int64_t{sizeof(float)};
    const Share elements{first * row_, std::min(count_, last * row_), is_cold, streams_};
    (table_.by_runs ? sweep_runs<Kernel> : sweep_periods<Kernel>)(kernel_, table_, sums, elements);
    if (streams_) end_streaming();
  }

 private:
  Kernel kernel_;
  const RangeTable& table_;
  int64_t count_;
  int64_t row_;
  bool streams_;
};

/// Adds up one side's sums over the parts and over each channel's columns.
HWY_NOINLINE void total(float* out, double* sums, int parts, const RangeTable& table) {
  for (int64_t part = 1; part < parts; ++part) {
    for (int64_t column = 0; column < table.period; ++column) sums[column] += sums[2 * part * table.pitch + column];
  }
  const int64_t columns = table.columns_of_a_channel();
  const int64_t cycle = table.channels * columns;
  for (int64_t start = cycle; start < table.period; start += cycle) {
    for (int64_t column = 0; column < cycle; ++column) sums[column] += sums[start + column];
  }
  for (int64_t channel = 0; columns > 1 && channel < table.channels; ++channel) {
    sums[channel] = std::accumulate(sums + channel * columns, sums + (channel + 1) * columns, 0.0);
  }
  for (int64_t channel = 0; channel < table.channels; ++channel) out[channel] = static_cast<float>(sums[channel]);
}

Tasks tasks_for(int64_t pieces, int64_t count) {
  constexpr double kElementsPerNanosecond = 6;
  return task_count(pieces, static_cast<double>(count) / kElementsPerNanosecond);
}

template <class Kernel>
void sweep_in_parallel(const Kernel& kernel, const RangeTable& table, int64_t count) {
  const Sweep sweep(kernel, table, count);
  const Tasks tasks = tasks_for(sweep.rows(), count);
  parallel_for(tasks, [&](int task) { sweep.run(tasks, task); }, Subnormals::kFlush);
}

void run(const FakeQuantPlan& plan, const RangeTable& table) {
  if (table.has_zero_range())
    return sweep_in_parallel(Quantiser<false, true>{plan.out, plan.inputs}, table, plan.count);
  if (plan.divides) return sweep_in_parallel(Quantiser<true, false>{plan.out, plan.inputs}, table, plan.count);
  sweep_in_parallel(Quantiser<false, false>{plan.out, plan.inputs}, table, plan.count);
}

template <bool kMasks>
void gate_and_sum(const FakeQuantGradientPlan& plan, const RangeTable& table) {
  // Each part has sums of its own. The shape alone sets their number, so the thread count changes no bit.
  constexpr int64_t kSmallestPart = 32 << 10;
  constexpr int64_t kFewestPeriods = 32;
  const int64_t most_parts = plan.count / std::max(kSmallestPart, kFewestPeriods * table.period);
  const auto parts = static_cast<int>(std::bit_floor(static_cast<size_t>(std::clamp<int64_t>(most_parts, 1, 64))));
  const Scratch memory(2 * table.pitch * int64_t{sizeof(double)}, parts);
  auto* sums = memory.get<double>();
  const Sweep sweep(Gate<true, kMasks>{plan.out, plan.gradients, plan.inputs}, table, plan.count);
  const Tasks tasks = tasks_for(parts, 2 * plan.count);
  const auto run_parts = [&](int task) {
    const Range mine = share(parts, tasks, task);
    for (int64_t part = mine.begin; part < mine.end; ++part) {
      double* own = sums + 2 * part * table.pitch;
      std::fill_n(own, 2 * table.pitch, 0.0);
      sweep.run(parts, static_cast<int>(part), {own, own + table.pitch});
    }
  };
  parallel_for(tasks, run_parts, Subnormals::kFlush);
  total(plan.min_out, sums, parts, table);
  total(plan.max_out, sums + table.pitch, parts, table);
}

void run(const FakeQuantGradientPlan& plan, const RangeTable& table) {
  if (plan.min_out != nullptr) return (table.has_zero_range() ? gate_and_sum<true> : gate_and_sum<false>)(plan, table);
  sweep_in_parallel(Gate<false, false>{plan.out, plan.gradients, plan.inputs}, table, plan.count);
}

template <class Plan>
std::optional<int64_t> nudge_and_run(const Plan& plan) {
  if (plan.ranges.channels == 0) return std::nullopt;
  RangeTable table(plan.ranges, plan.count);
  const Scratch memory(RangeTable::kFields * table.pitch * int64_t{sizeof(float)});
  table.data = memory.get<float>();
  const FloatMode mode(Subnormals::kFlush);
  const std::optional<int64_t> unusable = table.fill(plan.ranges);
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
