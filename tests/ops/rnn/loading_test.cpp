#include "ops/rnn/layers.hpp"
#include "tenon/fmt.hpp"

namespace tenon::test {
namespace {

StateDict example(const LayerSizes& sizes) {
  Random random(1);
  return random_parameters(random, sizes);
}

StateDict renamed(const StateDict& parameters, const std::string& prefix, size_t dropped_letters = 0) {
  StateDict result;
  for (const auto& [name, tensor] : parameters) result[prefix + name.substr(0, name.size() - dropped_letters)] = tensor;
  return result;
}

TEST(Loading, ReadsTheSizesAndPrintsLikePyTorch) {
  const LSTM lstm(example({true, 10, 20, 5, 11, 2, false}), {.batch_first = true});
  EXPECT_EQ(Dims(lstm.input_size(), lstm.hidden_size(), lstm.proj_size(), lstm.num_layers()), Dims(10, 20, 5, 11));
  EXPECT_TRUE(lstm.bidirectional() && lstm.batch_first() && !lstm.bias());
  EXPECT_EQ(lstm.device(), kCPU);
  EXPECT_EQ(fmt::format("{}", lstm),
            "LSTM(10, 20, proj_size=5, num_layers=11, bias=False, batch_first=True, bidirectional=True)");
  EXPECT_EQ(testing::PrintToString(GRU(example({false, 3, 4}))), "GRU(3, 4)");
}

TEST(Loading, ConvertsAndCopiesTheParameters) {
  Random random(2);
  const LayerSizes sizes{.input = 3, .hidden = 9};
  const Tensor input = random_tensor(random, {4, 3});
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kBFloat16}) {
    StateDict parameters = example(sizes);
    for (auto& entry : parameters) entry.second = scrambled(random, entry.second.to(dtype));
    const Result expected = reference::recurrent(sizes, parameters, input);
    const AnyLayer layer(sizes, parameters);
    for (const auto& entry : parameters) entry.second.copy_(Tensor::zeros({}));
    EXPECT_TRUE(near(layer.forward(input), expected, 1e-6)) << dtype;
  }
}

TEST(Loading, ACellIsOneLayerThatRefusesRankTwo) {
  const StateDict parameters = example({.input = 2, .hidden = 3});
  const LSTM cell(renamed(parameters, "cell.", 3), {.prefix = "cell."});
  EXPECT_EQ(fmt::format("{}", cell), "LSTMCell(2, 3)");
  const Tensor input = tensor_of({2, 1, 2}, {1, 2, 3, 4});
  EXPECT_TRUE(near(cell.forward(input).get0(), LSTM(parameters).forward(input).get0()));
  EXPECT_ERROR(cell.forward(input.select(1, 0)), InvalidArgument, "call step_out");
}

TEST(Loading, ListsThePrefixesThatWouldMatch) {
  StateDict model = renamed(example({}), "encoder.lstm.");
  model.merge(renamed(example({}), "de\ncoder.", 3));
  EXPECT_ERROR(LSTM(model, {.prefix = "lstm."}), InvalidArgument,
               R"("lstm.weight_ih_l0" is missing; these prefixes have one: "de\x0acoder.", "encoder.lstm.")");
  EXPECT_ERROR(GRU(StateDict()), InvalidArgument, "no other prefix has one");
  EXPECT_EQ(LSTM(model, {.prefix = "encoder.lstm."}).num_layers(), 1);
}

TEST(Loading, NamesAnyParameterThatIsMissingOrMisshapen) {
  const StateDict whole = example({true, 2, 5, 3, 2, 2});
  for (const auto& entry : whole) {
    const std::string quoted = '"' + entry.first + '"';
    StateDict parameters = whole;
    parameters.erase(entry.first);
    EXPECT_ERROR(LSTM(parameters), InvalidArgument, quoted + " is missing");
    parameters[entry.first] = entry.second.unsqueeze(0);
    EXPECT_ERROR(LSTM(parameters), InvalidArgument, quoted + " has sizes");
    parameters[entry.first] = entry.second.to(DType::kInt8);
    EXPECT_ERROR(LSTM(parameters), InvalidArgument, quoted + " has dtype kInt8");
  }
}

TEST(Loading, RefusesGapsAndTheOtherCellsWeights) {
  StateDict parameters = example({.input = 2, .hidden = 3});
  EXPECT_ERROR(GRU(parameters), InvalidArgument, "3 gates of 3 hidden units need 9 rows");
  EXPECT_ERROR(GRU(example({.hidden = 3, .projection = 2})), InvalidArgument, "only an LSTM");
  EXPECT_ERROR(LSTM(example({.input = 0})), InvalidArgument, "has no elements");
  parameters["weight_hh_l2000000000"] = Tensor::zeros(1);
  EXPECT_ERROR(LSTM(parameters), InvalidArgument, R"("weight_ih_l1" is missing)");
  EXPECT_ERROR(LSTM(example({}), {.device = {DeviceType::kCUDA, 1000}}), DeviceError, "LSTM");
}

TEST(Loading, ALayerRefusesInputAndStatesThatDoNotFit) {
  const LSTM lstm(example({.input = 2, .hidden = 3}));
  const Tensor input = Tensor::zeros({4, 5, 2});
  const Tensor state = Tensor::zeros({1, 5, 3});
  EXPECT_ERROR(lstm.forward({}), InvalidArgument, "LSTM::forward: input is an undefined");
  EXPECT_ERROR(lstm.forward(input.to(DType::kFloat64)), InvalidArgument, "input has dtype kFloat64");
  EXPECT_ERROR(lstm.forward(state), InvalidArgument, "with 2 features");
  EXPECT_ERROR(lstm.forward(input.unsqueeze(0)), InvalidArgument, "must be (steps, batch, features)");
  EXPECT_ERROR(lstm.forward(input.slice(0, 0, 0)), InvalidArgument, "at least one step");
  EXPECT_ERROR(lstm.forward(input, {state, {}}), InvalidArgument, "c is an undefined");
  EXPECT_ERROR(lstm.forward(input, {state, input}), InvalidArgument, "c has sizes [4, 5, 2]");
  EXPECT_ERROR(lstm.forward(input.select(1, 0), {state, state}), InvalidArgument, "need [1, 3]");
  EXPECT_ERROR(lstm.forward_with_packed_input({}), InvalidArgument, "undefined");
  EXPECT_ERROR(lstm.forward_with_packed_input(pack_sequence({input})), InvalidArgument, "must be (tokens, features)");
}

}  // namespace
}  // namespace tenon::test
