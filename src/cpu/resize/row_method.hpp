// Chooses how to filter along a row.
#pragma once

#include "cpu/resize/filters.hpp"

namespace tenon::cpu {

struct RowChoice {
  RowMethod method;
  double cycles;  // an estimate for one output pixel
};

/// It looks at the whole axis only, so every crop and strip of it sums in the same order.
RowChoice choose_row_method(const resize::AxisTable& width, Arithmetic arithmetic, int64_t channels, DType dtype);

}  // namespace tenon::cpu
