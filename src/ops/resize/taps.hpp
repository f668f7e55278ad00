// Along one axis, every resize is a table: which inputs each output reads, and with what weights.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/math.hpp"

namespace tenon::resize {

/// The adjacent inputs that one output reads. In a backward pass there may be none.
struct Window {
  std::int32_t first;
  std::int32_t count;
  int64_t weights_at;
};

/// Pillow's fixed-point precision, and the most that PyTorch takes.
inline constexpr int kMostPrecision = 22;

struct Taps {
  int64_t inputs = 0;
  std::vector<Window> windows;  // one for each output
  std::vector<double> weights;  // in the windows' order; none starts or ends with a zero, which would spread a NaN
  /// In fixed point the weights are integers, scaled by 2^precision.
  int precision = 0;

  int64_t outputs() const { return static_cast<int64_t>(windows.size()); }
  std::span<const double> weights_of(const Window& window) const {
    return {weights.data() + window.weights_at, static_cast<size_t>(window.count)};
  }

  /// Appends an output that reads from input `first` on. Taps beyond an edge add their weight to the edge's.
  void add_output(int64_t first, std::span<const double> tap_weights) {
    const int64_t count = std::ssize(tap_weights);
    if (first < 0 || first + count > inputs || count == 0 || tap_weights.front() == 0 || tap_weights.back() == 0)
      return add_anywhere(first, tap_weights);
    Window& window = windows.emplace_back();  // field by field, as copying a struct just made stalls
    window.first = static_cast<std::int32_t>(first);
    window.count = static_cast<std::int32_t>(count);
    window.weights_at = std::ssize(weights);
    for (const double weight : tap_weights) weights.push_back(weight);
  }
  /// Appends an output that copies one input, or the nearest one to it.
  void add_copy(int64_t input) { add_output(input, std::array{1.0}); }

  /// The most taps that one output has.
  int64_t widest() const;
  /// Whether output i is a copy of input i, for every input.
  bool is_identity() const;
  /// Whether these are the taps of bilinear doubling, or of its gradient.
  bool is_doubling(bool backward) const;
  /// Whether each output is the mean of the next two inputs.
  bool is_halving() const;
  size_t bytes() const { return windows.size() * sizeof(Window) + weights.size() * sizeof(double); }

 private:
  void add_anywhere(int64_t first, std::span<const double> tap_weights);
};

Taps identity_taps(int64_t size);

/// The table of the backward pass.
Taps transposed(const Taps& taps);

/// For `count` such axes, laid end to end.
Taps repeated(const Taps& taps, int64_t count);

/// Only these outputs.
Taps cropped(const Taps& taps, int64_t begin, int64_t count);

/// The largest precision, up to `most`, at which every weight fits 16 bits.
int int16_precision(const Taps& taps, int most);

/// Rounds the weights half away from zero.
Taps to_fixed_point(Taps taps, int precision);

}  // namespace tenon::resize
