#include "cpu/resize/volume.hpp"

#include <algorithm>

#include "core/scratch.hpp"
#include "cpu/resize/resize.hpp"

namespace tenon::cpu {
namespace {

using resize::Job;
using resize::kDepth;
using resize::kHeight;
using resize::kWidth;

constexpr int64_t kBetweenBytes = 512 << 10;

/// Planes count as volumes of one channel.
int64_t channels_in_a_volume(const Job& job) { return job.from_strides.channel == 1 ? job.channels : 1; }

/// Whether volumes of these sizes follow one another without a gap.
bool are_dense(const Job& job, const resize::Strides& strides, int64_t depth, int64_t height, int64_t width) {
  const int64_t channels = channels_in_a_volume(job);
  const int64_t volume = depth * height * width * channels;
  return strides.column == channels && strides.row == width * channels && strides.depth == height * strides.row &&
         (job.channels == 1 || strides.channel == (channels == 1 ? volume : 1)) &&
         (job.batch == 1 || strides.batch == volume * (job.channels / channels));
}

}  // namespace

bool has_small_volumes(const Job& job) {
  const resize::Spec& spec = job.spec;
  if (spec.axes[kDepth].inputs == spec.axes[kDepth].outputs || !is_floating_point(spec.dtype) ||
      (spec.is_nearest() && !spec.backward)) {
    return false;
  }
  const int64_t slice = spec.source_size(kHeight) * spec.source_size(kWidth) * channels_in_a_volume(job);
  // Longer windows or rows would be summed in another way, and the result must not depend on its strides.
  const int64_t longest = std::max({spec.source_size(kDepth), spec.source_size(kHeight), spec.source_size(kWidth)});
  return slice <= 1024 && longest <= 64 && spec.result_size(kWidth) <= 1024 &&
         slice * spec.result_size(kDepth) <= kBetweenBytes / 8 &&
         are_dense(job, job.from_strides, spec.source_size(kDepth), spec.source_size(kHeight),
                   spec.source_size(kWidth)) &&
         are_dense(job, job.to_strides, spec.result_size(kDepth), spec.result_size(kHeight), spec.result_size(kWidth));
}

void resize_small_volumes(std::string_view function, const Job& job) {
  const resize::Spec& spec = job.spec;
  const int64_t channels = channels_in_a_volume(job);
  const int64_t slice = job.from_strides.depth;
  const int64_t depths = spec.result_size(kDepth);
  const DType between = spec.dtype == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;

  // The depth first, as the height of an image whose rows are whole slices.
  Job deep = job;
  deep.spec.axes = {resize::Axis(), spec.axes[kDepth], {.inputs = slice, .outputs = slice, .kept = slice}};
  deep.channels = 1;
  deep.to_dtype = between;
  deep.from_strides = {.batch = spec.source_size(kDepth) * slice, .channel = 0, .depth = 0, .row = slice, .column = 1};
  deep.to_strides = deep.from_strides;
  deep.to_strides.batch = depths * slice;

  Job flat = job;
  flat.spec.axes[kDepth] = {};
  flat.spec.dtype = between;
  flat.channels = channels;
  flat.from_strides.batch = slice;
  flat.to_strides.batch = job.to_strides.depth;

  const int64_t volumes = job.batch * (job.channels / channels);
  const int64_t volume_bytes = depths * slice * element_size(between);
  const int64_t at_once = std::min(volumes, kBetweenBytes / volume_bytes);
  const Scratch scratch(at_once * volume_bytes);
  flat.from = deep.to = scratch.get();
  for (int64_t first = 0; first < volumes; first += at_once) {
    deep.batch = std::min(at_once, volumes - first);
    deep.from = job.from + first * deep.from_strides.batch * element_size(spec.dtype);
    resize_images(function, deep, 1);
    flat.batch = deep.batch * depths;
    flat.to = job.to + first * depths * job.to_strides.depth * element_size(job.to_dtype);
    resize_images(function, flat, channels);
  }
}

}  // namespace tenon::cpu
