// Everything that makes one library's pixels differ from another's.
#include "ops/resize/conventions.hpp"

#include <utility>

#include "ops/resize/filters.hpp"

namespace tenon::resize {
namespace {

bool is_unchanged(const Axis& axis) { return axis.inputs == axis.outputs; }

// ---- PyTorch

template <class T>
Taps pytorch_filtered(const Spec& spec, const Axis& axis) {
  const T step = pytorch_step<T>(spec, axis);
  if (spec.antialias) return convolution_taps(axis, spec.filter, step, std::max<T>(step, 1));
  return build_taps(axis, [&](Taps& taps, int64_t i) {
    const auto [input, fraction] =
        pytorch_position(static_cast<int>(i), step, static_cast<int>(axis.inputs - 1), spec.filter, spec.align_corners);
    add_interpolated(taps, spec.filter, input, fraction);
  });
}

Taps adaptive_mean(const Axis& axis) {
  std::vector<double> weights;
  return build_taps(axis, [&](Taps& taps, int64_t i) {
    const auto [begin, end] = PyTorchAreas(i, axis).next();
    weights.assign(static_cast<size_t>(end - begin), ratio<double>(1, end - begin));
    taps.add_output(begin, weights);
  });
}

Taps pytorch(const Spec& spec, const Axis& axis) {
  const bool bytes = spec.dtype == DType::kUInt8;
  if (is_unchanged(axis) && (spec.filter != Filter::kCubic || spec.antialias || bytes))
    return identity_taps(axis.inputs);
  if (spec.is_nearest()) return nearest_taps(axis, pytorch_step<float>(spec, axis), nearest_offset(spec.filter));
  if (spec.filter == Filter::kArea) return adaptive_mean(axis);
  return bytes || spec.dtype == DType::kFloat64 ? pytorch_filtered<double>(spec, axis)
                                                : pytorch_filtered<float>(spec, axis);
}

// ---- Pillow

Taps pillow_nearest(const Axis& axis) {
  const auto step = ratio<double>(axis.inputs, axis.outputs);
  double x = step / 2;  // summed, not multiplied, and so drifting as Pillow's does
  return build_taps(axis, [&](Taps& taps, int64_t /*i*/) { taps.add_copy(floor_index(std::exchange(x, x + step))); });
}

Taps pillow(const Spec& spec, const Axis& axis) {
  if (is_unchanged(axis)) return identity_taps(axis.inputs);
  if (spec.is_nearest()) return pillow_nearest(axis);
  const auto step = ratio<double>(axis.inputs, axis.outputs);
  return convolution_taps(axis, spec.filter, step, std::max(step, 1.0));
}

// ---- OpenCV

double opencv_factor(const Axis& axis) {
  return axis.factor > 0 ? axis.factor : ratio<double>(axis.outputs, axis.inputs);
}

Taps opencv_area_shrinking(const Axis& axis, double step) {
  constexpr double kNegligible = 1e-3;
  const auto inputs = static_cast<double>(axis.inputs);
  std::vector<double> weights;
  return build_taps(axis, [&](Taps& taps, int64_t i) {
    const double begin = static_cast<double>(i) * step;
    const double end = std::min(begin + step, inputs);
    weights.clear();
    for (int64_t j = floor_index(begin); static_cast<double>(j) < end; ++j) {
      const double overlap = std::min(static_cast<double>(j + 1), end) - std::max(static_cast<double>(j), begin);
      weights.push_back(overlap > kNegligible ? overlap / std::min(step, inputs - begin) : 0);
    }
    taps.add_output(floor_index(begin), weights);
  });
}

Taps opencv(const Spec& spec, const Axis& axis) {
  if (std::ranges::all_of(spec.axes, is_unchanged)) return identity_taps(axis.inputs);
  const double factor = opencv_factor(axis);
  const double step = 1 / factor;
  if (spec.filter == Filter::kNearest) return nearest_taps(axis, step, 0);
  if (spec.filter == Filter::kNearestExact) return pillow_nearest(axis);
  if (spec.filter != Filter::kArea) {
    return build_taps(axis, [&](Taps& taps, int64_t i) {
      const auto x = static_cast<float>((static_cast<double>(i) + 0.5) * step - 0.5);
      add_interpolated(taps, spec.filter, floor_index(x), x - std::floor(x));
    });
  }
  if (std::ranges::all_of(spec.axes, [](const Axis& each) { return opencv_factor(each) <= 1; })) {
    return opencv_area_shrinking(axis, step);
  }
  return build_taps(axis, [&](Taps& taps, int64_t i) {
    const int64_t k = floor_index(static_cast<double>(i) * step);
    const auto t = static_cast<float>(static_cast<double>(i + 1) - static_cast<double>(k + 1) * factor);
    add_interpolated(taps, Filter::kLinear, k, t <= 0 ? 0 : t - std::floor(t));
  });
}

// ---- TensorFlow 1 and 2

Taps tensorflow_area(const Axis& axis, float step) {
  std::vector<double> weights;
  return build_taps(axis, [&](Taps& taps, int64_t i) {
    const double begin = static_cast<float>(i) * step;
    const double end = static_cast<float>(i + 1) * step;
    weights.clear();
    for (int64_t j = floor_index(begin); static_cast<double>(j) < end; ++j) {
      const auto left = static_cast<double>(j);
      weights.push_back(left < begin && left + 1 > end ? 1 : (std::min(left + 1, end) - std::max(left, begin)) / step);
    }
    taps.add_output(floor_index(begin), weights);
  });
}

void add_tensorflow_cubic(Taps& taps, int64_t k, float t, bool version_1) {
  constexpr float kTableSize = 1024;
  const double looked_up = std::nearbyint(t * kTableSize) / kTableSize;
  if (version_1) return add_interpolated(taps, Filter::kCubic, k, looked_up);
  std::array<double, 4> weights = cubic_weights(looked_up, -0.5);
  for (int64_t input = k - 1; double& weight : weights) {
    if (input < 0 || input >= taps.inputs) weight = 0;
    ++input;
  }
  normalize(weights);
  taps.add_output(k - 1, weights);
}

Taps tensorflow(const Spec& spec, const Axis& axis) {
  if (is_unchanged(axis)) return identity_taps(axis.inputs);
  const bool version_1 = spec.convention == Convention::kTensorFlowV1;
  const int64_t corner = spec.align_corners && axis.outputs > 1 ? 1 : 0;
  const auto step = ratio<float>(axis.inputs - corner, axis.outputs - corner);
  if (spec.is_nearest() && spec.align_corners) {
    return build_taps(axis, [&](Taps& taps, int64_t i) { taps.add_copy(std::lround(static_cast<float>(i) * step)); });
  }
  if (spec.is_nearest()) return nearest_taps(axis, step, version_1 ? 0 : 0.5);
  if (spec.filter == Filter::kArea) return axis.inputs > 1 ? tensorflow_area(axis, step) : nearest_taps(axis, step, 0);
  if (spec.antialias || spec.filter == Filter::kLanczos) {
    const float inverse = 1 / ratio<float>(axis.outputs, axis.inputs);
    return convolution_taps(axis, spec.filter, inverse, spec.antialias ? std::max(inverse, 1.0F) : 1, true);
  }
  return build_taps(axis, [&](Taps& taps, int64_t i) {
    const float x = version_1 ? static_cast<float>(i) * step : (static_cast<float>(i) + 0.5F) * step - 0.5F;
    if (spec.filter == Filter::kCubic) return add_tensorflow_cubic(taps, floor_index(x), x - std::floor(x), version_1);
    add_interpolated(taps, Filter::kLinear, floor_index(x), x - std::floor(x));
  });
}

}  // namespace

Taps convention_taps(const Spec& spec, size_t axis) {
  constexpr std::array kByConvention = {pytorch, pillow, opencv, tensorflow, tensorflow, pillow};
  return kByConvention[ordinal(spec.convention)](spec, spec.axes[axis]);
}

}  // namespace tenon::resize
