#include "tenon/io/state_dict.hpp"

#include "support/tensors.hpp"

namespace tenon::test {
namespace {

StateDict model() {
  const Tensor one = Tensor::of({1.0F});
  return {{"bias", one}, {"encoder.lstm.weight_hh_l0", one}, {"fc.weight", Tensor::of({2.0F})}, {"head", one}};
}

TEST(At, RefersIntoAnLvalueAndCopiesFromATemporary) {
  const StateDict tensors = model();
  EXPECT_EQ(&at(tensors, "fc.weight"), &tensors.at("fc.weight"));
  static_assert(std::is_same_v<decltype(at(model(), "")), Tensor>);
  EXPECT_EQ(at(model(), "fc.weight").at<float>(0), 2);
}

TEST(At, SuggestsTheNearestNameFirst) {
  EXPECT_ERROR(at(model(), "fc.wieght"), OutOfRange, R"("fc.wieght"; the most similar of 4 names: "fc.weight", )");
  EXPECT_ERROR(at(model(), "weight_hh_l0"), OutOfRange, R"(names: "encoder.lstm.weight_hh_l0", )");
  EXPECT_ERROR(at(model(), "module.model.head"), OutOfRange, R"(names: "head", )");
}

TEST(At, CopesWithNoNamesAndWithOddOnes) {
  EXPECT_ERROR(at(StateDict(), "a\n"), OutOfRange, R"("a\x0a"; the StateDict is empty)");
  const StateDict tensors = {{std::string(100'000, 'a'), {}}, {"", {}}};
  EXPECT_ERROR(at(tensors, std::string(100'000, 'b')), OutOfRange, "of 2 names");
}

}  // namespace
}  // namespace tenon::test
