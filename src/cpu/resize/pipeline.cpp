#include "cpu/resize/pipeline.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "cpu/cache.hpp"

namespace tenon::cpu {
namespace {

using resize::kDepth;
using resize::kHeight;
using resize::kWidth;

/// The sources of a batch that lies in a buffer, row after row.
constexpr auto kInOrder = [] {
  std::array<std::int32_t, kMaxBatchRows> rows{};
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}();

const std::byte* end_of_source(const resize::Job& job, int64_t stacked) {
  const auto reach = [](int64_t size, int64_t stride) { return std::max<int64_t>((size - 1) * stride, 0); };
  const resize::Strides& strides = job.from_strides;
  const int64_t last = reach(job.batch, strides.batch) + reach(job.channels, strides.channel) +
                       reach(job.spec.source_size(kDepth), strides.depth) +
                       reach(job.spec.source_size(kHeight) * stacked, strides.row) +
                       reach(job.spec.source_size(kWidth), strides.column);
  return job.from + (last + 1) * element_size(job.spec.dtype);
}

/// The memory system takes about this much at once, and writes it while the core makes the next patch.
constexpr int64_t kStreamedPatchBytes = 4 << 10;

Streamer streamer_of_rows(const resize::Spec& spec, const RowFilter& filter) {
  if (spec.is_nearest() && !spec.backward && filter.channels % kCacheLine == 0) return Streamer::kKernelOrSink;
  // Through a buffer, reading no longer overlaps writing, so there must be little to read. Rows then go singly, which
  // costs RGB pixels more than it gains.
  const bool grows =
      spec.result_size(kWidth) * spec.result_size(kHeight) >= 3 * spec.source_size(kWidth) * spec.source_size(kHeight);
  return grows && filter.channels != 3 ? Streamer::kSink : Streamer::kNobody;
}

Streamer streamer_of(const resize::Job& job, const ResizePlan& plan) {
  if (plan.order == PassOrder::kRowsOnly) return streamer_of_rows(job.spec, plan.strips[0].filter);
  if (plan.height.image_rows > 0 && !job.spec.backward) return Streamer::kSink;  // doubling
  if (plan.order != PassOrder::kRowsFirst) return Streamer::kNobody;
  return plan.height.padded.bytes() > 0 ? Streamer::kKernelOrSink : Streamer::kSink;
}

/// How many of these rows follow one another, from the first on.
int64_t adjacent_rows(const std::int32_t* rows, int64_t count) {
  int64_t run = 1;
  while (run < count && rows[run] == rows[0] + run) ++run;
  return run;
}

}  // namespace

ResizePipeline::ResizePipeline(const resize::Job& job, const ResizeKey& key, const ResizePlan& plan)
    : job_(job),
      plan_(plan),
      channels_(key.channels),
      planes_(channels_ == 1 ? job.channels : 1),
      depths_(job.spec.result_size(kDepth)),
      rows_(job.spec.result_size(kHeight) * key.stacked),
      from_size_(element_size(job.spec.dtype)),
      from_pitch_(job.from_strides.row * from_size_),
      to_pitch_(job.to_strides.row * element_size(job.to_dtype)),
      from_end_(end_of_source(job, key.stacked)),
      ring_bytes_(kRingPadding + round_up(plan.ring_rows * plan.ring_pitch, 64)),
      sink_(job, key.stacked, plan.work_dtype, channels_, plan.batch_rows * plan.widest_strip, streamer_of(job, plan)),
      patch_rows_(sink_.scratch_bytes() > 0 || plan.filters_blended ? plan.batch_rows : rows_) {
  if (!sink_.streams_a_buffer()) return;
  const int64_t row_bytes = plan.widest_strip * channels_ * element_size(job.to_dtype);
  patch_rows_ = std::clamp<int64_t>(kStreamedPatchBytes / row_bytes, 1, patch_rows_);
}

void ResizePipeline::run(Range pieces, std::byte* scratch) const {
  const resize::Strides& from = job_.from_strides;
  const resize::Strides& to = job_.to_strides;
  const int64_t to_size = element_size(job_.to_dtype);
  const std::array<int64_t, 5> sizes = {rows_, std::ssize(plan_.strips), depths_, planes_, job_.batch};
  std::array<int64_t, 5> index{};
  for (int64_t axis = 0, rest = pieces.begin; rest > 0; rest /= sizes.data()[axis++])
    index.data()[axis] = rest % sizes.data()[axis];

  Tile tile{};
  tile.ring = scratch + kRingPadding;
  tile.staged = scratch + ring_bytes_;
  tile.blended = tile.staged + plan_.stage_bytes;
  tile.sink = tile.blended + plan_.stage_bytes;
  tile.gathered = tile.sink + sink_.scratch_bytes();
  for (int64_t left = pieces.end - pieces.begin; left > 0;) {
    const auto [row, strip, depth, plane, sample] = index;
    const int64_t source_depth = plan_.first_depths[static_cast<size_t>(depth)];
    tile.strip = &plan_.strips[static_cast<size_t>(strip)];
    tile.depth = depth;
    tile.from = job_.from + from_size_ * (sample * from.batch + plane * from.channel + source_depth * from.depth +
                                          tile.strip->from_begin * from.column);
    tile.patch = {job_.to + to_size * (sample * to.batch + depth * to.depth + tile.strip->to_begin * to.column), plane,
                  0, tile.strip->to_count};

    const Range rows{row, std::min(rows_, row + left)};
    if (plan_.order == PassOrder::kRowsOnly) {
      run_rows_only(tile, rows);
    } else if (plan_.has_ring()) {
      plan_.order == PassOrder::kBothAtOnce ? run_staged_corners(tile, rows) : run_ring(tile, rows);
    } else {
      blend(tile, rows, {tile.from, from_pitch_});
    }
    left -= rows.end - rows.begin;
    index[0] = 0;
    for (size_t axis = 1; axis < index.size() && ++index[axis] == sizes[axis]; ++axis) index[axis] = 0;
  }
  if (sink_.streams()) end_streaming();
}

Patch ResizePipeline::patch_at(const Tile& tile, int64_t row, int64_t rows) const {
  return {tile.patch.to + row * to_pitch_, tile.patch.channel, rows, tile.patch.columns};
}

/// The ring row after the last that this output reads.
int64_t ResizePipeline::end_of(int64_t row) const {
  const Window& window = plan_.height.taps.windows.data()[row];
  return window.first + window.count;
}

/// Whether source rows and their staged copies can each be taken as one long row.
bool ResizePipeline::are_end_to_end(int64_t length, int64_t from_pitch, int64_t to_pitch) const {
  return from_pitch == length * from_size_ && to_pitch == length * element_size(plan_.work_dtype);
}

/// Brings adjacent source rows into the form that the filters read.
void ResizePipeline::stage(const Tile& tile, int64_t row, int64_t rows, const Band& to) const {
  int64_t length = tile.strip->from_count * channels_;
  if (!plan_.first_rows.empty()) {
    for (int64_t i = 0; i < rows; ++i)
      blend_early(tile, row + i, {tile.from + plan_.first_rows.data()[row + i] * from_pitch_, from_pitch_}, to.at(i),
                  length);
    return;
  }
  const std::byte* from = tile.from + row * from_pitch_;
  if (!plan_.blends_depth) return gather(tile, {from, from_pitch_}, rows, to);
  if (plan_.gathered_rows == 0 && are_end_to_end(length, from_pitch_, to.pitch)) length *= std::exchange(rows, 1);
  for (int64_t i = 0; i < rows; ++i)
    blend_early(tile, tile.depth, {from + i * from_pitch_, job_.from_strides.depth * from_size_}, to.at(i), length);
}

void ResizePipeline::blend_early(const Tile& tile, int64_t output, const Rows& from, std::byte* to,
                                 int64_t length) const {
  const bool gathers = plan_.gathered_rows > 0;
  if (gathers) gather(tile, from, plan_.early.taps.windows.data()[output].count, {tile.gathered, plan_.stage_pitch});
  plan_.early.kernel(plan_.early, output, 1, gathers ? Rows{tile.gathered, plan_.stage_pitch} : from, {to, 0}, length);
}

void ResizePipeline::gather(const Tile& tile, const Rows& from, int64_t rows, const Band& to) const {
  if (rows == 0) return;
  // A copy plan converts many short rows at once.
  constexpr int64_t kShortRow = 16;
  constexpr int64_t kManyRows = 32;
  const int64_t length = tile.strip->from_count * channels_;
  if (are_end_to_end(length, from.pitch, to.pitch) && plan_.convert_source != nullptr)
    return plan_.convert_source(to.data, from.data, length * rows);
  if (plan_.convert_source != nullptr && (length >= kShortRow || rows < kManyRows)) {
    for (int64_t i = 0; i < rows; ++i) plan_.convert_source(to.data + i * to.pitch, from.at(i), length);
    return;
  }
  const resize::Strides& strides = job_.from_strides;
  CopyPlan copy{to.data, from.data, plan_.work_dtype, job_.spec.dtype};
  copy.add({channels_, 1, strides.channel}).add({tile.strip->from_count, channels_, strides.column});
  copy_serially(copy.add({rows, to.pitch / element_size(plan_.work_dtype), from.pitch / from_size_}).finish());
}

/// Filters source rows where they lie, unless they need staging or a load would pass the tensor's end.
void ResizePipeline::filter_source(const Tile& tile, const std::int32_t* sources, const Band& to, int64_t count) const {
  const RowFilter& filter = tile.strip->filter;
  const int64_t each = plan_.sources_each;
  const auto is_safe = [&](int64_t i) { return filter.reach + sources[i] * from_pitch_ <= from_end_ - tile.from; };
  int64_t done = !plan_.stages_source && is_safe(0) ? count : 0;
  while (done > 0 && !is_safe(done * each - 1)) done = (done - 1) / kRowsTogether * kRowsTogether;
  if (done > 0) filter.kernel(filter, {{tile.from, from_pitch_}, sources, to, done});

  while (done < count) {
    const int64_t batch = std::min(count - done, plan_.batch_rows / each);
    const std::int32_t* wanted = sources + done * each;
    std::array<std::int32_t, kMaxBatchRows> slots;
    for (int64_t i = 0, staged = 0; i < batch * each;) {
      // One run of adjacent source rows, some of which may repeat.
      const int64_t begin = i;
      do {
        slots.data()[i] = static_cast<std::int32_t>(staged + wanted[i] - wanted[begin]);
      } while (++i < batch * each && static_cast<std::uint32_t>(wanted[i] - wanted[i - 1]) <= 1);
      const int64_t run = wanted[i - 1] - wanted[begin] + 1;
      stage(tile, wanted[begin], run, {tile.staged + staged * plan_.stage_pitch, plan_.stage_pitch});
      staged += run;
    }
    filter.kernel(filter, {{tile.staged, plan_.stage_pitch}, slots.data(), {to.at(done), to.pitch}, batch, true});
    done += batch;
  }
}

void ResizePipeline::run_rows_only(const Tile& tile, Range rows) const {
  for (int64_t row = rows.begin; row < rows.end; row += patch_rows_) {
    const Patch patch = patch_at(tile, row, std::min(patch_rows_, rows.end - row));
    const std::int32_t* source = plan_.source_rows.data() + row;
    // A row that was streamed is still in its buffer.
    const bool repeats = patch_rows_ == 1 && row > rows.begin && source[0] == source[-1] && sink_.streams_a_buffer();
    if (!repeats) filter_source(tile, source, sink_.open(patch, tile.sink), patch.rows);
    sink_.close(patch, tile.sink);
  }
}

/// In turn, fills the ring as far as it can without losing a row still needed, and blends every row that it then can.
void ResizePipeline::run_ring(const Tile& tile, Range rows) const {
  const int64_t wanted = end_of(rows.end - 1);
  int64_t filled = 0;
  for (int64_t row = rows.begin; row < rows.end;) {
    const int64_t oldest = plan_.oldest_needed.data()[row];
    filled = std::max(filled, oldest);
    const int64_t room = (oldest + plan_.ring_rows - filled) & -plan_.ring_rows_together;
    const int64_t end = std::max(end_of(row), std::min(filled + room, wanted));
    if (filled < end) fill_ring(tile, {filled, end});
    filled = std::max(filled, end);
    const int64_t first = row;
    row = std::min<int64_t>(rows.end, std::max<int64_t>(row + 1, plan_.first_unready.data()[filled]));
    blend(tile, {first, row}, {tile.ring, plan_.ring_pitch, plan_.ring_rows - 1});
  }
}

/// The ring is a plain buffer here, so a row that two batches read is staged twice.
void ResizePipeline::run_staged_corners(const Tile& tile, Range rows) const {
  for (int64_t row = rows.begin, next = 0; row < rows.end; row = next) {
    const int64_t oldest = plan_.oldest_needed.data()[row];
    // A window that has lost a zero weight can end before an earlier one.
    const int64_t end = std::max(end_of(row), std::min(oldest + plan_.ring_rows, end_of(rows.end - 1)));
    next = std::clamp<int64_t>(plan_.first_unready.data()[end], row + 1, rows.end);
    stage_listed(tile, {oldest, end}, tile.ring);
    blend(tile, {row, next}, {tile.ring - oldest * plan_.ring_pitch, plan_.ring_pitch});
  }
}

void ResizePipeline::stage_listed(const Tile& tile, Range rows, std::byte* to) const {
  const std::int32_t* sources = plan_.source_rows.data();
  for (int64_t row = rows.begin, count = 0; row < rows.end; row += count, to += count * plan_.ring_pitch) {
    count = adjacent_rows(sources + row, rows.end - row);
    stage(tile, sources[row], count, {to, plan_.ring_pitch});
  }
}

/// In runs that do not wrap around.
void ResizePipeline::fill_ring(const Tile& tile, Range rows) const {
  for (int64_t row = rows.begin, count = 0; row < rows.end; row += count) {
    const int64_t slot = row & (plan_.ring_rows - 1);
    count = std::min(rows.end - row, plan_.ring_rows - slot);
    std::byte* to = tile.ring + slot * plan_.ring_pitch;
    if (plan_.order == PassOrder::kRowsFirst) {
      filter_source(tile, plan_.source_rows.data() + row * plan_.sources_each, {to, plan_.ring_pitch}, count);
    } else {
      stage_listed(tile, {row, row + count}, to);
    }
  }
}

void ResizePipeline::blend(const Tile& tile, Range rows, const Rows& from) const {
  const ColumnFilter& height = plan_.height;
  for (int64_t row = rows.begin; row < rows.end; row += patch_rows_) {
    const Patch patch = patch_at(tile, row, std::min(patch_rows_, rows.end - row));
    const Band band = sink_.open(patch, tile.sink);
    if (plan_.order == PassOrder::kBothAtOnce) {
      plan_.blend_corners(height, tile.strip->filter, row, patch.rows, from, band);
    } else if (plan_.filters_blended) {
      // This order never streams, so `writing` can only ask it to fetch the source ahead.
      height.kernel(height, row, patch.rows, from, {tile.blended, plan_.stage_pitch, band.writing},
                    tile.strip->from_count * channels_);
      tile.strip->filter.kernel(tile.strip->filter,
                                {{tile.blended, plan_.stage_pitch}, kInOrder.data(), band, patch.rows, true});
    } else {
      height.kernel(height, row, patch.rows, from, band, patch.columns * channels_);
    }
    sink_.close(patch, tile.sink);
  }
}

}  // namespace tenon::cpu
