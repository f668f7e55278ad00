#include "cpu/resize/small_views.hpp"

#include <algorithm>

#include "core/scratch.hpp"
#include "cpu/resize/resize.hpp"

namespace tenon::cpu {
namespace {

using resize::Job;
using resize::kDepth;
using resize::kHeight;
using resize::kWidth;

constexpr int64_t kLongestRow = 128;
constexpr int64_t kDenseBytes = 256 << 10;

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

void resize_through(std::string_view function, Job job, int64_t interleaved, std::byte* buffer) {
  Job gathering = job;
  job.from = gathering.to = buffer;
  job.from_strides = gathering.to_strides = dense_strides(job, interleaved);
  gathering.to_dtype = job.spec.dtype;
  copy_source(gathering);
  resize(function, job);
}

int64_t image_bytes(const Job& job, int64_t channels) {
  return dense_strides(job, channels).depth * job.spec.source_size(kDepth) * element_size(job.spec.dtype);
}

}  // namespace

bool has_small_images(const Job& job, int64_t channels) {
  // A normalisation counts its channels from the first, so they cannot go in parts.
  const int64_t together = job.normalization != nullptr ? job.channels / channels : 1;
  return job.spec.source_size(kWidth) * channels <= kLongestRow &&
         job.spec.source_size(kHeight) * job.spec.source_size(kDepth) <= kDenseBytes &&
         image_bytes(job, channels) <= kDenseBytes / together;
}

void resize_small_views(std::string_view function, const Job& job, int64_t channels) {
  const int64_t bytes = image_bytes(job, channels);
  const int64_t planes = std::min(job.channels / channels, kDenseBytes / bytes);
  const int64_t samples = std::min(job.batch, kDenseBytes / (planes * bytes));
  const Scratch buffer(samples * planes * bytes);
  for (int64_t sample = 0; sample < job.batch; sample += samples) {
    for (int64_t channel = 0; channel < job.channels; channel += planes * channels) {
      const auto offset = [&](const resize::Strides& strides) {
        return sample * strides.batch + channel * strides.channel;
      };
      Job part = job;
      part.batch = std::min(samples, job.batch - sample);
      part.channels = std::min(planes * channels, job.channels - channel);
      part.from += offset(job.from_strides) * element_size(job.spec.dtype);
      part.to += offset(job.to_strides) * element_size(job.to_dtype);
      resize_through(function, part, channels, buffer.get());
    }
  }
}

}  // namespace tenon::cpu
