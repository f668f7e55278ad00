// The shapes of taps that several libraries share. T is the type that the library computes them in: its rounding
// decides which pixels are read, so more precision would give other pixels.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "ops/resize/coordinates.hpp"
#include "ops/resize/spec.hpp"
#include "ops/resize/taps.hpp"

namespace tenon::resize {

/// A table from `add(taps, i)` for each output i.
template <class Add>
Taps build_taps(const Axis& axis, const Add& add) {
  Taps taps{axis.inputs, {}, {}};
  taps.windows.reserve(static_cast<size_t>(axis.outputs));
  for (int64_t i = 0; i < axis.outputs; ++i) {
    add(taps, i);
    if (i == 0) taps.weights.reserve(static_cast<size_t>(axis.outputs) * 2 * taps.weights.size());  // an edge has half
  }
  return taps;
}

template <class T>
int64_t floor_index(T coordinate) {
  return static_cast<int64_t>(std::floor(coordinate));
}

template <class T>
Taps nearest_taps(const Axis& axis, T step, double offset) {
  return build_taps(axis,
                    [&](Taps& taps, int64_t i) { taps.add_copy(nearest_input(static_cast<int>(i), step, offset)); });
}

/// Keys' cubic convolution kernel.
template <class T>
T keys(T distance, T a) {
  const T x = std::abs(distance);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

/// The weights of inputs k - 1 to k + 2, at k + t. In double: in float they sum to 1 only roughly.
inline std::array<double, 4> cubic_weights(double t, double a) {
  return {keys(t + 1, a), keys(t, a), keys(1 - t, a), keys(2 - t, a)};
}

/// Linear taps, or cubic ones with a = -0.75, at k + t, clamped to the edges.
inline void add_interpolated(Taps& taps, Filter filter, int64_t k, double t) {
  if (filter == Filter::kCubic) {
    taps.add_output(k - 1, cubic_weights(t, -0.75));
  } else {
    taps.add_output(k, std::array{1 - t, t});
  }
}

inline void normalize(std::span<double> weights) {
  double total = 0;
  for (const double weight : weights) total += weight;
  for (double& weight : weights) weight /= total != 0 ? total : 1;
}

inline double sinc(double x) { return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi); }

inline double convolution_kernel(Filter filter, double x) {
  switch (filter) {
    case Filter::kLinear:
      return std::max(1 - std::abs(x), 0.0);
    case Filter::kCubic:
      return keys(x, -0.5);
    case Filter::kLanczos:
      return std::abs(x) < 3 ? sinc(x) * sinc(x / 3) : 0;
    default:
      return x > -0.5 && x <= 0.5 ? 1 : 0;
  }
}

/// Pillow's resampling: the kernel, widened by `stretch`, cut at the edges and renormalised. With
/// `closed`, a window holds an input at its very start too, which rounding can have left a weight.
template <class T>
Taps convolution_taps(const Axis& axis, Filter filter, T step, T stretch, bool closed = false) {
  const T radius = filter == Filter::kLinear    ? 1
                   : filter == Filter::kCubic   ? 2
                   : filter == Filter::kLanczos ? 3
                                                : T{0.5};
  const T support = radius * stretch;
  const auto shrink = static_cast<T>(1.0 / stretch);
  std::vector<double> weights;
  return build_taps(axis, [&](Taps& taps, int64_t i) {
    const auto center = static_cast<T>(step * (static_cast<double>(i) + 0.5));
    const double start = center - support;
    const int64_t begin = std::max<int64_t>(closed ? -floor_index(0.5 - start) : floor_index(start + 0.5), 0);
    const int64_t end = std::min(floor_index(center + support + 0.5), axis.inputs);
    weights.resize(static_cast<size_t>(std::max<int64_t>(end - begin, 0)));
    for (int64_t j = begin; double& weight : weights) {
      weight = convolution_kernel(filter, static_cast<T>((static_cast<T>(j++) - center + 0.5) * shrink));
    }
    normalize(weights);
    taps.add_output(begin, weights);
  });
}

}  // namespace tenon::resize
