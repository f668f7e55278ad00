// Where PyTorch places an output among the inputs. Positions are in 32 bits and free of branches, so that loops over
// outputs vectorise.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "ops/resize/spec.hpp"

namespace tenon::resize {

template <class T>
T ratio(int64_t a, int64_t b) {
  return static_cast<T>(a) / static_cast<T>(b);
}

template <class T>
T pytorch_step(const Spec& spec, const Axis& axis) {
  if (spec.align_corners) return axis.outputs > 1 ? ratio<T>(axis.inputs - 1, axis.outputs - 1) : 0;
  return axis.factor > 0 ? static_cast<T>(1.0 / axis.factor) : ratio<T>(axis.inputs, axis.outputs);
}

/// floor((output + offset) * step), which can pass the last input.
template <class T>
[[gnu::always_inline]] inline int nearest_input(int output, T step, double offset) {
  return static_cast<int>(static_cast<T>((output + offset) * step));
}

inline double nearest_offset(Filter filter) { return filter == Filter::kNearest ? 0 : 0.5; }

/// The windows of the area mode, from one output on. It steps, as a division takes longer than a short mean does.
class PyTorchAreas {
 public:
  PyTorchAreas(int64_t output, const Axis& axis)
      : outputs_(axis.outputs),
        step_(std::div(axis.inputs, outputs_)),
        edge_(std::div(output * axis.inputs, outputs_)) {}

  /// The first input that the next output averages, and the one after its last.
  std::pair<int64_t, int64_t> next() {
    const int64_t begin = edge_.quot;
    const int64_t carry = edge_.rem + step_.rem >= outputs_ ? 1 : 0;
    edge_.quot += step_.quot + carry;
    edge_.rem += step_.rem - (-carry & outputs_);
    return {begin, edge_.quot + (edge_.rem > 0 ? 1 : 0)};
  }

 private:
  using Fraction = decltype(std::div(int64_t{}, int64_t{}));

  int64_t outputs_;
  Fraction step_;
  Fraction edge_;
};

/// `fraction` of the way from `input` to the next one.
template <class T>
struct Position {
  int input;
  T fraction;
};

template <class T>
[[gnu::always_inline]] inline Position<T> pytorch_position(int output, T step, int last_input, Filter filter,
                                                           bool align_corners) {
  const auto i = static_cast<T>(output);
  T x = align_corners ? step * i : std::fma(step, i + T{0.5}, T{-0.5});
  if (filter == Filter::kLinear) x = x > 0 ? x : 0;
  const int input = std::min(static_cast<int>(std::floor(static_cast<float>(x))), last_input);
  const T fraction = x - static_cast<T>(input);
  const T raised = fraction > 0 ? fraction : 0;
  return {input, raised < 1 ? raised : 1};
}

}  // namespace tenon::resize
