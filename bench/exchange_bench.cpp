#include <benchmark/benchmark.h>
#include <unistd.h>

#include <string>

#include "tenon/io/dlpack.hpp"
#include "tenon/io/npy.hpp"
#include "tenon/io/safetensors.hpp"

namespace tenon {
namespace {

/// Times `step` on a file that `save` has written.
template <class Save, class Step>
void time_on_file(benchmark::State& state, const Save& save, const Step& step) {
  const auto path = std::filesystem::temp_directory_path() / ("tenon-bench-" + std::to_string(getpid()));
  save(path);
  for ([[maybe_unused]] auto iteration : state) step(path);
  std::filesystem::remove(path);
}

void safetensors_file(benchmark::State& state, bool loads, int count, const Dims& sizes) {
  StateDict tensors;
  for (int i = 0; i < count; ++i) tensors["encoder." + std::to_string(i) + ".weight"] = Tensor::zeros(sizes);
  const auto save = [&](const std::filesystem::path& path) { save_safetensors(path, tensors); };
  time_on_file(state, save, [&](const auto& path) { loads ? void(load_safetensors(path)) : save(path); });
  state.SetItemsProcessed(state.iterations() * count);
}

void npy_file(benchmark::State& state, bool loads, const Dims& sizes) {
  const Tensor tensor = Tensor::zeros(sizes);
  const auto save = [&](const std::filesystem::path& path) { save_npy(path, tensor); };
  time_on_file(state, save, [&](const auto& path) { loads ? void(load_npy(path)) : save(path); });
  state.SetBytesProcessed(state.iterations() * tensor.nbytes());
}

void dlpack_round_trip(benchmark::State& state) {
  const Tensor tensor = Tensor::zeros({1, 3, 224, 224});
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(from_dlpack(to_dlpack(tensor)));
}

BENCHMARK_CAPTURE(safetensors_file, load_encoder, true, 100, Dims(384, 384));
BENCHMARK_CAPTURE(safetensors_file, save_encoder, false, 100, Dims(384, 384));
BENCHMARK_CAPTURE(safetensors_file, load_many, true, 5000, Dims(16, 16));
BENCHMARK_CAPTURE(safetensors_file, save_many, false, 5000, Dims(16, 16));
BENCHMARK_CAPTURE(npy_file, load_image, true, Dims(3, 224, 224));
BENCHMARK_CAPTURE(npy_file, save_image, false, Dims(3, 224, 224));
BENCHMARK(dlpack_round_trip);

}  // namespace
}  // namespace tenon
