#include "ops/resize/taps.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace tenon::resize {

namespace {

void trim_zeros(Window& window, const double* weights) {
  while (window.count > 0 && weights[window.weights_at + window.count - 1] == 0) --window.count;
  for (; window.count > 0 && weights[window.weights_at] == 0; --window.count) {
    ++window.first;
    ++window.weights_at;
  }
}

}  // namespace

void Taps::add_anywhere(int64_t first, std::span<const double> tap_weights) {
  Window window{0, static_cast<std::int32_t>(tap_weights.size()), std::ssize(weights)};
  weights.append_range(tap_weights);
  for (; first < 0 && window.count > 1; ++first, --window.count, ++window.weights_at) {
    weights.data()[window.weights_at + 1] += weights.data()[window.weights_at];
  }
  window.first = static_cast<std::int32_t>(std::clamp<int64_t>(first, 0, inputs - 1));
  if (const auto inside = static_cast<std::int32_t>(std::max<int64_t>(inputs - first, 1)); window.count > inside) {
    double* last = weights.data() + window.weights_at + inside - 1;
    *last = std::accumulate(last, last + window.count - inside + 1, 0.0);
    window.count = inside;
  }
  trim_zeros(window, weights.data());
  weights.resize(static_cast<size_t>(window.weights_at + window.count));
  windows.push_back(window);
}

int64_t Taps::widest() const {
  int64_t count = 0;
  for (const Window& window : windows) count = std::max<int64_t>(count, window.count);
  return count;
}

bool Taps::is_identity() const {
  std::int32_t next = 0;
  return outputs() == inputs && std::ranges::all_of(windows, [&](const Window& window) {
           return window.first == next++ && window.count == 1 && weights_of(window)[0] == 1;
         });
}

bool Taps::is_doubling(bool backward) const {
  const int64_t few = backward ? outputs() : inputs;
  if (few < 2 || 2 * few != (backward ? inputs : outputs())) return false;
  Taps doubling{few, {}, {}};
  for (int64_t i = 0; i < few; ++i) {
    doubling.add_output(i - 1, std::array{0.25, 0.75});
    doubling.add_output(i, std::array{0.75, 0.25});
  }
  if (backward) doubling = transposed(doubling);
  return std::ranges::equal(windows, doubling.windows, [&](const Window& own, const Window& other) {
    return own.first == other.first && std::ranges::equal(weights_of(own), doubling.weights_of(other));
  });
}

bool Taps::is_halving() const {
  return std::ranges::all_of(windows, [&](const Window& window) {
    return window.first == windows[0].first + 2 * (&window - windows.data()) &&
           std::ranges::equal(weights_of(window), std::array{0.5, 0.5});
  });
}

Taps identity_taps(int64_t size) {
  Taps taps{size, {}, {}};
  for (int64_t i = 0; i < size; ++i) taps.add_copy(i);
  return taps;
}

Taps transposed(const Taps& taps) {
  Taps result{taps.outputs(), std::vector<Window>(static_cast<size_t>(taps.inputs)), {}};
  const auto for_each_tap = [&](auto visit) {
    for (std::int32_t output = 0; const Window& window : taps.windows) {
      for (Window* reader = result.windows.data() + window.first; const double weight : taps.weights_of(window)) {
        if (weight != 0) visit(*reader, output, weight);
        ++reader;
      }
      ++output;
    }
  };
  for_each_tap([](Window& window, std::int32_t output, double /*weight*/) {
    if (window.count == 0) window.first = output;
    window.count = output - window.first + 1;
  });
  for (Window previous{}; Window& window : result.windows) {
    if (window.count == 0) window.first = previous.first;  // so that windows keep moving forward
    window.weights_at = previous.weights_at + previous.count;
    previous = window;
  }
  result.weights.resize(static_cast<size_t>(result.windows.back().weights_at + result.windows.back().count));
  for_each_tap([&](const Window& window, std::int32_t output, double weight) {
    result.weights[static_cast<size_t>(window.weights_at + output - window.first)] = weight;
  });
  return result;
}

Taps repeated(const Taps& taps, int64_t count) {
  Taps result{taps.inputs * count, {}, {}, taps.precision};
  for (int64_t copy = 0; copy < count; ++copy) {
    for (const auto& [first, size, weights_at] : taps.windows) {
      result.windows.push_back(
          {static_cast<std::int32_t>(first + copy * taps.inputs), size, weights_at + std::ssize(result.weights)});
    }
    result.weights.insert(result.weights.end(), taps.weights.begin(), taps.weights.end());
  }
  return result;
}

Taps cropped(const Taps& taps, int64_t begin, int64_t count) {
  const auto kept = std::span(taps.windows).subspan(static_cast<size_t>(begin), static_cast<size_t>(count));
  const auto weights = taps.weights.begin();
  Taps result{taps.inputs,
              {kept.begin(), kept.end()},
              {weights + kept.front().weights_at, weights + kept.back().weights_at + kept.back().count},
              taps.precision};
  for (Window& window : result.windows) window.weights_at -= kept.front().weights_at;
  return result;
}

int int16_precision(const Taps& taps, int most) {
  int precision = most;
  double limit = std::ldexp(std::numeric_limits<std::int16_t>::max() + 0.5, -most);
  for (const Window& window : taps.windows) {
    for (const double weight : taps.weights_of(window)) {
      for (; weight >= limit; --precision) limit *= 2;
    }
  }
  return precision;
}

Taps to_fixed_point(Taps taps, int precision) {
  const double unit = std::ldexp(1.0, taps.precision = precision);
  for (double& weight : taps.weights) weight = static_cast<std::int32_t>(weight * unit + std::copysign(0.5, weight));
  for (Window& window : taps.windows) trim_zeros(window, taps.weights.data());
  return taps;
}

}  // namespace tenon::resize
