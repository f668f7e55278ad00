#include <algorithm>

#include "support/executors.hpp"
#include "support/tensors.hpp"
#include "tenon/core/threads.hpp"
#include "tenon/ops/packed_sequence.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;

TEST(Packing, OrdersByStepAndKeepsTiesInOrder) {
  const PackedSequence packed = pack_sequence({Tensor::of({10}), Tensor::of({20, 21, 22}), Tensor::of({30})});
  EXPECT_THAT(values_of(packed.data()), ElementsAre(20, 10, 30, 21, 22));
  EXPECT_THAT(values_of(packed.batch_sizes()), ElementsAre(3, 1, 1));
  EXPECT_THAT(values_of(packed.sorted_indices()), ElementsAre(1, 0, 2));

  const auto tied = pack_padded_sequence(Tensor::zeros({1, 100}), Tensor::of({1}).expand(100));
  EXPECT_TRUE(std::ranges::is_sorted(values_of(tied.sorted_indices())));
}

TEST(Packing, EnforceSortedKeepsNoIndices) {
  const Tensor input = tensor_of({2, 2}, {1, 2, 3, 4});
  const PackedSequence packed = pack_padded_sequence(input, Tensor::of({2, 1}), {.enforce_sorted = true});
  EXPECT_FALSE(packed.sorted_indices().defined() || packed.unsorted_indices().defined());
  EXPECT_THAT(values_of(pad_packed_sequence(packed).get0()), ElementsAre(1, 2, 3, 0));
}

TEST(Packing, EveryRouteAgreesWithPlainLoops) {
  Random random(1);
  const ExecutorGuard backwards(3, run_backwards);
  for (int trial = 0; trial < 240; ++trial) {
    const bool is_large = trial % 20 == 1;
    const DType dtype =
        is_large ? DType::kFloat64 : values<DType>()[static_cast<size_t>(trial) % values<DType>().size()];
    const int64_t batch = is_large ? 19 : draw(random, 1, trial % 8 < 2 ? 40 : 7);
    const int64_t width = is_large ? 700 : draw(random, 0, trial % 5 == 0 ? 70 : 5);
    const int64_t steps = is_large ? 13 : draw(random, 1, trial % 4 == 0 ? 70 : 5);
    const auto disguise = [&](const Tensor& x) { return trial % 3 == 0 ? scrambled(random, x) : fenced(x); };
    const Tensor source = random_tensor(random, {batch, steps, width}, dtype, 0, 100);
    const Tensor lengths = random_tensor(random, batch, DType::kInt32, 1, static_cast<double>(steps + 1));
    if (draw(random, 0, 1) == 1) std::ranges::sort(lengths.span<int>(), std::greater());

    std::vector<Tensor> sequences;
    std::vector<double> padded;
    for (int64_t b = 0; b < batch; ++b) {
      sequences.push_back(disguise(source.select(0, b).slice(0, 0, lengths.at<int64_t>(b))));
      std::ranges::copy(values_of(sequences.back()), std::back_inserter(padded));
      padded.resize(static_cast<size_t>((b + 1) * steps * width), 1);
    }
    std::vector<double> packed;
    for (int64_t step = 0; step < steps; ++step) {
      for (int64_t length = steps; length > step; --length) {
        for (const Tensor& sequence : sequences) {
          if (sequence.size(0) != length) continue;
          std::ranges::copy(values_of(sequence.select(0, step)), std::back_inserter(packed));
        }
      }
    }

    const bool batch_first = draw(random, 0, 1) == 1;
    const Dims axes = batch_first ? Dims(0, 1, 2) : Dims(1, 0, 2);
    const Tensor expected = tensor_of(source.sizes(), padded, dtype).permute(axes);
    const PadOptions options{.batch_first = batch_first, .padding_value = 1, .total_length = steps};
    PackedSequence sequence = pack_padded_sequence(disguise(source.permute(axes)), lengths, {batch_first});
    ASSERT_EQ(values_of(sequence.data()), packed);
    ASSERT_TRUE(near(pack_sequence(sequences).data(), sequence.data()));
    sequence = sequence.with_data(disguise(sequence.data()));
    ASSERT_TRUE(near(pad_sequence(sequences, options), expected));
    ASSERT_TRUE(near(pad_packed_sequence(sequence, options).get0(), expected));
    ASSERT_EQ(values_of(pad_packed_sequence(sequence).get1()), values_of(lengths));
    const std::vector<Tensor> unpacked = unpack_sequence(sequence);
    ASSERT_EQ(unpacked.size(), sequences.size());
    for (size_t b = 0; b < unpacked.size(); ++b) ASSERT_TRUE(near(unpacked[b], sequences[b]));
  }
}

TEST(Packing, SharesALargeRaggedBatchByRows) {
  Random random(2);
  const ExecutorGuard backwards(3, run_backwards);
  std::vector<Tensor> sequences;
  for (const int64_t length : {3, 40, 1, 17, 9})
    sequences.push_back(random_tensor(random, {length, 8'001}, DType::kFloat64));
  const PackedSequence packed = pack_sequence(sequences);
  EXPECT_TRUE(near(packed.data().slice(0, -23, 70), sequences[1].slice(0, 17, 40)));
  const std::vector<Tensor> unpacked = unpack_sequence(packed);
  for (size_t i = 0; i < sequences.size(); ++i) EXPECT_TRUE(near(unpacked[i], sequences[i])) << i;
}

TEST(Packing, PadsSequencesWithoutSteps) {
  const Tensor none = Tensor::empty(0, DType::kInt32);
  EXPECT_THAT(values_of(pad_sequence({none, Tensor::of({5})}, {.padding_value = -1})), ElementsAre(-1, 5));
  EXPECT_EQ(pad_sequence({none}).sizes(), Dims(0, 1));
}

TEST(Packing, RefusesBadLengths) {
  const Tensor input = Tensor::zeros({3, 2, 4});
  EXPECT_ERROR(pack_padded_sequence(input, Tensor::of({3, 0})), InvalidArgument, "lengths[1] is 0");
  EXPECT_ERROR(pack_padded_sequence(input, Tensor::of({4, 1})), InvalidArgument, "1 to the input's 3 steps");
  EXPECT_ERROR(pack_padded_sequence(input, Tensor::of({1, 1, 1})), InvalidArgument, "holds 2 sequences");
  EXPECT_ERROR(pack_padded_sequence(input, Tensor::of({1, 2}), {.enforce_sorted = true}), InvalidArgument,
               "never rise");
  EXPECT_ERROR(pack_padded_sequence(input, Tensor::of({1.0, 1.0})), InvalidArgument, "lengths has dtype");
  EXPECT_ERROR(pack_padded_sequence(input, {}), InvalidArgument, "lengths is an undefined");
  EXPECT_ERROR(pack_padded_sequence(Tensor::zeros(3), Tensor::of({1})), InvalidArgument, "a batch axis");
  EXPECT_ERROR(pack_padded_sequence(Tensor::zeros({3, 0}), Tensor::of<int>({})), InvalidArgument, "at least one");
  EXPECT_ERROR(pad_packed_sequence(pack_sequence({input}), {.total_length = 2}), InvalidArgument, "total_length is 2");
}

TEST(Packing, RefusesSequencesThatDiffer) {
  const Tensor first = Tensor::zeros({3, 2});
  EXPECT_ERROR(pack_sequence({}), InvalidArgument, "sequences is empty");
  EXPECT_ERROR(pack_sequence({first, Tensor()}), InvalidArgument, "sequences[1] is undefined");
  EXPECT_ERROR(pack_sequence({first, Tensor::zeros({0, 2})}), InvalidArgument, "sequences[1] has length 0");
  EXPECT_ERROR(pack_sequence({first, Tensor::zeros({3, 4})}), InvalidArgument, "only the lengths may differ");
  EXPECT_ERROR(pad_sequence({first, Tensor::zeros(3)}), InvalidArgument, "only the lengths may differ");
  EXPECT_ERROR(pad_sequence({first, first.to(DType::kInt8)}), InvalidArgument, "has dtype kInt8");
}

}  // namespace
}  // namespace tenon::test
