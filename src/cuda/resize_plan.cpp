#include "cuda/resize_plan.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/plan_cache.hpp"

namespace tenon::cuda {
namespace {

using resize::Arithmetic;

std::vector<Run> runs_of(const resize::Taps& taps) {
  std::vector<Run> runs;
  runs.reserve(taps.windows.size());
  for (const resize::Window& window : taps.windows) runs.push_back({window.count > 0 ? window.first : 0, window.count});
  return runs;
}

Arithmetic arithmetic_of_copy(DType dtype) {
  if (dtype == DType::kUInt8) return Arithmetic::kFixed;
  return dtype == DType::kFloat64 ? Arithmetic::kFloat64 : Arithmetic::kFloat32;
}

template <class T>
std::vector<T> weights_of(const resize::Taps& taps, int64_t widest, bool by_tap) {
  std::vector<T> weights(static_cast<size_t>(widest * taps.outputs()));
  const auto tap_stride = static_cast<size_t>(by_tap ? taps.outputs() : 1);
  for (size_t output = 0; output < taps.windows.size(); ++output) {
    size_t at = by_tap ? output : output * static_cast<size_t>(widest);
    for (const double weight : taps.weights_of(taps.windows[output]))
      weights[std::exchange(at, at + tap_stride)] = static_cast<T>(weight);
  }
  return weights;
}

/// Renumbers the runs so that they count only the inputs that are read, and gives those; or none, if no number changes.
std::vector<std::int32_t> skip_unread(std::vector<Run>& runs, int64_t input_count) {
  std::vector<bool> is_read(static_cast<size_t>(input_count));
  for (const Run& run : runs) std::fill_n(is_read.begin() + run.first, run.count, true);
  std::vector<std::int32_t> inputs;
  for (std::int32_t input = 0; input < input_count; ++input) {
    if (is_read[static_cast<size_t>(input)]) inputs.push_back(input);
  }
  if (inputs.empty() || inputs.back() + 1 == std::ssize(inputs)) return {};
  for (Run& run : runs)
    run.first = static_cast<std::int32_t>(std::ranges::lower_bound(inputs, run.first) - inputs.begin());
  return inputs;
}

std::vector<Bounds> bounds_of(const std::vector<Run>& runs) {
  std::vector<Bounds> bounds(runs.size());
  std::int32_t end = 0;
  for (size_t i = 0; i < runs.size(); ++i) bounds[i].end = end = std::max(end, runs[i].first + runs[i].count);
  std::int32_t begin = end;
  for (size_t i = runs.size(); i-- > 0;)
    bounds[i].begin = begin = runs[i].count > 0 ? std::min(begin, runs[i].first) : begin;
  return bounds;
}

Spans spans_of(const std::vector<Bounds>& bounds) {
  Spans spans{};
  for (size_t count = 1; count < spans.size(); ++count) {
    std::int32_t most = spans[count - 1];
    for (size_t i = 0; i + count <= bounds.size(); ++i)
      most = std::max(most, bounds[i + count - 1].end - bounds[i].begin);
    spans[count] = most;
  }
  return spans;
}

}  // namespace

ResizePlan::ResizePlan(const Key& key) {
  const resize::Tables tables(key.spec);
  copies_ = tables.arithmetic == Arithmetic::kCopy;
  arithmetic_ = copies_ ? arithmetic_of_copy(key.spec.dtype) : tables.arithmetic;
  sums_depth_ = !copies_ && !tables.axes[resize::kDepth].identity;
  TablePacker packer;
  for (size_t i = 0; i < axes_.size(); ++i) {
    const resize::Taps& taps = tables.axes[i].taps;
    Axis& axis = axes_[i];
    std::vector<Run> runs = runs_of(taps);
    if (i != resize::kWidth) {
      axis.inputs = packer.add(skip_unread(runs, taps.inputs));
      const std::vector<Bounds> bounds = bounds_of(runs);
      axis.bounds = packer.add(bounds);
      axis.spans = spans_of(bounds);
    }
    axis.runs = packer.add(runs);
    axis.widest = static_cast<std::int32_t>(std::max<int64_t>(taps.widest(), 1));
    const auto add_weights = [&]<class T>(T) {
      axis.weights = packer.add(weights_of<T>(taps, axis.widest, i == resize::kWidth));
    };
    if (arithmetic_ == Arithmetic::kFixed) add_weights(std::int32_t{});
    if (arithmetic_ == Arithmetic::kFloat32) add_weights(float{});
    if (arithmetic_ == Arithmetic::kFloat64) add_weights(double{});
    axis.outputs = static_cast<std::int32_t>(taps.outputs());
    axis.rounding = tables.axes[i].rounding;
  }
  bytes_ = packer.bytes().size();
  tables_.emplace(Queue({key.function, key.device}), packer.bytes());
}

void ResizePlan::describe(const Queue& queue, ResizeSource& source) const {
  const std::byte* base = tables_->use(queue);
  const auto taps_of = [&](const Axis& axis) {
    return AxisTaps{axis.runs.in<Run>(base),
                    axis.weights.in<std::byte>(base),
                    axis.bounds.in<Bounds>(base),
                    axis.inputs.in<std::int32_t>(base),
                    axis.outputs,
                    axis.widest,
                    axis.rounding};
  };
  source.depth = taps_of(axes_[resize::kDepth]);
  source.height = taps_of(axes_[resize::kHeight]);
  source.width = taps_of(axes_[resize::kWidth]);
  source.depth_spans = &axes_[resize::kDepth].spans;
  source.height_spans = &axes_[resize::kHeight].spans;
  source.arithmetic = arithmetic_;
  source.copies = copies_;
  source.sums_depth = sums_depth_;
}

std::shared_ptr<const ResizePlan> resize_plan(const Queue& queue, const resize::Spec& spec) {
  return cached_plan<ResizePlan>(queue.function(), ResizePlan::Key{spec, queue.device(), queue.function()});
}

}  // namespace tenon::cuda
