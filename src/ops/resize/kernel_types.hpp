// What a resize's kernels read besides the taps. Apart from the spec, as nvcc cannot read Boost 1.74's variant.
#pragma once

#include "core/math.hpp"

namespace tenon::resize {

/// In elements.
struct Strides {
  int64_t batch;
  int64_t channel;
  int64_t depth;
  int64_t row;
  int64_t column;

  int64_t of_plane(int64_t sample, int64_t plane) const { return sample * batch + plane * channel; }
};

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

}  // namespace tenon::resize
