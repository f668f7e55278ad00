#include "cpu/resize/row_method.hpp"

#include <algorithm>
#include <cmath>

#include "cpu/resize/row_filter.hpp"

namespace tenon::cpu {
namespace {

RowMethod choose_fixed_method(const resize::AxisTable& width, int64_t channels) {
  if (channels > kSumsInABlock) return RowMethod::kPixels;
  // Sliding pays where each input serves two outputs or four, and a span fills its pairs.
  const auto serves = [&](double outputs) {
    return std::abs(static_cast<double>(width.widest) - outputs * width.step) < 1.5;
  };
  // The kernel for two does not clamp.
  const bool slides = (serves(2) && width.step >= 1.8 && width.widest > 3 && !can_overshoot(width.taps)) ||
                      (serves(4) && width.step >= 1.8 && !has_wide_weights(width.taps));
  return slides && channels >= 3 ? RowMethod::kSlide : RowMethod::kShuffle;
}

/// Not where a row grows fourfold or more by a power of two: one short load then serves a shuffle that never changes.
bool can_permute(const resize::AxisTable& width, double pixel_bytes) {
  int exponent = 0;
  const bool repeats = width.step * 4 <= 1 && std::frexp(width.step, &exponent) == 0.5 && pixel_bytes <= 4;
  return vector_bytes() == 64 && !repeats;
}

RowChoice choose_float_method(const resize::AxisTable& width, double channels, double size) {
  const double lanes = static_cast<double>(vector_bytes()) / size;
  const auto taps = static_cast<double>(width.widest);
  RowChoice best{channels >= 4 * lanes ? RowMethod::kPixelsAsRows : RowMethod::kPixels,
                 std::ceil(channels / lanes) * (0.7 * taps + 1.5)};
  const auto consider = [&](RowMethod method, double cycles) {
    if (cycles < best.cycles) best = {method, cycles};
  };
  const double side = kBlockBytes / size;
  if (channels <= side) {
    const double group =
        width.step <= 1 ? side : std::max(1.0, std::floor((side / channels - 1) / width.step) + 1) * channels;
    consider(RowMethod::kShuffle, channels / group * (0.55 * taps + (group < side ? 0.7 : 0.3)));
  }
  if (can_permute(width, channels * size) && channels < lanes && (taps - 1) * channels <= lanes) {
    const double group = std::min(lanes, (std::floor((2 * lanes / channels - taps) / width.step) + 1) * channels);
    // A vector with fewer outputs would make the table too large.
    if (2 * group >= lanes) consider(RowMethod::kPermute, channels / group * (0.7 * taps + 2));
  }
  if (channels == 1) {
    const auto outputs = static_cast<double>(width.taps.inputs) / width.step;
    const double idle_lanes = std::ceil(outputs / lanes - 1e-6) * lanes / outputs;
    consider(RowMethod::kDots, (0.75 * std::ceil(taps / side) + 0.5) * idle_lanes);
    consider(RowMethod::kLongDots, 0.7 * std::ceil(taps / lanes) + 3.5);
  }
  return best;
}

}  // namespace

RowChoice choose_row_method(const resize::AxisTable& width, Arithmetic arithmetic, int64_t channels, DType dtype) {
  const auto bytes = static_cast<double>(channels * element_size(dtype));
  const double vectors = bytes / static_cast<double>(vector_bytes());
  if (width.identity) return {RowMethod::kUnchanged, vectors};
  if (arithmetic == Arithmetic::kCopy) {
    const bool permutes = can_permute(width, bytes) && std::fmod(bytes, 4) == 0 && bytes < (width.step < 1 ? 64 : 32);
    return {permutes              ? RowMethod::kPermute
            : bytes < kBlockBytes ? RowMethod::kShuffle
                                  : RowMethod::kPixels,
            2 * vectors * std::clamp(width.step, 1.0, 8.0)};
  }
  if (arithmetic == Arithmetic::kFixed) {
    return {choose_fixed_method(width, channels), 3 * vectors * static_cast<double>(width.widest + 2)};
  }
  return choose_float_method(width, static_cast<double>(channels), static_cast<double>(element_size(dtype)));
}

}  // namespace tenon::cpu
