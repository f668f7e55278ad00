// The data is read as rows of one period: the channels, repeated many times. A thread owns four columns, so it nudges
// their ranges once and then walks down the rows. Where channels come in runs, each has `width` columns, and a run
// takes as many rows as it needs. This file is compiled with subnormals flushed to zero.
#include <cfloat>
#include <cmath>
#include <numeric>

#include "cuda/elements.hpp"
#include "cuda/fault.hpp"
#include "cuda/memory.hpp"
#include "cuda/ops.hpp"
#include "ops/fake_quant_plan.hpp"

namespace tenon::cuda {
namespace {

constexpr int kLanes = 4;
using Floats = Pack<float, kLanes>;

/// What the threads of the forward and the backward pass share.
struct Sweep {
  /// False, with the fault noted, if a range is not usable.
  TENON_DEVICE bool nudge_columns(int64_t column, NudgedRange (&nudged)[kLanes]) const {
    int64_t channel = column / width % ranges.channels;
    TENON_UNROLL_LANES
    for (int lane = 0; lane < kLanes; ++lane) {
      if (lane > 0 && (ranges.channels == 1 || width > 1)) {
        nudged[lane] = nudged[0];
        continue;
      }
      const float min = ranges.from_attrs ? attrs_min : ranges.min[channel];
      const float max = ranges.from_attrs ? attrs_max : ranges.max[channel];
      nudged[lane] = nudge(min, max, ranges.levels);
      if (!ranges.from_attrs && !is_usable(min, max, nudged[lane])) {
        faults.note({.kind = Fault::kRange, .position = channel, .min = min, .max = max});
        return false;
      }
      channel = channel + 1 == ranges.channels ? 0 : channel + 1;
    }
    return true;
  }

  /// Calls visit(at, end) for each pack of these columns. Its lanes from `end` on belong to nothing, or to another run.
  template <class Visit>
  TENON_DEVICE void walk(int64_t column, const Visit& visit) const {
    if (width == 1) {
      for (int64_t at = column; at < count; at += period) visit(at, count);
      return;
    }
    for (int64_t start = column / width * ranges.run; start < count; start += period / width * ranges.run) {
      for (int64_t at = start + column % width; at < start + ranges.run; at += width) visit(at, start + ranges.run);
    }
  }

  /// Zeros past the end.
  TENON_DEVICE Floats load(const float* data, int64_t at, int64_t end) const {
    if (aligned && at + kLanes <= end) return *reinterpret_cast<const Floats*>(data + at);
    Floats values;
    TENON_UNROLL_LANES
    for (int lane = 0; lane < kLanes; ++lane) values.lanes[lane] = at + lane < end ? data[at + lane] : 0;
    return values;
  }

  TENON_DEVICE void store(const Floats& values, float* data, int64_t at, int64_t end) const {
    if (aligned && at + kLanes <= end) {
      *reinterpret_cast<Floats*>(data + at) = values;
      return;
    }
    TENON_UNROLL_LANES
    for (int lane = 0; lane < kLanes; ++lane) {
      if (at + lane < end) data[at + lane] = values.lanes[lane];
    }
  }

  QuantRanges ranges;
  int64_t count;
  int64_t width;
  int64_t period;
  bool aligned;
  float attrs_min = 0;
  float attrs_max = 0;
  FaultSink faults{};
};

/// The period follows from the shape and the run alone, and so does the order of every sum.
Sweep plan_sweep(const Queue& queue, const QuantRanges& ranges, int64_t count, Alignment alignment) {
  constexpr int64_t kShortest = 16 << 10;  // below it, more threads matter more than nudging less often
  constexpr int64_t kLongest = 1 << 20;    // enough threads to fill a GPU
  constexpr int64_t kUsualRows = 8;
  const int64_t wanted = std::min(count, std::clamp(count / kUsualRows, kShortest, kLongest));
  const int64_t width = ranges.run == 1 ? 1 : round_up(std::min(ranges.run, ceil_div(wanted, ranges.channels)), kLanes);
  const int64_t period = round_up(std::max<int64_t>(wanted, 1), std::lcm(ranges.channels * width, kLanes));
  const bool aligned = alignment.bytes() == sizeof(Floats) && (ranges.run == 1 || ranges.run % kLanes == 0);
  Sweep sweep{ranges, count, width, period, aligned};
  if (ranges.from_attrs) {
    sweep.attrs_min = *ranges.min;
    sweep.attrs_max = *ranges.max;
  } else {
    sweep.faults = fault_sink(queue);
  }
  return sweep;
}

/// Not inlined, so that no arithmetic moves out of its caller's mode.
[[gnu::noinline]] bool is_usable_here(const QuantRanges& ranges) {
  return is_usable(*ranges.min, *ranges.max, nudge(*ranges.min, *ranges.max, ranges.levels));
}

bool has_bad_attrs(const QuantRanges& ranges) {
  const FloatMode mode(Subnormals::kFlush);
  return ranges.from_attrs && !is_usable_here(ranges);
}

struct Quantise {
  TENON_DEVICE float quantise(float input, const NudgedRange& range) const {
    const float lowered = range.highest < input ? range.highest : input;  // NaN stays
    const float distance = (range.lowest > lowered ? range.lowest : lowered) - range.lowest;
    const float steps = divides ? distance / range.step : distance * range.inverse_step;
    return range.step > 0 ? std::floor(steps - range.zero_level + 0.5F) * range.step : 0;
  }

  TENON_DEVICE void operator()(int64_t item) const {
    NudgedRange ranges[kLanes];
    if (!sweep.nudge_columns(item * kLanes, ranges)) return;
    sweep.walk(item * kLanes, [&](int64_t at, int64_t end) {
      Floats values = sweep.load(inputs, at, end);
      TENON_UNROLL_LANES
      for (int lane = 0; lane < kLanes; ++lane) values.lanes[lane] = quantise(values.lanes[lane], ranges[lane]);
      sweep.store(values, out, at, end);
    });
  }

  Sweep sweep;
  float* out;
  const float* inputs;
  bool divides;
};

/// The gradients of one column that fell outside its range.
struct alignas(16) Outside {
  double below;
  double above;
};

template <bool kSums>
struct Gate {
  TENON_DEVICE void operator()(int64_t item) const {
    NudgedRange ranges[kLanes];
    Outside outside[kLanes] = {};
    const auto gate = [&](int64_t at, int64_t end) {
      const Floats values = sweep.load(inputs, at, end);
      Floats passed = sweep.load(gradients, at, end);
      TENON_UNROLL_LANES
      for (int lane = 0; lane < kLanes; ++lane) {
        if (!(ranges[lane].step > 0)) continue;
        const float input = values.lanes[lane];
        float gradient = passed.lanes[lane];
        if (std::abs(gradient) < FLT_MIN) gradient *= 0;  // a compiler may drop the product by 1 that would flush it
        // Products, not choices: a gradient that is not finite spreads as it does in TensorFlow.
        passed.lanes[lane] = gradient * (input >= ranges[lane].lowest && input <= ranges[lane].highest ? 1.0F : 0.0F);
        if constexpr (kSums) {
          outside[lane].below += gradient * (input < ranges[lane].lowest ? 1.0F : 0.0F);
          outside[lane].above += gradient * (input > ranges[lane].highest ? 1.0F : 0.0F);
        }
      }
      sweep.store(passed, out, at, end);
    };
    if (sweep.nudge_columns(item * kLanes, ranges)) sweep.walk(item * kLanes, gate);
    if constexpr (kSums) {
      TENON_UNROLL_LANES
      for (int lane = 0; lane < kLanes; ++lane) sums[item * kLanes + lane] = outside[lane];
    }
  }

  Sweep sweep;
  float* out;
  const float* gradients;
  const float* inputs;
  Outside* sums;
};

/// In each group of `count` sums, adds every later `kept` to the first. The last fold writes the results.
struct Fold {
  TENON_DEVICE void operator()(int64_t item) const {
    Outside* group = sums + item / kept * group_pitch;
    const int64_t first = item % kept;
    Outside total = group[first];
    for (int64_t at = first + kept; at < count; at += kept) {
      total.below += group[at].below;
      total.above += group[at].above;
    }
    group[first] = total;
    if (min_out == nullptr) return;
    min_out[item] = static_cast<float>(total.below);
    max_out[item] = static_cast<float>(total.above);
  }

  Outside* sums;
  int64_t group_pitch;
  int64_t count;
  int64_t kept;
  float* min_out;
  float* max_out;
};

}  // namespace

std::optional<int64_t> fake_quant(Site site, const FakeQuantPlan& plan) {
  if (has_bad_attrs(plan.ranges)) return 0;
  if (plan.ranges.channels == 0) return std::nullopt;
  const Queue queue(site);
  const Sweep sweep = plan_sweep(queue, plan.ranges, plan.count, Alignment().of(plan.out).of(plan.inputs));
  launch(queue, sweep.period / kLanes, Quantise{sweep, plan.out, plan.inputs, plan.divides});
  return std::nullopt;
}

std::optional<int64_t> fake_quant_gradient(Site site, const FakeQuantGradientPlan& plan) {
  constexpr int64_t kFolded = 32;
  const int64_t channels = plan.ranges.channels;
  if (has_bad_attrs(plan.ranges)) return 0;
  if (channels == 0) return std::nullopt;
  const Queue queue(site);
  const Sweep sweep =
      plan_sweep(queue, plan.ranges, plan.count, Alignment().of(plan.out).of(plan.inputs).of(plan.gradients));
  if (plan.min_out == nullptr) {
    launch(queue, sweep.period / kLanes, Gate<false>{sweep, plan.out, plan.gradients, plan.inputs, nullptr});
    return std::nullopt;
  }
  const Buffer sums(queue, sweep.period * int64_t{sizeof(Outside)});
  launch(queue, sweep.period / kLanes, Gate<true>{sweep, plan.out, plan.gradients, plan.inputs, sums.get<Outside>()});
  const auto fold_down = [&](int64_t groups, int64_t pitch, int64_t goal) {
    for (int64_t count = pitch, kept = 0; kept != goal; count = kept) {
      kept = ceil_div(count / goal, kFolded) * goal;
      float* min_out = groups * kept == channels ? plan.min_out : nullptr;
      launch(queue, groups * kept, Fold{sums.get<Outside>(), pitch, count, kept, min_out, plan.max_out});
    }
  };
  fold_down(1, sweep.period, channels * sweep.width);
  if (sweep.width > 1) fold_down(channels, sweep.width, 1);
  return std::nullopt;
}

}  // namespace tenon::cuda
