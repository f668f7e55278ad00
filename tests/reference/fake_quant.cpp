#include "reference/fake_quant.hpp"

#include <algorithm>
#include <cmath>

#include "support/tensors.hpp"

namespace tenon::reference {
namespace {

using test::tensor_of;
using test::values_of;

struct Grid {
  float low = 0;
  float high = 0;
  float scale = 0;
  float inverse = 0;
};

std::vector<Grid> grids(const Quantisation& how) {
  const std::vector<double> mins = values_of(how.min);
  const std::vector<double> maxes = values_of(how.max);
  const float first = how.narrow ? 1 : 0;
  const float last = std::ldexp(1.0F, how.bits) - 1;
  std::vector<Grid> result(mins.size());
  for (size_t channel = 0; channel < result.size(); ++channel) {
    const auto min = static_cast<float>(mins[channel]);
    const float width = static_cast<float>(maxes[channel]) - min;
    if (width == 0) continue;
    const float scale = width / (last - first);
    const float zero = std::round(std::clamp(first - min / scale, first, last));
    result[channel] = {(first - zero) * scale, (last - zero) * scale, scale, (last - first) / width};
  }
  return result;
}

}  // namespace

Tensor fake_quant(const Tensor& inputs, const Quantisation& how, bool divides) {
  const std::vector<Grid> channels = grids(how);
  std::vector<double> values = values_of(inputs);
  for (size_t i = 0; i < values.size(); ++i) {
    const auto [low, high, scale, inverse] = channels[i % channels.size()];
    const float shifted = std::clamp(static_cast<float>(values[i]), low, high) - low;
    const float level = (divides ? shifted / scale : shifted * inverse) - std::floor(-low * inverse + 0.5F);
    values[i] = scale == 0 ? 0 : std::floor(level + 0.5F) * scale;
  }
  return tensor_of(inputs.sizes(), values);
}

T_TensorTensorTensor_T fake_quant_gradient(const Tensor& gradients, const Tensor& inputs, const Quantisation& how) {
  const std::vector<Grid> channels = grids(how);
  const std::vector<double> values = values_of(inputs);
  std::vector<double> passed = values_of(gradients);
  std::vector<double> below(channels.size());
  std::vector<double> above(channels.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t channel = i % channels.size();
    const Grid& grid = channels[channel];
    if (grid.scale == 0 || (grid.low <= values[i] && values[i] <= grid.high)) continue;
    if (values[i] < grid.low) below[channel] += passed[i];
    if (values[i] > grid.high) above[channel] += passed[i];
    passed[i] = 0;
  }
  return {tensor_of(inputs.sizes(), passed), tensor_of(how.min.sizes(), below), tensor_of(how.max.sizes(), above)};
}

}  // namespace tenon::reference
