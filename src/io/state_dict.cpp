#include "tenon/io/state_dict.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "core/fail.hpp"
#include "core/math.hpp"

namespace tenon {
namespace {

constexpr size_t kSuggestions = 3;
// Only the end of a name is compared, which bounds the time for each.
constexpr size_t kComparedLetters = 96;

std::string_view tail(std::string_view name) {
  return name.substr(name.size() - std::min(name.size(), kComparedLetters));
}

/// The edit distance; but 0 where one only lacks a prefix of the other, such as "model.", which is the usual mistake.
size_t distance(std::string_view a, std::string_view b) {
  if (!a.empty() && !b.empty() && (a.ends_with(b) || b.ends_with(a))) return 0;
  std::array<size_t, kComparedLetters + 1> row{};
  std::ranges::iota(row, 0UZ);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j] ? 0 : 1);
      diagonal = std::exchange(row[j + 1], std::min({replaced, row[j] + 1, row[j + 1] + 1}));
    }
  }
  return row[b.size()];
}

std::string similar_names(const StateDict& tensors, std::string_view wanted) {
  std::vector<std::pair<size_t, std::string_view>> ranked;
  ranked.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) ranked.emplace_back(distance(tail(name), tail(wanted)), name);
  const auto last = ranked.begin() + static_cast<std::ptrdiff_t>(std::min(kSuggestions, ranked.size()));
  std::partial_sort(ranked.begin(), last, ranked.end());
  std::string names;
  for (auto it = ranked.begin(); it != last; ++it) names += (names.empty() ? "" : ", ") + detail::quote(it->second);
  return names;
}

}  // namespace

const Tensor& at(const StateDict& tensors, std::string_view name) {
  if (const auto found = tensors.find(name); found != tensors.end()) return found->second;
  if (tensors.empty()) fail<OutOfRange>("at", "no tensor is named {}; the StateDict is empty", detail::quote(name));
  fail<OutOfRange>("at", "no tensor is named {}; the most similar of {} names: {}", detail::quote(name), tensors.size(),
                   similar_names(tensors, name));
}

}  // namespace tenon
