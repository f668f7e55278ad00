#pragma once

#include "core/copy_plan.hpp"
#include "cpu/copy/tile.hpp"

namespace tenon::cpu {

/// Runs a finished plan, on several threads if it is large. It rearranges the plan.
void copy(CopyPlan& plan);

/// The same on the calling thread, for use inside a task.
void copy_serially(CopyPlan& plan);

using ConvertRow = void (*)(void* to, const void* from, int64_t count);

/// The kernel that converts `count` adjacent elements, or copies them if the dtypes are equal.
ConvertRow row_converter(DType to, DType from);

}  // namespace tenon::cpu
