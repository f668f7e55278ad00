// Finds a job's plan, and shares its rows among threads.
#include "cpu/resize/resize.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/plan_cache.hpp"
#include "core/scratch.hpp"
#include "cpu/resize/detours.hpp"
#include "cpu/resize/pipeline.hpp"
#include "cpu/resize/restate.hpp"
#include "cpu/resize/signal.hpp"
#include "cpu/resize/volume.hpp"

namespace tenon::cpu {
namespace {

using resize::Job;
using resize::kDepth;
using resize::kHeight;
using resize::kWidth;

/// The channels to treat as interleaved in a row: all of them, or 1 for planes.
int64_t interleaved_channels(const Job& job) {
  const resize::Axis& width = job.spec.axes[kWidth];
  const int64_t channel_stride = std::abs(job.from_strides.channel);
  const bool nearer = channel_stride < std::abs(job.from_strides.column) || (width.inputs == 1 && channel_stride == 1);
  // A row's byte offsets must fit 32 bits.
  const bool fits = job.channels <= resize::kMaxAxisSize / std::max(width.inputs, width.outputs);
  return nearer && fits ? job.channels : 1;
}

/// Makes the planes the job's samples. What were its samples become its planes, unless they follow one another.
void planes_to_samples(Job& job) {
  if (job.channels == 1) return;
  const auto samples_follow = [&](const resize::Strides& strides) {
    return strides.batch == job.channels * strides.channel;
  };
  if (samples_follow(job.from_strides) && samples_follow(job.to_strides)) job.channels *= std::exchange(job.batch, 1);
  std::swap(job.batch, job.channels);
  for (resize::Strides* strides : {&job.from_strides, &job.to_strides}) std::swap(strides->batch, strides->channel);
}

/// How many samples to resize as one tall image. Short ones would spend their time starting and stopping.
int64_t stack_samples(Job& job) {
  constexpr int64_t kRowsInAStack = 256;
  const int64_t from_rows = job.spec.source_size(kHeight);
  const int64_t to_rows = job.spec.result_size(kHeight);
  if (from_rows == 1) job.from_strides.row = job.from_strides.batch;
  if (to_rows == 1) job.to_strides.row = job.to_strides.batch;
  const bool adjacent = job.from_strides.batch == from_rows * job.from_strides.row &&
                        job.to_strides.batch == to_rows * job.to_strides.row;
  if (job.batch == 1 || !adjacent || std::max(from_rows, to_rows) > kRowsInAStack / 4) return 1;
  return std::min(job.batch, kRowsInAStack / std::max(from_rows, to_rows));
}

void resize_stacks(std::string_view function, const Job& job, const ResizeKey& key) {
  const auto plan = cached_plan<ResizePlan>(function, key);
  if (plan->changes_nothing && job.normalization == nullptr) return copy_source(job, key.stacked);
  const ResizePipeline pipeline(job, key, *plan);
  const int64_t pieces = pipeline.pieces();
  const Tasks tasks = task_count(pieces, plan->slice_nanoseconds * static_cast<double>(pipeline.slices()));
  const Scratch scratch(pipeline.scratch_bytes(), tasks);
  parallel_for(tasks, [&](int task) { pipeline.run(share(pieces, tasks, task), scratch.get(task)); });
}

}  // namespace

void copy_source(const Job& job, int64_t stacked) {
  const auto& [from, to] = std::pair(job.from_strides, job.to_strides);
  CopyPlan plan{job.to, job.from, job.to_dtype, job.spec.dtype};
  plan.add({job.spec.source_size(kWidth), to.column, from.column});
  plan.add({job.spec.source_size(kHeight) * stacked, to.row, from.row});
  plan.add({job.spec.source_size(kDepth), to.depth, from.depth});
  copy(plan.add({job.channels, to.channel, from.channel}).add({job.batch, to.batch, from.batch}).finish());
}

void resize(std::string_view function, const Job& job) {
  if (has_one_pixel(job)) return copy_source(with_pixel_repeated(job));
  if (can_lay_flat(job.spec)) return resize(function, laid_flat(job));
  if (is_mean_of_one_run(job)) return resize(function, as_one_run(job));
  if (suits_signal_kernel(job)) return resize_signals(job);
  // Only now, as a crop has no signal kernel, and must have the bits of the whole.
  const Job plain = normalizes_nothing(job) ? without_normalization(job) : job;
  const int64_t channels = interleaved_channels(plain);
  if (channels == 1 && interleaves_planes(plain)) return resize_and_interleave(function, plain);
  resize_images(function, plain, channels);
}

void resize_images(std::string_view function, const Job& given, int64_t channels) {
  if (has_small_volumes(given)) return resize_small_volumes(function, given);
  Job job = given;
  const bool dense_rows = (channels == 1 || job.from_strides.channel == 1) &&
                          (job.from_strides.column == channels || job.spec.source_size(kWidth) == 1);
  if (!dense_rows && has_small_images(job, channels)) return resize_small_views(function, job, channels);
  if (channels == 1 && job.normalization == nullptr) planes_to_samples(job);
  const int64_t stacked = stack_samples(job);
  const int64_t left_over = stacked == 1 ? 0 : job.batch % stacked;
  job.batch /= stacked;
  job.from_strides.batch *= stacked;
  job.to_strides.batch *= stacked;
  resize_stacks(function, job, {job.spec, channels, dense_rows, stacked});
  if (left_over == 0) return;
  job.from += job.batch * job.from_strides.batch * element_size(job.spec.dtype);
  job.to += job.batch * job.to_strides.batch * element_size(job.to_dtype);
  job.batch = 1;
  resize_stacks(function, job, {job.spec, channels, dense_rows, left_over});
}

}  // namespace tenon::cpu
