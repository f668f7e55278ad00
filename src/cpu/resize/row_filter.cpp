// Lays the taps out for a row kernel.
#include "cpu/resize/row_filter.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <utility>

#include "cpu/resize/slide_layout.hpp"

namespace tenon::cpu {
namespace {

using resize::Taps;

/// The weight of a step that only pads a window. Its product is -0, which changes no sum, not even a zero's sign.
template <class T>
constexpr T kNoWeight = -T{0};

template <class T>
using LaneBits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

/// The bytes of a shuffle that give a lane this element of a block; or 0, if it has no weight.
template <class T>
LaneBits<T> shuffle_for(int64_t element, T weight) {
  const std::uint64_t places =
      0x0706050403020100 + static_cast<std::uint64_t>(element) * sizeof(T) * 0x0101010101010101;
  return weight == 0 ? ~LaneBits<T>{0} : static_cast<LaneBits<T>>(places);
}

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

int64_t largest_group(std::span<const Output> outputs, int64_t lanes, int64_t room) {
  int64_t group = lanes;
  while (widest_group(outputs, group, room) > room) --group;
  return group;
}

std::span<const double> weights_of(const Taps& taps, const Output& output) {
  return taps.weights_of(taps.windows[static_cast<size_t>(output.pixel)]);
}

int64_t last_offset(const RowFilter& filter) { return std::ranges::max(filter.offsets); }

/// The vectors around a row's middle one that repeat it, if they are most of the row.
Repeat find_repeat(const RowFilter& filter) {
  if (filter.group_bytes != kBlockBytes || filter.safe_vectors < 4) return {};
  const int64_t blocks = vector_bytes() / kBlockBytes;
  const int64_t middle = filter.safe_vectors / 2;
  const std::int32_t* offsets = filter.offsets.data();
  const int64_t step = offsets[middle * blocks] - offsets[(middle - 1) * blocks];
  const auto part = [&](int64_t vector) {
    return std::span(filter.table.as<std::uint8_t>() + vector * filter.table_pitch,
                     static_cast<size_t>(filter.table_pitch));
  };
  const auto repeats = [&](int64_t vector) {
    for (int64_t block = 0; block < blocks; ++block) {
      if (offsets[vector * blocks + block] - offsets[middle * blocks + block] != (vector - middle) * step) return false;
    }
    return std::ranges::equal(part(vector), part(middle));
  };
  int64_t first = middle;
  int64_t end = middle + 1;
  while (first > 0 && repeats(first - 1)) --first;
  while (end < filter.safe_vectors && repeats(end)) ++end;
  return 4 * (end - first) >= 3 * filter.safe_vectors ? Repeat{first, end - first, step} : Repeat{};
}

/// Deals the outputs to blocks, `group` to each. A vector's part of the table is `vectors` vectors long;
/// `fill(block, outputs, lowest)` writes one block's column of those, given the element at which its load starts.
template <class Fill>
void lay_out_blocks(RowFilter& filter, std::span<const Output> outputs, int64_t group, int64_t source_size,
                    int64_t vectors, const Fill& fill, int64_t last_start = std::numeric_limits<std::int32_t>::max()) {
  const int64_t width = vector_bytes();
  const int64_t blocks = width / kBlockBytes;
  const int64_t groups = group_count(outputs, group);
  filter.offsets.resize(static_cast<size_t>(round_up(groups, blocks)));
  auto* table = filter.table.reset<std::uint8_t>(std::ssize(filter.offsets) * vectors * kBlockBytes);
  for (int64_t i = 0, block = 0; i < groups; ++i) {
    const auto members = group_at(outputs, group, i);
    const auto served = filter.blocks_share_a_load ? group_at(outputs, group * blocks, i / blocks) : members;
    const auto lowest = static_cast<std::int32_t>(std::min<int64_t>(lowest_source(served), last_start));
    filter.offsets[static_cast<size_t>(i)] = static_cast<std::int32_t>(lowest * source_size);
    fill(table + block * kBlockBytes, members, lowest);
    if (++block == blocks) table += std::exchange(block, 0) * kBlockBytes * vectors;
  }
  filter.table_pitch = vectors * width;
  const int64_t overhang = kBlockBytes - filter.group_bytes;
  filter.safe_vectors =
      std::clamp<int64_t>((filter.writable - overhang) / (blocks * filter.group_bytes), 0, ceil_div(groups, blocks));
  filter.unsafe_bytes = std::max<int64_t>(filter.length - filter.safe_vectors * blocks * filter.group_bytes, 0);
  filter.reach = last_offset(filter) + std::max<int64_t>(filter.steps - 1, 0) * filter.step_bytes + kBlockBytes;
  filter.repeat = find_repeat(filter);
}

/// Whether the first taps of a whole vector of outputs lie within `room` elements.
bool vectors_fit(std::span<const Output> outputs, int64_t group, int64_t room) {
  return widest_group(outputs, group * vector_bytes() / kBlockBytes, room) <= room;
}

/// For each vector: the shuffle.
void lay_out_copy(RowFilter& filter, const Taps& taps) {
  const std::vector<Output> outputs = outputs_of(taps, filter.channels);
  filter.group_bytes = largest_group(outputs, kBlockBytes, kBlockBytes);
  filter.blocks_share_a_load = vectors_fit(outputs, filter.group_bytes, kBlockBytes);
  lay_out_blocks(filter, outputs, filter.group_bytes, 1, 1, [](std::uint8_t* lane, auto members, std::int32_t lowest) {
    for (const Output& output : members) *lane++ = static_cast<std::uint8_t>(output.source - lowest);
  });
}

/// For each vector and step: the shuffle, then the weights. No load starts after element `last_start`; an output
/// beyond its reach must have one tap, which the second step then takes.
template <class T>
void lay_out_float_blocks(RowFilter& filter, const Taps& taps, std::span<const Output> outputs, int64_t group,
                          int64_t last_start = std::numeric_limits<std::int32_t>::max()) {
  constexpr int64_t kSize = sizeof(T);
  using Bits = LaneBits<T>;
  const int64_t lanes = vector_bytes() / kSize;
  filter.group_bytes = group * kSize;
  filter.step_bytes = filter.channels * kSize;
  const auto fill = [&](std::uint8_t* block, std::span<const Output> members, std::int32_t lowest) {
    for (auto* column = reinterpret_cast<Bits*>(block); const Output& output : members) {
      const auto weights = weights_of(taps, output);
      const int64_t late = output.source - lowest < kBlockBytes / kSize ? 0 : 1;
      Bits* lane = column++;
      for (int64_t step = 0; step < filter.steps; ++step, lane += 2 * lanes) {
        const T weight = step >= late && step - late < std::ssize(weights) ? static_cast<T>(weights.data()[step - late])
                                                                           : kNoWeight<T>;
        const int64_t element =
            output.source - lowest + ((filter.two_steps_a_load ? step % 2 : 0) - late) * filter.channels;
        lane[0] = shuffle_for(element, weight);
        lane[lanes] = std::bit_cast<Bits>(weight);
      }
    }
  };
  lay_out_blocks(filter, outputs, group, kSize, 2 * filter.steps, fill, last_start);
}

bool one_load_serves_two_steps(std::span<const Output> outputs, int64_t group, int64_t side, int64_t channels) {
  return widest_group(outputs, group, side - channels) <= side - channels;
}

template <class T>
void lay_out_float_shuffle(RowFilter& filter, const Taps& taps) {
  constexpr int64_t kSide = kBlockBytes / sizeof(T);
  const std::vector<Output> outputs = outputs_of(taps, filter.channels);
  const int64_t group = largest_group(outputs, kSide, kSide);
  filter.steps = std::max<int64_t>(taps.widest(), 1);
  filter.two_steps_a_load = filter.steps > 1 && one_load_serves_two_steps(outputs, group, kSide, filter.channels);
  filter.blocks_share_a_load = filter.two_steps_a_load && vectors_fit(outputs, group, kSide - filter.channels);
  lay_out_float_blocks<T>(filter, taps, outputs, group);
}

/// For each vector: the places of its first taps, in 32-bit lanes; then, for floats, each step's weights.
template <class T>
void lay_out_permutes(RowFilter& filter, const Taps& taps, int64_t channels) {
  constexpr int64_t kSize = sizeof(T);
  constexpr int64_t kLanes = 64 / kSize;
  const int64_t steps = std::is_integral_v<T> ? 0 : std::max<int64_t>(taps.widest(), 1);
  const int64_t later_taps = std::max<int64_t>(steps - 1, 0) * channels;
  const std::vector<Output> outputs = outputs_of(taps, channels);
  const int64_t group = largest_group(outputs, kLanes, 2 * kLanes - later_taps);
  filter.permuted_loads = widest_group(outputs, group, kLanes) + later_taps <= kLanes ? 1 : 2;
  filter.steps = steps;
  filter.step_bytes = channels * kSize;
  filter.group_bytes = group * kSize;
  const int64_t groups = group_count(outputs, group);
  T* part = filter.table.reset<T>(groups * (1 + steps) * kLanes);
  for (int64_t i = 0; i < groups; ++i, part += (1 + steps) * kLanes) {
    const auto members = group_at(outputs, group, i);
    const std::int32_t lowest = lowest_source(members);
    std::fill_n(part + kLanes, steps * kLanes, kNoWeight<T>);
    filter.offsets.push_back(static_cast<std::int32_t>(lowest * kSize));
    for (T* lane = part; const Output& output : members) {
      std::array<std::int32_t, kSize / 4> places;
      std::iota(places.begin(), places.end(), (output.source - lowest) * std::ssize(places));
      *lane = std::bit_cast<T>(places);
      const auto weights = steps > 0 ? weights_of(taps, output) : std::span<const double>();
      for (T* weight = lane++; const double value : weights) *(weight += kLanes) = static_cast<T>(value);
    }
  }
  filter.reach = last_offset(filter) + filter.permuted_loads * kLanes * kSize;
}

/// For each vector: the first load's shuffle, the first step's weights, and the same for the second. The first load
/// serves the lower half of each block, and its shuffle gives their first taps and then their second. The other serves
/// the upper half, and gives them the other way round.
template <class T>
void lay_out_split_blocks(RowFilter& filter, const Taps& taps, std::span<const Output> outputs) {
  constexpr int64_t kSide = kBlockBytes / sizeof(T);
  const int64_t lanes = vector_bytes() / int64_t{sizeof(T)};
  auto* table = filter.table.reset<LaneBits<T>>(4 * std::ssize(outputs));
  for (int64_t first = 0; first < std::ssize(outputs); first += kSide / 2) {
    const auto members = group_at(outputs, kSide / 2, first / (kSide / 2));
    const int64_t start = std::min<int64_t>(lowest_source(members), taps.inputs - kSide);
    filter.offsets.push_back(static_cast<std::int32_t>(start * int64_t{sizeof(T)}));
    auto* vector = table + first / lanes * 4 * lanes;
    auto* shuffle = vector + (first % kSide == 0 ? 0 : 2 * lanes);
    for (int64_t lane = first % lanes; const Output& output : members) {
      const auto weights = weights_of(taps, output);
      for (int64_t step = 0; step < 2; ++step) {
        const T weight = step < std::ssize(weights) ? static_cast<T>(weights.data()[step]) : kNoWeight<T>;
        shuffle[lane ^ (step * kSide / 2)] = shuffle_for(output.source - start + step, weight);
        vector[(2 * step + 1) * lanes + lane] = std::bit_cast<LaneBits<T>>(weight);
      }
      ++lane;
    }
  }
}

/// The last vector overlaps the one before it.
template <class T>
bool try_lay_out_corners(RowFilter& filter, const Taps& taps) {
  constexpr int64_t kSide = kBlockBytes / sizeof(T);
  const int64_t lanes = vector_bytes() / int64_t{sizeof(T)};
  const int64_t elements = taps.inputs * filter.channels;
  std::vector<Output> outputs = outputs_of(taps, filter.channels);
  if (std::ssize(outputs) < lanes || elements < kSide + filter.channels) return false;
  const std::vector<Output> last(outputs.end() - lanes, outputs.end());
  outputs.resize(static_cast<size_t>(round_up(std::ssize(outputs), lanes) - lanes));
  outputs.append_range(last);
  filter.steps = 2;
  filter.reach = elements * int64_t{sizeof(T)};
  filter.splits_blocks = widest_group(outputs, kSide, kSide) > kSide;
  if (filter.splits_blocks) {
    if (!can_split_blocks() || !one_load_serves_two_steps(outputs, kSide / 2, kSide, 1)) return false;
    lay_out_split_blocks<T>(filter, taps, outputs);
    return true;
  }
  filter.two_steps_a_load = one_load_serves_two_steps(outputs, kSide, kSide, filter.channels);
  lay_out_float_blocks<T>(filter, taps, outputs, kSide,
                          elements - kSide - (filter.two_steps_a_load ? 0 : filter.channels));
  return true;
}

/// For each vector of outputs and each step: one vector of weights for each lane of a block. Block b of vector j
/// belongs to the output in lane j of block b. The last vector overlaps the one before it; in a short row of one step,
/// the last block does.
template <class T>
void lay_out_dots(RowFilter& filter, const Taps& taps) {
  constexpr int64_t kSide = kBlockBytes / sizeof(T);
  const int64_t lanes = vector_bytes() / int64_t{sizeof(T)};
  filter.steps = ceil_div(std::max<int64_t>(taps.widest(), 1), kSide);
  filter.offsets.resize(static_cast<size_t>(round_up(taps.outputs(), lanes)));
  T* table = filter.table.reset<T>(std::ssize(filter.offsets) * filter.steps * kSide);
  std::fill_n(table, std::ssize(filter.offsets) * filter.steps * kSide, kNoWeight<T>);
  const int64_t outputs = taps.outputs();
  const int64_t whole = outputs >= lanes ? lanes : filter.steps == 1 && outputs >= kSide ? kSide : 1;
  for (int64_t i = 0; i < (whole > 1 ? std::ssize(filter.offsets) : outputs); ++i) {
    const int64_t place = i & (whole - 1);
    const Window& window = taps.windows.data()[std::min(i - place, outputs - whole) + place];
    filter.offsets[static_cast<size_t>(i)] = window.first;
    const int64_t lane = i % lanes;
    T* block = table + (i - lane) * filter.steps * kSide + lane % kSide * lanes + lane / kSide * kSide;
    for (int64_t k = 0; const double weight : taps.weights_of(window)) {
      block[k / kSide * kSide * lanes + k % kSide] = static_cast<T>(weight);
      ++k;
    }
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
          *lane = pair_shuffle(output.source - lowest + 2 * share * channels + step * step_bytes, channels);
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

void blend_pixels(const RowFilter& filter, const RowBatch& batch) {
  const int64_t outputs = std::ssize(filter.pixels.taps.windows);
  const int64_t to_pitch = filter.length / outputs;
  for (int64_t row = 0; row < batch.count; ++row) {
    filter.pixels.kernel(filter.pixels, 0, outputs, {batch.from.at(batch.sources[row]), filter.step_bytes},
                         {batch.to.at(row), to_pitch}, filter.channels);
  }
}

}  // namespace

bool can_overshoot(const Taps& taps) {
  const double most = std::ldexp(255.5 / 255, taps.precision);
  return std::ranges::any_of(taps.windows, [&](const Window& window) {
    const auto weights = taps.weights_of(window);
    return std::ranges::any_of(weights, [](double weight) { return weight < 0; }) ||
           std::accumulate(weights.begin(), weights.end(), 0.0) >= most;
  });
}

std::optional<RowFilter> make_corner_filter(RowMethod method, const Taps& taps, Arithmetic arithmetic,
                                            int64_t channels) {
  const bool is_wide = arithmetic == Arithmetic::kFloat64;
  RowFilter filter;
  filter.channels = channels;
  filter.length = filter.writable = taps.outputs() * channels * (is_wide ? 8 : 4);
  if (method == RowMethod::kPixels) {
    filter.table = pad_taps(taps, arithmetic, 2);
  } else if (!(is_wide ? try_lay_out_corners<double> : try_lay_out_corners<float>)(filter, taps)) {
    return std::nullopt;
  }
  return filter;
}

RowFilter make_halving_filter(int64_t columns, int64_t channels, DType dtype, Rounding rounding) {
  const int64_t pixel = channels * element_size(dtype);
  RowFilter filter;
  filter.channels = channels;
  filter.length = filter.writable = columns * pixel;
  filter.rounding = rounding;
  const int64_t group = filter.group_bytes = halving_group(pixel);
  const auto source = [&](int64_t result) { return result + result / pixel * pixel; };
  auto* shuffles = filter.table.reset<std::uint8_t>(2 * kBlockBytes);
  for (int64_t i = 0; i < kBlockBytes; ++i) {
    shuffles[i] = static_cast<std::uint8_t>(source(std::min(i, group - 1)));
    const int64_t stored = i < kBlockBytes / 2 ? i : i + group - kBlockBytes;
    shuffles[kBlockBytes + i] = static_cast<std::uint8_t>(source(stored) + kBlockBytes - 1 - source(group - 1));
  }
  return filter;
}

RowFilter make_row_filter(RowMethod method, const Taps& taps, const resize::AxisTable& width, Arithmetic arithmetic,
                          int64_t channels, DType dtype, int64_t padding) {
  const bool copies = arithmetic == Arithmetic::kCopy;
  const bool fixed = arithmetic == Arithmetic::kFixed;
  RowFilter filter;
  filter.channels = copies ? channels * element_size(dtype) : channels;
  const int64_t sum_bytes = copies ? element_size(dtype) : arithmetic == Arithmetic::kFloat64 ? 8 : 4;
  filter.length = taps.outputs() * channels * sum_bytes;
  filter.writable = filter.length + padding;
  filter.reach = taps.inputs * channels * element_size(dtype);
  filter.rounding = width.rounding;

  const bool wide = fixed && has_wide_weights(taps);
  if (method == RowMethod::kUnchanged) {
    filter.kernel = fixed ? fixed_row_kernel(method, wide, filter) : copy_row_kernel(method, filter);
    return filter;
  }
  if (method == RowMethod::kPixelsAsRows) {
    filter.pixels = float_column_filter(taps, width.widest, arithmetic, dtype);
    filter.kernel = blend_pixels;
    filter.step_bytes = channels * element_size(dtype);
    return filter;
  }
  if (method == RowMethod::kPermute) {
    copies ? lay_out_permutes<std::int32_t>(filter, taps, filter.channels / 4)
           : (arithmetic == Arithmetic::kFloat32 ? lay_out_permutes<float> : lay_out_permutes<double>)(filter, taps,
                                                                                                       channels);
    filter.kernel = permute_kernel(arithmetic, filter);
    return filter;
  }
  filter.clamps = fixed && width.rounding.lowest == 0 && can_overshoot(taps);
  if (method == RowMethod::kSlide) {
    if (try_lay_out_slide(filter, taps, wide)) return filter;
    method = RowMethod::kShuffle;
  }
  if (method == RowMethod::kPixels || method == RowMethod::kLongDots) {
    filter.taps = PackedTaps(taps, arithmetic, wide);
    if (!copies) filter.reach += vector_bytes() + (fixed ? channels : 0);
  } else if (copies) {
    lay_out_copy(filter, taps);
  } else if (!fixed) {
    (arithmetic == Arithmetic::kFloat32 ? lay_out_float<float> : lay_out_float<double>)(filter, method, taps);
  } else if (method == RowMethod::kShuffle) {
    lay_out_fixed_shuffle(filter, taps, wide);
  }
  filter.kernel = copies  ? copy_row_kernel(method, filter)
                  : fixed ? fixed_row_kernel(method, wide, filter)
                          : float_row_kernel(method, arithmetic, filter);
  return filter;
}

}  // namespace tenon::cpu
