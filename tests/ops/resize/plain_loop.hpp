// Holds the forward pass to a plain loop.
#pragma once

#include <limits>

#include "ops/resize/cases.hpp"
#include "reference/resize.hpp"

namespace tenon::test {

inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// For inputs within [-1, 1], or bytes. The plain loop does not round its result.
inline double tolerance(DType dtype, InterpolateMode mode) {
  if (mode == kNearest || mode == kNearestExact) return 0;
  switch (dtype) {
    case DType::kFloat64:
      return 1e-12;
    case DType::kFloat16:
      return 0x1p-11 + 3e-6;
    case DType::kBFloat16:
      return 0x1p-8 + 3e-6;
    case DType::kUInt8:
      return mode == kBilinear || mode == kBicubic || mode == kLanczos ? 0 : 1;
    default:
      return 3e-6;
  }
}

inline void expect_plain_loop(Random& random, const ResizeCase& resize, DType dtype, int64_t layout) {
  SCOPED_TRACE(testing::Message() << resize << ", " << dtype << ", layout " << layout);
  const Tensor input = in_layout(random, random_pixels(random, resize.sizes, dtype), layout);
  const Tensor result = interpolate(input, resize.mode, resize.options);
  EXPECT_EQ(result.dtype(), dtype);
  EXPECT_TRUE(
      near(as_f64(result), reference::interpolate(input, resize.mode, resize.options), tolerance(dtype, resize.mode)));

  const std::vector<double> unwritten(static_cast<size_t>(result.numel()), is_floating_point(dtype) ? kNaN : 77);
  const Tensor out =
      in_layout(random, tensor_of(result.sizes(), unwritten, dtype), random() % 3 == 0 ? draw(random, 0, 2) : layout);
  interpolate_out(out, input, resize.mode, resize.options);
  EXPECT_TRUE(near(out, result));
}

}  // namespace tenon::test
