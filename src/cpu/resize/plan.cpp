#include "cpu/resize/plan.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "cpu/resize/row_filter.hpp"

namespace tenon::cpu {
namespace {

using resize::AxisTable;
using resize::Taps;

constexpr int64_t kBatchBytes = 16 << 10;
constexpr int64_t kStripBytes = 8 << 10;
constexpr double kCyclesPerNanosecond = 3;

std::vector<std::int32_t> used_inputs(const Taps& taps) {
  std::vector<Window> windows = taps.windows;
  if (!std::ranges::is_sorted(windows, {}, &Window::first)) std::ranges::sort(windows, {}, &Window::first);
  std::vector<std::int32_t> used;
  for (std::int32_t next = 0; const Window& window : windows) {
    for (next = std::max(next, window.first); next < window.first + window.count; ++next) used.push_back(next);
  }
  return used;
}

Strip make_strip(const AxisTable& width, int64_t begin, int64_t count, RowMethod method, Arithmetic arithmetic,
                 int64_t channels, DType dtype, int64_t padding) {
  Taps taps = resize::cropped(width.taps, begin, count);
  const std::int32_t lowest = std::ranges::min(taps.windows, {}, &Window::first).first;
  taps.inputs = 1;
  for (Window& window : taps.windows) {
    window.first -= lowest;
    taps.inputs = std::max<int64_t>(taps.inputs, window.first + window.count);
  }
  return {begin, count, lowest, taps.inputs,
          make_row_filter(method, taps, width.rounding, arithmetic, channels, dtype, padding)};
}

/// Never a multiple of a large power of two, at which the rows would compete for the same cache sets.
int64_t pitch_for(int64_t bytes) { return round_up(bytes, 64) | 64; }

/// Keeps only the rows that some output reads, and makes the windows count in those.
std::vector<std::int32_t> drop_unused_rows(Taps& taps) {
  std::vector<std::int32_t> used = used_inputs(taps);
  for (Window& window : taps.windows) {
    window.first = static_cast<std::int32_t>(std::ranges::lower_bound(used, window.first) - used.begin());
  }
  used.push_back(used.empty() ? 0 : used.back());  // completes a last pair
  return used;
}

/// Fills oldest_needed, and gives the most rows of the ring that are needed at once.
int64_t index_ring(ResizePlan& plan) {
  const std::vector<Window>& windows = plan.height.taps.windows;
  plan.oldest_needed.resize(windows.size());
  int64_t span = 0;
  std::int32_t oldest = windows.back().first;
  for (size_t row = windows.size(); row-- > 0;) {
    plan.oldest_needed[row] = oldest = std::min(oldest, windows[row].first);
    span = std::max<int64_t>(span, windows[row].first + windows[row].count - oldest);
  }
  return span;
}

struct Costs {
  double rows_first;
  double columns_first;
};

/// In cycles for each output pixel. Like the choice of row method, it looks at whole axes only.
Costs estimate(const AxisTable& height, const AxisTable& width, double filter_cycles, int64_t pixel_bytes) {
  const auto taps = static_cast<double>(height.widest);
  const double blend =
      height.identity ? 0 : static_cast<double>(pixel_bytes) / static_cast<double>(vector_bytes()) * (0.6 * taps + 0.6);
  return {std::min(height.step, taps) * filter_cycles + blend, width.step * blend + filter_cycles};
}

}  // namespace

ResizePlan::ResizePlan(const ResizeKey& key) {
  resize::Tables tables(key.spec);
  auto& [depth_table, height_table, width_table] = tables.axes;
  const Arithmetic arithmetic = tables.arithmetic;
  const bool fixed = arithmetic == Arithmetic::kFixed;
  const bool copies = arithmetic == Arithmetic::kCopy;
  const DType source_dtype = key.spec.dtype;
  result_dtype = work_dtype = copies || fixed                      ? source_dtype
                              : arithmetic == Arithmetic::kFloat32 ? DType::kFloat32
                                                                   : DType::kFloat64;
  const int64_t pixel_bytes = key.channels * element_size(work_dtype);

  const RowChoice row_choice = choose_row_method(width_table, arithmetic, key.channels, work_dtype);
  const Costs costs = estimate(height_table, width_table, row_choice.cycles, pixel_bytes);
  const bool by_corners = !fixed && !copies && !key.spec.backward && row_choice.method == RowMethod::kPixels &&
                          !height_table.identity && std::max(height_table.widest, width_table.widest) <= 2 &&
                          pixel_bytes >= 2 * vector_bytes();
  if (!fixed && (copies || height_table.identity)) {
    order = PassOrder::kRowsOnly;
  } else if (fixed || (!by_corners && !width_table.identity && costs.rows_first <= costs.columns_first)) {
    order = PassOrder::kRowsFirst;
  } else {
    order = PassOrder::kColumnsFirst;
  }
  filters_blended = order == PassOrder::kColumnsFirst && !width_table.identity;
  blends_depth = !copies && !depth_table.identity;
  const bool blend_converts = order == PassOrder::kColumnsFirst && work_dtype == DType::kFloat32;
  stages_source = !key.dense_rows || blends_depth || (source_dtype != work_dtype && !blend_converts);

  const bool ring = order == PassOrder::kRowsFirst || (order == PassOrder::kColumnsFirst && stages_source);
  if (ring) source_rows = drop_unused_rows(height_table.taps);
  if (order == PassOrder::kRowsOnly) {
    for (const Window& window : height_table.taps.windows) source_rows.push_back(window.first);
  }
  sources_each = fixed ? 2 : 1;
  const bool wide = fixed && has_wide_weights(height_table.taps);
  const FloatColumnKernels float_kernels =
      float_column_kernels(stages_source || !blend_converts ? work_dtype : source_dtype);
  if (by_corners) blend_corners = float_kernels.blend_corners;
  height = {fixed ? fixed_column_kernel(wide) : float_kernels.blend, PackedTaps(height_table.taps, arithmetic, wide),
            height_table.rounding};
  if (key.dense_rows) convert_source = row_converter(work_dtype, source_dtype);

  for (Window& window : depth_table.taps.windows) first_depths.push_back(std::exchange(window.first, 0));
  const bool blends_in_place = key.dense_rows && (work_dtype == DType::kFloat32 || work_dtype == source_dtype);
  if (blends_depth && !blends_in_place) gathered_depths = depth_table.widest;
  depth = {float_column_kernels(blends_in_place ? source_dtype : work_dtype).blend,
           PackedTaps(depth_table.taps, arithmetic, false),
           {}};

  const int64_t columns = width_table.taps.outputs();
  const int64_t buffered_pixel_bytes = fixed ? 4 * pixel_bytes : pixel_bytes;
  const double buffered_pixels = order == PassOrder::kColumnsFirst ? width_table.step : 1;
  const double row_bytes = static_cast<double>(columns * buffered_pixel_bytes) * buffered_pixels;
  const int64_t strip_count =
      std::max<int64_t>(1, static_cast<int64_t>(row_bytes / (by_corners ? 8 * kStripBytes : kStripBytes)));
  const int64_t whole_lines = 64 / std::min<int64_t>(64, pixel_bytes & -pixel_bytes);
  const int64_t strip_columns = round_up(ceil_div(columns, strip_count), whole_lines);
  int64_t reach = 0;
  for (int64_t begin = 0; begin < columns; begin += strip_columns) {
    const Strip& strip = strips.emplace_back(make_strip(width_table, begin, std::min(strip_columns, columns - begin),
                                                        row_choice.method, arithmetic, key.channels, work_dtype,
                                                        order == PassOrder::kRowsFirst ? kRingPadding : 0));
    reach = std::max({reach, strip.filter.reach, strip.from_count * pixel_bytes});
    widest_strip = std::max(widest_strip, strip.to_count);
  }
  stage_pitch = pitch_for(reach);
  const int64_t longest_row = std::max(reach, widest_strip * buffered_pixel_bytes);
  batch_rows = std::clamp(kBatchBytes / longest_row / kRowsTogether * kRowsTogether, kRowsTogether, kMaxBatchRows);

  if (ring) {
    ring_pitch =
        order == PassOrder::kRowsFirst ? pitch_for(widest_strip * buffered_pixel_bytes + kRingPadding) : stage_pitch;
    ring_rows = static_cast<int64_t>(std::bit_ceil(static_cast<size_t>(
        std::max(index_ring(*this) + kRowsTogether / sources_each - 1, batch_rows / sources_each))));
  }

  const double cycles = order == PassOrder::kColumnsFirst ? costs.columns_first
                        : order == PassOrder::kRowsFirst  ? costs.rows_first
                                                          : row_choice.cycles;
  slice_nanoseconds =
      cycles * static_cast<double>(columns * height_table.taps.outputs() * (blends_depth ? depth_table.widest : 1)) /
      kCyclesPerNanosecond;
}

size_t ResizePlan::bytes() const {
  size_t total = sizeof(*this) + height.taps.bytes() + depth.taps.bytes() +
                 (source_rows.size() + oldest_needed.size()) * sizeof(std::int32_t);
  for (const Strip& strip : strips) total += sizeof(strip) + strip.filter.bytes();
  return total;
}

}  // namespace tenon::cpu
