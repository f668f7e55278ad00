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

constexpr int64_t kLongestPeriod = 16384 << 10;
/// Where each column keeps sums, just enough threads to fill a GPU.
constexpr int64_t kLongestSummedPeriod = 384 << 10;

/// kCount whole and aligned packs, a step apart.
template <int kCount>
struct WholePacks {
  static constexpr int kSize = kCount;

  TENON_DEVICE Floats load(const float* data, int i) const {
    return *reinterpret_cast<const Floats*>(data + at + i * step);
  }
  TENON_DEVICE void store(const Floats& values, float* data, int i) const {
    *reinterpret_cast<Floats*>(data + at + i * step) = values;
  }

  int64_t at;
  int64_t step;
};

/// One pack at any address. Its later lanes belong to nothing, or to another run, and load as zeros.
struct LoosePack {
  static constexpr int kSize = 1;

  TENON_DEVICE Floats load(const float* data, int /*i*/) const {
    Floats values;
    TENON_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) values.lanes[lane] = lane < lanes ? data[at + lane] : 0;
    return values;
  }

  TENON_DEVICE void store(const Floats& values, float* data, int /*i*/) const {
    TENON_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      if (lane < lanes) data[at + lane] = values.lanes[lane];
    }
  }

  int64_t at;
  int lanes;
};

/// What the threads of the forward and the backward pass share.
struct Sweep {
  /// False, with the fault noted, if a range is not usable.
  TENON_DEVICE bool nudge_columns(int64_t column, NudgedRange (&nudged)[kLanes]) const {
    int64_t channel = ranges.channels == 1 ? 0 : column / width % ranges.channels;
    TENON_UNROLL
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

  /// Visits the packs of these columns, if it can kBatch at a time, so that their loads are in flight together.
  template <int kBatch, class Visit>
  TENON_DEVICE void walk(int64_t column, const Visit& visit) const {
    // The packs lie in lines: one down all the data; or, where a run takes several rows, one in each run.
    int64_t at = column;
    int64_t step = period;
    int64_t end = count;
    int64_t jump = count + 1;
    int64_t lanes = kLanes;
    if (width > 1) {
      const int64_t start = column / width * ranges.run;
      at = start + column % width;
      step = period / width * ranges.run;
      if (width < ranges.run) {
        jump = step;
        step = width;
        end = start + ranges.run;
      } else {
        lanes = std::min(lanes, start + ranges.run - at);
      }
    }
    for (; end <= count; at += jump, end += jump) {
      int64_t next = at;
      for (; aligned && next + (kBatch - 1) * step + kLanes <= end; next += kBatch * step)
        visit(WholePacks<kBatch>{next, step});
      for (; aligned && next + kLanes <= end; next += step) visit(WholePacks<1>{next, step});
      for (; next < end; next += step) visit(LoosePack{next, static_cast<int>(std::min(lanes, end - next))});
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
Sweep plan_sweep(const Queue& queue, const QuantRanges& ranges, int64_t count, Alignment alignment, int64_t longest) {
  constexpr int64_t kShortest = 16 << 10;  // below it, more threads matter more than nudging less often
  const int64_t kUsualRows = count < (4 << 20) ? 4 : 8;
  const int64_t wanted = std::min(count, std::clamp(count / kUsualRows, kShortest, longest));
  const int64_t width = ranges.run == 1 ? 1 : round_up(std::min(ranges.run, ceil_div(wanted, ranges.channels)), kLanes);
  const int64_t cycle = std::lcm(ranges.channels * width, kLanes);
  const int64_t period = std::max<int64_t>(wanted / cycle, 1) * cycle;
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

template <bool kDivides>
struct Quantise {
  static constexpr int kResidentBlocks = 3;

  TENON_DEVICE float quantise(float input, const NudgedRange& range) const {
    const float lowered = range.highest < input ? range.highest : input;  // NaN stays
    const float distance = (range.lowest > lowered ? range.lowest : lowered) - range.lowest;
    const float steps = kDivides ? distance / range.step : distance * range.inverse_step;
    return range.step > 0 ? std::floor(steps - range.zero_level + 0.5F) * range.step : 0;
  }

  TENON_DEVICE void operator()(int64_t item) const {
    NudgedRange ranges[kLanes];
    if (!sweep.nudge_columns(item * kLanes, ranges)) return;
    sweep.walk<4>(item * kLanes, [&]<class Packs>(const Packs& packs) {
      Floats values[Packs::kSize];
      TENON_UNROLL
      for (int i = 0; i < Packs::kSize; ++i) values[i] = packs.load(inputs, i);
      TENON_UNROLL
      for (int i = 0; i < Packs::kSize; ++i) {
        TENON_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) values[i].lanes[lane] = quantise(values[i].lanes[lane], ranges[lane]);
        packs.store(values[i], out, i);
      }
    });
  }

  Sweep sweep;
  float* out;
  const float* inputs;
};

/// The gradients of one column that fell outside its range.
struct alignas(16) Outside {
  double below;
  double above;
};

template <bool kSums>
struct Gate {
  static constexpr int kResidentBlocks = 3;

  TENON_DEVICE void operator()(int64_t item) const {
    NudgedRange ranges[kLanes];
    Outside outside[kLanes] = {};
    const auto gate = [&](const Floats& values, Floats passed) {
      TENON_UNROLL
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
      return passed;
    };
    const auto gate_all = [&]<class Packs>(const Packs& packs) {
      Floats values[Packs::kSize];
      Floats passed[Packs::kSize];
      TENON_UNROLL
      for (int i = 0; i < Packs::kSize; ++i) {
        values[i] = packs.load(inputs, i);
        passed[i] = packs.load(gradients, i);
      }
      TENON_UNROLL
      for (int i = 0; i < Packs::kSize; ++i) packs.store(gate(values[i], passed[i]), out, i);
    };
    if (sweep.nudge_columns(item * kLanes, ranges)) sweep.walk<2>(item * kLanes, gate_all);
    if constexpr (kSums) {
      TENON_UNROLL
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
  static constexpr int kFolded = 32;  // into one, at most

  TENON_DEVICE void operator()(int64_t item) const {
    Outside* group = sums + item / kept * group_pitch;
    const int64_t first = item % kept;
    Outside parts[kFolded] = {};
    TENON_UNROLL
    for (int i = 0; i < kFolded; ++i) {
      if (first + i * kept < count) parts[i] = group[first + i * kept];
    }
    Outside total{};
    TENON_UNROLL
    for (const Outside& part : parts) total = {total.below + part.below, total.above + part.above};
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
  const Sweep sweep =
      plan_sweep(queue, plan.ranges, plan.count, Alignment().of(plan.out).of(plan.inputs), kLongestPeriod);
  plan.divides ? launch(queue, sweep.period / kLanes, Quantise<true>{sweep, plan.out, plan.inputs})
               : launch(queue, sweep.period / kLanes, Quantise<false>{sweep, plan.out, plan.inputs});
  return std::nullopt;
}

std::optional<int64_t> fake_quant_gradient(Site site, const FakeQuantGradientPlan& plan) {
  const int64_t channels = plan.ranges.channels;
  if (has_bad_attrs(plan.ranges)) return 0;
  if (channels == 0) return std::nullopt;
  const Queue queue(site);
  const Sweep sweep =
      plan_sweep(queue, plan.ranges, plan.count, Alignment().of(plan.out).of(plan.inputs).of(plan.gradients),
                 plan.min_out == nullptr ? kLongestPeriod : kLongestSummedPeriod);
  if (plan.min_out == nullptr) {
    launch(queue, sweep.period / kLanes, Gate<false>{sweep, plan.out, plan.gradients, plan.inputs, nullptr});
    return std::nullopt;
  }
  const Buffer sums(queue, sweep.period * int64_t{sizeof(Outside)});
  launch(queue, sweep.period / kLanes, Gate<true>{sweep, plan.out, plan.gradients, plan.inputs, sums.get<Outside>()});
  const auto fold_down = [&](int64_t groups, int64_t pitch, int64_t goal) {
    for (int64_t count = pitch, kept = 0; kept != goal; count = kept) {
      kept = ceil_div(count / goal, Fold::kFolded) * goal;
      float* min_out = groups * kept == channels ? plan.min_out : nullptr;
      launch(queue, groups * kept, Fold{sums.get<Outside>(), pitch, count, kept, min_out, plan.max_out});
    }
  };
  fold_down(1, sweep.period, channels * sweep.width);
  if (sweep.width > 1) fold_down(channels, sweep.width, 1);
  return std::nullopt;
}

}  // namespace tenon::cuda
