#include <limits>

#include "cuda/suite.hpp"
#include "tenon/ops/embedding.hpp"
#include "tenon/ops/packed_sequence.hpp"
#include "tenon/ops/reorder.hpp"
#include "tenon/ops/resize.hpp"

namespace tenon::test {
namespace {

TEST_F(Cuda, CopiesBetweenAnyDevicesStridesAndDtypes) {
  std::vector<Device> devices = {kCPU, kCUDA};
  if (gpu::device_count() > 1) devices.push_back({DeviceType::kCUDA, 1});
  for (int round = 0; round < 600; ++round) {
    Dims sizes;
    Dims source_sizes;
    for (int64_t axis = draw(random, 0, 4); axis > 0; --axis) {
      sizes.push_back(pick<int64_t>({1, 2, 3, 4, 8}));
      source_sizes.push_back(draw(random, 0, 4) == 0 ? 1 : sizes[sizes.size() - 1]);
    }
    const auto from_dtype = intern<DType>(static_cast<int>(draw(random, 0, 9)));
    const auto to_dtype = coin() ? from_dtype : intern<DType>(static_cast<int>(draw(random, 0, 9)));
    const Tensor source = perhaps_scrambled(random_tensor(random, source_sizes, from_dtype, 0, 100));
    const Tensor expected = Tensor::empty(sizes, to_dtype);
    expected.copy_(source);
    const Device from = devices[static_cast<size_t>(draw(random, 0, std::ssize(devices) - 1))];
    const Device to = devices[static_cast<size_t>(draw(random, 0, std::ssize(devices) - 1))];
    const Tensor target = mirrored(perhaps_scrambled(Tensor::zeros(sizes, to_dtype)), to);
    target.copy_(mirrored(source, from));
    ASSERT_TRUE(near(on_host(target), expected)) << "round " << round << ", from " << from << " to " << to;
  }
}

TEST_F(Cuda, ConvertsTheEdgesOfEveryDtypeAsTheCpuDoes) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Tensor edges = tensor_of(18,
                                 {1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-8 + 0x1p-40, 0, -0.5, 1.5, -129, 255.9, 256, 65519,
                                  65520, 3e9, -3e9, 1e19, 6e-8, 1e-40, kInfinity, -kInfinity, NAN},
                                 DType::kFloat64);
  for (const DType from : values<DType>()) {
    for (const DType to : values<DType>()) {
      EXPECT_TRUE(agrees([&](const Tensors& in) { return in[0].to(to); }, {edges.to(from)})) << from << " to " << to;
    }
  }
}

TEST_F(Cuda, AnyByteButZeroIsTrue) {
  const std::array<std::uint8_t, 3> bytes = {0, 2, 255};
  const Tensor flags = Tensor::from_blob(bytes.data(), 3, {}, DType::kBool).to(kCUDA);
  EXPECT_THAT(values_of(flags.to(DType::kFloat32).to(kCPU)), testing::ElementsAre(0, 1, 1));
}

TEST_F(Cuda, ReordersEveryShapeOfTile) {
  for (int round = 0; round < 60; ++round) {
    const Dims sizes = {draw(random, 1, 2), pick<int64_t>({1, 2, 3, 17, 32, 33, 70}), pick<int64_t>({1, 5, 19}),
                        pick<int64_t>({2, 31, 64})};
    const DType dtype = pick({DType::kUInt8, DType::kFloat16, DType::kFloat32, DType::kInt64});
    const Tensor planes = random_tensor(random, sizes, dtype, 0, 250);
    const auto there_and_back = [](const Tensors& in) {
      const Tensor pixels = reorder(in[0], UffInputOrder::kNCHW, UffInputOrder::kNHWC);
      return Tensors{pixels, reorder(pixels, UffInputOrder::kNHWC, UffInputOrder::kNCHW)};
    };
    ASSERT_TRUE(agrees(there_and_back, {perhaps_scrambled(planes)})) << sizes;
  }
}

TEST_F(Cuda, ACopyLeavesTheGapsOfItsDestinationAlone) {
  for (int round = 0; round < 100; ++round) {
    const DType dtype = pick({DType::kUInt8, DType::kFloat16, DType::kFloat32});
    const int64_t begin = pick<int64_t>({0, 1, 4, 16});
    const int64_t end = begin + pick<int64_t>({1, 6, 8, 16});
    const Tensor source =
        random_tensor(random, coin() ? Dims() : Dims(3, end - begin), coin() ? dtype : DType::kFloat32, 0, 99);
    const bool from_host = coin();
    const auto write = [&](const Tensors& in) {
      Tensor whole = in[0].clone();
      whole.slice(1, begin, end).copy_(from_host ? source : in[1]);
      return whole;
    };
    ASSERT_TRUE(agrees(write, {random_tensor(random, {3, 48}, dtype, 0, 99), source})) << round;
  }
}

TEST_F(Cuda, OverlappingCopiesAndEmptyTensors) {
  const auto shift = [](const Tensors& in) {
    Tensor all = in[0].clone();
    all.slice(0, 1, 999).copy_(all.slice(0, 0, 998));
    return all;
  };
  EXPECT_TRUE(agrees(shift, {random_tensor(random, 999)}));
  EXPECT_TRUE(near(Tensor::zeros({0, 3}, DType::kInt8, kCUDA).clone().to(kCPU), Tensor::empty({0, 3}, DType::kInt8)));
  EXPECT_THAT(values_of(Tensor::zeros(33, DType::kInt8, kCUDA).to(kCPU)), testing::Each(0));
}

TEST_F(Cuda, OffsetsPass31Bits) {
  constexpr int64_t kFar = (int64_t{1} << 31U) + 64;
  const Tensor buffer = Tensor::empty(kFar + 300, DType::kUInt8, kCUDA);
  const Tensor far = Tensor::from_blob(buffer.data_ptr(), {2, 300}, {kFar, 1}, DType::kUInt8, kCUDA);
  const Tensor host = random_tensor(random, {2, 300}, DType::kUInt8, 0, 256);
  far.copy_(host);
  const auto read = [&](const Tensors& in) {
    const Tensor& rows = in[0].device() == kCPU ? host : far;
    return Tensors{rows.clone(),
                   rows.to(DType::kFloat32),
                   rows.permute({1, 0}).contiguous(),
                   embedding(rows, in[0]),
                   pad_sequence({rows}),
                   interpolate(rows.unsqueeze(0).unsqueeze(0), kBilinear, {.size = 3})};
  };
  EXPECT_TRUE(agrees(read, {Tensor::of({1, 0})}));
}

TEST_F(Cuda, ElementsAreReadAndPrinted) {
  const Tensor tensor = Tensor::of({1.5F, 2.5F}).to(kCUDA);
  EXPECT_EQ(tensor.at<double>({1}), 2.5);
  EXPECT_TRUE(allclose(tensor, Tensor::of({1.5, 2.5})));
  EXPECT_THAT(testing::PrintToString(tensor), testing::HasSubstr("[1.5, 2.5]"));
  EXPECT_ERROR(tensor.span<float>(), DeviceError, "to(kCPU)");
}

}  // namespace
}  // namespace tenon::test
