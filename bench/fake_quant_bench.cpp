#include <benchmark/benchmark.h>

#include "noise.hpp"
#include "tenon/ops/fake_quant.hpp"

namespace tenon {
namespace {

struct Inputs {
  explicit Inputs(const Dims& sizes)
      : values(noise(sizes, -3, 3)), min(noise(values.size(-1), -2, -1)), max(noise(values.size(-1), 1, 2)) {}

  Tensor values;
  Tensor min;
  Tensor max;
};

void fake_quant_per_channel(benchmark::State& state, const Dims& sizes) {
  const Inputs in(sizes);
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(fake_quant_with_min_max_vars_per_channel(in.values, in.min, in.max));
  }
  state.SetBytesProcessed(state.iterations() * 2 * in.values.nbytes());
}

void fake_quant_per_channel_gradient(benchmark::State& state, const Dims& sizes) {
  const Inputs in(sizes);
  const Tensor gradients = in.values.clone();
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(fake_quant_with_min_max_vars_per_channel_gradient(gradients, in.values, in.min, in.max));
  }
  state.SetBytesProcessed(state.iterations() * 3 * in.values.nbytes());
}

BENCHMARK_CAPTURE(fake_quant_per_channel, activations, Dims(1, 56, 56, 64));
BENCHMARK_CAPTURE(fake_quant_per_channel, weights, Dims(3, 3, 512, 512));
BENCHMARK_CAPTURE(fake_quant_per_channel, rgb, Dims(8, 224, 224, 3));
BENCHMARK_CAPTURE(fake_quant_per_channel_gradient, activations, Dims(1, 56, 56, 64));

}  // namespace
}  // namespace tenon
