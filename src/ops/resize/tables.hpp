// A resize as both back ends run it: a table for each axis, and the arithmetic that sums it.
#pragma once

#include <array>

#include "ops/resize/kernel_types.hpp"
#include "ops/resize/spec.hpp"
#include "ops/resize/taps.hpp"

namespace tenon::resize {

/// A longer sum in f32 drifts: the mean of 4,000 equal values would be off by 6e-5.
inline constexpr int64_t kWidestFloat32Sum = 512;

struct AxisTable {
  Taps taps;  // of the kept outputs
  // These describe the whole axis, so that a crop cannot change the way in which a pixel is summed.
  bool identity = false;
  bool halving = false;
  int64_t widest = 0;
  double step = 1;  // inputs for each output
  Rounding rounding;
};

struct Tables {
  explicit Tables(const Spec& spec);

  size_t bytes() const;

  std::array<AxisTable, 3> axes;
  Arithmetic arithmetic;
};

}  // namespace tenon::resize
