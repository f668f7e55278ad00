// Restates a job as an equivalent one that the kernels are faster at. No data move.
#pragma once

#include <algorithm>
#include <utility>

#include "ops/resize/job.hpp"
#include "ops/resize/tables.hpp"

namespace tenon::cpu {

/// Whether the last step of `preprocess` would at most swap red and blue.
inline bool normalizes_nothing(const resize::Job& job) {
  const resize::Normalization* how = job.normalization;
  const auto all_are = [](std::span<const float> list, float value) {
    return std::ranges::count(list, value) == std::ssize(list);
  };
  return how != nullptr && how->scale == 1 && job.to_dtype == job.spec.result_dtype() && all_are(how->mean, 0) &&
         all_are(how->stddev, 1) && (!how->swap_red_blue || job.channels == 3);
}

inline resize::Job without_normalization(resize::Job job) {
  if (std::exchange(job.normalization, nullptr)->swap_red_blue) {
    job.to += 2 * job.to_strides.channel * element_size(job.to_dtype);
    job.to_strides.channel = -job.to_strides.channel;
  }
  return job;
}

/// Every filter only repeats a lone pixel, such as global pooling leaves.
inline bool has_one_pixel(const resize::Job& job) {
  const auto is_one = [](const resize::Axis& axis) { return axis.inputs == 1; };
  return std::ranges::all_of(job.spec.axes, is_one) && !job.spec.backward && job.normalization == nullptr;
}

inline resize::Job with_pixel_repeated(resize::Job job) {
  for (resize::Axis& axis : job.spec.axes) axis.inputs = axis.kept;
  job.from_strides.depth = job.from_strides.row = job.from_strides.column = 0;
  return job;
}

/// The kernels work along rows, so a signal of sizes (T, 1) becomes one of (1, T). Filtered bytes stay as they are, as
/// their two passes may round differently; and so does a width with a factor, which OpenCV applies to both axes.
inline bool can_lay_flat(const resize::Spec& spec) {
  const auto& [depth, height, width] = spec.axes;
  return width.is_flat() && (width.factor == 0 || width.factor == 1) && !(height.is_flat() && depth.is_flat()) &&
         (is_floating_point(spec.dtype) || spec.is_nearest());
}

inline resize::Job laid_flat(resize::Job job) {
  job.spec.axes = {resize::Axis(), job.spec.axes[resize::kDepth], job.spec.axes[resize::kHeight]};
  for (resize::Strides* strides : {&job.from_strides, &job.to_strides})
    strides->column = std::exchange(strides->row, std::exchange(strides->depth, 0));
  return job;
}

/// The mean of a small, dense plane is that of one row. A longer one would be summed in f64, which takes more time.
inline bool is_mean_of_one_run(const resize::Job& job) {
  const auto& [depth, height, width] = job.spec.axes;
  return job.spec.filter == resize::Filter::kArea && job.spec.convention == Convention::kPyTorch &&
         !job.spec.backward && is_floating_point(job.spec.dtype) && height.outputs == 1 && width.outputs == 1 &&
         height.inputs > 1 && height.inputs * width.inputs <= resize::kWidestFloat32Sum &&
         job.from_strides.column == 1 && job.from_strides.row == width.inputs;
}

inline resize::Job as_one_run(resize::Job job) {
  job.spec.axes[resize::kHeight].inputs *= std::exchange(job.spec.axes[resize::kWidth].inputs, 1);
  job.from_strides.row = 1;
  return laid_flat(job);
}

}  // namespace tenon::cpu
