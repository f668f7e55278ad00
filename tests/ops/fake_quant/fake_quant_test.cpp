#include "tenon/ops/fake_quant.hpp"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <limits>

#include "reference/fake_quant.hpp"
#include "support/executors.hpp"
#include "support/tensors.hpp"
#include "tenon/core/threads.hpp"

namespace tenon::test {
namespace {

using Args = FakeQuantWithMinMaxArgs;
using ArgsGradient = FakeQuantWithMinMaxArgsGradient;
using Vars = FakeQuantWithMinMaxVars;
using PerChannel = FakeQuantWithMinMaxVarsPerChannel;
using reference::Quantisation;

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

Tensor scalar(float value) { return tensor_of({}, {value}); }
Tensor floats(std::initializer_list<float> values) { return Tensor::of(values); }

Quantisation draw_quantisation(Random& random, const Dims& sizes) {
  return {fenced(random_tensor(random, sizes, DType::kFloat32, -0.9, 0.1)),
          fenced(random_tensor(random, sizes, DType::kFloat32, 0.2, 0.9)), static_cast<int>(draw(random, 2, 16)),
          draw(random, 0, 1) == 1};
}

template <class Op>
typename Op::Attrs attrs_for(const Quantisation& how) {
  return Op::NumBits(how.bits).NarrowRange(how.narrow);
}

Tensor per_channel(const Tensor& inputs, const Quantisation& how) {
  return fake_quant_with_min_max_vars_per_channel(inputs, how.min, how.max, attrs_for<PerChannel>(how));
}

void per_channel_out(const Tensor& out, const Tensor& inputs, const Quantisation& how) {
  fake_quant_with_min_max_vars_per_channel_out(out, inputs, how.min, how.max, attrs_for<PerChannel>(how));
}

T_TensorTensorTensor_T per_channel_gradient(const Tensor& gradients, const Tensor& inputs, const Quantisation& how) {
  return fake_quant_with_min_max_vars_per_channel_gradient(gradients, inputs, how.min, how.max,
                                                           attrs_for<FakeQuantWithMinMaxVarsPerChannelGradient>(how));
}

/// For gradients of one sign, whose sum is the sum of their magnitudes.
void expect_gradients(const T_TensorTensorTensor_T& actual, const T_TensorTensorTensor_T& expected) {
  EXPECT_TRUE(near(actual.get0(), expected.get0()));
  EXPECT_TRUE(allclose(actual.get1(), expected.get1(), 1e-6, 0));
  EXPECT_TRUE(allclose(actual.get2(), expected.get2(), 1e-6, 0));
}

void expect_per_channel(Random& random, const Dims& sizes, Fence fence) {
  SCOPED_TRACE(testing::Message() << sizes);
  const Quantisation how = draw_quantisation(random, sizes[sizes.size() - 1]);
  const Tensor inputs = fenced(random_tensor(random, sizes), fence);
  const Tensor gradients = fenced(random_tensor(random, sizes, DType::kFloat32, 0, 1), fence);
  const Tensor out = fenced(inputs, fence);
  per_channel_out(out, inputs, how);
  EXPECT_TRUE(near(out, reference::fake_quant(inputs, how, false)));
  expect_gradients(per_channel_gradient(gradients, inputs, how),
                   reference::fake_quant_gradient(gradients, inputs, how));
}

TEST(FakeQuant, PerChannelMatchesThePlainLoopAtEveryChannelCount) {
  Random random(1);
  for (int64_t channels = 1; channels <= 70; ++channels) {
    expect_per_channel(random, {channels}, Fence::kAfter);
    expect_per_channel(random, {draw(random, 2, 20), channels}, Fence::kBefore);
    expect_per_channel(random, {3, draw(random, 7, 90), channels}, Fence::kAfter);
  }
  for (const int64_t channels : {127, 300, 1025, 5003}) expect_per_channel(random, {13, channels}, Fence::kAfter);
}

/// The values of an (N, L, C) tensor, laid out as (N, C, L).
Tensor planar(const Tensor& tensor, Fence fence = Fence::kAfter) {
  return fenced(tensor.permute({0, 2, 1}), fence).permute({0, 2, 1});
}

/// Forward, backward, and then in place.
void expect_plain_loop(const Tensor& inputs, const Tensor& gradients, const Quantisation& how) {
  const Tensor expected = reference::fake_quant(inputs, how, false);
  EXPECT_TRUE(near(per_channel(inputs, how), expected));
  expect_gradients(per_channel_gradient(gradients, inputs, how),
                   reference::fake_quant_gradient(gradients, inputs, how));
  per_channel_out(inputs, inputs, how);
  EXPECT_TRUE(near(inputs, expected));
}

void expect_planar(Random& random, const Dims& sizes, Fence fence) {
  SCOPED_TRACE(testing::Message() << sizes);
  const Quantisation how = draw_quantisation(random, sizes[2]);
  if (draw(random, 0, 3) == 0) how.min.span<float>()[1] = how.max.span<float>()[1] = 0;
  const Tensor inputs = planar(random_tensor(random, sizes), fence);
  const Tensor gradients = planar(random_tensor(random, sizes, DType::kFloat32, 0, 1), fence);
  expect_plain_loop(inputs, gradients, how);
}

TEST(FakeQuant, PerChannelMatchesThePlainLoopAtEveryPlaneSize) {
  Random random(10);
  for (int64_t plane = 2; plane <= 140; ++plane) {
    expect_planar(random, {1, plane, draw(random, 2, 30)}, Fence::kAfter);
    expect_planar(random, {draw(random, 2, 14), plane, draw(random, 2, 5)}, Fence::kBefore);
  }
  const ExecutorGuard backwards(3, run_backwards);
  for (const Dims& sizes : {Dims(1, 601, 300), Dims(70, 49, 53), Dims(2, 30'011, 3), Dims(1, 9, 20'011)}) {
    expect_planar(random, sizes, Fence::kAfter);
  }
}

TEST(FakeQuant, ResultsKeepTheOrderOfTheInputsAxes) {
  Random random(11);
  const Quantisation how = draw_quantisation(random, 4);
  const Tensor contiguous = random_tensor(random, {2, 3, 4});
  const Tensor inputs = planar(contiguous);
  EXPECT_EQ(per_channel(inputs, how).strides(), Dims(12, 1, 3));
  EXPECT_EQ(fake_quant_with_min_max_args(inputs.slice(1, 0, 3, 2)).strides(), Dims(8, 1, 2));
  EXPECT_EQ(per_channel_gradient(contiguous, inputs, how).get0().strides(), Dims(12, 1, 3));
  EXPECT_TRUE(per_channel_gradient(inputs, contiguous, how).get0().is_contiguous());
  EXPECT_TRUE(per_channel(how.max.expand({2, 3, 4}), how).is_contiguous());

  const Tensor expected = reference::fake_quant(contiguous, how, false);
  per_channel_out(inputs, contiguous, how);
  EXPECT_TRUE(near(inputs, expected));
  const Tensor transposed_in_place = contiguous.reshape({2, 4, 3}).permute({0, 2, 1});
  per_channel_out(transposed_in_place, contiguous, how);
  EXPECT_TRUE(near(transposed_in_place, expected));
}

TEST(FakeQuant, RepeatedRowsGiveRepeatedResultsBeyondTheCache) {
  constexpr int64_t kRepeats = 16'001;
  Random random(9);
  const Quantisation how = draw_quantisation(random, 37);
  const Tensor rows = random_tensor(random, {11, 37});
  const Tensor inputs = rows.expand({kRepeats, 11, 37}).clone();
  const Tensor by_channel = inputs.permute({2, 0, 1}).clone().permute({1, 2, 0});
  const auto repeats = [](const Tensor& result, const Tensor& expected) {
    return allclose(result, expected.expand(result.sizes()), 0, 0);
  };
  for (const Tensor& each : {inputs, by_channel}) {
    EXPECT_TRUE(repeats(per_channel(each, how), reference::fake_quant(rows, how, false)));
    EXPECT_TRUE(
        repeats(per_channel_gradient(each, each, how).get0(), reference::fake_quant_gradient(rows, rows, how).get0()));
  }
}

TEST(FakeQuant, WholeTensorOpsMatchThePlainLoopAtEveryLength) {
  Random random(2);
  for (int64_t count = 0; count <= 150; ++count) {
    SCOPED_TRACE(count);
    const Quantisation how = draw_quantisation(random, {});
    const auto min = how.min.at<float>({});
    const auto max = how.max.at<float>({});
    const Tensor inputs = fenced(random_tensor(random, {count}));
    const Tensor gradients = fenced(random_tensor(random, {count}, DType::kFloat32, 0, 1));
    const Tensor out = fenced(inputs);
    fake_quant_with_min_max_args_out(out, inputs, attrs_for<Args>(how).Min(min).Max(max));
    EXPECT_TRUE(near(out, reference::fake_quant(inputs, how, false)));
    fake_quant_with_min_max_vars_out(out, inputs, how.min, how.max, attrs_for<Vars>(how));
    EXPECT_TRUE(near(out, reference::fake_quant(inputs, how, true)));

    const auto expected = reference::fake_quant_gradient(gradients, inputs, how);
    fake_quant_with_min_max_args_gradient_out(out, gradients, inputs, attrs_for<ArgsGradient>(how).Min(min).Max(max));
    EXPECT_TRUE(near(out, expected.get0()));
    const auto attrs = attrs_for<FakeQuantWithMinMaxVarsGradient>(how);
    expect_gradients(fake_quant_with_min_max_vars_gradient(gradients, inputs, how.min, how.max, attrs), expected);
  }
}

TEST(FakeQuant, GivesTensorFlowsValues) {
  EXPECT_TRUE(
      near(fake_quant_with_min_max_vars(floats({2.579F, -0.6F, 2.6F}), scalar(-0.5), scalar(2.5), Vars::NumBits(4)),
           floats({2.4F, -0.6F, 2.4F})));
  // Vars divides where the others multiply.
  EXPECT_TRUE(near(fake_quant_with_min_max_vars(scalar(0.5), scalar(0), scalar(1)), scalar(0.49803925F)));
  EXPECT_TRUE(near(fake_quant_with_min_max_args(scalar(0.5), Args::Min(0).Max(1)), scalar(0.5019608F)));
  // A fused multiply and subtract would give 1.9764706.
  EXPECT_TRUE(near(fake_quant_with_min_max_args(scalar(2).expand({99})), scalar(2.0235295F).expand({99})));
  EXPECT_TRUE(near(per_channel(floats({2}), {floats({-6}), floats({6})}), floats({2.0235295F})));
}

TEST(FakeQuant, ShiftsARangeToHoldZero) {
  EXPECT_TRUE(near(fake_quant_with_min_max_args(floats({-5, 500}), Args::Min(12).Max(123)), floats({0, 111})));
  EXPECT_TRUE(near(fake_quant_with_min_max_args(floats({-500, 5}), Args::Min(-123).Max(-12)), floats({-111, 0})));
}

TEST(FakeQuant, KeepsNaNAndClampsInfinities) {
  const Tensor inputs = floats({kNaN, kInfinity, -kInfinity});
  const Tensor expected = floats({kNaN, 5.9764705F, -6.0235295F});
  EXPECT_TRUE(near(fake_quant_with_min_max_args(inputs), expected));
  EXPECT_TRUE(near(fake_quant_with_min_max_vars(inputs, floats({-6}), floats({6})), expected));
  EXPECT_TRUE(near(fake_quant_with_min_max_args_gradient(floats({1, 2, 3}), inputs), floats({0, 0, 0})));
}

TEST(FakeQuant, MasksGradientsByMultiplyingAsTensorFlowDoes) {
  const auto [of_inputs, of_min, of_max] =
      fake_quant_with_min_max_vars_gradient(floats({-1, kInfinity}), floats({9, -9}), scalar(-6), scalar(6));
  EXPECT_TRUE(near(of_inputs, floats({0, kNaN})));
  EXPECT_TRUE(std::signbit(of_inputs.at<float>({0})));
  EXPECT_TRUE(near(of_min, scalar(kInfinity)));
  EXPECT_TRUE(near(of_max, scalar(kNaN)));
}

TEST(FakeQuant, TheZeroRangeGivesZeroAndPassesTheGradient) {
  const Tensor inputs = tensor_of({3, 2}, {kNaN, 9, -4, -9, 4, 1});
  const Tensor gradients = tensor_of({3, 2}, {1, 2, kInfinity, 4, 5, 6});
  const Quantisation how{floats({0, 0}), floats({0, 3}), 2};
  EXPECT_TRUE(near(per_channel(inputs, how), tensor_of({3, 2}, {0, 3, 0, 0, 0, 1})));
  expect_gradients(per_channel_gradient(gradients, inputs, how),
                   {tensor_of({3, 2}, {1, 0, kInfinity, 0, 5, 6}), floats({0, 4}), floats({0, 2})});
  EXPECT_TRUE(near(fake_quant_with_min_max_vars(inputs, scalar(0), scalar(0)), Tensor::zeros({3, 2})));
  expect_gradients(fake_quant_with_min_max_vars_gradient(gradients, inputs, scalar(0), scalar(0)),
                   {gradients, scalar(0), scalar(0)});
}

TEST(FakeQuant, TakesAnyStrides) {
  Random random(3);
  for (int trial = 0; trial < 30; ++trial) {
    const Dims sizes = {draw(random, 1, 5), draw(random, 1, 9), draw(random, 1, 20)};
    Quantisation how = draw_quantisation(random, sizes[2]);
    how.min = scrambled(random, how.min);
    how.max = scrambled(random, how.max);
    const Tensor inputs = scrambled(random, random_tensor(random, sizes));
    const Tensor gradients = scrambled(random, random_tensor(random, sizes, DType::kFloat32, 0, 1));
    expect_plain_loop(inputs, gradients, how);
  }
}

TEST(FakeQuant, OutMayOverlapAnyInput) {
  Random random(4);
  for (const int64_t shift : {-37, -1, 0, 1, 37}) {
    const Tensor buffer = random_tensor(random, {600});
    const Tensor inputs = buffer.slice(0, 50, 550).reshape({100, 5});
    const Tensor out = buffer.slice(0, 50 + shift, 550 + shift).reshape({100, 5});
    const Quantisation how = draw_quantisation(random, 5);
    const Tensor expected = reference::fake_quant(inputs, how, false);
    per_channel_out(out, inputs, how);
    EXPECT_TRUE(near(out, expected)) << shift;

    const Tensor gated = reference::fake_quant_gradient(inputs, inputs, {scalar(0), scalar(0.5)}).get0();
    fake_quant_with_min_max_args_gradient_out(out, inputs, inputs, ArgsGradient::Min(0).Max(0.5));
    EXPECT_TRUE(near(out, gated)) << shift;
  }
  const Quantisation how = draw_quantisation(random, 40);
  const Tensor inputs = random_tensor(random, {40});
  const Tensor expected = reference::fake_quant(inputs, how, false);
  per_channel_out(how.max, inputs, how);
  EXPECT_TRUE(near(how.max, expected));
}

TEST(FakeQuant, GivesTheSameBitsAtAnyThreadCountAndRoundingMode) {
  Random random(5);
  for (const int64_t channels : {1, 3, 67, 70}) {
    const Dims sizes = {1, 400'000 / channels, channels};
    const Quantisation how = draw_quantisation(random, channels);
    const Tensor inputs = channels == 70 ? planar(random_tensor(random, sizes)) : random_tensor(random, sizes);
    const Tensor gradients = random_tensor(random, sizes, DType::kFloat32, 0, 1);
    const Tensor expected = reference::fake_quant(inputs, how, false);
    const auto first = per_channel_gradient(gradients, inputs, how);
    expect_gradients(first, reference::fake_quant_gradient(gradients, inputs, how));
    for (const int workers : {1, 3, 7}) {
      const ExecutorGuard backwards(workers, run_backwards);
      std::fesetround(FE_UPWARD);
      const Tensor result = per_channel(inputs, how);
      const auto again = per_channel_gradient(gradients, inputs, how);
      EXPECT_EQ(std::fegetround(), FE_UPWARD);
      std::fesetround(FE_TONEAREST);
      EXPECT_TRUE(near(result, expected));
      EXPECT_TRUE(near(again.get1(), first.get1()));
      EXPECT_TRUE(near(again.get2(), first.get2()));
    }
  }
}

TEST(FakeQuant, TakesEmptyTensors) {
  const Tensor no_rows = Tensor::empty({0, 2});
  const Quantisation how{floats({-1, -1}), floats({1, 1})};
  EXPECT_TRUE(near(per_channel(no_rows, how), no_rows));
  expect_gradients(per_channel_gradient(no_rows, no_rows, how), {no_rows, floats({0, 0}), floats({0, 0})});
  EXPECT_EQ(per_channel(Tensor::empty({2, 0}), {Tensor::empty({0}), Tensor::empty({0})}).sizes(), Dims(2, 0));
}

TEST(FakeQuant, AttrsFillANativeArray) {
  auto array = Pointer<PerChannel::Attrs>::allocate(3);
  array.getPointer(2)->num_bits_ = 2;
  EXPECT_EQ(array[1], PerChannel::Attrs());
  EXPECT_TRUE(
      near(fake_quant_with_min_max_vars_per_channel(floats({1.2F}), floats({0}), floats({3}), *array.position(2)),
           floats({1})));
}

TEST(FakeQuantErrors, NumBits) {
  const Tensor one = floats({1});
  EXPECT_ERROR(fake_quant_with_min_max_args(one, Args::NumBits(1)), InvalidArgument,
               "fake_quant_with_min_max_args: num_bits is 1, but must be 2 to 16");
  EXPECT_ERROR(per_channel(one, {floats({0}), one, 17}), InvalidArgument, "num_bits is 17");
  EXPECT_ERROR(fake_quant_with_min_max_args_gradient(one, one, ArgsGradient::NumBits((int64_t{1} << 32) + 8)),
               InvalidArgument, "num_bits is 4294967304");
}

TEST(FakeQuantErrors, DTypesAndShapes) {
  const Tensor inputs = Tensor::zeros({2, 3});
  const Tensor wide = inputs.to(DType::kFloat64);
  const Quantisation how{floats({0, 0, 0}), floats({1, 1, 1})};
  EXPECT_ERROR(per_channel(wide, how), InvalidArgument, "inputs has dtype kFloat64, but must be kFloat32");
  EXPECT_ERROR(per_channel(inputs, {how.min, how.max.to(DType::kFloat16)}), InvalidArgument, "max has dtype kFloat16");
  EXPECT_ERROR(per_channel_gradient(wide, inputs, how), InvalidArgument, "gradients has dtype kFloat64");
  EXPECT_ERROR(per_channel({}, how), InvalidArgument, "inputs is an undefined tensor");
  EXPECT_ERROR(per_channel(inputs, {{}, how.max}), InvalidArgument, "min is an undefined tensor");
  EXPECT_ERROR(per_channel(scalar(1), how), InvalidArgument, "inputs has rank 0");
  EXPECT_ERROR(per_channel(inputs, {floats({0, 0}), how.max}), InvalidArgument, "min has sizes [2], but must have [3]");
  EXPECT_ERROR(per_channel(inputs, {how.min, how.max.unsqueeze(0)}), InvalidArgument, "max has sizes [1, 3]");
  EXPECT_ERROR(fake_quant_with_min_max_vars(inputs, how.min, how.max), InvalidArgument, "must have one element");
  EXPECT_ERROR(per_channel_gradient(Tensor::zeros({3, 2}), inputs, how), InvalidArgument,
               "gradients has sizes [3, 2], but inputs has [2, 3]");
  EXPECT_ERROR(per_channel_out(Tensor::zeros({6}), inputs, how), InvalidArgument, "out has sizes [6]");
}

TEST(FakeQuantErrors, BadRangesNameTheChannelAndWriteNothing) {
  const auto expect_refused = [](float min, float max, const std::string& rule) {
    const Quantisation how{scalar(-1).expand({40}).clone(), scalar(1).expand({40}).clone()};
    how.min.span<float>()[21] = min;
    how.max.span<float>()[21] = max;
    const Tensor inputs = scalar(7).expand({2, 40}).clone();
    EXPECT_ERROR(per_channel_out(inputs, inputs, how), InvalidArgument, "in channel 21, but " + rule);
    EXPECT_TRUE(near(inputs, scalar(7).expand({2, 40})));
    EXPECT_ERROR(per_channel_gradient(inputs, inputs, how), InvalidArgument, "in channel 21, but " + rule);
    EXPECT_ERROR(fake_quant_with_min_max_vars(inputs, scalar(min), scalar(max)), InvalidArgument, rule);
    EXPECT_ERROR(fake_quant_with_min_max_args(inputs, Args::Min(min).Max(max)), InvalidArgument, rule);
  };
  expect_refused(2, 1, "min must be below max");
  expect_refused(1, 1, "min must be below max");
  expect_refused(kNaN, 1, "both must be finite");
  expect_refused(0, kNaN, "both must be finite");
  expect_refused(-kInfinity, 1, "both must be finite");
  expect_refused(0, kInfinity, "both must be finite");
  expect_refused(-3e38F, 3e38F, "the step between levels must be a normal f32");
  expect_refused(0, 1e-37F, "the step between levels must be a normal f32");
  EXPECT_ERROR(fake_quant_with_min_max_args(scalar(1), Args::Min(0).Max(1e-40F)), InvalidArgument, "a normal f32");
  EXPECT_ERROR(fake_quant_with_min_max_args(scalar(1), Args::Min(0).Max(0)), InvalidArgument, "min is 0 and max is 0");
}

}  // namespace
}  // namespace tenon::test
