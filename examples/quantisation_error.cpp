// What 2 to 8 bits cost a layer's weights, channel by channel, and what one range for all channels would cost.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <exception>
#include <random>
#include <vector>

#include "tenon/ops/fake_quant.hpp"

namespace {

constexpr std::size_t kChannels = 6;

/// A 3x3 convolution with its output channels last. As in trained layers, the channels differ widely in scale.
tenon::Tensor make_weights() {
  tenon::Tensor weights = tenon::Tensor::empty({3, 3, 256, kChannels});
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::size_t position = 0;
  for (float& weight : weights.span<float>()) {
    weight = std::ldexp(normal(random), -static_cast<int>(position++ % kChannels));
  }
  return weights;
}

tenon::T_TensorTensor_T channel_ranges(const tenon::Tensor& weights) {
  const tenon::Tensor min = tenon::Tensor::zeros({kChannels});
  const tenon::Tensor max = tenon::Tensor::zeros({kChannels});
  const auto lowest = min.span<float>();
  const auto highest = max.span<float>();
  std::size_t position = 0;
  for (const float weight : weights.span<const float>()) {
    const std::size_t channel = position++ % kChannels;
    lowest[channel] = std::min(lowest[channel], weight);
    highest[channel] = std::max(highest[channel], weight);
  }
  return {min, max};
}

/// Each channel's RMS error, as a percentage of its RMS weight.
std::vector<double> errors(const tenon::Tensor& weights, const tenon::Tensor& quantised) {
  const auto exact = weights.span<const float>();
  const auto rounded = quantised.span<const float>();
  std::vector<double> signal(kChannels);
  std::vector<double> noise(kChannels);
  for (std::size_t i = 0; i < exact.size(); ++i) {
    signal[i % kChannels] += std::pow(exact[i], 2);
    noise[i % kChannels] += std::pow(exact[i] - rounded[i], 2);
  }
  std::ranges::transform(noise, signal, noise.begin(), [](double n, double s) { return 100 * std::sqrt(n / s); });
  return noise;
}

}  // namespace

int main() try {
  const tenon::Tensor weights = make_weights();
  const auto [min, max] = channel_ranges(weights);
  const auto shared_range = tenon::FakeQuantWithMinMaxArgs::Min(std::ranges::min(min.span<const float>()))
                                .Max(std::ranges::max(max.span<const float>()));

  fmt::print("Error of each channel, in percent\n\nbits  {:<42}  |  {}\n", "a range for each", "one range for all");
  for (int bits = 2; bits <= 8; ++bits) {
    const auto attrs = tenon::FakeQuantWithMinMaxVarsPerChannel::NumBits(bits);
    const tenon::Tensor each = tenon::fake_quant_with_min_max_vars_per_channel(weights, min, max, attrs);
    const tenon::Tensor all = tenon::fake_quant_with_min_max_args(weights, shared_range.NumBits(bits));
    fmt::print("{:4}  {:7.2f}  |{:7.2f}\n", bits, fmt::join(errors(weights, each), ""),
               fmt::join(errors(weights, all), ""));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
