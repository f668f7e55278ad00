#include "tenon/ops/embedding.hpp"

#include <sys/mman.h>

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

Tensor rows_by_loop(const Tensor& weight, const Tensor& indices) {
  const std::vector<double> table = values_of(weight);
  std::vector<double> values;
  for (const double row : values_of(indices)) {
    const auto first = table.begin() + static_cast<int64_t>(row) * weight.size(1);
    values.insert(values.end(), first, first + weight.size(1));
  }
  Dims sizes = indices.sizes();
  sizes.push_back(weight.size(1));
  return tensor_of(sizes, values, weight.dtype());
}

TEST(Embedding, CopiesRowsOfEveryLengthAndDType) {
  Random random(1);
  for (int64_t width = 0; width <= 140; ++width) {
    for (const DType dtype : {DType::kUInt8, values<DType>()[static_cast<size_t>(width % 10)]}) {
      const Tensor weight = fenced(random_tensor(random, {3, width}, dtype, 0, 100), static_cast<Fence>(width % 2));
      const Tensor indices = fenced(random_tensor(random, {4, 5}, width % 3 ? DType::kInt64 : DType::kInt32, 0, 3));
      const Tensor out = fenced(Tensor::zeros({4, 5, width}, dtype));
      embedding_out(out, weight, indices);
      EXPECT_TRUE(near(out, rows_by_loop(weight, indices))) << width << dtype;
    }
  }
}

TEST(Embedding, LooksAheadInALargeTableOnlyAsFarAsTheIndicesGo) {
  Random random(3);
  const Tensor values = random_tensor(random, 600'000, DType::kFloat64);
  for (const int64_t width : {1, 3, 20}) {
    const Tensor weight = values.reshape({-1, width});
    const Tensor indices = fenced(random_tensor(random, 50, DType::kInt32, 0, static_cast<double>(weight.size(0))));
    EXPECT_TRUE(near(embedding(weight, indices), rows_by_loop(weight, indices))) << width;
  }
}

TEST(Embedding, TakesAnyRankAndStrides) {
  Random random(2);
  for (const Dims& sizes : {Dims(), Dims(0), Dims(7), Dims(2, 1, 3), Dims(9000)}) {
    const Tensor weight = scrambled(random, random_tensor(random, {11, 9}));
    const Tensor indices = scrambled(random, random_tensor(random, sizes, DType::kInt64, 0, 11));
    const Tensor expected = rows_by_loop(weight, indices);
    EXPECT_TRUE(near(embedding(weight, indices), expected));
    const Tensor out = scrambled(random, Tensor::zeros(expected.sizes()));
    embedding_out(out, weight, indices);
    EXPECT_TRUE(near(out, expected));
  }
}

TEST(Embedding, OutMayBeTheTable) {
  const Tensor weight = tensor_of({3, 1}, {10, 20, 30});
  embedding_out(weight, weight, Tensor::of({2, 0, 1}));
  EXPECT_TRUE(near(weight, tensor_of({3, 1}, {30, 10, 20})));
}

TEST(Embedding, ReadsAHugeReadOnlyMappingWhereItLies) {
  constexpr int64_t kRows = 5'000'000;
  constexpr int64_t kWidth = 1024;  // the last row starts past element 2^32
  constexpr size_t kBytes = kRows * kWidth * sizeof(Float16);
  void* mapping = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(mapping, MAP_FAILED);
  static_cast<Float16*>(mapping)[kRows * kWidth - 1] = Float16(3);
  ASSERT_EQ(mprotect(mapping, kBytes, PROT_READ), 0);
  const Tensor weight = Tensor::from_blob(static_cast<const Float16*>(mapping), {kRows, kWidth});
  const Tensor indices = tensor_of({1, 3}, {kRows - 1, 0, kRows - 1}, DType::kInt32);
  EXPECT_EQ(embedding(weight, indices).at<float>({0, 2, kWidth - 1}), 3);
  EXPECT_EQ(embedding_bag(weight, indices, {}, kSum).get0().at<float>({0, kWidth - 1}), 6);
  EXPECT_EQ(embedding_bag(weight, indices, {}, kMax).get3().at<int64_t>({0, kWidth - 1}), kRows - 1);
  munmap(mapping, kBytes);
}

TEST(EmbeddingErrors, NameTheIndexAndWriteNothing) {
  const Tensor weight = tensor_of({2, 1}, {1, 2});
  const Tensor out = Tensor::zeros({2, 2, 1});
  EXPECT_ERROR(embedding_out(out, weight, Tensor::of({0, 1, 2, 0}).reshape({2, 2})), OutOfRange,
               "embedding_out: indices[1, 0] is 2, outside the 2 rows of the table");
  EXPECT_TRUE(near(out, Tensor::zeros({2, 2, 1})));
  EXPECT_ERROR(embedding(Tensor::empty({0, 4}), Tensor::of({0})), OutOfRange, "outside the 0 rows");
  for (const DType dtype : {DType::kInt32, DType::kInt64}) {
    for (int64_t position = 0; position < 70; ++position) {
      const Tensor indices = Tensor::zeros({70}, dtype);
      indices.select(0, position).copy_(tensor_of({}, {position % 2 == 0 ? -1.0 : 2.0}));
      EXPECT_ERROR(embedding(weight, indices), OutOfRange, "indices[" + std::to_string(position) + "]");
    }
  }
  for (const int64_t index : {INT64_MIN, INT64_MAX, int64_t{1} << 32}) {
    EXPECT_ERROR(embedding(weight, Tensor::of({index})), OutOfRange, std::to_string(index));
  }
}

TEST(EmbeddingErrors, RanksAndDTypes) {
  const Tensor weight = Tensor::zeros({2, 3});
  EXPECT_ERROR(embedding({}, Tensor::of({0})), InvalidArgument, "weight is an undefined tensor");
  EXPECT_ERROR(embedding(weight, {}), InvalidArgument, "indices is an undefined tensor");
  EXPECT_ERROR(embedding(Tensor::zeros({3}), Tensor::of({0})), InvalidArgument, "weight has sizes [3]");
  EXPECT_ERROR(embedding(weight, Tensor::of({0.0F})), InvalidArgument, "indices has dtype kFloat32");
  EXPECT_ERROR(embedding(weight, Tensor::zeros({1, 1, 1, 1, 1, 1, 1, 1}, DType::kInt32)), InvalidArgument, "8 axes");
  EXPECT_ERROR(embedding_out(weight, weight, Tensor::of({0})), InvalidArgument, "out has sizes [2, 3]");
}

}  // namespace
}  // namespace tenon::test
