// From jobs to the kernel's sources and target.
#include <cstdlib>
#include <list>
#include <vector>

#include "core/float_mode.hpp"
#include "cuda/copy.hpp"
#include "cuda/ops.hpp"
#include "cuda/resize_plan.hpp"
#include "ops/resize/job.hpp"

namespace tenon::cuda {
namespace {

/// The sources of one call, and what they point to.
class Sources {
 public:
  explicit Sources(const Queue& queue) : queue_(queue) {}

  void add(const resize::PlacedJob& placed) {
    const resize::Job& job = placed.job;
    const int64_t first_image = sources_.empty() ? 0 : sources_.back().first_image + sources_.back().images;
    ResizeSource& source = sources_.emplace_back();
    plans_.emplace_back(resize_plan(queue_, job.spec))->describe(queue_, source);
    source.data = job.from;
    source.strides = job.from_strides;
    source.dtype = job.spec.dtype;
    source.result_dtype = job.spec.result_dtype();
    source.first_image = first_image;
    source.images = job.batch;
    source.top = static_cast<std::int32_t>(placed.top);
    source.left = static_cast<std::int32_t>(placed.left);
    source.input_width = static_cast<std::int32_t>(job.spec.source_size(resize::kWidth));
    if ((source.input_width - 1) * std::abs(source.strides.column) >= kMostRowReach) make_dense(job, source);
  }

  std::span<const ResizeSource> all() const { return sources_; }

 private:
  void make_dense(const resize::Job& job, ResizeSource& source) {
    const int64_t row = source.input_width;
    const int64_t slice = row * job.spec.source_size(resize::kHeight);
    const int64_t plane = slice * job.spec.source_size(resize::kDepth);
    const int64_t image = plane * job.channels;
    const resize::Strides& from = job.from_strides;
    std::byte* dense = copies_.emplace_back(queue_, job.batch * image * element_size(source.dtype)).get();
    CopyPlan plan{dense, job.from, source.dtype, source.dtype};
    plan.add({row, 1, from.column}).add({slice / row, row, from.row}).add({plane / slice, slice, from.depth});
    copy_within(queue_, plan.add({job.channels, plane, from.channel}).add({job.batch, image, from.batch}).finish());
    source.data = dense;
    source.strides = {image, plane, slice, row, 1};
  }

  const Queue& queue_;
  std::vector<ResizeSource> sources_;
  std::vector<std::shared_ptr<const ResizePlan>> plans_;
  std::list<Buffer> copies_;
};

/// Fills in the target, and gives the table that it needs if its own few entries do not serve.
std::vector<ChannelNorm> set_normalization(ResizeTarget& target, const resize::Normalization* normalization) {
  std::vector<ChannelNorm> table;
  if (normalization == nullptr) return table;
  target.normalizes = true;
  target.swaps_red_blue = normalization->swap_red_blue;
  target.scale = normalization->scale;
  const bool varies = normalization->mean.size() > kOwnNorms || normalization->stddev.size() > kOwnNorms;
  const FloatMode mode;
  for (int64_t channel = 0; channel < target.channels && (varies || channel < kOwnNorms); ++channel) {
    const float stddev = normalization->stddev_of(channel);
    const ChannelNorm norm{normalization->mean_of(channel), stddev, 1 / stddev};
    (varies ? table.emplace_back() : target.norms[static_cast<size_t>(channel)]) = norm;
  }
  return table;
}

void run(Site site, std::span<const resize::PlacedJob> jobs, ResizeTarget target,
         const resize::Normalization* normalization) {
  const Queue queue(site);
  Sources sources(queue);
  for (const resize::PlacedJob& placed : jobs) sources.add(placed);
  const std::vector<ChannelNorm> norms = set_normalization(target, normalization);
  const Buffer norm_table(queue, std::as_bytes(std::span(norms)));
  target.norm_table = norm_table.get<ChannelNorm>();
  launch_resize(queue, sources.all(), target);
}

}  // namespace

void resize(Site site, const resize::Job& job) {
  const resize::PlacedJob placed{job, 0, 0};
  const resize::Spec& spec = job.spec;
  run(site, {&placed, 1},
      {job.to, job.to_strides, job.to_dtype, element_size(job.to_dtype), job.channels, spec.result_size(resize::kDepth),
       spec.result_size(resize::kHeight), spec.result_size(resize::kWidth)},
      job.normalization);
}

void preprocess(Site site, std::span<const resize::PlacedJob> jobs, const resize::Padding& whole) {
  run(site, jobs,
      {whole.to, whole.to_strides, whole.to_dtype, element_size(whole.to_dtype), whole.channels, 1, whole.height,
       whole.width, whole.value},
      whole.normalization);
}

}  // namespace tenon::cuda
