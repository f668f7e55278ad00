// From jobs to one launch.
#include <vector>

#include "cuda/ops.hpp"
#include "cuda/resize_plan.hpp"
#include "ops/resize/job.hpp"

namespace tenon::cuda {
namespace {

ResizeSource describe(const Queue& queue, const ResizePlan& plan, const resize::PlacedJob& placed,
                      int64_t first_image) {
  const resize::Job& job = placed.job;
  return {job.from,
          job.from_strides,
          plan.taps(queue),
          plan.arithmetic(),
          job.spec.dtype,
          job.spec.result_dtype(),
          first_image,
          placed.top,
          placed.left,
          job.spec.result_size(resize::kHeight),
          job.spec.result_size(resize::kWidth)};
}

/// Fills in the target, and gives the table that it needs if its own few entries do not serve.
std::vector<ChannelNorm> set_normalization(ResizeTarget& target, const resize::Normalization* normalization) {
  std::vector<ChannelNorm> table;
  if (normalization == nullptr) return table;
  target.normalizes = true;
  target.swaps_red_blue = normalization->swap_red_blue;
  target.scale = normalization->scale;
  const bool varies = normalization->mean.size() > kPixelLanes || normalization->stddev.size() > kPixelLanes;
  for (int64_t channel = 0; channel < target.channels && (varies || channel < kPixelLanes); ++channel) {
    const ChannelNorm norm{normalization->mean_of(channel), normalization->stddev_of(channel)};
    (varies ? table.emplace_back() : target.norms[static_cast<size_t>(channel)]) = norm;
  }
  return table;
}

void run(const Queue& queue, std::span<const ResizeSource> sources, ResizeTarget target,
         const resize::Normalization* normalization) {
  const std::vector<ChannelNorm> norms = set_normalization(target, normalization);
  const Buffer norm_table(queue, std::as_bytes(std::span(norms)));
  target.norm_table = norm_table.get<ChannelNorm>();
  launch_resize(queue, sources, target);
}

}  // namespace

void resize(Site site, const resize::Job& job) {
  const Queue queue(site);
  const auto plan = resize_plan(queue, job.spec);
  const ResizeSource source = describe(queue, *plan, {job, 0, 0}, 0);
  run(queue, {&source, 1},
      {job.to, job.to_strides, job.to_dtype, job.batch, job.channels, job.spec.result_size(resize::kDepth),
       source.height, source.width},
      job.normalization);
}

void preprocess(Site site, std::span<const resize::PlacedJob> jobs, const resize::Padding& whole) {
  const Queue queue(site);
  std::vector<std::shared_ptr<const ResizePlan>> plans;
  std::vector<ResizeSource> sources;
  int64_t images = 0;
  for (const resize::PlacedJob& placed : jobs) {
    sources.push_back(describe(queue, *plans.emplace_back(resize_plan(queue, placed.job.spec)), placed, images));
    images += placed.job.batch;
  }
  run(queue, sources,
      {whole.to, whole.to_strides, whole.to_dtype, images, whole.channels, 1, whole.height, whole.width, whole.value},
      whole.normalization);
}

}  // namespace tenon::cuda
