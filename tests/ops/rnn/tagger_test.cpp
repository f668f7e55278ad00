#include "support/tensors.hpp"
#include "tenon/tenon.hpp"

namespace tenon::test {
namespace {

// PyTorch trained this model and gave these scores: see bench/peers/tagger.py.
TEST(Tagger, GivesPyTorchsScores) {
  const StateDict file = load_safetensors(TENON_TEST_DATA "/tagger.safetensors");
  const PackedSequence ids = pack_sequence({at(file, "sentence.0"), at(file, "sentence.1"), at(file, "sentence.2")});
  const PackedSequence words = ids.with_data(embedding(at(file, "embedding.weight"), ids.data()));
  const auto [features, state] = LSTM(file, {.prefix = "lstm."}).forward_with_packed_input(words);
  const auto scores = unpack_sequence(features.with_data(Linear(file, "head.").forward(features.data())));
  ASSERT_EQ(scores.size(), 3);
  for (size_t i = 0; i < scores.size(); ++i)
    EXPECT_TRUE(near(scores[i], at(file, "scores." + std::to_string(i)), 1e-5));
}

}  // namespace
}  // namespace tenon::test
