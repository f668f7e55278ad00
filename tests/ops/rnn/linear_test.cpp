#include "tenon/ops/linear.hpp"

#include <cmath>

#include "ops/rnn/layers.hpp"
#include "support/executors.hpp"
#include "tenon/core/threads.hpp"
#include "tenon/fmt.hpp"

namespace tenon::test {
namespace {

TEST(Linear, MatchesPlainLoopsForEveryTile) {
  Random random(1);
  for (int64_t outputs = 1; outputs <= 260; outputs += outputs < 70 ? 1 : 19) {
    const int64_t features = draw(random, 1, 11);
    const Tensor weight = random_tensor(random, {outputs, features});
    const Tensor bias = random_tensor(random, outputs);
    const Linear layer({{"weight", fenced(weight)}, {"bias", fenced(bias)}});
    for (const int64_t rows : {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 13}) {
      const Tensor input = random_tensor(random, {rows, features});
      const Tensor out = fenced(Tensor::zeros({rows, outputs}));
      layer.forward_out(out, fenced(input));
      ASSERT_TRUE(near(out, reference::linear(input, weight, bias), 2e-6)) << rows << " by " << outputs;
    }
  }
}

TEST(Linear, MatchesPlainLoopsForFewOutputsAtEveryDepth) {
  Random random(4);
  for (int64_t features = 1; features <= 130; ++features) {
    const int64_t outputs = 1 + features % 31;
    const Tensor weight = random_tensor(random, {outputs, features});
    const Tensor bias = random_tensor(random, outputs);
    const Tensor input = random_tensor(random, {draw(random, 1, 19), features});
    const Tensor result = Linear({{"weight", weight}, {"bias", bias}}).forward(fenced(input));
    ASSERT_TRUE(near(result, reference::linear(input, weight, bias), 1e-5)) << features << " to " << outputs;
  }
}

TEST(Linear, ARowGivesTheSameBitsAloneAsInABatch) {
  Random random(5);
  for (int round = 0; round < 150; ++round) {
    const int64_t features = draw(random, 1, round % 3 == 0 ? 700 : 40);
    const int64_t outputs = draw(random, 1, round % 2 == 0 ? 7 : 110);
    const Tensor weight = random_tensor(random, {outputs, features}, DType::kFloat32, -0.1, 0.1);
    const Tensor bias = random_tensor(random, outputs);
    const Linear layer({{"weight", weight}, {"bias", bias}});
    const Tensor input = random_tensor(random, {draw(random, 1, round % 10 == 0 ? 200 : 30), features});
    const Tensor out = fenced(Tensor::zeros({input.size(0), outputs}));
    layer.forward_out(out, fenced(input));
    ASSERT_TRUE(near(out, reference::linear(input, weight, bias), 1e-5)) << features << " to " << outputs;
    const int64_t row = draw(random, 0, input.size(0) - 1);
    ASSERT_TRUE(near(layer.forward(input.select(0, row)), out.select(0, row))) << features << " to " << outputs;
  }
}

TEST(Linear, AnInfiniteFeatureStaysInfinite) {
  for (int64_t features = 1; features <= 40; ++features) {
    const Linear layer({{"weight", Tensor::of({2.F}).expand({features % 2 == 0 ? 3 : 10, features})}});
    for (int64_t place = 0; place < features; ++place) {
      const Tensor input = Tensor::zeros(features);
      input.select(0, place).copy_(Tensor::of({HUGE_VALF}).select(0, 0));
      ASSERT_THAT(values_of(layer.forward(input)), testing::Each(HUGE_VAL)) << place << " of " << features;
    }
  }
}

TEST(Linear, ALargeBiasSwallowsNoTerms) {
  const Linear layer({{"weight", Tensor::of({0.25F}).expand({1, 400})}, {"bias", Tensor::of({0x1p23F})}});
  EXPECT_EQ(layer.forward(Tensor::of({1.F}).expand(400)).at<float>(0), 0x1p23F + 100);
}

TEST(Linear, TakesAnyRankStridesAndOverlap) {
  Random random(2);
  const Tensor weight = random_tensor(random, {37, 37});
  const Linear layer({{"head.weight", weight}}, "head.");
  for (const Dims& sizes : {Dims(37), Dims(200, 37), Dims(2, 3, 4, 37)}) {
    const Tensor input = random_tensor(random, sizes);
    const Tensor expected = reference::linear(input, weight, {});
    EXPECT_TRUE(near(layer.forward(scrambled(random, input)), expected, 1e-5));
    const Tensor out = scrambled(random, input);
    layer.forward_out(out, input);
    EXPECT_TRUE(near(out, expected, 1e-5));
    layer.forward_out(input, input);
    EXPECT_TRUE(near(input, expected, 1e-5));
  }
  const Tensor half = random_tensor(random, {5, 74}).slice(1, 37, 74);
  EXPECT_TRUE(near(layer.forward(half), reference::linear(half, weight, {}), 1e-5));
}

TEST(Linear, GivesTheSameBitsAtAnyThreadCount) {
  Random random(3);
  for (const Dims& sizes : {Dims(1, 600, 999), Dims(500, 300, 45), Dims(30, 2000, 17), Dims(2, 4000, 55),
                            Dims(9001, 7, 6), Dims(9001, 3, 1)}) {
    const Tensor weight = random_tensor(random, {sizes[2], sizes[1]}, DType::kFloat32, -0.02, 0.02);
    const Linear layer({{"weight", weight}});
    const Tensor input = random_tensor(random, {sizes[0], sizes[1]});
    const Tensor result = layer.forward(input);
    EXPECT_TRUE(near(result, reference::linear(input, weight, {}), 5e-6));
    for (const int workers : {1, 3, 16}) {
      const ExecutorGuard guard(workers, run_backwards);
      EXPECT_TRUE(near(layer.forward(input), result)) << workers;
    }
  }
}

TEST(Linear, DescribesItselfAndRefusesWhatDoesNotFit) {
  const Tensor weight = Tensor::zeros({4, 3}, DType::kFloat16);
  const Linear layer({{"weight", weight}});
  EXPECT_EQ(fmt::format("{}", layer), "Linear(in_features=3, out_features=4, bias=False)");
  EXPECT_ERROR(Linear({{"head.weight", weight}}), InvalidArgument, R"(these prefixes have one: "head.")");
  EXPECT_ERROR(Linear({{"weight", Tensor::zeros(3)}}), InvalidArgument, "must be 2-D");
  EXPECT_ERROR(Linear({{"weight", Tensor::zeros({0, 3})}}), InvalidArgument, "at least one element");
  EXPECT_ERROR(Linear({{"weight", weight}, {"bias", Tensor::zeros(3)}}), InvalidArgument, "the layer needs [4]");
  EXPECT_ERROR(layer.forward(Tensor::zeros({3, 4})), InvalidArgument, "the layer's 3 features");
  EXPECT_ERROR(layer.forward(Tensor::zeros({})), InvalidArgument, "the layer's 3 features");
  EXPECT_ERROR(layer.forward(weight), InvalidArgument, "input has dtype kFloat16");
  EXPECT_ERROR(layer.forward_out(Tensor::zeros(3), Tensor::zeros(3)), InvalidArgument, "out has sizes [3]");
}

}  // namespace
}  // namespace tenon::test
