#include "cpu/resize/plan.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "cpu/cache.hpp"
#include "cpu/resize/row_filter.hpp"
#include "cpu/resize/row_method.hpp"
#include "ops/resize/passes.hpp"

namespace tenon::cpu {
namespace {

using resize::AxisTable;
using resize::Taps;

constexpr int64_t kBatchBytes = 16 << 10;
constexpr int64_t kFixedBatchBytes = 64 << 10;  // fixed point is slow enough to hide L2's latency
constexpr int64_t kStripBytes = 8 << 10;
constexpr int64_t kCornerStripBytes = 64 << 10;  // corners buffer nothing
constexpr int64_t kLeastCornerRows = 9;          // to stage at once
constexpr double kLeastCornerStep = 0.24;        // along the height
constexpr int64_t kShortRowBytes = 1 << 10;
constexpr int64_t kLongRepeat = 48;  // in vectors
constexpr double kCyclesToStartARow = 20;
constexpr double kCyclesPerNanosecond = 3;

/// With those in gaps of up to `bridged`.
std::vector<std::int32_t> used_inputs(const Taps& taps, int64_t bridged) {
  std::vector<Window> windows = taps.windows;
  if (!std::ranges::is_sorted(windows, {}, &Window::first)) std::ranges::sort(windows, {}, &Window::first);
  std::vector<std::int32_t> used;
  for (std::int32_t next = 0; const Window& window : windows) {
    if (window.first - next > bridged) next = window.first;
    for (; next < window.first + window.count; ++next) used.push_back(next);
  }
  return used;
}

/// Keeps only the `used_inputs`, and makes the windows count in those.
std::vector<std::int32_t> drop_unused_rows(Taps& taps, int64_t bridged) {
  std::vector<std::int32_t> used = used_inputs(taps, bridged);
  for (Window& window : taps.windows) {
    window.first = static_cast<std::int32_t>(std::ranges::lower_bound(used, window.first) - used.begin());
  }
  used.push_back(used.empty() ? 0 : used.back());  // completes a last pair
  return used;
}

/// Fills oldest_needed and first_unready, and gives the most rows of the ring that are needed at once.
int64_t index_ring(ResizePlan& plan) {
  const std::vector<Window>& windows = plan.height.taps.windows;
  plan.oldest_needed.resize(windows.size());
  int64_t span = 0;
  std::int32_t oldest = windows.back().first;
  for (size_t row = windows.size(); row-- > 0;) {
    plan.oldest_needed[row] = oldest = std::min(oldest, windows[row].first);
    span = std::max<int64_t>(span, windows[row].first + windows[row].count - oldest);
  }
  for (std::int32_t row = 0; const Window& window : windows) {
    const auto end = static_cast<size_t>(int64_t{window.first} + window.count);
    plan.first_unready.resize(std::max(plan.first_unready.size(), end), row++);
  }
  plan.first_unready.push_back(static_cast<std::int32_t>(windows.size()));
  return span;
}

DType work_dtype_of(Arithmetic arithmetic, DType source) {
  if (arithmetic == Arithmetic::kFloat32) return DType::kFloat32;
  return arithmetic == Arithmetic::kFloat64 ? DType::kFloat64 : source;
}

/// Fills a plan in, one decision after another.
class Planner {
 public:
  Planner(ResizePlan& plan, const ResizeKey& key) : plan_(plan), key_(key), tables_(resize::late_pass(key.spec)) {}

  void run() {
    plan_.work_dtype = work_;
    plan_.changes_nothing = copies_ && std::ranges::all_of(tables_.axes, &Taps::is_identity, &AxisTable::taps);
    if (key_.stacked > 1) height_.taps = resize::repeated(height_.taps, key_.stacked);
    choose_order();
    plan_height();
    plan_depth();
    if (height_goes_first_) plan_early_height();
    plan_strips();
    size_stage();
    if (uses_ring()) size_ring();
  }

 private:
  /// Like the choice of row method, it looks at whole axes only, so that a crop sums as the whole image does.
  void choose_order() {
    constexpr int64_t kMostStagedRows = 64;
    const bool shrinks_in_corners = fits_split_blocks();
    if (shrinks_in_corners) row_choice_ = {RowMethod::kShuffle, 0.1 * static_cast<double>(pixel_bytes_)};
    // In cycles for each output pixel.
    const auto taps = static_cast<double>(height_.widest);
    const double blend = static_cast<double>(pixel_bytes_) / static_cast<double>(vector_bytes()) * (0.6 * taps + 0.6);
    const double rows_first = std::min(height_.step, taps) * row_choice_.cycles + blend;
    const double columns_first = width_.step * blend + row_choice_.cycles;

    plan_.blends_depth = !copies_ && !depth_.identity;
    const bool blends_in_place = can_blend_source() && !plan_.blends_depth && !height_goes_first_;
    const bool ring_too_large = !blends_in_place && height_.widest > kMostStagedRows && width_.step > 1;
    double cycles = row_choice_.cycles;
    // The doubling kernel sums along rows first, and so must a crop that cannot use it.
    const bool rows_go_first = rows_first <= columns_first || shrinks_in_corners ||
                               (key_.channels == 1 && has_two_taps() && width_.step == 0.5 && height_.step == 0.5);
    if (doubles_) {
      plan_.order = PassOrder::kBothAtOnce;
      cycles = 1.5 * blend * std::max(width_.step, 1.0);
    } else if (!fixed_ && (copies_ || height_.identity)) {
      plan_.order = PassOrder::kRowsOnly;
    } else if (!corner_method_ && (fixed_ || ring_too_large || (!width_.identity && rows_go_first))) {
      plan_.order = PassOrder::kRowsFirst;
      cycles = rows_first;
    } else {
      plan_.order = PassOrder::kColumnsFirst;
      cycles = columns_first;
    }
    const bool columns_go_first = plan_.order == PassOrder::kColumnsFirst;
    plan_.filters_blended = columns_go_first && !width_.identity && !corner_method_;
    const bool converts_as_it_loads = columns_go_first || row_choice_.method == RowMethod::kPixelsAsRows;
    plan_.stages_source = !blends_in_place || (!converts_as_it_loads && key_.spec.dtype != work_);
    const bool has_corners =
        plan_.order == PassOrder::kRowsFirst ? try_shuffled_corners() : columns_go_first && corner_method_;
    if (has_corners) plan_.order = PassOrder::kBothAtOnce;
    if (key_.dense_rows) plan_.convert_source = row_converter(work_, key_.spec.dtype);
    const int64_t rows = height_.taps.outputs() * (plan_.blends_depth ? depth_.widest : 1);
    const double row_cycles = cycles * static_cast<double>(width_.taps.outputs()) + kCyclesToStartARow;
    plan_.slice_nanoseconds = row_cycles * static_cast<double>(rows) / kCyclesPerNanosecond;
  }

  /// They sum as rows first does, so this choice may depend on the crop. Past four outputs from each row, the passes
  /// are quicker apart, as they then write in order.
  bool try_shuffled_corners() {
    const int64_t columns = width_.taps.outputs();
    const bool picks_taps = row_choice_.method == RowMethod::kShuffle || row_choice_.method == RowMethod::kPermute;
    if (fixed_ || !has_two_taps() || !picks_taps || key_.channels > 1 || columns * pixel_bytes_ > kCornerStripBytes ||
        height_.step < kLeastCornerStep)
      return false;
    auto [taps, lowest] = strip_taps(0, columns);
    auto filter = make_corner_filter(RowMethod::kShuffle, taps, tables_.arithmetic, key_.channels);
    if (filter) plan_.strips.push_back({0, columns, lowest, taps.inputs, std::move(*filter)});
    return filter.has_value();
  }

  void plan_height() {
    // Staging a few short rows in vain takes less time than starting again after them.
    const int64_t bridged =
        plan_.stages_source && !fixed_ ? std::min<int64_t>(256 / (width_.taps.inputs * pixel_bytes_), 4) : 0;
    if (uses_ring()) plan_.source_rows = drop_unused_rows(height_.taps, bridged);
    if (plan_.order == PassOrder::kRowsOnly) {
      for (const Window& window : height_.taps.windows) plan_.source_rows.push_back(window.first);
    }
    plan_.sources_each = fixed_ ? 2 : 1;
    if (fixed_ && corner_method_) {
      plan_.height.padded = pad_taps(height_.taps, Arithmetic::kFloat32, 2);
    } else if (fixed_) {
      const bool wide = has_wide_weights(height_.taps);
      plan_.height = {
          fixed_column_kernel(wide), PackedTaps(height_.taps, tables_.arithmetic, wide), {}, height_.rounding};
    } else if (plan_.order != PassOrder::kRowsOnly) {
      plan_.height = float_column_filter(height_.taps, height_.widest, tables_.arithmetic, blended_dtype());
    }
  }

  void plan_depth() {
    for (Window& window : depth_.taps.windows) plan_.first_depths.push_back(std::exchange(window.first, 0));
    if (!plan_.blends_depth) return;
    if (!can_blend_source()) plan_.gathered_rows = depth_.widest;
    plan_.early = float_column_filter(depth_.taps, depth_.widest, tables_.arithmetic,
                                      can_blend_source() ? key_.spec.dtype : work_);
  }

  void plan_early_height() {
    resize::Tables tables(resize::early_pass(key_.spec));
    AxisTable& height = tables.axes[resize::kHeight];
    if (key_.stacked > 1) height.taps = resize::repeated(height.taps, key_.stacked);
    for (Window& window : height.taps.windows) plan_.first_rows.push_back(std::exchange(window.first, 0));
    if (!key_.dense_rows) plan_.gathered_rows = height.widest;
    plan_.early = byte_column_filter(height.taps, height.rounding);
    const int64_t vectors = ceil_div(width_.taps.inputs * pixel_bytes_, vector_bytes());
    plan_.slice_nanoseconds += static_cast<double>(vectors * std::ssize(height.taps.weights));
  }

  void plan_strips() {
    const int64_t columns = width_.taps.outputs();
    const bool has_corners = plan_.order == PassOrder::kBothAtOnce;
    if (doubles_) {
      RowFilter filter;
      filter.length = columns * pixel_bytes_;
      plan_.strips.push_back({0, columns, 0, width_.taps.inputs, std::move(filter)});
      plan_.height.image_rows = height_.taps.outputs() / key_.stacked;
      plan_.blend_corners = doubling_kernel(work_, key_.spec.backward);
    } else if (plan_.strips.empty()) {
      const double buffered_pixels =
          static_cast<double>(columns) * (plan_.order == PassOrder::kColumnsFirst || has_corners ? width_.step : 1);
      const int64_t strips = std::max<int64_t>(1, static_cast<int64_t>(buffered_pixels) * ring_pixel_bytes() /
                                                      (has_corners ? kCornerStripBytes : kStripBytes));
      const int64_t whole_lines = 64 / std::min<int64_t>(64, pixel_bytes_ & -pixel_bytes_);
      const int64_t width = round_up(ceil_div(columns, strips), whole_lines);
      for (int64_t begin = 0; begin < columns; begin += width)
        plan_.strips.push_back(make_strip(begin, std::min(width, columns - begin)));
    }
    plan_.widest_strip = plan_.strips[0].to_count;
    if (!has_corners || doubles_) return;
    const RowFilter& filter = plan_.strips[0].filter;
    plan_.blend_corners = corner_method_ == RowMethod::kHalves
                              ? halving_kernel(blended_dtype(), tables_.arithmetic, filter)
                              : corner_kernel(blended_dtype(), corner_method_.value_or(RowMethod::kShuffle), filter);
  }

  void size_stage() {
    int64_t reach = 0;
    for (const Strip& strip : plan_.strips)
      reach = std::max({reach, strip.filter.reach, strip.from_count * pixel_bytes_});
    // Short rows are staged end to end, and so in one call.
    const int64_t row_bytes = width_.taps.inputs * pixel_bytes_;
    const bool end_to_end = plan_.stages_source && !plan_.filters_blended && plan_.strips.size() == 1 &&
                            plan_.strips[0].from_count == width_.taps.inputs && row_bytes <= kShortRowBytes;
    plan_.stage_pitch = end_to_end ? row_bytes : odd_pitch(reach);
    const int64_t all_rows = round_up(std::max(height_.taps.inputs, height_.taps.outputs()), kRowsTogether);
    const int64_t bytes = fixed_ ? kFixedBatchBytes : kBatchBytes;
    const int64_t rows = std::min(all_rows, bytes / std::max(reach, plan_.widest_strip * ring_pixel_bytes()));
    plan_.batch_rows = std::clamp(rows / rows_together() * rows_together(), rows_together(), kMaxBatchRows);
    plan_.stage_bytes = round_up((plan_.batch_rows - 1) * plan_.stage_pitch + std::max(reach, plan_.stage_pitch), 64);
  }

  /// The taps of these columns, counted from the lowest input that they read; and that input.
  std::pair<Taps, int64_t> strip_taps(int64_t begin, int64_t count) const {
    Taps taps = resize::cropped(width_.taps, begin, count);
    const std::int32_t lowest = std::ranges::min(taps.windows, {}, &Window::first).first;
    taps.inputs = 1;
    for (Window& window : taps.windows) {
      window.first -= lowest;
      taps.inputs = std::max<int64_t>(taps.inputs, window.first + window.count);
    }
    return {std::move(taps), lowest};
  }

  Strip make_strip(int64_t begin, int64_t count) const {
    const auto [taps, lowest] = strip_taps(begin, count);
    if (plan_.order == PassOrder::kBothAtOnce) {
      return {begin, count, lowest, taps.inputs,
              corner_method_ == RowMethod::kHalves
                  ? make_halving_filter(count, key_.channels, work_, width_.rounding)
                  : make_corner_filter(RowMethod::kPixels, taps, tables_.arithmetic, key_.channels).value()};
    }
    const int64_t padding = plan_.order == PassOrder::kRowsFirst ? kRingPadding : 0;
    const DType from = plan_.stages_source || plan_.order == PassOrder::kColumnsFirst ? work_ : key_.spec.dtype;
    return {begin, count, lowest, taps.inputs,
            make_row_filter(row_choice_.method, taps, width_, tables_.arithmetic, key_.channels, from, padding)};
  }

  void size_ring() {
    const int64_t filtered_pitch = odd_pitch(plan_.widest_strip * ring_pixel_bytes() + kRingPadding);
    plan_.ring_pitch = plan_.order == PassOrder::kRowsFirst ? filtered_pitch : plan_.stage_pitch;
    if (plan_.order == PassOrder::kBothAtOnce) {
      plan_.ring_rows = std::min(std::max({index_ring(plan_), plan_.batch_rows + 1, kLeastCornerRows}),
                                 std::ssize(plan_.source_rows));
      return;
    }
    plan_.ring_rows_together = rows_together() / plan_.sources_each;
    const int64_t least = std::min(index_ring(plan_) + plan_.ring_rows_together - 1, std::ssize(plan_.source_rows));
    plan_.ring_rows = static_cast<int64_t>(
        std::bit_ceil(static_cast<size_t>(std::max(least, plan_.batch_rows / plan_.sources_each))));
  }

  /// Whether a kernel can read the source where it lies; those that blend in f32 convert as they load.
  bool can_blend_source() const { return key_.dense_rows && (work_ == DType::kFloat32 || work_ == key_.spec.dtype); }

  DType blended_dtype() const { return uses_ring() ? work_ : key_.spec.dtype; }

  bool has_two_taps() const {
    const auto none_is_empty = [](const AxisTable& axis) {
      return std::ranges::count(axis.taps.windows, 0, &Window::count) == 0;
    };
    return !key_.spec.backward && std::max(height_.widest, width_.widest) <= 2 && none_is_empty(height_) &&
           none_is_empty(width_);
  }
  bool fits_halving() const {
    if (!width_.halving) return false;
    if (key_.channels == 1 && !fixed_) return result_row_bytes() >= vector_bytes();
    if (halving_group(pixel_bytes_) < kBlockBytes / 2 || result_row_bytes() < 2 * kBlockBytes) return false;
    // The kernel for pixels stops at 32 bytes, while the separate passes of floats can use wider vectors.
    if (!fixed_) return work_ == key_.spec.dtype && vector_bytes() <= 32;
    return key_.dense_rows && !height_goes_first_ && height_.halving;
  }

  /// The method for corners that replace blending columns first, if there is one.
  std::optional<RowMethod> find_corner_method() const {
    if (copies_ || !has_two_taps()) return std::nullopt;
    if (fits_halving()) return RowMethod::kHalves;
    if (fixed_) return std::nullopt;
    const bool by_pixels = row_choice_.method == RowMethod::kPixels || row_choice_.method == RowMethod::kPixelsAsRows;
    const bool are_wide = pixel_bytes_ >= 2 * vector_bytes() || (pixel_bytes_ >= kCacheLine && height_.step > 0.3);
    return by_pixels && are_wide ? std::optional(RowMethod::kPixels) : std::nullopt;
  }

  /// Whether a plane shrinks so little that corners are quickest. Blending columns first wins where it leaves far fewer
  /// rows to filter, or converts the source on the way.
  bool fits_split_blocks() const {
    if (!can_split_blocks() || fixed_ || copies_ || corner_method_ || work_ != key_.spec.dtype) return false;
    const double steepest = work_ == DType::kFloat32 ? 1.3 : 1.45;
    return key_.channels == 1 && has_two_taps() && width_.step > 1 && width_.step <= 2 && !height_.identity &&
           height_.step >= kLeastCornerStep && height_.step <= steepest && result_row_bytes() >= vector_bytes() &&
           result_row_bytes() <= kCornerStripBytes;
  }

  bool fits_doubling() const {
    const bool is_float = work_ == DType::kFloat32 || work_ == DType::kFloat64;
    return is_float && !copies_ && key_.channels == 1 &&
           std::min(width_.taps.inputs, width_.taps.outputs()) * pixel_bytes_ >= vector_bytes() &&
           width_.taps.inputs * pixel_bytes_ <= kCornerStripBytes && width_.taps.is_doubling(key_.spec.backward) &&
           height_.taps.is_doubling(key_.spec.backward);
  }

  bool uses_ring() const {
    return plan_.order == PassOrder::kRowsFirst || (plan_.order != PassOrder::kRowsOnly && plan_.stages_source);
  }

  int64_t rows_together() const {
    // A repeat loads no table that rows could share, and a streamed result takes short pauses better than long ones.
    if (plan_.order == PassOrder::kRowsFirst && !fixed_ && plan_.strips[0].filter.repeat.count >= kLongRepeat) return 1;
    return row_choice_.method == RowMethod::kSlide ? 2 * vector_bytes() / kBlockBytes : kRowsTogether;
  }

  int64_t result_row_bytes() const { return key_.spec.axes[resize::kWidth].outputs * pixel_bytes_; }
  int64_t ring_pixel_bytes() const { return fixed_ ? 4 * pixel_bytes_ : pixel_bytes_; }

  ResizePlan& plan_;
  const ResizeKey& key_;
  resize::Tables tables_;
  AxisTable& depth_ = tables_.axes[resize::kDepth];
  AxisTable& height_ = tables_.axes[resize::kHeight];
  const AxisTable& width_ = tables_.axes[resize::kWidth];
  bool height_goes_first_ = resize::goes_height_first(key_.spec);
  bool fixed_ = tables_.arithmetic == Arithmetic::kFixed;
  bool copies_ = tables_.arithmetic == Arithmetic::kCopy;
  DType work_ = work_dtype_of(tables_.arithmetic, key_.spec.dtype);
  int64_t pixel_bytes_ = key_.channels * element_size(work_);
  RowChoice row_choice_ = choose_row_method(width_, tables_.arithmetic, key_.channels, work_);
  std::optional<RowMethod> corner_method_ = find_corner_method();
  bool doubles_ = fits_doubling();
};

}  // namespace

ResizePlan::ResizePlan(const ResizeKey& key) { Planner(*this, key).run(); }

size_t ResizePlan::bytes() const {
  size_t total =
      sizeof(*this) + height.bytes() + early.bytes() +
      (first_rows.size() + source_rows.size() + oldest_needed.size() + first_unready.size()) * sizeof(std::int32_t);
  for (const Strip& strip : strips) total += sizeof(strip) + strip.filter.bytes();
  return total;
}

}  // namespace tenon::cpu
