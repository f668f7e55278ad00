// In fixed point the width goes first, but Pillow shrinks the height of a tall image first. Its rounding between the
// passes makes the order visible.
#pragma once

#include "ops/resize/spec.hpp"

namespace tenon::resize {

inline bool goes_height_first(const Spec& spec) {
  const Axis& height = spec.axes[kHeight];
  const Axis& width = spec.axes[kWidth];
  if (!is_pillow(spec.convention) || spec.dtype != DType::kUInt8 || spec.is_nearest() ||
      height.outputs >= height.inputs || width.outputs == width.inputs)
    return false;
  if (spec.convention == Convention::kPillow12) return height.inputs > 100 * width.inputs;
  return height.inputs - height.outputs > 2 * (width.inputs - width.outputs);
}

inline Axis untouched_axis(int64_t size) { return {.inputs = size, .outputs = size, .kept = size}; }

/// The pass along the height alone.
inline Spec early_pass(Spec spec) {
  spec.axes[kWidth] = untouched_axis(spec.axes[kWidth].inputs);
  return spec;
}

/// What is left after the early pass, if there is one.
inline Spec late_pass(Spec spec) {
  if (goes_height_first(spec)) spec.axes[kHeight] = untouched_axis(spec.axes[kHeight].kept);
  return spec;
}

}  // namespace tenon::resize
