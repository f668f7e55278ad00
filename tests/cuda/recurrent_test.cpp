#include "cuda/suite.hpp"
#include "ops/rnn/layers.hpp"
#include "tenon/ops/linear.hpp"

namespace tenon::test {
namespace {

constexpr double kTolerance = 1e-5;

Tensors parts_of(const Result& result) { return {result.output, result.h, result.c}; }

class CudaLayers : public Cuda {
 protected:
  LayerSizes draw_sizes() {
    LayerSizes sizes{coin(), draw(random, 1, 9), draw(random, 2, 19), 0, draw(random, 1, 4), draw(random, 1, 2),
                     coin()};
    if (sizes.lstm && coin()) sizes.projection = draw(random, 1, sizes.hidden - 1);
    return sizes;
  }

  /// h and c.
  Tensors draw_state(const LayerSizes& sizes, int64_t batch) {
    const auto part = [&](int64_t size) {
      return perhaps_scrambled(random_tensor(random, {sizes.layers * sizes.directions, batch, size}));
    };
    return {part(sizes.output()), sizes.lstm ? part(sizes.hidden) : Tensor()};
  }
};

TEST_F(CudaLayers, PackingPaddingAndUnpacking) {
  for (int round = 0; round < 80; ++round) {
    const DType dtype = pick({DType::kUInt8, DType::kFloat16, DType::kFloat32, DType::kInt64});
    const auto width = pick<int64_t>({0, 1, 3, 16});
    Tensors sequences;
    for (int64_t count = draw(random, 1, 9); count > 0; --count) {
      sequences.push_back(perhaps_scrambled(random_tensor(random, {draw(random, 1, 12), width}, dtype, 0, 99)));
    }
    const PadOptions options{coin(), 7, coin() ? std::optional<int64_t>(14) : std::nullopt};
    const auto run = [&](const Tensors& in) {
      const PackedSequence packed = pack_sequence(in);
      const auto [padded, lengths] = pad_packed_sequence(packed, options);
      Tensors results = unpack_sequence(packed);
      results.insert(results.end(), {packed.data(), padded, pad_sequence(in, options),
                                     pack_padded_sequence(padded, lengths, {options.batch_first}).data()});
      return results;
    };
    ASSERT_TRUE(agrees(run, sequences)) << "round " << round;
  }
}

TEST_F(CudaLayers, LinearAtAnyStrides) {
  for (int round = 0; round < 40; ++round) {
    const int64_t depth = draw(random, 1, 20);
    const int64_t units = draw(random, 1, 20);
    StateDict weights{{"weight", random_tensor(random, {units, depth})}};
    if (coin()) weights["bias"] = random_tensor(random, units);
    const Tensor rows = random_tensor(random, {draw(random, 0, 3), pick<int64_t>({1, 5}), depth});
    const Tensor input = round % 5 == 0 ? random_tensor(random, depth).expand({4, depth}) : perhaps_scrambled(rows);
    const auto run = [&](const Tensors& in) { return Linear(weights, {}, in[0].device()).forward(in[0]); };
    ASSERT_TRUE(agrees(run, {input}, kTolerance)) << "round " << round;
  }
}

TEST_F(CudaLayers, PaddedAndPackedInput) {
  for (int round = 0; round < 60; ++round) {
    const LayerSizes sizes = draw_sizes();
    const StateDict weights = random_parameters(random, sizes);
    const int64_t steps = draw(random, 1, 6);
    const int64_t batch = draw(random, 1, 5);
    const bool batch_first = coin();
    const Tensor input =
        random_tensor(random, batch_first ? Dims(batch, steps, sizes.input) : Dims(steps, batch, sizes.input));
    const Tensor lengths = random_tensor(random, batch, DType::kInt64, 1, static_cast<double>(steps + 1));
    const Tensors state = coin() ? draw_state(sizes, batch) : Tensors(2);
    const auto run = [&](const Tensors& in) {
      const AnyLayer layer(sizes, weights, {.batch_first = batch_first, .device = in[0].device()});
      Tensors results = parts_of(layer.forward(in[0], in[1], in[2]));
      for (const Result& more : {layer.forward(pack_padded_sequence(in[0], lengths, {batch_first}), in[1], in[2]),
                                 layer.forward(in[0].select(0, 0))}) {
        results.insert(results.end(), {more.output, more.h, more.c});
      }
      return results;
    };
    ASSERT_TRUE(agrees(run, {perhaps_scrambled(input), state[0], state[1]}, kTolerance)) << "round " << round;
  }
}

TEST_F(CudaLayers, StreamingUpdatesTheStateInPlace) {
  for (int round = 0; round < 20; ++round) {
    LayerSizes sizes = draw_sizes();
    sizes.directions = 1;
    const StateDict weights = random_parameters(random, sizes);
    const Tensors state = draw_state(sizes, 3);
    const auto run = [&](const Tensors& in) {
      const AnyLayer layer(sizes, weights, {.device = in[0].device()});
      const Result result{Tensor::empty({4, 3, sizes.output()}, DType::kFloat32, in[0].device()), in[1].clone(),
                          sizes.lstm ? in[2].clone() : Tensor()};
      for (int64_t t = 0; t < 4; ++t)
        layer.step_out(result.output.select(0, t), in[0].select(0, t), result.h, result.c);
      return parts_of(result);
    };
    ASSERT_TRUE(agrees(run, {random_tensor(random, {4, 3, sizes.input}), state[0], state[1]}, kTolerance)) << round;
  }
}

TEST_F(CudaLayers, SaturatedGatesStayFinite) {
  for (const bool lstm : {true, false}) {
    const LayerSizes sizes{lstm, 1, 8};
    const StateDict weights = random_parameters(random, sizes);
    const auto run = [&](const Tensors& in) {
      return parts_of(AnyLayer(sizes, weights, {.device = in[0].device()}).forward(in[0]));
    };
    EXPECT_TRUE(agrees(run, {tensor_of({2, 1}, {1e30, -1e30})}, kTolerance));
  }
}

}  // namespace
}  // namespace tenon::test
