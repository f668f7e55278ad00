#include "tenon/ops/reorder.hpp"

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

using enum UffInputOrder;

Tensor plain_to_nhwc(const Tensor& nchw) {
  const int64_t channels = nchw.size(1);
  const int64_t pixels = nchw.size(2) * nchw.size(3);
  const std::vector<double> from = values_of(nchw);
  std::vector<double> to;
  for (int64_t n = 0; n < nchw.size(0); ++n) {
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      for (int64_t c = 0; c < channels; ++c)
        to.push_back(from[static_cast<size_t>((n * channels + c) * pixels + pixel)]);
    }
  }
  return tensor_of({nchw.size(0), nchw.size(2), nchw.size(3), channels}, to, nchw.dtype());
}

TEST(Reorder, MatchesAPlainLoopBothWaysForEveryDType) {
  Random random(1);
  for (const DType dtype : values<DType>()) {
    for (const int64_t channels : {1, 2, 3, 4, 5, 16, 37}) {
      const Dims sizes(draw(random, 1, 2), channels, draw(random, 1, 9), draw(random, 1, 30));
      const Tensor nchw = random_tensor(random, sizes, dtype, 0, dtype == DType::kBool ? 2 : 100);
      const Tensor nhwc = plain_to_nhwc(nchw);
      EXPECT_TRUE(near(reorder(fenced(nchw), kNCHW, kNHWC), nhwc));
      EXPECT_TRUE(near(reorder(fenced(nhwc), kNHWC, kNCHW), nchw));
      const Tensor out = scrambled(random, Tensor::zeros(nhwc.sizes(), dtype));
      reorder_out(out, scrambled(random, nchw), kNCHW, kNHWC);
      EXPECT_TRUE(near(out, nhwc));
    }
  }
}

TEST(Reorder, AlwaysGivesANewContiguousTensor) {
  Random random(2);
  const Tensor input = random_tensor(random, {2, 3, 4, 5});
  EXPECT_NE(reorder(input, kNCHW, kNCHW).data_ptr(), input.data_ptr());
  EXPECT_NE(reorder(input, kNCHW, kNC).data_ptr(), input.data_ptr());
  EXPECT_TRUE(reorder(scrambled(random, input), kNHWC, kNHWC).is_contiguous());
}

TEST(Reorder, NcFlattensOrAddsAxes) {
  Random random(3);
  const Tensor image = scrambled(random, random_tensor(random, {2, 3, 4, 5}));
  const Tensor flat = tensor_of({2, 60}, values_of(image));
  EXPECT_TRUE(near(reorder(image, kNHWC, kNC), flat));
  const Tensor out = Tensor::zeros({60, 2}).permute({1, 0});
  reorder_out(out, image, kNCHW, kNC);
  EXPECT_TRUE(near(out, flat));
  EXPECT_TRUE(near(reorder(flat, kNC, kNC), flat));
  EXPECT_TRUE(near(reorder(flat, kNC, kNCHW), tensor_of({2, 60, 1, 1}, values_of(flat))));
  EXPECT_TRUE(near(reorder(flat, kNC, kNHWC), tensor_of({2, 1, 1, 60}, values_of(flat))));
}

TEST(Reorder, AnEmptyBatchStaysEmpty) {
  EXPECT_EQ(reorder(Tensor::zeros({0, 3, 4, 5}), kNCHW, kNHWC).sizes(), Dims(0, 4, 5, 3));
  EXPECT_EQ(reorder(Tensor::zeros({0, 3, 4, 5}), kNCHW, kNC).sizes(), Dims(0, 60));
}

TEST(Reorder, OutMayBeTheInputsOwnMemory) {
  Random random(4);
  const Tensor input = random_tensor(random, {2, 3, 10, 11});
  const Tensor expected = plain_to_nhwc(input);
  const Tensor out = input.reshape(expected.sizes());
  reorder_out(out, input, kNCHW, kNHWC);
  EXPECT_TRUE(near(out, expected));
}

TEST(Reorder, BadArgumentsAreNamed) {
  const Tensor input = Tensor::zeros({1, 2, 3, 4});
  EXPECT_ERROR(reorder({}, kNCHW, kNHWC), InvalidArgument, "reorder: input is an undefined tensor");
  EXPECT_ERROR(reorder(input.select(0, 0), kNCHW, kNHWC), InvalidArgument,
               "needs a 4-D input, got sizes [2, 3, 4]; add a batch axis with unsqueeze(0)");
  EXPECT_ERROR(reorder(input, kNC, kNHWC), InvalidArgument, "order kNC needs a 2-D input");
  EXPECT_ERROR(reorder(input, kNCHW, static_cast<UffInputOrder>(3)), InvalidArgument,
               "reorder: to is 3, which is no UffInputOrder");
  EXPECT_ERROR(reorder_out(input.clone(), input, kNCHW, kNHWC), InvalidArgument,
               "out has sizes [1, 2, 3, 4], but the result has [1, 3, 4, 2]");
  EXPECT_ERROR(reorder_out(input.to(DType::kInt8), input, kNCHW, kNCHW), InvalidArgument, "out has dtype kInt8");
}

}  // namespace
}  // namespace tenon::test
