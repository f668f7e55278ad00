#include "ops/resize/taps.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace tenon::resize {

void Taps::add_output(int64_t first, std::span<const double> tap_weights) {
  const size_t start = weights.size();
  int64_t lowest = std::clamp<int64_t>(first, 0, inputs - 1);
  for (int64_t input = first; const double weight : tap_weights) {
    if (input != first && (input <= 0 || input >= inputs)) {
      weights.back() += weight;
    } else {
      weights.push_back(weight);
    }
    ++input;
  }
  while (weights.size() > start && weights.back() == 0) weights.pop_back();
  const auto own = weights.begin() + static_cast<std::ptrdiff_t>(start);
  const auto nonzero = std::find_if(own, weights.end(), [](double weight) { return weight != 0; });
  lowest += nonzero - own;
  weights.erase(own, nonzero);
  windows.push_back({static_cast<std::int32_t>(lowest), static_cast<std::int32_t>(weights.size() - start),
                     static_cast<int64_t>(start)});
}

void Taps::add_copy(int64_t input) { add_output(input, std::array{1.0}); }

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
  for (Window previous{}; Window & window : result.windows) {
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

Taps cropped(const Taps& taps, int64_t begin, int64_t count) {
  Taps result{taps.inputs, {}, {}, taps.precision};
  for (const Window& window : std::span(taps.windows).subspan(static_cast<size_t>(begin), static_cast<size_t>(count))) {
    result.add_output(window.first, taps.weights_of(window));
  }
  return result;
}

int int16_precision(const Taps& taps, int most) {
  const double largest = taps.weights.empty() ? 0 : std::ranges::max(taps.weights);
  int precision = most;
  while (std::round(std::ldexp(largest, precision)) > std::numeric_limits<std::int16_t>::max()) --precision;
  return precision;
}

Taps to_fixed_point(const Taps& taps, int precision) {
  const double unit = std::ldexp(1.0, precision);
  Taps result{taps.inputs, {}, {}, precision};
  std::vector<double> rounded;
  for (const Window& window : taps.windows) {
    rounded.clear();
    for (const double weight : taps.weights_of(window)) {
      rounded.push_back(static_cast<std::int32_t>(weight * unit + std::copysign(0.5, weight)));
    }
    result.add_output(window.first, rounded);
  }
  return result;
}

}  // namespace tenon::resize
