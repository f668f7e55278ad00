#pragma once

#include "cpu/resize/filters.hpp"

namespace tenon::cpu {

struct RowChoice {
  RowMethod method;
  double cycles;  // an estimate for one output pixel
};

/// It looks at the whole axis only, so every crop and strip of it sums in the same order.
RowChoice choose_row_method(const resize::AxisTable& width, Arithmetic arithmetic, int64_t channels, DType dtype);

/// For rows of `dtype`, with `channels` interleaved, into rows that `padding` spare bytes follow.
RowFilter make_row_filter(RowMethod method, const resize::Taps& taps, Rounding rounding, Arithmetic arithmetic,
                          int64_t channels, DType dtype, int64_t padding);

}  // namespace tenon::cpu
