#pragma once

#include <optional>

#include "cpu/resize/filters.hpp"

namespace tenon::cpu {

/// For rows of `dtype`, with `channels` interleaved, into rows that `padding` spare bytes follow.
/// `taps` are a strip of `width`.
RowFilter make_row_filter(RowMethod method, const resize::Taps& taps, const resize::AxisTable& width,
                          Arithmetic arithmetic, int64_t channels, DType dtype, int64_t padding);

/// For a CornerKernel, by kPixels or by kShuffle. The latter needs whole vectors that stay within the row, and gives
/// nothing where the taps do not allow those.
std::optional<RowFilter> make_corner_filter(RowMethod method, const resize::Taps& taps, Arithmetic arithmetic,
                                            int64_t channels);

/// Whether a sum of pixels can round to less than 0 or more than 255.
bool can_overshoot(const resize::Taps& taps);

}  // namespace tenon::cpu
