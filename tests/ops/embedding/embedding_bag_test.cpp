#include <algorithm>
#include <cmath>
#include <limits>

#include "reference/embedding.hpp"
#include "support/executors.hpp"
#include "support/tensors.hpp"
#include "tenon/core/threads.hpp"

namespace tenon::test {
namespace {

using reference::BagInputs;
using Results = T_TensorTensorTensorTensor_T;

constexpr std::array kFloats = {DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kBFloat16};
constexpr std::array<EmbeddingBagMode, 3> kModes = {kSum, kMean, kMax};
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

Results forward(const BagInputs& in) { return embedding_bag(in.weight, in.indices, in.offsets, in.mode, in.options); }

void forward_out(const Tensor& out, const BagInputs& in) {
  embedding_bag_out(out, in.weight, in.indices, in.offsets, in.mode, in.options);
}

Tensor backward(const Tensor& grad_output, const BagInputs& in) {
  return embedding_bag_backward(grad_output, forward(in), in.indices, in.weight.size(0), in.mode, in.options);
}

bool chance(Random& random) { return draw(random, 0, 2) == 0; }
DType any_integer(Random& random) { return chance(random) ? DType::kInt32 : DType::kInt64; }

/// Small whole numbers: their sums are exact in any order, and they tie often.
Tensor whole_numbers(Random& random, const Dims& sizes, DType dtype) {
  return tensor_of(sizes, values_of(random_tensor(random, sizes, DType::kInt32, -9, 10)), dtype);
}

BagInputs draw_bags(Random& random, const Tensor& weight, EmbeddingBagMode mode, int64_t bags, int64_t longest) {
  const int64_t rows = weight.size(0);
  BagInputs in{weight, {}, {}, mode};
  Dims sizes = {bags, draw(random, 0, longest)};
  if (!chance(random)) {
    std::vector<double> offsets = {0};
    for (int64_t bag = 0; bag < bags; ++bag) {
      offsets.push_back(offsets.back() + static_cast<double>(chance(random) ? 0 : draw(random, 1, longest)));
    }
    sizes = static_cast<int64_t>(offsets.back());
    in.options.include_last_offset = chance(random);
    if (!in.options.include_last_offset) offsets.pop_back();
    in.offsets = fenced(tensor_of(offsets.size(), offsets, any_integer(random)));
  }
  in.indices = fenced(random_tensor(random, sizes, any_integer(random), 0, static_cast<double>(rows)));
  if (mode == kSum && !chance(random))
    in.options.per_sample_weights = fenced(whole_numbers(random, sizes, weight.dtype()));
  if (chance(random)) in.options.padding_idx = draw(random, -rows, rows - 1);
  in.options.scale_grad_by_freq = mode != kMax && chance(random);
  return in;
}

/// Sums of whole numbers are exact; a quotient may round differently.
testing::AssertionResult matches(const Tensor& actual, const Tensor& expected, bool divides) {
  double largest = 10;
  for (const double value : values_of(expected)) largest = std::max(largest, std::abs(value));
  constexpr std::array kPrecisions = {1e-5, 1e-13, 1e-3, 8e-3};
  return near(actual, expected, divides ? largest * kPrecisions.at(ordinal(expected.dtype())) : 0);
}

void expect_like_the_loops(Random& random, const BagInputs& in, const std::function<Tensor(const Tensor&)>& place) {
  SCOPED_TRACE(testing::Message() << in.mode << in.weight.sizes() << in.weight.dtype());
  const Results expected = reference::embedding_bag(in);
  const Results actual = forward(in);
  EXPECT_TRUE(matches(actual.get0(), expected.get0(), in.mode == kMean));
  EXPECT_TRUE(near(actual.get1(), expected.get1()));
  EXPECT_TRUE(near(actual.get2(), expected.get2()));
  EXPECT_TRUE(near(actual.get3(), expected.get3()));

  const Tensor out = place(whole_numbers(random, expected.get0().sizes(), in.weight.dtype()));
  const Tensor grad_weight = place(in.weight);
  embedding_bag_backward_out(grad_weight, out, actual, in.indices, in.weight.size(0), in.mode, in.options);
  const bool divides = in.mode == kMean || in.options.scale_grad_by_freq;
  EXPECT_TRUE(matches(grad_weight, reference::embedding_bag_backward(out, in), divides));
  forward_out(out, in);
  EXPECT_TRUE(near(out, actual.get0()));
}

TEST(EmbeddingBag, MatchesThePlainLoopsAtEveryWidth) {
  Random random(1);
  for (int64_t width = 0; width <= 440; width += width < 140 ? 1 : 15) {
    for (const DType dtype : kFloats) {
      for (const EmbeddingBagMode mode : kModes) {
        const Fence fence = chance(random) ? Fence::kBefore : Fence::kAfter;
        const Tensor weight = fenced(whole_numbers(random, {draw(random, 1, 4), width}, dtype), fence);
        expect_like_the_loops(random, draw_bags(random, weight, mode, draw(random, 1, 5), 12),
                              [&](const Tensor& tensor) { return fenced(tensor, fence); });
      }
    }
  }
}

TEST(EmbeddingBag, MatchesThePlainLoopsOnLongBagsOfNarrowRows) {
  Random random(11);
  for (int64_t width = 1; width <= 50; ++width) {
    for (const EmbeddingBagMode mode : {kModes[0], kModes[1]}) {
      const Tensor weight =
          fenced(whole_numbers(random, {40, width}, kFloats.at(static_cast<size_t>(draw(random, 0, 3)))));
      expect_like_the_loops(random, draw_bags(random, weight, mode, draw(random, 2, 7), 90),
                            [](const Tensor& tensor) { return fenced(tensor); });
    }
  }
}

TEST(EmbeddingBag, MatchesThePlainLoopsOnBagsOfOneRow) {
  Random random(12);
  const ExecutorGuard last_first(3, run_backwards);
  for (int64_t width = 1; width <= 140; width += 1 + width / 8) {
    for (const EmbeddingBagMode mode : kModes) {
      const DType dtype = kFloats.at(static_cast<size_t>(draw(random, 0, 3)));
      const Tensor indices = random_tensor(random, {chance(random) ? 3000 : 9, 1}, any_integer(random), 0, 1100);
      BagInputs in{fenced(whole_numbers(random, {1100, width}, dtype)), fenced(indices), {}, mode};
      if (chance(random)) in.options.padding_idx = static_cast<int64_t>(values_of(indices)[0]);
      expect_like_the_loops(random, in, [](const Tensor& tensor) { return fenced(tensor); });
    }
  }
  // As many rows as bags, but not one each.
  const BagInputs uneven{whole_numbers(random, {3, 16}, DType::kFloat32), Tensor::of({2, 0, 1}), Tensor::of({0, 2, 2}),
                         kSum};
  expect_like_the_loops(random, uneven, [](const Tensor& tensor) { return tensor.clone(); });
}

TEST(EmbeddingBag, TakesAnyStrides) {
  Random random(2);
  const auto scramble = [&](const Tensor& tensor) { return tensor.defined() ? scrambled(random, tensor) : tensor; };
  for (size_t trial = 0; trial < 240; ++trial) {
    const Tensor weight = scramble(whole_numbers(random, {9, draw(random, 1, 40)}, kFloats.at(trial % 4)));
    BagInputs in = draw_bags(random, weight, kModes.at(trial % 3), draw(random, 0, 6), 9);
    for (Tensor* tensor : {&in.indices, &in.offsets, &in.options.per_sample_weights}) *tensor = scramble(*tensor);
    expect_like_the_loops(random, in, scramble);
  }
}

TEST(EmbeddingBag, MatchesThePlainLoopsWhereFewRowsOfALargeTableAreNamed) {
  Random random(4);
  for (size_t trial = 0; trial < 24; ++trial) {
    const Tensor weight = fenced(whole_numbers(random, {1000, draw(random, 135, 200)}, kFloats.at(trial % 4)));
    expect_like_the_loops(random, draw_bags(random, weight, kModes.at(trial % 3), 2, 40),
                          [](const Tensor& tensor) { return tensor.clone(); });
  }
}

TEST(EmbeddingBag, LooksAheadInATableBeyondTheCacheOnlyAsFarAsTheIndicesGo) {
  Random random(13);
  for (const int64_t width : {16, 100, 700}) {
    const Tensor weight = Tensor::zeros({(4 << 20) / width, width});
    const Tensor named = whole_numbers(random, {50, width}, DType::kFloat32);
    weight.slice(0, 0, 50).copy_(named);
    BagInputs in = draw_bags(random, named, kModes[0], 9, 200);
    const Tensor expected = reference::embedding_bag(in).get0();
    in.weight = weight;
    in.indices = fenced(in.indices);
    in.options.padding_idx = in.options.padding_idx ? std::optional((*in.options.padding_idx + 50) % 50) : std::nullopt;
    EXPECT_TRUE(near(forward(in).get0(), expected)) << width;
  }
}

TEST(EmbeddingBag, MatchesThePlainLoopsWhereWinnersAreFewerThanIndices) {
  Random random(12);
  for (size_t trial = 0; trial < 40; ++trial) {
    const ExecutorGuard guard(trial % 8 < 4 ? 1 : 3, run_backwards);
    const Dims sizes = {trial % 3 == 0 ? 30 : 12'000, draw(random, 1, 19)};
    const BagInputs in = draw_bags(random, whole_numbers(random, sizes, kFloats.at(trial % 4)), kMax, 60, 120);
    expect_like_the_loops(random, in, [](const Tensor& tensor) { return fenced(tensor); });
  }
}

TEST(EmbeddingBag, GivesTheSameBitsAtAnyThreadCount) {
  Random random(3);
  for (size_t trial = 0; trial < 12; ++trial) {
    const DType dtype = kFloats.at(trial % 4);
    BagInputs in = draw_bags(random, whole_numbers(random, {200, 75}, dtype), kModes.at(trial % 3), 300, 70);
    expect_like_the_loops(random, in, [](const Tensor& tensor) { return tensor.clone(); });
    in.weight = random_tensor(random, in.weight.sizes(), dtype);
    const Results first = forward(in);
    const Tensor gradient = backward(first.get0(), in);
    for (const int workers : {1, 3, 16}) {
      const ExecutorGuard last_first(workers, run_backwards);
      const Results again = forward(in);
      EXPECT_TRUE(near(again.get0(), first.get0()));
      EXPECT_TRUE(near(again.get1(), first.get1()));
      EXPECT_TRUE(near(backward(first.get0(), in), gradient));
    }
  }
}

TEST(EmbeddingBag, SixteenBitFloatsRoundOnce) {
  const Tensor large = tensor_of({1, 1}, {40000}, DType::kFloat16);
  EXPECT_TRUE(near(forward({large, Tensor::of({0, 0}), Tensor::of({0}), kMean}).get0(), large));
  const Tensor one = tensor_of({1, 1}, {1}, DType::kBFloat16);
  for (const EmbeddingBagMode mode : kModes) {
    const BagInputs in{one, Tensor::zeros({1000, 1}, DType::kInt64), {}, mode};
    EXPECT_EQ(backward(one.expand({1000, 1}), in).at<float>({0, 0}), 1000) << mode;
  }
}

TEST(EmbeddingBag, MaxReplacesOnlyOnStrictlyGreater) {
  const Tensor weight = tensor_of({3, 3}, {5, kNaN, -1, 5, 1, kNaN, 4, 2, -3});
  const auto [output, offset2bag, bag_size, max_indices] =
      embedding_bag(weight, Tensor::of({1, 0, 2, 0, 1}), Tensor::of({0, 3, 3}), kMax);
  EXPECT_TRUE(near(output, tensor_of({3, 3}, {5, 2, kNaN, 0, 0, 0, 5, kNaN, -1})));
  EXPECT_TRUE(near(offset2bag, Tensor::of({0, 0, 0, 2, 2})));
  EXPECT_TRUE(near(bag_size, Tensor::of({3, 0, 2})));
  EXPECT_TRUE(near(max_indices, tensor_of({3, 3}, {1, 2, 1, 0, 0, 0, 0, 0, 0}, DType::kInt32)));
}

TEST(EmbeddingBag, PaddingStaysOutOfResultsCountsAndGradients) {
  const BagInputs in{
      tensor_of({3, 1}, {2, 4, kNaN}), Tensor::of({0, 2, 1, 2}), Tensor::of({0, 3}), kMean, {.padding_idx = -1}};
  EXPECT_TRUE(near(forward(in).get0(), tensor_of({2, 1}, {3, 0})));
  EXPECT_TRUE(near(forward(in).get2(), Tensor::of({2, 0})));
  EXPECT_TRUE(near(backward(tensor_of({2, 1}, {1, 7}), in), tensor_of({3, 1}, {0.5, 0.5, 0})));
}

TEST(EmbeddingBag, ScalesGradientsByFrequencyInTheWholeInput) {
  const BagInputs in{
      Tensor::zeros({2, 1}), Tensor::of({1, 0, 1}), Tensor::of({0, 2}), kSum, {.scale_grad_by_freq = true}};
  EXPECT_TRUE(near(backward(tensor_of({2, 1}, {2, 6}), in), tensor_of({2, 1}, {2, 4})));
}

TEST(EmbeddingBag, OutMayOverlapAnInputOrBePartOfAWiderMatrix) {
  const BagInputs in{tensor_of({2, 1}, {1, 2}), Tensor::of({1, 1, 0}), Tensor::of({0, 2}), kSum};
  const Tensor features = Tensor::zeros({2, 3});
  forward_out(features.slice(1, 1, 2), in);
  EXPECT_TRUE(near(features, tensor_of({2, 3}, {0, 4, 0, 0, 1, 0})));
  forward_out(in.weight, in);
  EXPECT_TRUE(near(in.weight, tensor_of({2, 1}, {4, 1})));
  embedding_bag_backward_out(in.weight, in.weight, forward(in), in.indices, 2, kSum);
  EXPECT_TRUE(near(in.weight, tensor_of({2, 1}, {1, 8})));
}

TEST(EmbeddingBag, TakesATableWithoutRows) {
  for (const EmbeddingBagMode mode : kModes) {
    const BagInputs in{Tensor::empty({0, 9}), Tensor::empty({0}, DType::kInt32), Tensor::of({0, 0}), mode};
    EXPECT_TRUE(near(forward(in).get0(), Tensor::zeros({2, 9})));
    EXPECT_EQ(backward(Tensor::zeros({2, 9}), in).sizes(), Dims(0, 9));
  }
}

class EmbeddingBagErrors : public testing::Test {
 protected:
  const Tensor weight = Tensor::zeros({4, 2});
  const Tensor indices = Tensor::of({0, 1, 3});
  const Tensor offsets = Tensor::of({0, 2});
};

TEST_F(EmbeddingBagErrors, Indices) {
  const Tensor out = tensor_of({2, 2}, {1, 2, 3, 4});
  EXPECT_ERROR(forward_out(out, {weight, Tensor::of({0, 1, 4}), offsets, kSum}), OutOfRange,
               "embedding_bag_out: indices[2] is 4, outside the 4 rows of the table");
  EXPECT_TRUE(near(out, tensor_of({2, 2}, {1, 2, 3, 4})));
  EXPECT_ERROR(forward({weight, Tensor::of({0, -1}).unsqueeze(0), {}, kMax}), OutOfRange, "indices[0, 1] is -1");
}

TEST_F(EmbeddingBagErrors, Offsets) {
  const auto with = [&](const Tensor& starts, bool has_last = false) {
    return embedding_bag(weight, indices, starts, kSum, {.include_last_offset = has_last});
  };
  EXPECT_ERROR(with(Tensor::of({1, 2})), InvalidArgument, "offsets[0] is 1, but must be 0");
  EXPECT_ERROR(with(Tensor::of({0, 2, 1})), InvalidArgument,
               "offsets[2] is 1, but cannot be less than the one before, 2");
  EXPECT_ERROR(with(Tensor::of({0, 4})), InvalidArgument, "offsets[1] is 4, past the 3 indices");
  EXPECT_ERROR(with(offsets, true), InvalidArgument, "offsets[1] is 2, but with include_last_offset");
  EXPECT_ERROR(with(Tensor::of({0}), true), InvalidArgument, "offsets[0] is 0, but with include_last_offset");
  EXPECT_ERROR(with({}), InvalidArgument, "offsets is an undefined tensor, but 1-D indices need it");
  EXPECT_ERROR(with(Tensor::empty({0}, DType::kInt64)), InvalidArgument, "offsets is empty");
  EXPECT_ERROR(with(offsets.unsqueeze(0)), InvalidArgument, "offsets has sizes [1, 2], but must be 1-D");
  EXPECT_ERROR(with(Tensor::of({0.0})), InvalidArgument, "offsets has dtype kFloat64");
  EXPECT_ERROR(forward({weight, indices.unsqueeze(0), offsets, kSum}), InvalidArgument, "offsets must be undefined");
}

TEST_F(EmbeddingBagErrors, RanksDTypesAndLimits) {
  EXPECT_ERROR(forward({{}, indices, offsets, kSum}), InvalidArgument, "weight is an undefined tensor");
  EXPECT_ERROR(forward({weight.unsqueeze(0), indices, offsets, kSum}), InvalidArgument, "weight has sizes [1, 4, 2]");
  EXPECT_ERROR(forward({weight.to(DType::kInt8), indices, offsets, kSum}), InvalidArgument, "weight has dtype kInt8");
  EXPECT_ERROR(forward({weight, indices.to(DType::kInt16), offsets, kSum}), InvalidArgument,
               "indices has dtype kInt16");
  EXPECT_ERROR(forward({weight, indices.reshape({1, 1, 3}), {}, kSum}), InvalidArgument, "must be 1-D or 2-D");
  EXPECT_ERROR(forward_out(weight, {weight, indices, offsets, kSum}), InvalidArgument, "out has sizes [4, 2]");
  constexpr int64_t kTooMany = int64_t{1} << 31;
  EXPECT_ERROR(forward({Tensor::zeros({2}).expand({kTooMany, 2}), indices, offsets, kMax}), InvalidArgument,
               "weight has 2147483648 rows");
  EXPECT_ERROR(forward({weight, Tensor::of({0}).expand({kTooMany}), offsets, kSum}), InvalidArgument, "use int64");
}

TEST_F(EmbeddingBagErrors, Options) {
  const auto with = [&](EmbeddingBagMode mode, const EmbeddingBagOptions& options) {
    return embedding_bag(weight, indices, offsets, mode, options);
  };
  EXPECT_ERROR(with(kMean, {Tensor::zeros({3})}), InvalidArgument, "per_sample_weights needs mode sum, got mean");
  EXPECT_ERROR(with(kSum, {Tensor::zeros({2})}), InvalidArgument, "per_sample_weights has sizes [2]");
  EXPECT_ERROR(with(kSum, {Tensor::zeros({3}, DType::kFloat64)}), InvalidArgument, "per_sample_weights has dtype");
  EXPECT_ERROR(with(kMax, {.scale_grad_by_freq = true}), InvalidArgument, "scale_grad_by_freq needs mode sum or mean");
  EXPECT_ERROR(with(kSum, {.padding_idx = 4}), OutOfRange, "padding_idx is 4");
  EXPECT_ERROR(with(kSum, {.padding_idx = -5}), OutOfRange, "padding_idx is -5");
}

TEST_F(EmbeddingBagErrors, BackwardChecksWhatTheForwardPassGave) {
  Results saved = embedding_bag(weight, indices, offsets, kMax);
  const Tensor grad = Tensor::zeros({2, 2});
  EXPECT_ERROR(embedding_bag_backward(grad, saved, indices, 3, kMax), OutOfRange, "indices[2] is 3");
  EXPECT_ERROR(embedding_bag_backward(grad, saved, indices, -1, kMax), InvalidArgument, "num_weights is -1");
  EXPECT_ERROR(embedding_bag_backward(grad, saved, indices, 4, kSum), InvalidArgument, "max_indices has sizes [2, 2]");
  EXPECT_ERROR(embedding_bag_backward(grad, saved, offsets, 4, kMax), InvalidArgument, "offset2bag has sizes [3]");
  EXPECT_ERROR(embedding_bag_backward(weight, saved, indices, 4, kMax), InvalidArgument,
               "grad_output has sizes [4, 2]");
  EXPECT_ERROR(embedding_bag_backward(grad, {}, indices, 4, kMax), InvalidArgument, "offset2bag is an undefined");
  EXPECT_ERROR(embedding_bag_backward(grad, saved, indices, 4, kMax, {.scale_grad_by_freq = true}), InvalidArgument,
               "scale_grad_by_freq");
  saved.get3().span<std::int32_t>()[2] = 9;
  EXPECT_ERROR(embedding_bag_backward(grad, saved, indices, 4, kMax), OutOfRange, "max_indices[1, 0] is 9");
  saved.get1().span<std::int32_t>()[1] = 2;
  EXPECT_ERROR(embedding_bag_backward(grad, saved, indices, 4, kMax), OutOfRange,
               "offset2bag[1] is 2, outside the 2 bags");
}

}  // namespace
}  // namespace tenon::test
