#include "cpu/resize/slide_layout.hpp"

#include <algorithm>
#include <vector>

namespace tenon::cpu {
namespace {

using resize::Taps;

/// Where kSlide's spans start, and the last one ends, if each output's window is within `open` of them; else nothing.
std::vector<std::int32_t> span_edges(const Taps& taps, int64_t open) {
  std::vector<std::int32_t> edges;
  for (int64_t i = 0; i < taps.outputs() + open; ++i) {
    const Window* window = taps.windows.data() + (i < open ? std::min(i, taps.outputs() - 1) : i - open);
    const std::int32_t edge = std::max(window->first + (i < open ? 0 : window->count), i == 0 ? 0 : edges.back());
    if (i < taps.outputs() && edge > taps.windows.data()[i].first) return {};
    edges.push_back(edge);
  }
  return edges;
}

}  // namespace

/// The shuffles of a load's two pairs and its fifth pixel; then for each span, pair and part, the weights of each open
/// output.
bool try_lay_out_slide(RowFilter& filter, const Taps& taps, bool wide) {
  std::vector<std::int32_t> edges = span_edges(taps, filter.steps = 2);
  if (edges.empty() || filter.clamps) edges = span_edges(taps, filter.steps = 4);
  if (edges.empty() || filter.rounding.lowest != 0 || std::ranges::max(taps.weights) >= 1 << resize::kMostPrecision)
    return false;
  const int64_t channels = filter.channels;
  const int64_t open = filter.steps;
  int64_t pairs = 0;
  for (size_t i = 0; i + 1 < edges.size(); ++i) {
    filter.spans.push_back(
        {static_cast<std::int32_t>(edges[i] * channels), std::max((edges[i + 1] - edges[i] + 1) / 2, 1)});
    pairs += filter.spans.back().pairs;
  }
  filter.reach = edges.back() * channels + kBlockBytes;

  const int64_t lanes = vector_bytes() / 4;
  const int64_t parts = wide ? 2 : 1;
  auto* shuffles = filter.table.reset<std::uint32_t>(3 * lanes + pairs * parts * open);
  for (int64_t lane = 0; lane < 2 * lanes; ++lane)
    shuffles[lane] = pair_shuffle(lane / lanes * 2 * channels + lane % kSumsInABlock, channels);
  for (int64_t lane = 0; lane < lanes; ++lane) shuffles[2 * lanes + lane] = pair_shuffle(12 + lane % kSumsInABlock, 0);
  auto* weights = reinterpret_cast<std::int16_t*>(shuffles + 3 * lanes);
  for (int64_t span = 0; span < std::ssize(filter.spans);
       weights += filter.spans.data()[span++].pairs * parts * open * 2) {
    for (int64_t output = std::max<int64_t>(span + 1 - open, 0); output <= std::min(span, taps.outputs() - 1);
         ++output) {
      const Window window = taps.windows.data()[output];
      const int64_t end = std::min(edges.data()[span + 1], window.first + window.count);
      for (int64_t input = std::max(edges.data()[span], window.first); input < end; ++input) {
        const auto weight = static_cast<std::int32_t>(taps.weights_of(window).data()[input - window.first]);
        const int64_t k = input - edges.data()[span];
        std::int16_t* place = weights + (k / 2 * parts * open + output - (span + 1 - open)) * 2 + k % 2;
        place[0] = static_cast<std::int16_t>(wide ? weight & ((1 << kSlidingLowBits) - 1) : weight);
        if (wide) place[2 * open] = static_cast<std::int16_t>(weight >> kSlidingLowBits);
      }
    }
  }
  for (size_t i = 0; open == 2 && channels == 3 && i < filter.spans.size(); ++i) {
    if (edges[i + 1] - edges[i] == 5) filter.spans[i].pairs = Span::kFivePixels;
  }
  filter.kernel = slide_kernel(wide, filter);
  filter.spans.push_back(filter.spans.back());  // the kernel loads one span ahead
  return true;
}

}  // namespace tenon::cpu
