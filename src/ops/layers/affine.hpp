// x W^T + b, as both back ends see it.
#pragma once

#include "core/math.hpp"

namespace tenon {

/// W has `gates` blocks of `units` rows, and `depth` columns. Both arrays are in the order that their back end chose.
struct Affine {
  int64_t gates = 0;
  int64_t units = 0;
  int64_t depth = 0;
  const float* weights = nullptr;
  const float* bias = nullptr;  // zeros if the layer has none
  int64_t dotted = 0;           // the last units, which the CPU takes as dot products
};

struct LinearPlan {
  Affine affine;
  int64_t rows;
  const float* input;  // a row's elements are adjacent
  int64_t input_stride;
  float* output;  // contiguous
};

}  // namespace tenon
