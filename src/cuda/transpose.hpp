#pragma once

#include "core/copy_plan.hpp"
#include "cuda/queue.hpp"

namespace tenon::cuda {

/// Runs a plan of one dtype, whose offsets fit 32 bits, if its two sides have different innermost axes.
bool transpose(const Queue& queue, CopyPlan plan);

}  // namespace tenon::cuda
