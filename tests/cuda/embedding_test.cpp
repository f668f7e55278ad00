#include "tenon/ops/embedding.hpp"

#include <limits>
#include <thread>

#include "cuda/suite.hpp"

namespace tenon::test {
namespace {

Tensor longs(std::initializer_list<int64_t> values) { return Tensor::of(values).to(kCUDA); }

TEST_F(Cuda, EmbeddingOfEveryDtypeAndWidth) {
  for (const DType dtype : values<DType>()) {
    for (const int64_t width : {0, 1, 3, 6, 16, 40}) {
      const Tensor table = perhaps_scrambled(random_tensor(random, {9, width}, dtype, 0, 100));
      const Tensor indices =
          random_tensor(random, {3, draw(random, 0, 20)}, pick({DType::kInt32, DType::kInt64}), 0, 9);
      EXPECT_TRUE(agrees([](const Tensors& in) { return embedding(in[0], in[1]); }, {table, indices}))
          << dtype << width;
    }
  }
}

TEST_F(Cuda, BagsAndTheirGradientHaveTheBitsOfTheCpu) {
  for (int round = 0; round < 300; ++round) {
    const DType dtype = pick_float();
    const DType integer = pick({DType::kInt32, DType::kInt64});
    const int64_t rows = draw(random, 1, 40);
    const auto width = pick<int64_t>({0, 1, 5, 8, 24});
    const int64_t bags = draw(random, 1, 9);
    const int64_t count = bags * (round % 30 == 0 ? 150 : draw(random, 0, 8));
    const char* name = pick({"sum", "mean", "max"});
    const auto mode = EmbeddingBagMode::parse(name);
    EmbeddingBagOptions options{.scale_grad_by_freq = !mode.holds<enumtype::kMax>() && coin()};
    if (coin()) options.padding_idx = draw(random, -rows, rows - 1);

    Tensor indices = random_tensor(random, count, integer, 0, static_cast<double>(rows));
    Tensor offsets;
    if (coin()) {
      std::vector<double> starts = values_of(random_tensor(random, bags, integer, 0, static_cast<double>(count + 1)));
      starts[0] = 0;
      std::ranges::sort(starts);
      options.include_last_offset = coin();
      if (options.include_last_offset) starts.push_back(static_cast<double>(count));
      offsets = tensor_of(starts.size(), starts, integer);
    } else {
      indices = indices.reshape({bags, count / bags});
    }
    // Powers of two, as a CPU without fused multiplication would round other products.
    Tensor weights;
    if (mode.holds<enumtype::kSum>() && coin())
      weights = random_tensor(random, indices.sizes(), DType::kInt8, -2, 3).to(dtype);

    const auto run = [&](const Tensors& in) {
      EmbeddingBagOptions placed = options;
      placed.per_sample_weights = in[3];
      const auto forward = embedding_bag(in[0], in[1], in[2], mode, placed);
      Tensors results = {forward.get0(), forward.get1(), forward.get2(), forward.get3()};
      results.push_back(embedding_bag_backward(in[4], forward, in[1], rows, mode, placed));
      results.push_back(Tensor::zeros({bags, width + 1}, dtype, in[0].device()));
      embedding_bag_out(results.back().slice(1, 1, width + 1), in[0], in[1], in[2], mode, placed);
      return results;
    };
    ASSERT_TRUE(agrees(run, {perhaps_scrambled(random_tensor(random, {rows, width}, dtype)), indices, offsets, weights,
                             random_tensor(random, {bags, width}, dtype)}))
        << "round " << round << ", " << name;
  }
}

TEST_F(Cuda, ABadIndexIsThrownOnceByTheNextWait) {
  const Tensor table = random_tensor(random, {4, 8});
  const Tensor weight = table.to(kCUDA);
  for (const int64_t bad : {int64_t{4}, int64_t{-1}, std::numeric_limits<int64_t>::max()}) {
    const Tensor rows = embedding(weight, longs({0, bad}));
    EXPECT_ERROR(rows.to(kCPU), OutOfRange, "embedding: element 1 of indices is " + std::to_string(bad));
    EXPECT_TRUE(near(rows.select(0, 0).to(kCPU), table.select(0, 0)));
    embedding_bag(weight, longs({bad, 1}), longs({0}), kMax);
    EXPECT_ERROR(gpu::synchronize(), OutOfRange, "outside the 4 rows");
  }
}

TEST_F(Cuda, BadOffsetsReadNothingOutside) {
  const Tensor weight = Tensor::zeros({4, 8}, DType::kFloat32, kCUDA);
  constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();
  for (const Tensor& offsets : {longs({1, 2}), longs({0, 2, 1}), longs({0, kHuge}), longs({0, -kHuge, 2})}) {
    embedding_bag(weight, longs({0, 1, 2}), offsets, kSum);
    EXPECT_ERROR(gpu::synchronize(), InvalidArgument, "embedding_bag: offsets[");
  }
  embedding_bag(weight, longs({0, 1, 2}), longs({0, 2}), kSum, {.include_last_offset = true});
  EXPECT_ERROR(gpu::synchronize(), InvalidArgument, "offsets[1] is 2");
}

TEST_F(Cuda, BadSavedResultsReadNothingOutside) {
  const Tensor gradient = Tensor::zeros({1, 1}, DType::kFloat32, kCUDA);
  const auto backward = [&](int64_t index, int64_t bag, int64_t winner) {
    embedding_bag_backward(gradient, {Tensor(), longs({bag}), longs({1}), longs({winner}).unsqueeze(0)}, longs({index}),
                           4, kMax);
    gpu::synchronize();
  };
  EXPECT_ERROR(backward(9, 0, 0), OutOfRange, "of indices is 9");
  EXPECT_ERROR(backward(0, 9, 0), OutOfRange, "of offset2bag is 9, outside the 1 bags");
  EXPECT_ERROR(backward(0, 0, -9), OutOfRange, "of max_indices is -9");
}

TEST_F(Cuda, ADestructorMayWaitAsItsThreadEnds) {
  struct Waiter {
    ~Waiter() { EXPECT_NO_THROW(gpu::synchronize()); }
  };
  std::thread([] {
    static thread_local const Waiter waiter;
    EXPECT_EQ(embedding(longs({5, 6}).unsqueeze(1), longs({1})).at<int64_t>({0, 0}), 6);
  }).join();
}

TEST_F(Cuda, AFaultBelongsToItsThread) {
  embedding(Tensor::zeros({4, 8}, DType::kFloat32, kCUDA), longs({7}));
  std::thread([] {
    EXPECT_EQ(embedding(longs({5, 6}).unsqueeze(1), longs({1})).at<int64_t>({0, 0}), 6);
    EXPECT_NO_THROW(gpu::synchronize());
  }).join();
  EXPECT_ERROR(gpu::synchronize(), OutOfRange, "is 7");
}

}  // namespace
}  // namespace tenon::test
