#pragma once

#include <optional>

#include "cpu/resize/filters.hpp"

namespace tenon::cpu {

/// For rows of `dtype`, with `channels` interleaved, into rows that `padding` spare bytes follow.
/// `taps` are a strip of `width`.
RowFilter make_row_filter(RowMethod method, const resize::Taps& taps, const resize::AxisTable& width,
                          Arithmetic arithmetic, int64_t channels, DType dtype, int64_t padding);

/// Whether corners by kShuffle may take a load for each half of a block, as shrinking needs. Wider vectors would take
/// too many.
inline bool can_split_blocks() { return vector_bytes() <= 32; }

/// For a CornerKernel, by kPixels or by kShuffle. The latter needs whole vectors that stay within the row, and
/// gives nothing where the taps do not allow those.
std::optional<RowFilter> make_corner_filter(RowMethod method, const resize::Taps& taps, Arithmetic arithmetic,
                                            int64_t channels);

/// The bytes of every other pixel of a block. A halving kernel needs at least half a block of them.
constexpr int64_t halving_group(int64_t pixel_bytes) {
  return (kBlockBytes + pixel_bytes) / (2 * pixel_bytes) * pixel_bytes;
}

/// Its table has two shuffles that keep such a group: from a block that starts with it, in order; and from one that
/// ends with it, as its first eight bytes and its last eight.
RowFilter make_halving_filter(int64_t columns, int64_t channels, DType dtype, Rounding rounding);

/// Whether a sum of pixels can round to less than 0 or more than 255.
bool can_overshoot(const resize::Taps& taps);

}  // namespace tenon::cpu
