#include "tenon/ops/fake_quant.hpp"

#include <cmath>

#include "cuda/suite.hpp"

namespace tenon::test {
namespace {

using PerChannel = FakeQuantWithMinMaxVarsPerChannel;
using PerChannelGradient = FakeQuantWithMinMaxVarsPerChannelGradient;

/// The inputs are (gradients, inputs, min, max), with a range for each channel.
Tensors all_six(const Tensors& in, int64_t bits, bool narrow) {
  const Tensor min = in[2].select(0, 0);
  const Tensor max = in[3].select(0, 0);
  Tensors results = {
      fake_quant_with_min_max_args(in[1],
                                   FakeQuantWithMinMaxArgs::NumBits(bits).NarrowRange(narrow).Min(-0.7F).Max(1.1F)),
      fake_quant_with_min_max_args_gradient(in[0], in[1], FakeQuantWithMinMaxArgsGradient::NumBits(bits).Max(0.3F)),
      fake_quant_with_min_max_vars(in[1], min, max, FakeQuantWithMinMaxVars::NumBits(bits).NarrowRange(narrow)),
      fake_quant_with_min_max_vars_per_channel(in[1], in[2], in[3], PerChannel::NumBits(bits).NarrowRange(narrow))};
  for (const auto& gradients :
       {fake_quant_with_min_max_vars_gradient(in[0], in[1], min, max, FakeQuantWithMinMaxVarsGradient::NumBits(bits)),
        fake_quant_with_min_max_vars_per_channel_gradient(in[0], in[1], in[2], in[3],
                                                          PerChannelGradient::NumBits(bits))}) {
    results.insert(results.end(), {gradients.get0(), gradients.get1(), gradients.get2()});
  }
  return results;
}

TEST_F(Cuda, FakeQuantHasTheBitsOfTheCpu) {
  for (int round = 0; round < 60; ++round) {
    const auto channels = pick<int64_t>({1, 2, 3, 4, 7, 64, 129});
    const int64_t rows = round % 15 == 0 ? 40'000 / channels : draw(random, 0, 30);
    // Whole numbers, whose sums are exact in any order.
    const Tensor gradients = random_tensor(random, {rows, channels}, DType::kInt8, -9, 9).to(DType::kFloat32);
    const Tensor inputs = random_tensor(random, {rows, channels}, DType::kFloat32, -3, 3);
    const Tensor min = random_tensor(random, channels, DType::kFloat32, -2, 0.4);
    const Tensor max = random_tensor(random, channels, DType::kFloat32, 0.5, 2);
    if (coin()) min.span<float>().back() = max.span<float>().back() = 0;
    const int64_t bits = draw(random, 2, 16);
    const bool narrow = coin();
    ASSERT_TRUE(agrees([&](const Tensors& in) { return all_six(in, bits, narrow); },
                       {gradients, perhaps_scrambled(inputs), perhaps_scrambled(min), max}))
        << "round " << round;
  }
}

TEST_F(Cuda, FakeQuantOfPlanes) {
  const auto run = [](const Tensors& in) {
    return all_six({in[0].permute({0, 2, 1}), in[1].permute({0, 2, 1}), in[2], in[3]}, 5, false);
  };
  for (const Dims& sizes : {Dims(1, 5, 3), Dims(3, 4, 8), Dims(40, 7, 9), Dims(1, 3, 1100), Dims(90, 2, 131),
                            Dims(2, 3, 20'011), Dims(1, 301, 100)}) {
    const Tensor gradients = random_tensor(random, sizes, DType::kInt8, -9, 9).to(DType::kFloat32);
    EXPECT_TRUE(agrees(run, {gradients, random_tensor(random, sizes, DType::kFloat32, -3, 3),
                             random_tensor(random, sizes[1], DType::kFloat32, -2, 0.4),
                             random_tensor(random, sizes[1], DType::kFloat32, 0.5, 2)}))
        << sizes;
  }
}

TEST_F(Cuda, FakeQuantOfSpecialValues) {
  const Tensor special = tensor_of({1, 8}, {NAN, INFINITY, -INFINITY, 1e-40, -1e-40, 0, 5, -5});
  const Tensor ones = tensor_of({1, 8}, std::vector<double>(8, 1));
  for (const double lowest : {-1.0, 0.0, -1e-41}) {
    const Tensor min = tensor_of(8, std::vector<double>(8, lowest));
    const auto run = [](const Tensors& in) { return all_six(in, 8, false); };
    EXPECT_TRUE(agrees(run, {ones, special, min, ones.select(0, 0)})) << lowest;
    EXPECT_TRUE(agrees(run, {special, ones, min, ones.select(0, 0)})) << lowest;
  }
}

TEST_F(Cuda, FakeQuantInPlaceOffTheAlignment) {
  const auto run = [](const Tensors& in) {
    Tensor all = in[0].clone();
    fake_quant_with_min_max_args_out(all.slice(0, 1, 70), all.slice(0, 1, 70), {});
    return all;
  };
  EXPECT_TRUE(agrees(run, {random_tensor(random, 75)}));
}

TEST_F(Cuda, ABadRangeOnTheDeviceIsThrownLater) {
  const Tensor inputs = Tensor::zeros({2, 3}, DType::kFloat32, kCUDA);
  const Tensor min = Tensor::of({-1.0F, 2.0F, -1.0F}).to(kCUDA);
  const Tensor max = Tensor::of({1.0F, 1.0F, 1.0F}).to(kCUDA);
  fake_quant_with_min_max_vars_per_channel(inputs, min, max, {});
  EXPECT_ERROR(gpu::synchronize(), InvalidArgument, "per_channel: min is 2 and max is 1 in channel 1");
  const Tensor no_rows = inputs.slice(0, 0, 0);
  fake_quant_with_min_max_vars_per_channel_gradient(no_rows, no_rows, min, max, {});
  EXPECT_ERROR(gpu::synchronize(), InvalidArgument, "gradient: min is 2");
  EXPECT_ERROR(fake_quant_with_min_max_args(inputs, FakeQuantWithMinMaxArgs::Max(INFINITY)), InvalidArgument, "finite");
}

}  // namespace
}  // namespace tenon::test
