#include <benchmark/benchmark.h>

#include <vector>

#include "noise.hpp"
#include "tenon/ops/embedding.hpp"

namespace tenon {
namespace {

std::vector<Tensor> index_sets(std::int64_t count, const Dims& sizes, std::int64_t rows) {
  std::vector<Tensor> sets;
  for (unsigned seed = 1; seed <= count; ++seed)
    sets.push_back(noise(sizes, 0, static_cast<double>(rows), DType::kInt64, seed));
  return sets;
}

/// Calls take turns with the sets of indices: the rows of one set stay in cache, those of many do not.
void bags(benchmark::State& state, const Dims& table_sizes, const Dims& index_sizes, EmbeddingBagMode mode) {
  const Tensor table = noise(table_sizes);
  const std::vector<Tensor> sets = index_sets(state.range(0), index_sizes, table.size(0));
  std::size_t call = 0;
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(embedding_bag(table, sets[call++ % sets.size()], {}, mode));
  }
  state.SetItemsProcessed(state.iterations() * sets[0].numel());
}

void bags_backward(benchmark::State& state, const Dims& table_sizes, const Dims& index_sizes, EmbeddingBagMode mode) {
  const Tensor indices = index_sets(1, index_sizes, table_sizes[0])[0];
  const auto forward = embedding_bag(noise(table_sizes), indices, {}, mode);
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(embedding_bag_backward(forward.get0(), forward, indices, table_sizes[0], mode));
  }
  state.SetItemsProcessed(state.iterations() * indices.numel());
}

void repeated_and_fresh(benchmark::internal::Benchmark* benchmark) { benchmark->ArgName("sets")->Arg(1)->Arg(32); }

BENCHMARK_CAPTURE(bags, recsys_sum, Dims(1'000'000, 64), Dims(2048, 32), kSum)->Apply(repeated_and_fresh);
BENCHMARK_CAPTURE(bags, text_mean, Dims(30'000, 100), Dims(256, 50), kMean)->Apply(repeated_and_fresh);
BENCHMARK_CAPTURE(bags, text_max, Dims(30'000, 128), Dims(256, 50), kMax)->Apply(repeated_and_fresh);
BENCHMARK_CAPTURE(bags, request_sum, Dims(10'000, 16), Dims(32, 10), kSum)->Apply(repeated_and_fresh);
BENCHMARK_CAPTURE(bags_backward, text_mean, Dims(30'000, 100), Dims(256, 50), kMean);
BENCHMARK_CAPTURE(bags_backward, text_max, Dims(30'000, 128), Dims(256, 50), kMax);

}  // namespace
}  // namespace tenon
