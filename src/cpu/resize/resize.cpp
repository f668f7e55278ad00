// Finds a job's plan, and shares its rows among threads.
#include "cpu/resize/resize.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/plan_cache.hpp"
#include "core/scratch.hpp"
#include "cpu/resize/pipeline.hpp"

namespace tenon::cpu {
namespace {

using resize::Job;
using resize::kDepth;
using resize::kHeight;
using resize::kWidth;

bool is_single(const resize::Axis& axis) { return axis.inputs == 1 && axis.outputs == 1; }

/// The channels to treat as interleaved in a row: all of them, or 1 for planes.
int64_t interleaved_channels(const Job& job) {
  const resize::Axis& width = job.spec.axes[kWidth];
  const int64_t channel_stride = std::abs(job.from_strides.channel);
  const bool nearer = channel_stride < std::abs(job.from_strides.column) || (width.inputs == 1 && channel_stride == 1);
  // A row's byte offsets must fit 32 bits.
  const bool fits = job.channels <= resize::kMaxAxisSize / std::max(width.inputs, width.outputs);
  return nearer && fits ? job.channels : 1;
}

/// The planes of a 1-D signal become the rows of one image, so that the kernels get several at once.
void planes_to_rows(Job& job) {
  constexpr int64_t kMostRows = 1 << 16;
  const auto samples_follow = [&](const resize::Strides& strides) {
    return strides.batch == job.channels * strides.channel;
  };
  if (job.channels == 1) {
    job.from_strides.channel = job.from_strides.batch;
    job.to_strides.channel = job.to_strides.batch;
  }
  if (samples_follow(job.from_strides) && samples_follow(job.to_strides) && job.batch * job.channels <= kMostRows) {
    job.channels *= std::exchange(job.batch, 1);
  }
  if (job.channels > kMostRows) return;
  const int64_t rows = std::exchange(job.channels, 1);
  job.spec.axes[kHeight] = {rows, rows, 0, 0, rows};
  job.from_strides.row = job.from_strides.channel;
  job.to_strides.row = job.to_strides.channel;
}

}  // namespace

void resize(std::string_view function, const Job& given) {
  Job job = given;
  const int64_t channels = interleaved_channels(job);
  const resize::Spec& spec = job.spec;
  if (channels == 1 && is_single(spec.axes[kDepth]) && is_single(spec.axes[kHeight]) && job.normalization == nullptr &&
      spec.convention == Convention::kPyTorch) {
    planes_to_rows(job);
  }
  const bool dense_rows = (channels == 1 || job.from_strides.channel == 1) &&
                          (job.from_strides.column == channels || spec.source_size(kWidth) == 1);
  const auto plan = cached_plan<ResizePlan>(function, ResizeKey{spec, channels, dense_rows});

  const ResizePipeline pipeline(job, *plan, channels);
  const int64_t pieces = pipeline.pieces();
  const int tasks = task_count(pieces, plan->slice_nanoseconds * static_cast<double>(pipeline.slices()));
  const Scratch scratch(pipeline.scratch_bytes(), tasks);
  parallel_for(tasks, [&](int task) { pipeline.run(share(pieces, tasks, task), scratch.get(task)); });
}

}  // namespace tenon::cpu
