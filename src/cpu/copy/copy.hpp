#pragma once

#include "core/copy_plan.hpp"

namespace tenon::cpu {

/// Runs a finished plan, on several threads if it is large.
void copy(const CopyPlan& plan);

/// The same on the calling thread, for use inside a task.
void copy_serially(const CopyPlan& plan);

using ConvertRow = void (*)(void* to, const void* from, int64_t count);

/// The kernel that converts `count` adjacent elements, or copies them if the dtypes are equal.
ConvertRow row_converter(DType to, DType from);

/// The kernel that sets to[i * to_pitch + j] = from[j * from_pitch + i], for i < rows and j < columns.
using Transpose = void (*)(void* to, int64_t to_pitch, const void* from, int64_t from_pitch, int64_t rows,
                           int64_t columns);
Transpose transposer(int64_t element_size);

/// The kernel that copies `outer.size` rows of `inner.size` elements, at any strides.
using MoveRows = void (*)(void* to, const void* from, CopyAxis inner, CopyAxis outer);
MoveRows row_mover(int64_t element_size);

}  // namespace tenon::cpu
