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

/// A few rows in each of a few planes, at any strides.
struct CopyTile {
  CopyAxis inner;
  CopyAxis outer;
  CopyAxis planes = {1, 0, 0};
  bool is_cold = false;  // part of a copy so large that it is unlikely to be in a cache
};
using MoveTile = void (*)(void* to, const void* from, const CopyTile& tile);

/// The kernel that copies a tile, row by row.
MoveTile row_mover(int64_t element_size);

/// The kernel for a tile whose inner axis is dense in the destination, and whose outer axis is dense in the source.
MoveTile transposer(int64_t element_size);

/// The tile that sets to[i * to_pitch + j] = from[j * from_pitch + i], for i < rows and j < columns.
constexpr CopyTile transposing(int64_t to_pitch, int64_t from_pitch, int64_t rows, int64_t columns) {
  return {{columns, 1, from_pitch}, {rows, to_pitch, 1}};
}

}  // namespace tenon::cpu
