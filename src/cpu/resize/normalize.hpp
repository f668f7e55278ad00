#pragma once

#include "core/math.hpp"
#include "tenon/core/dtype.hpp"

namespace tenon::cpu {

/// x becomes (x * scale - mean) / stddev, and then, if `to_integer`, the nearest even integer.
struct Affine {
  float scale = 1;
  float mean = 0;
  float stddev = 1;
  bool to_integer = false;
};

/// `to` may be `from`.
using NormalizeRow = void (*)(void* to, const void* from, int64_t count, const Affine& affine);

/// From uint8 or f32 to f32, or from f64 to f64.
NormalizeRow row_normalizer(DType from);

}  // namespace tenon::cpu
