#pragma once

#include "core/parallel.hpp"
#include "ops/layers/affine.hpp"

namespace tenon::cpu {

/// A linear layer as one dot product for each row and unit, from row-major weights at least a vector deep.
using Dots = void (*)(const LinearPlan& plan, const float* weights, Range rows);
Dots dots_kernel();

}  // namespace tenon::cpu
