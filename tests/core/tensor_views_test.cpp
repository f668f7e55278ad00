#include <limits>
#include <numeric>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;

constexpr int64_t kMax = std::numeric_limits<int64_t>::max();

Tensor counting(const Dims& sizes) {
  Tensor tensor = Tensor::empty(sizes);
  std::iota(tensor.span<float>().begin(), tensor.span<float>().end(), 0.0F);
  return tensor;
}

TEST(TensorViews, Permute) {
  const Tensor tensor = counting({2, 3});
  EXPECT_TRUE(near(tensor.permute({-1, 0}), tensor_of({3, 2}, {0, 3, 1, 4, 2, 5})));
  EXPECT_ERROR(tensor.permute({1, -1}), InvalidArgument, "names axis 1 twice");
  EXPECT_ERROR(tensor.permute(0), InvalidArgument, "one entry for each");
  EXPECT_ERROR(tensor.permute({0, 2}), OutOfRange, "axis 2");
}

TEST(TensorViews, SelectAndUnsqueeze) {
  const Tensor tensor = counting({2, 3});
  EXPECT_TRUE(near(tensor.select(1, -1), tensor_of(2, {2, 5})));
  EXPECT_ERROR(tensor.select(0, 2), OutOfRange, "index 2 is outside axis 0 of sizes [2, 3]");
  EXPECT_EQ(tensor.unsqueeze(-1).unsqueeze(0).unsqueeze(2).sizes(), Dims(1, 2, 1, 3, 1));
  EXPECT_TRUE(tensor.unsqueeze(1).is_contiguous());
  EXPECT_THROW(tensor.unsqueeze(3), OutOfRange);
  EXPECT_ERROR(Tensor::zeros({1, 1, 1, 1, 1, 1, 1, 1}).unsqueeze(0), InvalidArgument, "the most axes");
}

TEST(TensorViews, SliceIsPythons) {
  const Tensor tensor = counting(6);
  EXPECT_THAT(values_of(tensor.slice(0, 1, 6, 2)), ElementsAre(1, 3, 5));
  EXPECT_THAT(values_of(tensor.slice(-1, -2, kMax)), ElementsAre(4, 5));
  EXPECT_THAT(values_of(tensor.slice(0, -kMax - 1, -4)), ElementsAre(0, 1));
  EXPECT_THAT(values_of(tensor.slice(0, 2, 6, kMax)), ElementsAre(2));
  EXPECT_EQ(tensor.slice(0, 4, 2).sizes(), Dims(0));
  EXPECT_ERROR(tensor.slice(0, 0, 6, 0), InvalidArgument, "step is 0");
}

TEST(TensorViews, Expand) {
  const Tensor repeated = counting({2, 1}).expand({1, 2, 2});
  EXPECT_THAT(values_of(repeated), ElementsAre(0, 0, 1, 1));
  EXPECT_ERROR(repeated.copy_(counting(2)), InvalidArgument, "its elements overlap");
  EXPECT_ERROR(counting(2).expand(3), InvalidArgument, "do not broadcast");
}

TEST(TensorViews, ReshapeIsAViewWhereTheStridesAllow) {
  const Tensor columns = counting({2, 3, 8}).slice(2, 0, 4);
  EXPECT_EQ(columns.reshape({6, 2, -1}).strides(), Dims(8, 2, 1));
  EXPECT_EQ(columns.reshape({6, 2, -1}).data_ptr(), columns.data_ptr());
  EXPECT_NE(columns.reshape({2, 12}).data_ptr(), columns.data_ptr());
  EXPECT_ERROR(columns.reshape({5, -1}), InvalidArgument, "cannot hold the 24 elements");
  EXPECT_ERROR(columns.reshape({-1, -1}), InvalidArgument, "more than one -1");
  EXPECT_ERROR(Tensor::zeros(0).reshape({0, -1}), InvalidArgument, "could be anything");
}

TEST(TensorViews, ReshapeKeepsRowMajorOrderAtAnyStrides) {
  Random random(1);
  const auto draw_sizes = [&] {
    Dims sizes = std::vector<int>(static_cast<size_t>(draw(random, 1, 5)), 1);
    for (const int factor : {2, 2, 2, 3, 3}) sizes[random() % sizes.size()] *= factor;
    return sizes;
  };
  for (int round = 0; round < 1000; ++round) {
    const Tensor view = scrambled(random, counting(draw_sizes()));
    const Dims sizes = draw_sizes();
    ASSERT_TRUE(near(view.reshape(sizes), counting(sizes))) << view.sizes() << " at " << view.strides();
  }
}

TEST(TensorViews, OffsetsPass32Bits) {
  const Tensor tensor = Tensor::empty({3, int64_t{1} << 30U}, DType::kUInt8);  // only touched pages take memory
  tensor.select(1, -1).copy_(Tensor::of({1, 2, 3}));
  EXPECT_EQ(tensor.reshape(-1).at<int>(tensor.numel() - 1), 3);
}

}  // namespace
}  // namespace tenon::test
