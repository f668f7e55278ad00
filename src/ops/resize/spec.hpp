// A resize whose arguments have been checked: all that its tap tables depend on.
#pragma once

#include <array>
#include <string_view>

#include "core/math.hpp"
#include "tenon/ops/resize.hpp"

namespace tenon::resize {

/// InterpolateMode without its rank.
enum class Filter { kNearest, kNearestExact, kLinear, kCubic, kArea, kLanczos };

/// The longest axis. Its table's byte offsets must fit 32 bits.
inline constexpr int64_t kMaxAxisSize = int64_t{1} << 27U;

enum AxisName : size_t { kDepth, kHeight, kWidth };

struct Axis {
  int64_t inputs = 1;
  int64_t outputs = 1;
  double factor = 0;  // 0 once it is forgotten
  // The outputs that are computed.
  int64_t kept_begin = 0;
  int64_t kept = 1;

  bool operator==(const Axis&) const = default;

  bool is_flat() const { return inputs == 1 && outputs == 1; }
};

constexpr bool is_pillow(Convention convention) {
  return convention == Convention::kPillow || convention == Convention::kPillow12;
}

struct Spec {
  std::array<Axis, 3> axes;  // those that the input lacks have size 1
  Filter filter = Filter::kNearest;
  Convention convention = Convention::kPyTorch;
  DType dtype = DType::kFloat32;  // of what is read
  bool align_corners = false;
  bool antialias = false;
  bool backward = false;

  bool operator==(const Spec&) const = default;

  bool is_nearest() const { return filter == Filter::kNearest || filter == Filter::kNearestExact; }
  bool is_tensorflow() const {
    return convention == Convention::kTensorFlow || convention == Convention::kTensorFlowV1;
  }
  DType result_dtype() const { return is_tensorflow() && !is_nearest() && !backward ? DType::kFloat32 : dtype; }
  int64_t source_size(size_t axis) const { return backward ? axes[axis].outputs : axes[axis].inputs; }
  int64_t result_size(size_t axis) const { return backward ? axes[axis].inputs : axes[axis].kept; }
};

bool has_antialias(InterpolateMode mode);

/// The checks that need no input.
void check_options(std::string_view function, InterpolateMode mode, const InterpolateOptions& options);

/// Checks everything, for an input of these sizes, (N, C, spatial...).
Spec make_spec(std::string_view function, const Dims& sizes, DType dtype, InterpolateMode mode,
               const InterpolateOptions& options);

}  // namespace tenon::resize
