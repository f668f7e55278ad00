#include "reference/recurrent.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace tenon::reference {
namespace {

using std::int64_t;
using std::size_t;
using Values = std::vector<double>;

struct Map {
  Values weight;
  Values bias;  // empty for none

  Values operator()(std::span<const double> x) const {
    Values y(weight.size() / x.size());
    for (size_t row = 0; row < y.size(); ++row) {
      y[row] = std::inner_product(x.begin(), x.end(), &weight[row * x.size()], bias.empty() ? 0 : bias[row]);
    }
    return y;
  }
};

Values values_or_none(const Tensor& tensor) { return tensor.defined() ? test::values_of(tensor) : Values(); }

Map map_named(const StateDict& parameters, const std::string& name) {
  const auto values = [&](const std::string& key) {
    return parameters.contains(key) ? test::values_of(parameters.at(key)) : Values();
  };
  return {values("weight_" + name), values("bias_" + name)};
}

std::string suffix_of(int64_t layer, int64_t direction) {
  return "_l" + std::to_string(layer) + (direction == 0 ? "" : "_reverse");
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

Values lstm_step(const Values& u, const Values& v, Values& c) {
  Values h(c.size());
  for (size_t unit = 0; unit < c.size(); ++unit) {
    const auto gate = [&](size_t index) { return u[index * c.size() + unit] + v[index * c.size() + unit]; };
    c[unit] = sigmoid(gate(1)) * c[unit] + sigmoid(gate(0)) * std::tanh(gate(2));
    h[unit] = sigmoid(gate(3)) * std::tanh(c[unit]);
  }
  return h;
}

Values gru_step(const Values& u, const Values& v, Values h) {
  for (size_t r = 0, z = h.size(), n = 2 * h.size(); r < h.size(); ++r, ++z, ++n) {
    const double candidate = std::tanh(u[n] + sigmoid(u[r] + v[r]) * v[n]);
    const double update = sigmoid(u[z] + v[z]);
    h[r] = (1 - update) * candidate + update * h[r];
  }
  return h;
}

void append(Values& to, const Values& more) { to.insert(to.end(), more.begin(), more.end()); }

Values initial(const Tensor& state, int64_t index, int64_t size) {
  return state.defined() ? test::values_of(state.select(0, index)) : Values(static_cast<size_t>(size));
}

}  // namespace

StateDict random_parameters(test::Random& random, const LayerSizes& sizes) {
  const double bound = 1 / std::sqrt(static_cast<double>(sizes.hidden));
  const int64_t rows = (sizes.lstm ? 4 : 3) * sizes.hidden;
  StateDict parameters;
  for (int64_t index = 0; index < sizes.layers * sizes.directions; ++index) {
    const int64_t layer = index / sizes.directions;
    const auto add = [&](const std::string& stem, const Dims& shape) {
      parameters[stem + suffix_of(layer, index % sizes.directions)] =
          test::random_tensor(random, shape, DType::kFloat32, -bound, bound);
    };
    add("weight_ih", {rows, layer == 0 ? sizes.input : sizes.directions * sizes.output()});
    add("weight_hh", {rows, sizes.output()});
    if (sizes.projection > 0) add("weight_hr", {sizes.projection, sizes.hidden});
    if (!sizes.bias) continue;
    add("bias_ih", rows);
    add("bias_hh", rows);
  }
  return parameters;
}

RecurrentResult recurrent(const LayerSizes& sizes, const StateDict& parameters, const Tensor& sequence, const Tensor& h,
                          const Tensor& c) {
  std::vector<Values> steps;
  steps.reserve(static_cast<size_t>(sequence.size(0)));
  for (int64_t t = 0; t < sequence.size(0); ++t) steps.push_back(test::values_of(sequence.select(0, t)));
  Values final_h;
  Values final_c;
  for (int64_t layer = 0; layer < sizes.layers; ++layer) {
    std::vector<Values> outputs(steps.size());
    for (int64_t direction = 0; direction < sizes.directions; ++direction) {
      const Map input = map_named(parameters, "ih" + suffix_of(layer, direction));
      const Map hidden = map_named(parameters, "hh" + suffix_of(layer, direction));
      const Map project = map_named(parameters, "hr" + suffix_of(layer, direction));
      Values h_now = initial(h, layer * sizes.directions + direction, sizes.output());
      Values c_now = initial(c, layer * sizes.directions + direction, sizes.hidden);
      for (size_t i = 0; i < steps.size(); ++i) {
        const size_t t = direction == 0 ? i : steps.size() - 1 - i;
        const Values u = input(steps[t]);
        h_now = sizes.lstm ? lstm_step(u, hidden(h_now), c_now) : gru_step(u, hidden(h_now), h_now);
        if (sizes.projection > 0) h_now = project(h_now);
        append(outputs[t], h_now);
      }
      append(final_h, h_now);
      append(final_c, c_now);
    }
    steps = outputs;
  }
  Values output;
  for (const Values& step : steps) append(output, step);
  const int64_t states = sizes.layers * sizes.directions;
  return {test::tensor_of({steps.size(), steps[0].size()}, output), test::tensor_of({states, sizes.output()}, final_h),
          sizes.lstm ? test::tensor_of({states, sizes.hidden}, final_c) : Tensor()};
}

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  const Map map{test::values_of(weight), values_or_none(bias)};
  const Values x = test::values_of(input);
  const auto depth = static_cast<size_t>(weight.size(1));
  Values y;
  for (size_t first = 0; first < x.size(); first += depth) append(y, map(std::span(x).subspan(first, depth)));
  Dims sizes = input.sizes();
  sizes[sizes.size() - 1] = weight.size(0);
  return test::tensor_of(sizes, y);
}

}  // namespace tenon::reference
