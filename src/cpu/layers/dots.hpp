#pragma once

#include "core/parallel.hpp"
#include "ops/layers/affine.hpp"

namespace tenon::cpu {

/// A linear layer's units from `first_unit` on, as one dot product for each row and unit. Their weights are row-major,
/// and at least a vector deep.
using Dots = void (*)(const LinearPlan& plan, const float* weights, Range rows, int64_t first_unit);
Dots dots_kernel();

}  // namespace tenon::cpu
