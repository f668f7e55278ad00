#include "tenon/ops/packed_sequence.hpp"

#include <sstream>

#include "support/tensors.hpp"
#include "tenon/fmt.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;

Tensor ids(std::initializer_list<int64_t> values) { return Tensor::of(values); }
PackedSequence example() { return {ids({20, 10, 21}), ids({2, 1}), ids({1, 0})}; }

static_assert(sizeof(PackedSequence) == 4 * sizeof(Tensor));
static_assert(sizeof(T_PackedSequenceTensor_T) == 5 * sizeof(Tensor));
static_assert(sizeof(T_PackedSequenceT_TensorTensor_T_T) == 6 * sizeof(Tensor));
static_assert(std::is_nothrow_move_constructible_v<T_PackedSequenceT_TensorTensor_T_T>);
static_assert(!std::equality_comparable<T_PackedSequenceT_TensorTensor_T_T>);
// A temporary gives values, so nothing can dangle.
static_assert(std::is_same_v<decltype(example().data()), Tensor>);
static_assert(std::is_same_v<decltype(T_PackedSequenceT_TensorTensor_T_T().get0()), PackedSequence>);
static_assert(std::is_same_v<decltype(T_PackedSequenceT_TensorTensor_T_T().get1().get0()), Tensor>);

template <class T>
concept HasThirdElement = requires(T container) { container.get2(); };
static_assert(!HasThirdElement<T_PackedSequenceT_TensorTensor_T_T> && HasThirdElement<T_TensorTensorTensor_T>);

TEST(PackedSequence, DerivesTheInverseAndWidensItsTables) {
  const PackedSequence sequence(ids({1, 2, 3}), Tensor::of({3}), Tensor::of({2, 0, 1}));
  EXPECT_TRUE(near(sequence.batch_sizes(), ids({3})));
  EXPECT_TRUE(near(sequence.sorted_indices(), ids({2, 0, 1})));
  EXPECT_TRUE(near(sequence.unsorted_indices(), ids({1, 2, 0})));
}

TEST(PackedSequence, RefusesPartsThatDisagree) {
  const Tensor data = ids({1, 2, 3});
  const Tensor counts = ids({2, 1});
  EXPECT_ERROR(PackedSequence({}, counts), InvalidArgument, "data is an undefined");
  EXPECT_ERROR(PackedSequence(data, {}), InvalidArgument, "batch_sizes is an undefined");
  EXPECT_ERROR(PackedSequence(data, Tensor::of({2.F, 1.F})), InvalidArgument, "batch_sizes has dtype kFloat32");
  EXPECT_ERROR(PackedSequence(data, counts.unsqueeze(0)), InvalidArgument, "must be 1-D");
  EXPECT_ERROR(PackedSequence(data, ids({})), InvalidArgument, "batch_sizes is empty");
  EXPECT_ERROR(PackedSequence(data, ids({1, 2})), InvalidArgument, "batch_sizes[1] is 2");
  EXPECT_ERROR(PackedSequence(data, ids({3, 0})), InvalidArgument, "batch_sizes[1] is 0");
  EXPECT_ERROR(PackedSequence(data, ids({2, 2})), InvalidArgument, "each of the 4 tokens");
  EXPECT_ERROR(PackedSequence(data, ids({INT64_MAX, INT64_MAX, 5})), InvalidArgument, "overflows");
  EXPECT_ERROR(PackedSequence(data, counts, ids({0})), InvalidArgument, "counts 2 sequences");
  EXPECT_ERROR(PackedSequence(data, counts, ids({0, 2})), InvalidArgument, "sorted_indices[1] is 2");
  EXPECT_ERROR(PackedSequence(data, counts, ids({1, 1})), InvalidArgument, "once each");
  EXPECT_ERROR(PackedSequence(data, counts, ids({1, 0}), ids({0, 1})), InvalidArgument, "its inverse");
  EXPECT_ERROR(PackedSequence(data, counts, {}, ids({0, 1})), InvalidArgument, "sorted_indices is an undefined");
}

TEST(PackedSequence, IsCheckedAgainAtEachUse) {
  const PackedSequence sequence = example();
  sequence.sorted_indices().span<int64_t>()[0] = 7;
  EXPECT_ERROR(unpack_sequence(sequence), InvalidArgument, "unpack_sequence: sorted_indices[0] is 7");
  sequence.batch_sizes().span<int64_t>()[0] = 9;
  EXPECT_ERROR(pad_packed_sequence(sequence), InvalidArgument, "each of the 10 tokens");
  EXPECT_ERROR(pad_packed_sequence(PackedSequence()), InvalidArgument, "undefined");
}

TEST(PackedSequence, WithDataSharesTheTables) {
  const PackedSequence sequence = example();
  const PackedSequence other = sequence.with_data(Tensor::zeros({3, 5}));
  EXPECT_EQ(other.data().sizes(), Dims(3, 5));
  EXPECT_EQ(other.batch_sizes().const_data_ptr(), sequence.batch_sizes().const_data_ptr());
  EXPECT_ERROR(sequence.with_data(Tensor::zeros({4, 5})), InvalidArgument, "each of the 3 tokens");
}

TEST(PackedSequence, PrintsThroughStreamsAndFmt) {
  const PackedSequence sequence(ids({20, 10, 21}), ids({2, 1}));
  const std::string text = fmt::format("PackedSequence(data={}, batch_sizes={}, {})", sequence.data(),
                                       sequence.batch_sizes(), "sorted_indices=None, unsorted_indices=None");
  EXPECT_EQ(fmt::format("{}", sequence), text);
  const Tensor state = ids({7});
  const T_PackedSequenceT_TensorTensor_T_T result(sequence, {state, state});
  std::ostringstream stream;
  stream << result;
  EXPECT_EQ(stream.str(), fmt::format("({0}, ({1}, {1}))", text, state));
  EXPECT_EQ(fmt::format("{}", result), stream.str());
  EXPECT_EQ(fmt::format("{}", T_PackedSequenceTensor_T(sequence, state)), fmt::format("({}, {})", text, state));
}

TEST(PackedTuples, GiveTheirElementsByReference) {
  using Result = T_PackedSequenceT_TensorTensor_T_T;
  Result result;
  EXPECT_FALSE(result.get0().data().defined());
  EXPECT_EQ(&result.put({example(), {ids({1}), ids({2})}}), &result);
  EXPECT_EQ(&Result::get0(result), &result.get0());
  EXPECT_EQ(&Result::get1(result), &result.get1());
  auto& [output, state] = result;
  state.get1() = ids({3});
  EXPECT_THAT(values_of(output.data()), ElementsAre(20, 10, 21));
  EXPECT_THAT(values_of(result.get1().get0()), ElementsAre(1));
  EXPECT_THAT(values_of(result.get1().get1()), ElementsAre(3));

  const std::tuple<PackedSequence, Tensor> standard = T_PackedSequenceTensor_T(output, ids({4}));
  EXPECT_EQ(std::get<0>(standard).data().const_data_ptr(), output.data().const_data_ptr());
}

}  // namespace
}  // namespace tenon::test
