// A resize as both back ends run it: a table for each axis, and the arithmetic that sums it.
#pragma once

#include <array>

#include "ops/resize/spec.hpp"
#include "ops/resize/taps.hpp"

namespace tenon::resize {

enum class Arithmetic {
  kCopy,     // every output is one input, of any dtype
  kFloat32,  // the axes may go in any order; the sum is rounded once to the result's dtype, half to even
  kFloat64,
  kFixed,  // uint8, width first; depth is untouched
};

/// How one fixed-point pass ends: clamp((sum + 2^(shift - 1)) >> shift, lowest, highest).
struct Rounding {
  int shift = 0;
  std::int16_t lowest = 0;
  std::int16_t highest = 255;
};

struct AxisTable {
  Taps taps;  // of the kept outputs
  // These describe the whole axis, so that a crop cannot change the way in which a pixel is summed.
  bool identity = false;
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
