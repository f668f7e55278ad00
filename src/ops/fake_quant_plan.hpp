// What a back end needs to run the fake-quant ops, and the scalar formulas that both back ends use.
// TensorFlow computes with subnormals flushed to zero, and so must a back end.
#pragma once

#include <cfloat>

#include "core/convert.hpp"
#include "core/math.hpp"

namespace tenon {

/// The integer codes run from `first` to `last`.
struct QuantLevels {
  float first;
  float last;
};

/// A range, moved so that one of its levels is exactly 0. The range [0, 0] has a step of 0.
struct NudgedRange {
  float lowest;
  float highest;
  float step;
  float inverse_step;  // a quotient of its own, which 1 / step is not
  float zero_level;    // counted from `lowest`
};

/// Free of branches and calls, so that a loop over channels vectorises. Defined for any bounds, usable or not.
TENON_HOST_DEVICE inline NudgedRange nudge(float min, float max, QuantLevels levels) {
  const auto clamp = [&](float value, float floor) {
    const float raised = value > floor ? value : floor;  // NaN too
    return raised < levels.last ? raised : levels.last;
  };
  const auto truncate = [](float value) { return static_cast<float>(static_cast<int>(value)); };
  const float step = (max - min) / (levels.last - levels.first);
  const float inverse_step = (levels.last - levels.first) / (max - min);
  const float ideal_zero = clamp(levels.first - min / step, levels.first);
  const float zero = truncate(ideal_zero) + (ideal_zero - truncate(ideal_zero) >= 0.5F ? 1.0F : 0.0F);
  const float lowest = (levels.first - zero) * step;
  return {lowest, (levels.last - zero) * step, step, inverse_step, truncate(clamp(0.5F - lowest * inverse_step, 0))};
}

/// Whether the bounds are both 0, or are in order with a step that is a normal f32.
TENON_HOST_DEVICE inline bool is_usable(float min, float max, const NudgedRange& range) {
  const float magnitude = (min < 0 ? -min : min) + (max < 0 ? -max : max);
  const float step = magnitude == 0 ? 1.0F : range.step;
  return step >= FLT_MIN && step <= FLT_MAX;
}

/// Element i belongs to channel i / run % channels.
struct QuantRanges {
  const float* min;  // `channels` adjacent values each; on the host if `from_attrs`, else on the inputs' device
  const float* max;
  int64_t channels;
  int64_t run;
  QuantLevels levels;
  bool from_attrs;
};

/// With d = clamp(x, lowest, highest) - lowest, gives floor(d * inverse_step - zero_level + 0.5) * step, rounding
/// after each operation; and 0, even for NaN, where the step is 0.
struct FakeQuantPlan {
  float* out;  // dense; either `inputs` itself or apart from all that is read
  const float* inputs;
  int64_t count;
  QuantRanges ranges;
  bool divides;  // the Vars op, which has one channel, takes d / step for d * inverse_step
};

/// Multiplies `gradients` by 1 where the input is within, below or above the range, and by 0 elsewhere; sums the last
/// two over each channel. Where the step is 0, `gradients` is copied and the sums are 0.
struct FakeQuantGradientPlan {
  float* out;      // dense; either one of the two inputs or apart from all that is read
  float* min_out;  // `channels` adjacent values each, or both null for the Args op, whose step is never 0
  float* max_out;
  const float* gradients;
  const float* inputs;
  int64_t count;
  QuantRanges ranges;
};

}  // namespace tenon
