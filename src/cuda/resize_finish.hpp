// From a resize's sum to an element of any dtype, as preprocess needs it.
#pragma once

#include <cmath>

#include "cuda/elements.hpp"
#include "cuda/resize_kernel.hpp"

namespace tenon::cuda {

/// The nearest value that an image of this dtype holds.
template <class Sum>
TENON_DEVICE Sum round_to(DType dtype, Sum sum) {
  if (dtype == DType::kFloat32) return convert<float>(sum);
  if (dtype == DType::kFloat64) return sum;
  if (dtype == DType::kUInt8) return convert<std::uint8_t>(std::rint(sum));
  return dtype == DType::kFloat16 ? convert<Sum>(convert<Float16>(sum)) : convert<Sum>(convert<BFloat16>(sum));
}

/// `offset` from `data` is that of `channel`, before red and blue are swapped.
template <class Work>
TENON_DEVICE void normalize_and_store(const ResizeTarget& target, std::byte* data, int64_t offset, int64_t channel,
                                      Work value) {
  if (target.normalizes) {
    if (target.swaps_red_blue && (channel == 0 || channel == 2)) {
      offset += (2 - 2 * channel) * target.strides.channel;
      channel = 2 - channel;
    }
    ChannelNorm norm = target.norms[static_cast<size_t>(std::min(channel, int64_t{kOwnNorms - 1}))];
    if (target.norm_table != nullptr) norm = target.norm_table[channel];
    const Work inverse = std::is_same_v<Work, float> ? norm.inverse_stddev : 1 / Work{norm.stddev};
    value = (value * target.scale - norm.mean) * inverse;
    if (!is_floating_point(target.dtype)) value = std::rint(value);
  }
  if (target.dtype == DType::kFloat32) {
    reinterpret_cast<float*>(data)[offset] = static_cast<float>(value);
  } else {
    store_as(target.dtype, data, offset, value);
  }
}

/// Stores a pixel of an image of `dtype`. As on the CPU, only an f64 on either side normalises in f64.
template <class Sum>
TENON_DEVICE void finish(const ResizeTarget& target, std::byte* data, int64_t offset, int64_t channel, DType dtype,
                         Sum pixel) {
  if (dtype == DType::kFloat64 || target.dtype == DType::kFloat64) {
    normalize_and_store(target, data, offset, channel, static_cast<double>(pixel));
  } else {
    normalize_and_store(target, data, offset, channel, static_cast<float>(pixel));
  }
}

}  // namespace tenon::cuda
