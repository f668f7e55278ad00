#include "cpu/resize/detours.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/scratch.hpp"
#include "cpu/cache.hpp"
#include "cpu/resize/resize.hpp"
#include "ops/resize/passes.hpp"

namespace tenon::cpu {
namespace {

using resize::Job;
using resize::kDepth;
using resize::kHeight;
using resize::kWidth;

constexpr int64_t kLongestRow = 128;
constexpr int64_t kDenseBytes = 256 << 10;
constexpr int64_t kMostInterleavedBytes = 4 << 20;

resize::Strides dense_strides(const Job& job, int64_t interleaved) {
  const int64_t row = job.spec.source_size(kWidth) * interleaved;
  const int64_t slice = job.spec.source_size(kHeight) * row;
  const int64_t image = job.spec.source_size(kDepth) * slice;
  return {.batch = job.channels / interleaved * image,
          .channel = interleaved > 1 ? 1 : image,
          .depth = slice,
          .row = row,
          .column = interleaved};
}

int64_t image_bytes(const Job& job, int64_t channels) {
  return dense_strides(job, channels).depth * job.spec.source_size(kDepth) * element_size(job.spec.dtype);
}

/// A normalisation counts its channels from the first, so they cannot go in parts.
int64_t channels_in_a_part(const Job& job, int64_t wanted) {
  return job.normalization != nullptr ? job.channels : wanted;
}

/// A job whose source has the sizes and dtype of this one's result.
Job from_result(Job job) {
  for (size_t axis = 0; axis < job.spec.axes.size(); ++axis)
    job.spec.axes[axis] = resize::untouched_axis(job.spec.result_size(axis));
  job.spec.dtype = job.to_dtype;
  return job;
}

/// Calls run(part, buffer) for each few channels of each few samples. A sample's share of the buffer is `bytes`.
template <class Run>
void for_each_part(const Job& job, int64_t channels, int64_t bytes, const Run& run) {
  const int64_t samples = std::clamp<int64_t>(kDenseBytes / bytes, 1, job.batch);
  const Scratch buffer(samples * bytes);
  for (int64_t sample = 0; sample < job.batch; sample += samples) {
    for (int64_t channel = 0; channel < job.channels; channel += channels) {
      Job part = job;
      part.batch = std::min(samples, job.batch - sample);
      part.channels = std::min(channels, job.channels - channel);
      part.from += job.from_strides.of_plane(sample, channel) * element_size(job.spec.dtype);
      part.to += job.to_strides.of_plane(sample, channel) * element_size(job.to_dtype);
      run(part, buffer.get());
    }
  }
}

}  // namespace

bool has_small_images(const Job& job, int64_t channels) {
  const int64_t together = channels_in_a_part(job, channels) / channels;
  return job.spec.source_size(kWidth) * channels <= kLongestRow &&
         job.spec.source_size(kHeight) * job.spec.source_size(kDepth) <= kDenseBytes &&
         image_bytes(job, channels) <= kDenseBytes / together;
}

void resize_small_views(std::string_view function, const Job& job, int64_t channels) {
  const int64_t bytes = image_bytes(job, channels);
  const int64_t planes = std::min(job.channels / channels, kDenseBytes / bytes);
  for_each_part(job, planes * channels, planes * bytes, [&](Job part, std::byte* buffer) {
    Job gathering = part;
    part.from = gathering.to = buffer;
    part.from_strides = gathering.to_strides = dense_strides(part, channels);
    gathering.to_dtype = part.spec.dtype;
    copy_source(gathering);
    resize_images(function, part, channels);
  });
}

bool interleaves_planes(const Job& job) {
  if (job.channels == 1 || std::abs(job.to_strides.channel) >= std::abs(job.to_strides.column)) return false;
  const int64_t together = channels_in_a_part(job, std::min<int64_t>(job.channels, 4));
  return job.spec.result_size(kWidth) > 1 && image_bytes(from_result(job), 1) <= kMostInterleavedBytes / together;
}

void resize_and_interleave(std::string_view function, const Job& job) {
  const int64_t bytes = image_bytes(from_result(job), 1);
  const int64_t line = kCacheLine / element_size(job.to_dtype);
  const int64_t most = std::min(std::max(kDenseBytes / bytes / line, int64_t{1}) * line, kMostInterleavedBytes / bytes);
  // Few planes cost least when they are all interleaved at once.
  const bool are_few = job.channels <= std::min(2 * most, kMostInterleavedBytes / bytes);
  const int64_t planes = channels_in_a_part(job, are_few ? job.channels : most);
  for_each_part(job, planes, planes * bytes, [&](Job part, std::byte* buffer) {
    Job scattering = from_result(part);
    scattering.from = part.to = buffer;
    scattering.from_strides = part.to_strides = dense_strides(scattering, 1);
    resize_images(function, part, 1);
    copy_source(scattering);
  });
}

}  // namespace tenon::cpu
