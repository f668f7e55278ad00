#pragma once

#include "cpu/resize/filters.hpp"

namespace tenon::cpu {

/// For rows of `dtype`, with `channels` interleaved, into rows that `padding` spare bytes follow.
RowFilter make_row_filter(RowMethod method, const resize::Taps& taps, Rounding rounding, Arithmetic arithmetic,
                          int64_t channels, DType dtype, int64_t padding);

}  // namespace tenon::cpu
