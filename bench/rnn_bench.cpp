#include <benchmark/benchmark.h>

#include <algorithm>
#include <string>
#include <vector>

#include "noise.hpp"
#include "tenon/ops/linear.hpp"
#include "tenon/ops/recurrent.hpp"

namespace tenon {
namespace {

using std::int64_t;

struct Model {
  int64_t input;
  int64_t hidden;
  int layers = 1;
  int directions = 1;

  StateDict weights(int64_t gates) const {
    StateDict result;
    for (int index = 0; index < layers * directions; ++index) {
      const std::string suffix =
          "_l" + std::to_string(index / directions) + (index % directions == 0 ? "" : "_reverse");
      result["weight_ih" + suffix] =
          noise({gates * hidden, index < directions ? input : directions * hidden}, -0.1, 0.1);
      result["weight_hh" + suffix] = noise({gates * hidden, hidden}, -0.1, 0.1);
    }
    return result;
  }
};

struct Batch {
  int64_t size;
  int64_t shortest;
  int64_t longest;

  std::vector<Tensor> sequences(int64_t features) const {
    std::vector<Tensor> result;
    result.reserve(static_cast<size_t>(size));
    for (int64_t i = 0; i < size; ++i) {
      result.push_back(noise({shortest + (longest - shortest) * i / std::max<int64_t>(size - 1, 1), features}));
    }
    return result;
  }
};

template <class Layer>
void run_packed(benchmark::State& state, const Layer& layer, const Batch& batch) {
  const PackedSequence input = pack_sequence(batch.sequences(layer.input_size()));
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(layer.forward_with_packed_input(input));
  state.SetItemsProcessed(state.iterations() * input.data().size(0));
}

void lstm(benchmark::State& state, Model model, Batch batch) { run_packed(state, LSTM(model.weights(4)), batch); }
void gru(benchmark::State& state, Model model, Batch batch) { run_packed(state, GRU(model.weights(3)), batch); }

void lstm_step(benchmark::State& state, Model model) {
  const LSTM layer(model.weights(4));
  const T_TensorTensor_T running = layer.zero_state();
  const Tensor input = noise({1, model.input});
  const Tensor out = Tensor::empty({1, model.hidden});
  for ([[maybe_unused]] auto iteration : state) layer.step_out(out, input, running);
  state.SetItemsProcessed(state.iterations());
}

void linear(benchmark::State& state, int64_t rows, int64_t features, int64_t outputs) {
  const Linear layer({{"weight", noise({outputs, features})}});
  const Tensor input = noise({rows, features});
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(layer.forward(input));
  state.SetItemsProcessed(state.iterations() * rows);
}

void pack_and_pad(benchmark::State& state, Batch batch, int64_t features) {
  const std::vector<Tensor> sequences = batch.sequences(features);
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(pad_packed_sequence(pack_sequence(sequences)));
}

BENCHMARK_CAPTURE(lstm_step, stream, Model({128, 128}));
BENCHMARK_CAPTURE(lstm, single, Model({128, 128}), Batch({1, 100, 100}));
BENCHMARK_CAPTURE(lstm, tagger, Model({300, 256, 2, 2}), Batch({32, 5, 60}));
BENCHMARK_CAPTURE(lstm, speaker, Model({40, 256, 3}), Batch({8, 80, 160}));
BENCHMARK_CAPTURE(lstm, small, Model({32, 64, 1, 2}), Batch({64, 2, 20}));
BENCHMARK_CAPTURE(gru, ragged, Model({128, 256}), Batch({16, 10, 100}));
BENCHMARK_CAPTURE(linear, input_product, 1000, 512, 1024);
BENCHMARK_CAPTURE(pack_and_pad, sentences, Batch({32, 5, 60}), 300);

}  // namespace
}  // namespace tenon
