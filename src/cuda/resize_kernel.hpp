#pragma once

#include <array>
#include <span>

#include "cuda/queue.hpp"
#include "ops/resize/kernel_types.hpp"
#include "tenon/core/dtype.hpp"

namespace tenon::cuda {

/// Adjacent inputs.
struct alignas(8) Run {
  std::int32_t first;
  std::int32_t count;
};

/// Outputs i to j read no input before bounds[i].begin, and none from bounds[j].end on.
struct Bounds {
  std::int32_t begin;
  std::int32_t end;
};

/// Along the depth and the height, runs and bounds count only the inputs that some output reads.
struct AxisTaps {
  const Run* runs;  // one for each output
  // Of the arithmetic's type: f32, f64, or int32 in fixed point. Along the width they lie tap by tap, so that adjacent
  // threads read adjacent ones; elsewhere output by output, `widest` for each.
  const void* weights;
  const Bounds* bounds;
  const std::int32_t* inputs;  // those that are read; null if they are all from 0 on
  std::int32_t outputs;
  std::int32_t widest;
  resize::Rounding rounding;
};

inline constexpr int kMostTileRows = 128;

/// Entry n is the most inputs that n adjacent outputs span.
using Spans = std::array<std::int32_t, kMostTileRows + 1>;

/// Images of one size, and the rectangle that they fill in the result.
struct ResizeSource {
  const std::byte* data;
  resize::Strides strides;
  AxisTaps depth;
  AxisTaps height;
  AxisTaps width;
  resize::Arithmetic arithmetic;  // never kCopy: a copy that is normalised sums one tap
  bool copies;
  DType dtype;
  DType result_dtype;
  bool sums_depth;
  int64_t first_image;  // in the result
  int64_t images;
  std::int32_t top;
  std::int32_t left;
  std::int32_t input_width;
  // On the host.
  const Spans* depth_spans;
  const Spans* height_spans;
};

struct ChannelNorm {
  float mean;
  float stddev;
  float inverse_stddev;
};

inline constexpr int kOwnNorms = 4;

struct ResizeTarget {
  std::byte* data;
  resize::Strides strides;
  DType dtype;
  int64_t element_bytes;
  int64_t channels;
  int64_t depth;
  int64_t height;
  int64_t width;
  float pad_value = 0;
  bool normalizes = false;
  bool swaps_red_blue = false;
  float scale = 1;
  std::array<ChannelNorm, kOwnNorms> norms{};  // the last one serves later channels too, unless there is a table
  const ChannelNorm* norm_table = nullptr;
};

/// The most elements between two of one source row.
inline constexpr int64_t kMostRowReach = int64_t{1} << 30U;

/// `sources` is on the host. Neighbours that sum in one type share a launch.
void launch_resize(const Queue& queue, std::span<const ResizeSource> sources, const ResizeTarget& target);

}  // namespace tenon::cuda
