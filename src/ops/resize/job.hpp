// What interpolate, its backward pass and preprocess ask of a back end.
#pragma once

#include <cstddef>
#include <span>

#include "ops/resize/kernel_types.hpp"
#include "ops/resize/spec.hpp"
#include "tenon/containers/list.hpp"

namespace tenon::resize {

/// to = (pixel * scale - mean) / stddev; integers round half to even and saturate.
struct Normalization {
  float scale;
  std::span<const float> mean;  // none, one, or one for each output channel
  std::span<const float> stddev;
  bool swap_red_blue;

  int64_t output_channel(int64_t channel) const {
    return swap_red_blue && (channel == 0 || channel == 2) ? 2 - channel : channel;
  }
  float mean_of(int64_t channel) const { return entry(mean, channel, 0); }
  float stddev_of(int64_t channel) const { return entry(stddev, channel, 1); }

 private:
  static float entry(std::span<const float> list, int64_t channel, float absent) {
    return list.empty() ? absent : list[list.size() == 1 ? 0 : static_cast<size_t>(channel)];
  }
};

/// It has at least one element, and its two sides do not overlap.
struct Job {
  Spec spec;
  int64_t batch;
  int64_t channels;
  const std::byte* from;
  Strides from_strides;
  std::byte* to;  // the first kept output
  Strides to_strides;
  DType to_dtype;
  /// Applied to the resized pixels, once they are rounded to the spec's result dtype. May be null.
  const Normalization* normalization = nullptr;
};

/// A job whose outputs start at this row and column of a larger result.
struct PlacedJob {
  Job job;
  int64_t top;
  int64_t left;
};

/// A rectangle of one value, in every image and channel, normalised as a pixel would be.
struct Padding {
  float value;
  int64_t batch;
  int64_t channels;
  int64_t height;
  int64_t width;
  std::byte* to;
  Strides to_strides;
  DType to_dtype;
  const Normalization* normalization;
};

}  // namespace tenon::resize
