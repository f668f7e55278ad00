#include "cpu/resize/sink.hpp"

#include <algorithm>
#include <utility>

#include "core/parallel.hpp"
#include "core/scratch.hpp"
#include "cpu/cache.hpp"
#include "cpu/copy/copy.hpp"
#include "cpu/resize/resize.hpp"

namespace tenon::cpu {
namespace {

DType normalizing_dtype(DType from, DType to) {
  return from == DType::kFloat64 || to == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
}

Affine affine_for(const resize::Normalization& normalization, int64_t channel, DType to) {
  return {normalization.scale, normalization.mean_of(channel), normalization.stddev_of(channel),
          !is_floating_point(to)};
}

/// Whether pixels can be normalised as they lie.
bool can_stay_interleaved(const resize::Job& job, int64_t channels) {
  return job.normalization != nullptr && channels > 1 && channels <= ChannelCycle::kMostChannels &&
         !job.normalization->swap_red_blue && job.to_strides.channel == 1 && job.to_strides.column == channels &&
         normalizing_dtype(job.spec.result_dtype(), job.to_dtype) == DType::kFloat32;
}

ChannelCycle cycle_for(const resize::Normalization& normalization, int64_t channels) {
  const FloatMode mode;
  ChannelCycle cycle;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const float inverse = 1 / normalization.stddev_of(channel);
    for (int64_t i = channel; i < std::ssize(cycle.means); i += channels) {
      cycle.means.data()[i] = normalization.mean_of(channel);
      cycle.inverse_stddevs.data()[i] = inverse;
    }
  }
  return cycle;
}

/// Whether each row of the result starts and ends with a cache line.
bool has_whole_lines(const resize::Job& job, int64_t channels) {
  const resize::Strides& strides = job.to_strides;
  const int64_t distances = job.spec.result_size(resize::kWidth) * channels | strides.row | strides.depth |
                            strides.batch | (channels == 1 ? strides.channel : 0);
  return all_start_lines(job.to, distances * element_size(job.to_dtype));
}

}  // namespace

RowSink::RowSink(const resize::Job& job, int64_t stacked, DType dtype, int64_t channels, int64_t pixels,
                 Streamer streamer)
    : job_(job),
      dtype_(dtype),
      channels_(channels),
      to_size_(element_size(job.to_dtype)),
      buffer_bytes_(round_up(pixels * channels * int64_t{sizeof(double)}, 64)),
      direct_(job.normalization == nullptr && dtype == job.to_dtype && (channels == 1 || job.to_strides.channel == 1) &&
              (job.to_strides.column == channels || job.spec.result_size(resize::kWidth) == 1)),
      splits_colours_(job.normalization != nullptr && dtype == DType::kUInt8 && channels == 3 &&
                      job.to_dtype == DType::kFloat32 && job.to_strides.column == 1) {
  if (can_stay_interleaved(job, channels)) cycle_ = cycle_for(*job.normalization, channels);
  int64_t read = job.batch * stacked * job.channels * element_size(job.spec.dtype);
  int64_t written = job.batch * stacked * job.channels * to_size_;
  for (size_t axis = 0; axis < job.spec.axes.size(); ++axis) {
    read *= job.spec.source_size(axis);
    written *= job.spec.result_size(axis);
  }
  if (written < kColdFromBytes) return;
  writing_ = Writing::kFetching;
  const int64_t row_length = job.spec.result_size(resize::kWidth) * channels;
  const bool has_long_runs = job.to_strides.row == row_length || row_length * to_size_ >= kShortestStreamedRun;
  if (!direct_ || streamer == Streamer::kNobody || !has_long_runs || !is_worth_streaming(read, written)) return;
  if (streamer == Streamer::kKernelOrSink && has_whole_lines(job, channels)) {
    writing_ = Writing::kStreaming;
    return;
  }
  direct_ = false;
  stream_ = run_streamer();
}

void RowSink::finish(const Patch& patch, std::byte* scratch) const {
  if (stream_ != nullptr) return stream(patch, scratch);
  if (splits_colours_ && patch.columns >= ColourRows::kLeastColumns) return split_colours(patch, scratch);
  const int64_t count = patch.rows * patch.columns * channels_;
  const DType result = job_.spec.result_dtype();
  if (dtype_ != result && !is_floating_point(result))
    row_normalizer(dtype_)(scratch, scratch, count, {.to_integer = true});
  if (job_.normalization == nullptr) return store(patch, patch.channel, dtype_, scratch, false);

  std::byte* spare = scratch + buffer_bytes_;
  if (dtype_ != result) {
    row_converter(result, dtype_)(spare, scratch, count);
    std::swap(scratch, spare);
  }
  normalize(patch, result, scratch, spare);
}

void RowSink::stream(const Patch& patch, const std::byte* pixels) const {
  const Band to = destination(patch);
  const int64_t row_bytes = patch.columns * channels_ * to_size_;
  if (to.pitch == row_bytes) return stream_(to.data, pixels, patch.rows * row_bytes);
  for (int64_t row = 0; row < patch.rows; ++row) stream_(to.at(row), pixels + row * row_bytes, row_bytes);
}

void RowSink::split_colours(const Patch& patch, const std::byte* pixels) const {
  ColourRows rows{
      reinterpret_cast<const std::uint8_t*>(pixels), patch.rows, patch.columns, {}, job_.to_strides.row, {}};
  for (int64_t plane = 0; plane < 3; ++plane) {
    const int64_t channel = job_.normalization->output_channel(plane);
    rows.to.data()[plane] = reinterpret_cast<float*>(patch.to) + channel * job_.to_strides.channel;
    rows.affines.data()[plane] = affine_for(*job_.normalization, channel, job_.to_dtype);
  }
  normalize_colours(rows);
}

void RowSink::normalize(const Patch& patch, DType dtype, std::byte* pixels, std::byte* spare) const {
  const int64_t area = patch.rows * patch.columns;
  const int64_t planes = cycle_ ? 1 : channels_;
  if (planes > 1) {
    transposer(element_size(dtype))(spare, pixels, transposing(area, channels_, channels_, area));
    std::swap(pixels, spare);
  }
  const DType work = normalizing_dtype(dtype, job_.to_dtype);
  if (dtype != work && (dtype != DType::kUInt8 || work != DType::kFloat32)) {
    row_converter(work, dtype)(spare, pixels, area * channels_);
    std::swap(pixels, spare);
    dtype = work;
  }

  const NormalizeRow normalize_row = row_normalizer(dtype);
  const int64_t pixel = cycle_ ? channels_ : 1;
  const resize::Strides& strides = job_.to_strides;
  const bool in_place = work == job_.to_dtype && strides.column == pixel;
  const int64_t runs = in_place && strides.row != patch.columns * pixel ? patch.rows : 1;
  const int64_t length = (runs == 1 ? area : patch.columns) * pixel;
  // Interleaved rows hold every channel, so a swap stays within them; a plane moves as a whole.
  const int64_t first = channels_ == 1 ? job_.normalization->output_channel(patch.channel) : 0;
  for (int64_t plane = 0; plane < planes; ++plane) {
    const int64_t channel = job_.normalization->output_channel(patch.channel + plane);
    Affine affine = affine_for(*job_.normalization, channel, job_.to_dtype);
    affine.cycle = cycle_ ? &*cycle_ : nullptr;
    std::byte* to = in_place ? patch.to + channel * strides.channel * to_size_
                             : spare + (channel - first) * area * element_size(work);
    for (int64_t run = 0; run < runs; ++run) {
      normalize_row(to + run * strides.row * to_size_, pixels + (plane * area + run * length) * element_size(dtype),
                    length, affine);
    }
  }
  if (!in_place) store(patch, first, work, spare, !cycle_);
}

void RowSink::store(const Patch& patch, int64_t channel, DType dtype, const std::byte* pixels, bool planar) const {
  const resize::Strides& strides = job_.to_strides;
  const int64_t pixel = planar ? 1 : channels_;
  CopyPlan plan{patch.to + channel * strides.channel * to_size_, pixels, job_.to_dtype, dtype};
  plan.add({channels_, strides.channel, planar ? patch.rows * patch.columns : 1});
  plan.add({patch.columns, strides.column, pixel}).add({patch.rows, strides.row, patch.columns * pixel});
  copy_serially(plan.finish());
}

void pad(const resize::Padding& padding) {
  const Scratch scratch(padding.channels * int64_t{sizeof(double) + sizeof(int64_t)});
  auto* values = scratch.get<double>();
  auto* pixel = reinterpret_cast<std::byte*>(values + padding.channels);
  {
    const FloatMode mode;
    const DType work = normalizing_dtype(DType::kFloat32, padding.to_dtype);
    for (int64_t channel = 0; channel < padding.channels; ++channel) {
      double* value = values + channel;
      row_converter(work, DType::kFloat32)(value, &padding.value, 1);
      row_normalizer(work)(value, value, 1, affine_for(*padding.normalization, channel, padding.to_dtype));
      row_converter(padding.to_dtype, work)(pixel + channel * element_size(padding.to_dtype), value, 1);
    }
  }
  const resize::Strides& strides = padding.to_strides;
  const auto fill = [&](int64_t top, int64_t bottom, const std::byte* from, const resize::Strides& from_strides) {
    if (top == bottom) return;
    CopyPlan plan{padding.to + top * strides.row * element_size(padding.to_dtype), from, padding.to_dtype,
                  padding.to_dtype};
    plan.add({padding.batch, strides.batch, 0}).add({padding.channels, strides.channel, from_strides.channel});
    copy(plan.add({bottom - top, strides.row, 0}).add({padding.width, strides.column, from_strides.column}).finish());
  };
  // Interleaved pixels are slow to repeat one by one, so the first row is copied to the others.
  const int64_t by_pixels = padding.channels > 1 && strides.channel == 1 ? 1 : padding.height;
  fill(0, by_pixels, pixel, {.batch = 0, .channel = 1, .depth = 0, .row = 0, .column = 0});
  fill(by_pixels, padding.height, padding.to, strides);
}

}  // namespace tenon::cpu
