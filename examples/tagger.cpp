// Tags sentences with a model from PyTorch: an embedding, a bidirectional LSTM and a linear layer.
//
// usage: example_tagger model.safetensors [sentence...]
//
// The file holds the state_dict of a module with the members `embedding`, `lstm` and `head`. Its metadata lists the
// `words` and the `tags`, apart by spaces; word 0 stands for any unknown one. tests/data/tagger.safetensors is one.
#include <algorithm>
#include <iostream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include "tenon/fmt.hpp"
#include "tenon/tenon.hpp"

namespace {

using Words = std::vector<std::string>;

Words split(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

tenon::Tensor ids_of(const Words& sentence, const Words& vocabulary) {
  tenon::Tensor ids = tenon::Tensor::empty(sentence.size(), tenon::DType::kInt64);
  std::ranges::transform(sentence, ids.span<std::int64_t>().begin(), [&](const std::string& word) {
    const auto found = std::ranges::find(vocabulary, word);
    return found == vocabulary.end() ? 0 : found - vocabulary.begin();
  });
  return ids;
}

class Tagger {
 public:
  explicit Tagger(const tenon::StateDict& weights)
      : table_(tenon::at(weights, "embedding.weight").to(tenon::DType::kFloat32)),
        lstm_(weights, {.prefix = "lstm."}),
        head_(weights, "head.") {}

  /// For each sentence, (words, tags). The batch stays packed throughout, so no work goes into padding.
  std::vector<tenon::Tensor> scores(const std::vector<tenon::Tensor>& sentences) const {
    const tenon::PackedSequence ids = tenon::pack_sequence(sentences);
    const auto [features, state] = lstm_.forward_with_packed_input(ids.with_data(tenon::embedding(table_, ids.data())));
    return tenon::unpack_sequence(features.with_data(head_.forward(features.data())));
  }

 private:
  tenon::Tensor table_;
  tenon::LSTM lstm_;
  tenon::Linear head_;
};

void tag(const std::string& path, const std::vector<std::string>& sentences) {
  tenon::SafetensorsInfo info;
  const Tagger tagger(tenon::load_safetensors(path, &info));
  const Words vocabulary = split(info.metadata["words"]);
  const Words tags = split(info.metadata["tags"]);

  std::vector<tenon::Tensor> ids;
  ids.reserve(sentences.size());
  for (const std::string& sentence : sentences) ids.push_back(ids_of(split(sentence), vocabulary));
  const std::vector<tenon::Tensor> scores = tagger.scores(ids);
  if (scores[0].size(1) != std::ssize(tags)) throw tenon::FileError("the metadata must name a tag for each score");

  for (std::size_t index = 0; index < sentences.size(); ++index) {
    std::span<const float> rest = scores[index].span<const float>();
    for (const std::string& word : split(sentences[index])) {
      const std::span<const float> row = rest.first(tags.size());
      rest = rest.subspan(tags.size());
      const auto best = static_cast<std::size_t>(std::ranges::max_element(row) - row.begin());
      fmt::print("{:<10} {:<5} {:9.5f}\n", word, tags[best], fmt::join(row, " "));
    }
    fmt::print("\n");
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) {
    std::cerr << "usage: example_tagger model.safetensors [sentence...]\n";
    return 2;
  }
  std::vector<std::string> sentences(argv + 2, argv + argc);
  if (sentences.empty()) sentences = {"the ducks watch a small fish", "dogs fish", "a watch ducks under the old boat"};
  tag(argv[1], sentences);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
