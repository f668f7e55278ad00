#include <benchmark/benchmark.h>

#include "tenon/ops/reorder.hpp"

namespace tenon {
namespace {

void reorder_f32(benchmark::State& state, const Dims& sizes, UffInputOrder from, UffInputOrder to) {
  const Tensor input = Tensor::zeros(sizes);  // moved, never computed with, so the values do not matter
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(reorder(input, from, to));
  state.SetBytesProcessed(state.iterations() * 2 * input.nbytes());
}

BENCHMARK_CAPTURE(reorder_f32, image_to_nchw, Dims(1, 224, 224, 3), UffInputOrder::kNHWC, UffInputOrder::kNCHW);
BENCHMARK_CAPTURE(reorder_f32, features_to_nhwc, Dims(8, 64, 56, 56), UffInputOrder::kNCHW, UffInputOrder::kNHWC);

}  // namespace
}  // namespace tenon
