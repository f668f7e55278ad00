// Making tensors, reaching their data, and printing them.
#include "tenon/core/tensor.hpp"

#include <cmath>
#include <limits>

#include "support/printing.hpp"
#include "support/tensors.hpp"
#include "tenon/core/gpu.hpp"
#include "tenon/fmt.hpp"

namespace tenon::test {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr int64_t kHuge = int64_t{1} << 32U;

TEST(Tensor, UndefinedHasNothingAndRefusesEveryUse) {
  const Tensor none;
  EXPECT_FALSE(none.defined());
  EXPECT_EQ(none.numel() + none.dim(), 0);
  EXPECT_EQ(none.const_data_ptr(), nullptr);
  const std::vector<std::function<void()>> uses = {[&] { none.data_ptr(); },
                                                   [&] { none.storage(); },
                                                   [&] { none.span<float>(); },
                                                   [&] { none.at<float>({}); },
                                                   [&] { none.size(0); },
                                                   [&] { none.permute({}); },
                                                   [&] { none.reshape(0); },
                                                   [&] { none.unsqueeze(0); },
                                                   [&] { none.select(0, 0); },
                                                   [&] { none.slice(0, 0, 0); },
                                                   [&] { none.expand(1); },
                                                   [&] { none.contiguous(); },
                                                   [&] { none.clone(); },
                                                   [&] { none.to(DType::kFloat32); },
                                                   [&] { none.to(kCPU); },
                                                   [&] { none.copy_(Tensor::zeros({})); },
                                                   [&] { Tensor::zeros({}).copy_(none); },
                                                   [&] { allclose(none, none); }};
  for (const auto& use : uses) EXPECT_ERROR(use(), InvalidArgument, "undefined tensor");
}

TEST(Tensor, ZerosOfEveryDType) {
  for (const DType dtype : values<DType>()) {
    tensor_of({2, 3, 40}, std::vector<double>(240, 1), dtype);  // leaves a dirty block to reuse
    const Tensor tensor = Tensor::zeros({2, 3, 40}, dtype);
    EXPECT_EQ(tensor.dtype(), dtype);
    EXPECT_EQ(tensor.strides(), Dims(120, 40, 1));
    EXPECT_EQ(tensor.size(-1), 40);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(tensor.data_ptr()) % 64, 0);
    EXPECT_THAT(values_of(tensor), Each(0.0));
  }
}

TEST(Tensor, MayHaveNoAxesOrNoElements) {
  const Tensor scalar = Tensor::zeros({});
  EXPECT_EQ(scalar.numel(), 1);
  EXPECT_EQ(scalar.at<float>({}), 0);
  for (const Tensor& empty : {Tensor::zeros({2, 0}), Tensor::from_blob(static_cast<float*>(nullptr), {2, 0})}) {
    EXPECT_TRUE(empty.defined() && empty.is_contiguous());
    EXPECT_TRUE(empty.span<float>().empty());
    EXPECT_EQ(empty.permute({1, 0}).to(DType::kInt8).clone().sizes(), Dims(0, 2));
  }
}

TEST(Tensor, RefusesImpossibleSizes) {
  EXPECT_ERROR(Tensor::empty({2, -1}), InvalidArgument, "sizes [2, -1] has a negative entry");
  EXPECT_ERROR(Tensor::empty({1, 1, 1, 1, 1, 1, 1, 1, 1}), InvalidArgument, "at most 8 axes");
  EXPECT_ERROR(Tensor::empty({kHuge, kHuge}), InvalidArgument, "overflow");
  EXPECT_ERROR(Tensor::empty({0, kHuge, kHuge}), InvalidArgument, "overflow");
  EXPECT_THROW(Tensor::empty({kHuge, 1 << 24}), OutOfMemory);
  EXPECT_THROW(Tensor::empty(1, static_cast<DType>(99)), InvalidArgument);
  EXPECT_THROW(Tensor::empty(1, DType::kFloat32, {DeviceType::kCUDA, -1}), DeviceError);
}

TEST(Tensor, OfTakesItsDTypeFromTheValues) {
  EXPECT_TRUE(near(Tensor::of({1.5F, 2.0F}), tensor_of(2, {1.5, 2})));
  EXPECT_TRUE(near(Tensor::of<int64_t>({3}), tensor_of(1, {3}, DType::kInt64)));
  EXPECT_TRUE(near(Tensor::of({true, false}), tensor_of(2, {1, 0}, DType::kBool)));
  EXPECT_FALSE(Tensor::of({1}).is_read_only());
}

TEST(Tensor, FromBlobSharesTheMemory) {
  std::array<std::int16_t, 6> data = {0, 1, 2, 3, 4, 5};
  const Tensor mirrored = Tensor::from_blob(&data[2], {2, 3}, {3, -1}, DType::kInt16);
  data[0] = 9;
  EXPECT_THAT(values_of(mirrored), ElementsAre(2, 1, 9, 5, 4, 3));
  EXPECT_FALSE(mirrored.is_contiguous());
}

TEST(Tensor, FromBlobChecksItsArgumentsAndStillRunsTheDeallocator) {
  alignas(4) std::array<char, 8> data{};
  int runs = 0;
  const auto adopt = [&](void* address, const Dims& sizes, const Dims& strides) {
    return Tensor::from_blob(address, sizes, strides, DType::kFloat32, kCPU, [&](void*) { ++runs; });
  };
  EXPECT_ERROR(adopt(nullptr, 1, {}), InvalidArgument, "data is null");
  EXPECT_ERROR(adopt(&data[1], 1, {}), InvalidArgument, "not aligned");
  EXPECT_ERROR(adopt(data.data(), {1, 2}, 1), InvalidArgument, "one entry for each");
  EXPECT_ERROR(adopt(data.data(), kHuge, -kHuge), InvalidArgument, "overflow");
  EXPECT_ERROR(adopt(data.data(), 2, std::numeric_limits<int64_t>::min()), InvalidArgument, "overflow");
  EXPECT_EQ(runs, 5);
  Tensor view = adopt(data.data(), 2, {}).select(0, 1);
  EXPECT_EQ(runs, 5);
  view = {};
  EXPECT_EQ(runs, 6);
}

TEST(Tensor, ConstDataStaysReadOnlyInEveryView) {
  const std::array<float, 2> data = {1, 2};
  const Tensor view = Tensor::from_blob(data.data(), 2).unsqueeze(0).reshape(-1).contiguous();
  EXPECT_EQ(view.span<const float>().data(), data.data());
  EXPECT_ERROR(view.span<float>(), InvalidArgument, "read-only");
  EXPECT_ERROR(view.data_ptr(), InvalidArgument, "read-only");
  EXPECT_ERROR(view.storage(), InvalidArgument, "read-only");
  EXPECT_ERROR(view.copy_(Tensor::zeros(2)), InvalidArgument, "read-only");
  EXPECT_FALSE(view.clone().is_read_only());
}

TEST(Tensor, SharesAPointersArrayBothWays) {
  auto pointer = Pointer<float>::of({0, 1, 2, 3, 4}).position(1);
  const Tensor tensor = Tensor::from_pointer(pointer, {2, 2});
  EXPECT_ERROR(Tensor::from_pointer(pointer, 5), OutOfRange, "leave the pointer's window");
  EXPECT_ERROR(Tensor::from_pointer(pointer, 2, -1), OutOfRange, "leave the pointer's window");
  EXPECT_TRUE(Tensor::from_pointer(Pointer<const float>(pointer), 2).is_read_only());
  EXPECT_FALSE(pointer.releaseReference());
  *Pointer<float>(tensor.select(0, 1).storage()) = 9;
  EXPECT_THAT(values_of(tensor), ElementsAre(1, 2, 9, 4));
}

TEST(Tensor, SpanChecksTheDTypeAndTheLayout) {
  const Tensor transposed = Tensor::zeros({2, 3}).permute({1, 0});
  EXPECT_ERROR(transposed.span<int>(), InvalidArgument, "asked for kInt32, but the tensor has dtype kFloat32");
  EXPECT_ERROR(transposed.span<float>(), InvalidArgument, "call contiguous() first");
}

TEST(Tensor, AtReadsIntoTheSameOrAWiderType) {
  const Tensor tensor = tensor_of({2, 2}, {1, 2, 3, -4}, DType::kInt16);
  EXPECT_EQ(tensor.at<std::int16_t>({0, 1}), 2);
  EXPECT_EQ(tensor.at<int64_t>({-1, -1}), -4);
  EXPECT_EQ(tensor.at<float>({1, 0}), 3);
  EXPECT_ERROR(tensor.at<std::uint8_t>({0, 0}), InvalidArgument, "cannot hold");
  EXPECT_ERROR(tensor.at<int>(0), InvalidArgument, "one entry for each");
  EXPECT_ERROR(tensor.at<int>({0, 2}), OutOfRange, "index [0, 2] is outside sizes [2, 2]");
  EXPECT_ERROR(tensor.size(2), OutOfRange, "axis 2");
}

TEST(Tensor, AnyByteButZeroIsTrue) {
  const std::uint8_t byte = 2;
  const Tensor flag = Tensor::from_blob(&byte, {}, {}, DType::kBool);
  EXPECT_EQ(std::bit_cast<std::uint8_t>(flag.at<bool>({})), 1);
  EXPECT_EQ(flag.at<float>({}), 1);
}

TEST(Tensor, WithoutAGpuCudaIsAClearError) {
  if (gpu::is_available()) GTEST_SKIP() << "there is one";
  EXPECT_THROW(Tensor::zeros(1).to(kCUDA), DeviceError);
  EXPECT_THROW(gpu::synchronize(), DeviceError);
}

TEST(Allclose, ScalesTheToleranceByTheSecondArgument) {
  EXPECT_TRUE(allclose(Tensor::of({1.0}), Tensor::of({2}), 0.5, 0));
  EXPECT_FALSE(allclose(Tensor::of({2}), Tensor::of({1.0}), 0.5, 0));
  EXPECT_TRUE(allclose(Tensor::of({HUGE_VAL}), Tensor::of({HUGE_VAL})));
  EXPECT_FALSE(allclose(Tensor::of({1.0}), Tensor::of({HUGE_VAL})));
  EXPECT_FALSE(allclose(Tensor::of({NAN}), Tensor::of({NAN})));
  EXPECT_ERROR(allclose(Tensor::zeros(1), Tensor::zeros(2)), InvalidArgument, "a has sizes [1], but b has [2]");
  EXPECT_ERROR(allclose(Tensor::zeros(1), Tensor::zeros(1), -1), InvalidArgument, "rtol is -1");
}

TEST(Allclose, SeesEveryElementOfALargeView) {
  Random random(1);
  const Tensor tensor = random_tensor(random, {3, 41, 57});
  const Tensor view = scrambled(random, tensor);
  EXPECT_TRUE(allclose(view, tensor));
  for (const size_t index : {0U, 3000U, 7010U}) {
    const Tensor changed = tensor.clone();
    changed.span<float>()[index] += 1;
    EXPECT_FALSE(allclose(view, changed));
  }
}

TEST(TensorPrint, ShowsValuesSizesAndDType) {
  EXPECT_EQ(streamed(Tensor()), "tensor(undefined)");
  EXPECT_EQ(streamed(Tensor::zeros({0, 2})), "tensor([], sizes=[0, 2], dtype=kFloat32)");
  EXPECT_EQ(streamed(tensor_of({}, {1}, DType::kBool)), "tensor(true, sizes=[], dtype=kBool)");
  EXPECT_EQ(fmt::format("{}", Tensor::of<std::int8_t>({65, -1})), "tensor([65, -1], sizes=[2], dtype=kInt8)");
  EXPECT_EQ(streamed(tensor_of({2, 2}, {0.5, 1, 2, 3})),
            "tensor([[0.5, 1],\n        [2, 3]], sizes=[2, 2], dtype=kFloat32)");
}

TEST(TensorPrint, ElidesLongTensors) {
  EXPECT_EQ(streamed(Tensor::of({7}).expand(kHuge)),
            "tensor([7, 7, 7, ..., 7, 7, 7], sizes=[4294967296], dtype=kInt32)");
  EXPECT_LT(streamed(Tensor::of({7}).expand({9, 9, 9, 9, 9, 9, 9, 9})).size(), 20'000);
}

}  // namespace
}  // namespace tenon::test
