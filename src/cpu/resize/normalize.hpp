#pragma once

#include <array>
#include <cstdint>

#include "core/math.hpp"
#include "tenon/core/dtype.hpp"

namespace tenon::cpu {

/// The constants of pixels with up to four interleaved channels, repeated over three of the widest vectors.
struct ChannelCycle {
  static constexpr int64_t kMostChannels = 4;
  std::array<float, 48> means;
  std::array<float, 48> inverse_stddevs;
};

/// x becomes (x * scale - mean) / stddev, and then, if `to_integer`, the nearest even integer.
struct Affine {
  float scale = 1;
  float mean = 0;
  float stddev = 1;
  bool to_integer = false;
  const ChannelCycle* cycle = nullptr;  // if set, in place of `mean` and `stddev`; only for a result of f32
};

/// `to` may be `from`.
using NormalizeRow = void (*)(void* to, const void* from, int64_t count, const Affine& affine);

/// From uint8 or f32 to f32, or from f64 to f64.
NormalizeRow row_normalizer(DType from);

/// Rows of uint8 pixels with three channels, which go to a plane of f32 each.
struct ColourRows {
  static constexpr int64_t kLeastColumns = 16;

  const std::uint8_t* from;  // dense; four bytes past its end are read too
  int64_t rows;
  int64_t columns;
  std::array<float*, 3> to;
  int64_t to_stride;
  std::array<Affine, 3> affines;
};

void normalize_colours(const ColourRows& rows);

}  // namespace tenon::cpu
