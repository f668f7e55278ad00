#include <cfenv>
#include <chrono>
#include <cmath>
#include <limits>
#include <thread>

#include "ops/rnn/layers.hpp"
#include "support/budget.hpp"
#include "support/executors.hpp"
#include "tenon/core/threads.hpp"

namespace tenon::test {
namespace {

constexpr double kTolerance = 3e-6;

LayerSizes random_sizes(Random& random, int64_t hidden) {
  const bool lstm = draw(random, 0, 1) == 1;
  const int64_t projection = lstm && draw(random, 0, 2) == 0 ? draw(random, 1, hidden) : 0;
  return {lstm, draw(random, 1, 9), hidden, projection, draw(random, 1, 3), draw(random, 1, 2), draw(random, 0, 3) > 0};
}

std::vector<Tensor> random_sequences(Random& random, int64_t batch, int64_t longest, int64_t features) {
  std::vector<Tensor> sequences(static_cast<size_t>(batch));
  for (Tensor& sequence : sequences) sequence = random_tensor(random, {draw(random, 1, longest), features});
  return sequences;
}

T_TensorTensor_T random_state(Random& random, const LayerSizes& sizes, int64_t batch) {
  const int64_t count = sizes.layers * sizes.directions;
  return {random_tensor(random, {count, batch, sizes.output()}), random_tensor(random, {count, batch, sizes.hidden})};
}

Tensor of_sequence(const Tensor& state, int64_t index) { return state.defined() ? state.select(1, index) : state; }

void expect_packed_matches_plain_loops(Random& random, const LayerSizes& sizes, int64_t batch, int64_t longest) {
  SCOPED_TRACE(testing::Message() << "hidden " << sizes.hidden << ", batch " << batch);
  const StateDict parameters = random_parameters(random, sizes);
  const std::vector<Tensor> sequences = random_sequences(random, batch, longest, sizes.input);
  auto [h, c] = random_state(random, sizes, batch);
  const bool from_zero = draw(random, 0, 1) == 1;
  h = from_zero ? Tensor() : fenced(h);
  c = from_zero ? Tensor() : fenced(c);
  const PackedSequence packed = pack_sequence(sequences);
  const Result result = AnyLayer(sizes, parameters).forward(packed.with_data(fenced(packed.data())), h, c);
  const std::vector<Tensor> outputs = unpack_sequence(packed.with_data(result.output));
  for (int64_t b = 0; b < batch; ++b) {
    const auto at = static_cast<size_t>(b);
    ASSERT_TRUE(near({outputs[at], of_sequence(result.h, b), of_sequence(result.c, b)},
                     reference::recurrent(sizes, parameters, sequences[at], of_sequence(h, b), of_sequence(c, b)),
                     kTolerance));
  }
}

TEST(Recurrent, GivesPyTorchsValuesForAGruOfHalves) {
  const Tensor halves = Tensor::of({0.5F}).expand({3, 1});
  const GRU gru({{"weight_ih_l0", halves}, {"weight_hh_l0", halves}});
  EXPECT_TRUE(near(gru.forward(tensor_of({2, 1}, {1, 1})).get0(), tensor_of({2, 1}, {0.174468, 0.292576}), 1e-6));
}

TEST(Recurrent, MatchesPlainLoopsAtEveryHiddenSize) {
  Random random(1);
  for (int64_t hidden = 1; hidden <= 50; ++hidden) {
    expect_packed_matches_plain_loops(random, random_sizes(random, hidden), draw(random, 1, 4), 4);
  }
  for (const int64_t hidden : {65, 129, 150}) {
    expect_packed_matches_plain_loops(random, {.lstm = hidden != 129, .input = 3, .hidden = hidden}, 2, 4);
  }
}

TEST(Recurrent, MatchesPlainLoopsAtAnyBatchAndLength) {
  Random random(2);
  for (const int64_t batch : {5, 6, 7, 8, 13, 47, 48, 49, 100}) {
    expect_packed_matches_plain_loops(random, random_sizes(random, draw(random, 1, 10)), batch, 6);
  }
  for (const int64_t batch : {1, 2, 3}) expect_packed_matches_plain_loops(random, random_sizes(random, 5), batch, 300);
}

TEST(Recurrent, TakesPaddedAndUnbatchedInputAtAnyStrides) {
  Random random(3);
  for (int trial = 0; trial < 24; ++trial) {
    const LayerSizes sizes = random_sizes(random, draw(random, 1, 20));
    const StateDict parameters = random_parameters(random, sizes);
    const bool batch_first = trial % 2 == 1;
    const AnyLayer layer(sizes, parameters, {.batch_first = batch_first});
    const int64_t batch = draw(random, 1, 3);
    const Tensor input = random_tensor(random, {draw(random, 1, 4), batch, sizes.input});
    const auto [h, c] = random_state(random, sizes, batch);
    const Dims axes = batch_first ? Dims(1, 0, 2) : Dims(0, 1, 2);
    const Tensor given = trial % 4 < 2 ? input.permute(axes) : scrambled(random, input.permute(axes));
    const Result result = layer.forward(given, scrambled(random, h), scrambled(random, c));
    ASSERT_TRUE(result.output.is_contiguous());
    for (int64_t b = 0; b < batch; ++b) {
      const Result expected =
          reference::recurrent(sizes, parameters, input.select(1, b), h.select(1, b), c.select(1, b));
      ASSERT_TRUE(near({result.output.permute(axes).select(1, b), result.h.select(1, b), of_sequence(result.c, b)},
                       expected, kTolerance));
      ASSERT_TRUE(near(layer.forward(input.select(1, b), h.select(1, b), c.select(1, b)), expected, kTolerance));
    }
  }
}

TEST(Recurrent, PackedOutputSharesTheInputsTables) {
  Random random(4);
  const PackedSequence input = pack_sequence(random_sequences(random, 3, 4, 1));
  const auto [output, state] = LSTM(random_parameters(random, {})).forward_with_packed_input(input);
  EXPECT_EQ(output.batch_sizes().const_data_ptr(), input.batch_sizes().const_data_ptr());
  EXPECT_EQ(output.sorted_indices().const_data_ptr(), input.sorted_indices().const_data_ptr());
  EXPECT_EQ(output.unsorted_indices().const_data_ptr(), input.unsorted_indices().const_data_ptr());
}

TEST(Recurrent, TakesAnEmptyBatch) {
  Random random(5);
  const LSTM lstm(random_parameters(random, {.input = 2, .hidden = 3}));
  const auto [output, state] = lstm.forward(Tensor::empty({4, 0, 2}));
  EXPECT_EQ(output.sizes(), Dims(4, 0, 3));
  EXPECT_EQ(state.get1().sizes(), Dims(1, 0, 3));
  EXPECT_NO_THROW(lstm.step_out(Tensor::empty({0, 3}), Tensor::empty({0, 2}), lstm.zero_state(0)));
}

// With one unit, no recurrence and c = 1, the outputs show the gates' functions directly.
TEST(Recurrent, GatesAreAccurateFromTinyToSaturated) {
  std::vector<double> inputs = {0};
  for (int power = -600; power <= 760; ++power) {
    const auto magnitude = static_cast<float>(std::pow(10.0, power / 20.0));
    inputs.insert(inputs.end(), {magnitude, -magnitude});
  }
  const auto batch = std::ssize(inputs);
  const LSTM lstm({{"weight_ih_l0", Tensor::of({1.F}).expand({4, 1})}, {"weight_hh_l0", Tensor::zeros({4, 1})}});
  const Tensor zeros = Tensor::zeros({1, batch, 1});
  const Tensor input = tensor_of({1, batch, 1}, inputs);
  const auto from_zero = values_of(lstm.forward(input).get1().get1());
  const auto from_one = values_of(lstm.forward(input, {zeros, Tensor::of({1.F}).expand(zeros.sizes())}).get0());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const double sigmoid = 1 / (1 + std::exp(-inputs[i]));
    const double c = sigmoid * std::tanh(inputs[i]);
    // A rounding of x moves e^x by |x| roundings.
    ASSERT_NEAR(from_zero[i], c, std::abs(c) * 1e-7 * (6 + std::min(std::abs(inputs[i]), 90.0)) + 1e-37) << inputs[i];
    ASSERT_NEAR(from_one[i], sigmoid * std::tanh(sigmoid + c), 3e-7) << inputs[i];
  }
}

TEST(Recurrent, InfiniteInputSaturatesAndNanStaysInItsSequence) {
  Random random(6);
  for (const bool lstm : {true, false}) {
    const LayerSizes sizes{.lstm = lstm, .input = 1, .hidden = 11, .layers = 2};
    const StateDict parameters = random_parameters(random, sizes);
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    const Tensor input = tensor_of({3, 3, 1}, {1, 1, kInfinity, std::nan(""), 1, -kInfinity, 1, 1, 1});
    const Result result = AnyLayer(sizes, parameters).forward(input);
    for (int64_t b = 0; b < 3; ++b) {
      EXPECT_EQ(std::isnan(result.output.at<float>({2, b, 0})), b == 0);
      EXPECT_TRUE(near(result.output.select(1, b), reference::recurrent(sizes, parameters, input.select(1, b)).output,
                       kTolerance));
    }
  }
}

TEST(Recurrent, FlushesSubnormalsAndRestoresTheCallersMode) {
  const GRU gru({{"weight_ih_l0", Tensor::zeros({3, 1})}, {"weight_hh_l0", Tensor::zeros({3, 1})}});
  ASSERT_EQ(std::fesetround(FE_UPWARD), 0);
  const Tensor halving = gru.forward(Tensor::zeros({140, 1}), tensor_of({1, 1}, {1})).get0();
  const int mode = std::fegetround();
  ASSERT_EQ(std::fesetround(FE_TONEAREST), 0);
  EXPECT_EQ(mode, FE_UPWARD);
  EXPECT_EQ(halving.at<float>({125, 0}), std::numeric_limits<float>::min());
  EXPECT_EQ(halving.at<float>({126, 0}), 0);
  const volatile float smallest_normal = std::numeric_limits<float>::min();
  EXPECT_GT(smallest_normal / 2, 0);
}

TEST(Recurrent, GivesTheSameBitsAtAnyThreadCount) {
  Random random(7);
  const std::vector<std::pair<LayerSizes, int64_t>> cases = {
      {{.input = 9, .hidden = 40, .layers = 2, .directions = 2}, 130},
      {{.lstm = false, .input = 9, .hidden = 100, .directions = 2}, 5},
      {{.lstm = false, .input = 30, .hidden = 405}, 1},
      {{.input = 500, .hidden = 90}, 1},
      {{.input = 150, .hidden = 70, .projection = 60}, 1},
      {{.lstm = false, .input = 900, .hidden = 15, .directions = 2}, 1},
      {{.input = 30, .hidden = 35, .projection = 21, .layers = 4}, 1},
      {{.lstm = false, .input = 70, .hidden = 70, .layers = 6}, 3},
      {{.input = 9, .hidden = 900, .projection = 310}, 2}};
  for (const auto& [sizes, batch] : cases) {
    const AnyLayer layer(sizes, random_parameters(random, sizes));
    const PackedSequence input =
        pack_sequence(random_sequences(random, batch, sizes.hidden < 500 ? 120 : 8, sizes.input));
    const T_TensorTensor_T state = batch % 2 == 1 ? random_state(random, sizes, batch) : T_TensorTensor_T();
    const auto forward = [&] { return layer.forward(input, state.get0(), state.get1()); };
    const auto with_workers = [&](int workers) {
      const ExecutorGuard guard(workers, run_backwards);
      return forward();
    };
    const Result expected = with_workers(1);
    for (const int workers : {2, 3, 16}) EXPECT_TRUE(near(with_workers(workers), expected)) << workers;
    EXPECT_TRUE(near(forward(), expected));
  }
}

TEST(Recurrent, StopsJoiningEveryStepWhenAThreadIsLate) {
  Random random(10);
  const LayerSizes sizes{.input = 4, .hidden = 400};
  const AnyLayer layer(sizes, random_parameters(random, sizes));
  const Tensor input = random_tensor(random, {60, sizes.input});
  const Result expected = layer.forward(input);
  int joins = 0;
  const ExecutorGuard late(2, [&](int tasks, const std::function<void(int)>& task) {
    ++joins;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    run_backwards(tasks, task);
  });
  EXPECT_TRUE(near(layer.forward(input), expected));
  EXPECT_GT(joins, 0);
  EXPECT_LT(joins, input.size(0) / 2);
}

TEST(Recurrent, EightCallersShareOneLayer) {
  Random random(8);
  const LayerSizes sizes{.input = 16, .hidden = 48, .layers = 2, .directions = 2};
  const AnyLayer layer(sizes, random_parameters(random, sizes));
  std::vector<PackedSequence> inputs;
  std::vector<Result> expected;
  for (int caller = 0; caller < 8; ++caller) {
    const ExecutorGuard single(1, run_backwards);
    inputs.push_back(pack_sequence(random_sequences(random, 3 + caller, 20, sizes.input)));
    expected.push_back(layer.forward(inputs.back()));
  }
  std::vector<std::jthread> callers;
  callers.reserve(inputs.size());
  for (size_t caller = 0; caller < inputs.size(); ++caller) {
    callers.emplace_back([&, caller] {
      for (int call = 0; call < 10; ++call) EXPECT_TRUE(near(layer.forward(inputs[caller]), expected[caller]));
    });
  }
}

TEST(Recurrent, MemoryFollowsTheTokens) {
  Random random(9);
  const LayerSizes sizes{.input = 8, .hidden = 16, .layers = 2, .directions = 2};
  const LSTM lstm(random_parameters(random, sizes));
  std::vector<Tensor> sequences(1000, random_tensor(random, {2, sizes.input}));
  sequences[500] = random_tensor(random, {10'000, sizes.input});
  constexpr int64_t kOutputBytes = int64_t{11'998} * 32 * 4;  // padded, it would be over 800 times as large
  const ExecutorGuard guard(2, run_backwards);
  const Budget budget(4 * kOutputBytes);
  EXPECT_NO_THROW(
      EXPECT_EQ(lstm.forward_with_packed_input(pack_sequence(sequences)).get0().data().nbytes(), kOutputBytes));
}

}  // namespace
}  // namespace tenon::test
