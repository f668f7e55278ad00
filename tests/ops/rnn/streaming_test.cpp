#include "ops/rnn/layers.hpp"

namespace tenon::test {
namespace {

TEST(Streaming, StepsEqualOneCallAtEveryTailAndStride) {
  Random random(1);
  for (int64_t hidden = 1; hidden <= 70; ++hidden) {
    const bool lstm = hidden % 2 == 0 || hidden % 7 == 0;
    const LayerSizes sizes{lstm, draw(random, 1, 9), hidden, lstm && hidden % 3 == 0 ? hidden / 2 : 0,
                           draw(random, 1, 3)};
    const AnyLayer layer(sizes, random_parameters(random, sizes));
    const int64_t batch = draw(random, 1, 8);
    const Tensor input = random_tensor(random, {3, batch, sizes.input});
    const auto disguise = [&](const Tensor& x) {
      return hidden > 35 && draw(random, 0, 1) == 0 ? scrambled(random, x) : fenced(x);
    };
    const Tensor h = disguise(Tensor::zeros({sizes.layers, batch, sizes.output()}));
    const Tensor c = disguise(Tensor::zeros({sizes.layers, batch, hidden}));
    const Tensor out = disguise(Tensor::zeros({batch, sizes.output()}));
    const Result whole = layer.forward(input);
    for (int64_t t = 0; t < input.size(0); ++t) {
      layer.step_out(out, disguise(input.select(0, t)), h, c);
      ASSERT_TRUE(near(out, whole.output.select(0, t))) << hidden;
    }
    ASSERT_TRUE(near({whole.output, h, c}, whole)) << hidden;
  }
}

TEST(Streaming, OperandsMayOverlap) {
  Random random(2);
  const LSTM lstm(random_parameters(random, {.input = 70, .hidden = 70, .layers = 2}));
  for (int overlap = 0; overlap < 5; ++overlap) {
    const Tensor both = random_tensor(random, {2, 60, 140});
    const Tensor h = overlap == 4 ? both.slice(2, 0, 70) : random_tensor(random, {2, 60, 70});
    const Tensor c = overlap == 4 ? both.slice(2, 70, 140) : random_tensor(random, {2, 60, 70});
    const Tensor input = overlap == 0   ? h.select(0, 1)
                         : overlap == 1 ? c.select(0, 0)
                                        : random_tensor(random, {60, 70});
    const Tensor out = overlap == 2 ? input : overlap == 3 ? h.select(0, 1) : Tensor::empty({60, 70});
    const auto [output, state] = lstm.forward(input.unsqueeze(0), {h, c});
    lstm.step_out(out, input, {h, c});
    EXPECT_TRUE(near({out, h, c}, {output.select(0, 0), state.get0(), state.get1()})) << overlap;
  }
}

TEST(Streaming, ZeroStateHasTheLayersSizes) {
  Random random(3);
  const auto [h, c] = LSTM(random_parameters(random, {.hidden = 5, .projection = 2, .layers = 3})).zero_state(4);
  EXPECT_TRUE(near(h, Tensor::zeros({3, 4, 2})));
  EXPECT_TRUE(near(c, Tensor::zeros({3, 4, 5})));
  const GRU gru(random_parameters(random, {.lstm = false, .hidden = 5, .directions = 2}));
  EXPECT_TRUE(near(gru.zero_state(), Tensor::zeros({2, 1, 5})));
  EXPECT_ERROR(gru.zero_state(-1), InvalidArgument, "batch is -1");
}

TEST(Streaming, RefusesBadOperandsAndLeavesTheStateAlone) {
  Random random(4);
  const LSTM lstm(random_parameters(random, {.input = 2, .hidden = 3}));
  const Tensor input = random_tensor(random, {1, 2});
  const Tensor out = Tensor::empty({1, 3});
  const T_TensorTensor_T state = lstm.zero_state();
  const Tensor& h = state.get0();
  const Tensor read_only = Tensor::from_blob(h.span<const float>().data(), h.sizes());
  EXPECT_ERROR(lstm.step_out(out, input, {}), InvalidArgument, "h is an undefined");
  EXPECT_ERROR(lstm.step_out(out, input, {h, h}), InvalidArgument, "h and c are one tensor");
  EXPECT_ERROR(lstm.step_out(out, input, {state.get1(), read_only}), InvalidArgument, "c is read-only");
  EXPECT_ERROR(lstm.step_out(out, input, lstm.zero_state(2)), InvalidArgument, "need [1, 1, 3]");
  EXPECT_ERROR(lstm.step_out(input, input, state), InvalidArgument, "out has sizes [1, 2]");
  EXPECT_ERROR(lstm.step_out(out, input.unsqueeze(0), state), InvalidArgument, "must be (batch, features)");
  EXPECT_TRUE(near(h, Tensor::zeros({1, 1, 3})));
  const LSTM both_ways(random_parameters(random, {.input = 2, .hidden = 3, .directions = 2}));
  EXPECT_ERROR(both_ways.step_out(out, input, state), InvalidArgument, "bidirectional");
}

}  // namespace
}  // namespace tenon::test
