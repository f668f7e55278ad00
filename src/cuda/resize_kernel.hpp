#pragma once

#include <array>
#include <span>

#include "cuda/queue.hpp"
#include "ops/resize/kernel_types.hpp"
#include "ops/resize/taps.hpp"
#include "tenon/core/dtype.hpp"

namespace tenon::cuda {

inline constexpr int kPixelLanes = 4;

struct AxisTaps {
  const resize::Window* windows;
  const void* weights;  // of the arithmetic's type: f32, f64, or int32 in fixed point
  resize::Rounding rounding;
};

/// Images of one size, and the rectangle that they fill in the result.
struct ResizeSource {
  const std::byte* data;
  resize::Strides strides;
  std::array<AxisTaps, 3> axes;  // depth, height, width
  resize::Arithmetic arithmetic;
  DType dtype;
  DType result_dtype;
  int64_t first_image;  // in the result
  int64_t top;
  int64_t left;
  int64_t height;
  int64_t width;
};

struct ChannelNorm {
  float mean;
  float stddev;
};

struct ResizeTarget {
  std::byte* data;
  resize::Strides strides;
  DType dtype;
  int64_t images;
  int64_t channels;
  int64_t depth;
  int64_t height;
  int64_t width;
  float pad_value = 0;
  bool normalizes = false;
  bool swaps_red_blue = false;
  float scale = 1;
  std::array<ChannelNorm, kPixelLanes> norms{};  // the last one serves later channels too, unless there is a table
  const ChannelNorm* norm_table = nullptr;
};

/// `sources` is on the host.
void launch_resize(const Queue& queue, std::span<const ResizeSource> sources, const ResizeTarget& target);

}  // namespace tenon::cuda
