// Chooses how to filter along a row, and lays the taps out for that kernel.
#include "cpu/resize/row_filter.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

namespace tenon::cpu {
namespace {

using resize::Taps;

constexpr std::uint32_t kZeroUpperBytes = 0x80008000;  // of two 16-bit lanes, in a byte shuffle
constexpr int64_t kSumsInABlock = 4;

/// One element of the result: the element that its first tap reads, and its window.
struct Output {
  std::int32_t source;
  std::int32_t pixel;
};

std::vector<Output> outputs_of(const Taps& taps, int64_t channels) {
  std::vector<Output> outputs(static_cast<size_t>(taps.outputs() * channels));
  auto output = outputs.begin();
  for (std::int32_t pixel = 0; const Window& window : taps.windows) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      *output++ = {static_cast<std::int32_t>(window.first * channels + channel), pixel};
    }
    ++pixel;
  }
  return outputs;
}

std::span<const Output> group_at(std::span<const Output> outputs, int64_t group, int64_t index) {
  const auto rest = outputs.subspan(static_cast<size_t>(group * index));
  return rest.first(std::min(rest.size(), static_cast<size_t>(group)));
}

int64_t group_count(std::span<const Output> outputs, int64_t group) { return ceil_div(std::ssize(outputs), group); }

std::int32_t lowest_source(std::span<const Output> group) {
  return std::ranges::min(group, {}, &Output::source).source;
}

/// The most adjacent elements that the first taps of one group span; it stops once that passes `enough`.
int64_t widest_group(std::span<const Output> outputs, int64_t group, int64_t enough) {
  int64_t widest = 0;
  for (int64_t i = 0, count = group_count(outputs, group); i < count && widest <= enough; ++i) {
    const auto members = group_at(outputs, group, i);
    widest =
        std::max<int64_t>(widest, std::ranges::max(members, {}, &Output::source).source - lowest_source(members) + 1);
  }
  return widest;
}

int64_t largest_group(std::span<const Output> outputs, int64_t lanes) {
  int64_t group = lanes;
  while (widest_group(outputs, group, lanes) > lanes) --group;
  return group;
}

std::span<const double> weights_of(const Taps& taps, const Output& output) {
  return taps.weights_of(taps.windows[static_cast<size_t>(output.pixel)]);
}

int64_t last_offset(const RowFilter& filter) { return std::ranges::max(filter.offsets); }

/// Deals the outputs to blocks, `group` to each. A vector's part of the table is `vectors` vectors long;
/// `fill(block, outputs, lowest)` writes one block's column of those, given the element at which its load starts.
template <class Fill>
void lay_out_blocks(RowFilter& filter, std::span<const Output> outputs, int64_t group, int64_t source_size,
                    int64_t vectors, const Fill& fill) {
  const int64_t width = vector_bytes();
  const int64_t blocks = width / kBlockBytes;
  const int64_t groups = group_count(outputs, group);
  filter.offsets.resize(static_cast<size_t>(round_up(groups, blocks)));
  auto* table = filter.table.reset<std::uint8_t>(std::ssize(filter.offsets) * vectors * kBlockBytes);
  for (int64_t i = 0, block = 0; i < groups; ++i) {
    const auto members = group_at(outputs, group, i);
    const std::int32_t lowest = lowest_source(members);
    filter.offsets[static_cast<size_t>(i)] = static_cast<std::int32_t>(lowest * source_size);
    fill(table + block * kBlockBytes, members, lowest);
    if (++block == blocks) table += std::exchange(block, 0) * kBlockBytes * vectors;
  }
  filter.table_pitch = vectors * width;
  const int64_t overhang = kBlockBytes - filter.group_bytes;
  filter.safe_vectors =
      std::clamp<int64_t>((filter.writable - overhang) / (blocks * filter.group_bytes), 0, ceil_div(groups, blocks));
  filter.reach = last_offset(filter) + std::max<int64_t>(filter.steps - 1, 0) * filter.step_bytes + kBlockBytes;
}

/// For each vector: the shuffle.
void lay_out_copy(RowFilter& filter, const Taps& taps) {
  const std::vector<Output> outputs = outputs_of(taps, filter.channels);
  filter.group_bytes = largest_group(outputs, kBlockBytes);
  lay_out_blocks(filter, outputs, filter.group_bytes, 1, 1, [](std::uint8_t* lane, auto members, std::int32_t lowest) {
    for (const Output& output : members) *lane++ = static_cast<std::uint8_t>(output.source - lowest);
  });
}

/// For each vector: the shuffle, then the weights of each step.
template <class T>
void lay_out_float_shuffle(RowFilter& filter, const Taps& taps) {
  constexpr int64_t kSize = sizeof(T);
  const int64_t lanes = vector_bytes() / kSize;
  const std::vector<Output> outputs = outputs_of(taps, filter.channels);
  const int64_t group = largest_group(outputs, kBlockBytes / kSize);
  filter.group_bytes = group * kSize;
  filter.steps = std::max<int64_t>(taps.widest(), 1);
  filter.step_bytes = filter.channels * kSize;
  const int64_t room = kBlockBytes / kSize - filter.channels;
  filter.two_steps_a_load = filter.steps > 1 && widest_group(outputs, group, room) <= room;
  lay_out_blocks(filter, outputs, group, kSize, 1 + filter.steps,
                 [&](std::uint8_t* lane, auto members, std::int32_t lowest) {
                   for (const Output& output : members) {
                     std::iota(lane, lane + kSize, static_cast<std::uint8_t>((output.source - lowest) * kSize));
                     for (T* step = reinterpret_cast<T*>(lane); const double weight : weights_of(taps, output))
                       *(step += lanes) = static_cast<T>(weight);
                     lane += kSize;
                   }
                 });
}

/// For each vector of outputs and each step: one vector of weights for each lane of a block. Block b of vector j
/// belongs to the output in lane j of block b.
template <class T>
void lay_out_dots(RowFilter& filter, const Taps& taps) {
  constexpr int64_t kSide = kBlockBytes / sizeof(T);
  const int64_t lanes = vector_bytes() / int64_t{sizeof(T)};
  filter.steps = ceil_div(std::max<int64_t>(taps.widest(), 1), kSide);
  filter.offsets.resize(static_cast<size_t>(round_up(taps.outputs(), lanes)));
  T* table = filter.table.reset<T>(std::ssize(filter.offsets) * filter.steps * kSide);
  for (int64_t i = 0; const Window& window : taps.windows) {
    filter.offsets[static_cast<size_t>(i)] = window.first;
    const int64_t lane = i % lanes;
    T* block = table + (i - lane) * filter.steps * kSide + lane % kSide * lanes + lane / kSide * kSide;
    for (int64_t k = 0; const double weight : taps.weights_of(window)) {
      block[k / kSide * kSide * lanes + k % kSide] = static_cast<T>(weight);
      ++k;
    }
    ++i;
  }
  filter.reach = last_offset(filter) * int64_t{sizeof(T)} + filter.steps * kBlockBytes;
}

/// A block makes four sums, each of two taps. They go to four outputs where one load holds all their taps; where the
/// outputs lie further apart, to fewer outputs with more taps each.
int64_t choose_fixed_group(RowFilter& filter, std::span<const Output> outputs, int64_t widest) {
  constexpr std::array<std::array<int64_t, 2>, 5> kGroupAndSpread = {{{4, 1}, {3, 1}, {2, 2}, {2, 1}, {1, 4}}};
  int64_t best = 0;
  for (const auto [group, spread] : kGroupAndSpread) {
    const int64_t steps = ceil_div(std::max<int64_t>(widest, 1), 2 * spread);
    const bool cheaper = best == 0 || (steps + 1) * best < (filter.steps + 1) * group;
    const int64_t room = kBlockBytes - (2 * spread - 1) * filter.channels;
    const int64_t span = cheaper ? widest_group(outputs, group, room) : kBlockBytes;
    if (span > room) continue;
    best = group;
    filter.spread = spread;
    filter.steps = steps;
    filter.two_steps_a_load = steps > 1 && span + 2 * spread * filter.channels <= room;
  }
  return best;
}

/// For each vector: the shuffles of a load's two steps, then each step's weights, in one part or two.
void lay_out_fixed_shuffle(RowFilter& filter, const Taps& taps, bool wide) {
  const std::vector<Output> outputs = outputs_of(taps, filter.channels);
  const int64_t group = choose_fixed_group(filter, outputs, taps.widest());
  const int64_t lanes = vector_bytes() / 4;
  const int64_t parts = wide ? 2 : 1;
  const int64_t channels = filter.channels;
  const int64_t spread = filter.spread;
  const int64_t shuffles = filter.two_steps_a_load ? 2 : 1;
  const int64_t step_bytes = filter.step_bytes = 2 * spread * channels;
  filter.group_bytes = group * 4;

  // With every window at 0, a pair is two adjacent taps wherever the window starts.
  Taps from_zero = taps;
  for (Window& window : from_zero.windows) window.first = 0;
  const PackedTaps packed(from_zero, Arithmetic::kFixed, wide);
  const auto fill = [&](std::uint8_t* block, std::span<const Output> members, std::int32_t lowest) {
    for (int64_t share = 0; share < spread; ++share) {
      for (auto* column = reinterpret_cast<std::uint32_t*>(block) + share * group; const Output& output : members) {
        std::uint32_t* lane = column++;
        for (int64_t step = 0; step < shuffles; ++step, lane += lanes) {
          const int64_t byte = output.source - lowest + 2 * share * channels + step * step_bytes;
          *lane = static_cast<std::uint32_t>(byte | (byte + channels) << 16U) | kZeroUpperBytes;
        }
        const Window window = packed.windows[static_cast<size_t>(output.pixel)];
        const auto* pairs = packed.weights.as<std::uint32_t>() + window.weights_at;
        for (int64_t pair = share; pair < window.count; pair += spread, lane += parts * lanes) {
          lane[0] = pairs[pair * parts];
          if (wide) lane[lanes] = pairs[pair * parts + 1];
        }
      }
    }
  };
  lay_out_blocks(filter, outputs, group, 1, shuffles + filter.steps * parts, fill);
}

template <class T>
void lay_out_float(RowFilter& filter, RowMethod method, const Taps& taps) {
  if (method == RowMethod::kShuffle) lay_out_float_shuffle<T>(filter, taps);
  if (method == RowMethod::kDots) lay_out_dots<T>(filter, taps);
}

RowChoice choose_float_method(const resize::AxisTable& width, double channels, double size) {
  const double lanes = static_cast<double>(vector_bytes()) / size;
  const auto taps = static_cast<double>(width.widest);
  RowChoice best{RowMethod::kPixels, std::ceil(channels / lanes) * (0.7 * taps + 1.5)};
  const auto consider = [&](RowMethod method, double cycles) {
    if (cycles < best.cycles) best = {method, cycles};
  };
  const double side = kBlockBytes / size;
  if (channels < side) {
    const double group =
        width.step <= 1 ? side : std::max(1.0, std::floor((side / channels - 1) / width.step) + 1) * channels;
    consider(RowMethod::kShuffle, channels / group * (0.55 * taps + (group < side ? 0.7 : 0.3)));
  }
  if (channels == 1) {
    const auto outputs = static_cast<double>(width.taps.inputs) / width.step;
    const double idle_lanes = std::ceil(outputs / lanes - 1e-6) * lanes / outputs;
    consider(RowMethod::kDots, (0.75 * std::ceil(taps / side) + 0.5) * idle_lanes);
    consider(RowMethod::kLongDots, 0.7 * std::ceil(taps / lanes) + 3.5);
  }
  return best;
}

}  // namespace

RowChoice choose_row_method(const resize::AxisTable& width, Arithmetic arithmetic, int64_t channels, DType dtype) {
  const auto bytes = static_cast<double>(channels * element_size(dtype));
  const double vectors = bytes / static_cast<double>(vector_bytes());
  if (width.identity) return {RowMethod::kUnchanged, vectors};
  if (arithmetic == Arithmetic::kCopy) {
    return {bytes < kBlockBytes ? RowMethod::kShuffle : RowMethod::kPixels,
            2 * vectors * std::clamp(width.step, 1.0, 8.0)};
  }
  if (arithmetic == Arithmetic::kFixed) {
    return {channels <= kSumsInABlock ? RowMethod::kShuffle : RowMethod::kPixels,
            3 * vectors * static_cast<double>(width.widest + 2)};
  }
  return choose_float_method(width, static_cast<double>(channels), static_cast<double>(element_size(dtype)));
}

RowFilter make_row_filter(RowMethod method, const Taps& taps, Rounding rounding, Arithmetic arithmetic,
                          int64_t channels, DType dtype, int64_t padding) {
  const bool copies = arithmetic == Arithmetic::kCopy;
  const bool fixed = arithmetic == Arithmetic::kFixed;
  RowFilter filter;
  filter.channels = copies ? channels * element_size(dtype) : channels;
  filter.length = taps.outputs() * channels * (fixed ? 4 : element_size(dtype));
  filter.writable = filter.length + padding;
  filter.reach = taps.inputs * channels * element_size(dtype);
  filter.rounding = rounding;

  const bool wide = fixed && has_wide_weights(taps);
  if (method == RowMethod::kUnchanged) {
    filter.kernel = fixed ? fixed_row_kernel(method, wide, filter) : copy_row_kernel(method);
    return filter;
  }
  if (method == RowMethod::kPixels || method == RowMethod::kLongDots) {
    filter.taps = PackedTaps(taps, arithmetic, wide);
    if (!copies) filter.reach += vector_bytes() + (fixed ? channels : 0);
  } else if (copies) {
    lay_out_copy(filter, taps);
  } else if (fixed) {
    lay_out_fixed_shuffle(filter, taps, wide);
  } else if (arithmetic == Arithmetic::kFloat32) {
    lay_out_float<float>(filter, method, taps);
  } else {
    lay_out_float<double>(filter, method, taps);
  }
  filter.kernel = copies  ? copy_row_kernel(method)
                  : fixed ? fixed_row_kernel(method, wide, filter)
                          : float_row_kernel(method, arithmetic, filter);
  return filter;
}

}  // namespace tenon::cpu
