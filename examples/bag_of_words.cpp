// Turns sentences of different lengths into one vector each, and finds the word that gave each topic its score.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <sstream>
#include <string>
#include <vector>

#include "tenon/fmt.hpp"
#include "tenon/ops/embedding.hpp"

namespace {

constexpr std::array kTopics = {"animals", "food", "weather"};
constexpr std::array<std::string_view, 7> kWords = {"<unknown>", "cat", "fish", "soup", "hot", "rain", "cold"};
// A row for each word, and a column for each topic.
constexpr std::array kTable = {0.0F, 0.0F, 0.0F, 1.0F, 0.0F, 0.0F, 0.7F, 0.6F, 0.0F, 0.0F, 1.0F,
                               0.1F, 0.0F, 0.4F, 0.6F, 0.0F, 0.0F, 1.0F, 0.0F, 0.2F, 0.8F};
constexpr std::int64_t kUnknown = 0;

std::int64_t row_of(std::string_view word) {
  const auto* found = std::ranges::find(kWords, word);
  return found == kWords.end() ? kUnknown : found - kWords.begin();
}

}  // namespace

int main() try {
  const std::array sentences = {"the cat ate the fish", "hot soup in the cold rain", "nothing known here"};
  std::vector<std::int64_t> rows;
  std::vector<std::int64_t> starts;
  for (const char* sentence : sentences) {
    starts.push_back(std::ssize(rows));
    std::istringstream words(sentence);
    for (std::string word; words >> word;) rows.push_back(row_of(word));
  }

  // No copies: these are views of the arrays above.
  const auto table = tenon::Tensor::from_blob(kTable.data(), {kWords.size(), kTopics.size()});
  const auto indices = tenon::Tensor::from_blob(rows.data(), rows.size());
  const auto offsets = tenon::Tensor::from_blob(starts.data(), starts.size());
  const auto [output, offset2bag, bag_size, max_indices] =
      tenon::embedding_bag(table, indices, offsets, tenon::kMax, {.padding_idx = kUnknown});

  fmt::print("Each word's sentence: {}\n", offset2bag.span<const std::int64_t>());
  for (std::size_t bag = 0; bag < sentences.size(); ++bag) {
    fmt::print("\n\"{}\" has {} known words\n", sentences.at(bag), bag_size.at<std::int64_t>(bag));
    for (std::size_t topic = 0; topic < kTopics.size(); ++topic) {
      const auto score = output.at<float>({bag, topic});
      const auto winner = static_cast<std::size_t>(max_indices.at<std::int64_t>({bag, topic}));
      if (score > 0) fmt::print("  {:8}{:.1f}, from \"{}\"\n", kTopics.at(topic), score, kWords.at(winner));
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
