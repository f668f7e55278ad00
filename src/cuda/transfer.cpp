// Copies between the host and a device, or between two devices. Only adjacent bytes can cross, so a copy gathers them
// on one side, sends them, and scatters them on the other; a side that has them in that form skips its step.
#include <algorithm>
#include <cstdlib>

#include "core/scratch.hpp"
#include "cpu/copy/copy.hpp"
#include "cuda/copy.hpp"
#include "cuda/device.hpp"
#include "cuda/fault.hpp"
#include "cuda/memory.hpp"

namespace tenon::cuda {
namespace {

constexpr std::string_view kFunction = "Tensor::copy_";

/// The two halves of a copy. What crosses has no address yet: `gather.to` and `scatter.from` are null.
struct Crossing {
  CopyPlan gather;
  CopyPlan scatter;
  int64_t bytes;
};

/// What crosses has the dtype and the order of one side, so that the other, a GPU, does the work. Repeats never cross.
Crossing split(const CopyPlan& plan, bool like_source) {
  const DType dtype = like_source ? plan.from_dtype : plan.to_dtype;
  Crossing crossing{{nullptr, plan.from, dtype, plan.from_dtype}, {plan.to, nullptr, plan.to_dtype, dtype}, 0};
  auto axes = plan.axes;
  for (size_t i = 1; like_source && i < plan.rank; ++i) {
    const auto by_source = [](const CopyAxis& axis) { return std::abs(axis.from_stride); };
    const auto place = std::ranges::upper_bound(axes.begin(), axes.begin() + i, by_source(axes[i]), {}, by_source);
    std::rotate(place, axes.begin() + i, axes.begin() + i + 1);
  }
  int64_t count = 1;
  for (const CopyAxis& axis : std::span(axes).first(plan.rank)) {
    const bool repeats = axis.from_stride == 0;
    crossing.scatter.add({axis.size, axis.to_stride, repeats ? 0 : count});
    if (repeats) continue;
    crossing.gather.add({axis.size, count, axis.from_stride});
    count *= axis.size;
  }
  crossing.gather.finish();
  crossing.scatter.finish();
  crossing.bytes = count * element_size(dtype);
  return crossing;
}

int64_t staged_bytes(const Crossing& crossing, const CopyPlan& half) { return is_plain(half) ? 0 : crossing.bytes; }

/// Gives the address of what crosses. `stage` is null if the source has it already.
template <class Run>
const std::byte* gather(CopyPlan plan, std::byte* stage, const Run& run) {
  if (stage == nullptr) return plan.from;
  plan.to = stage;
  run(plan);
  return stage;
}

/// Has `receive` bring what crosses to `stage`; or, if that is null, straight to the destination.
template <class Receive, class Run>
void scatter(CopyPlan plan, std::byte* stage, const Receive& receive, const Run& run) {
  receive(stage != nullptr ? stage : plan.to);
  plan.from = stage;
  if (stage != nullptr) run(plan);
}

auto on(const Queue& queue) {
  return [&queue](const CopyPlan& plan) { copy_within(queue, plan); };
}

/// One element needs no wait, as it travels in a kernel's arguments.
void repeat_element(const Queue& queue, CopyPlan plan) {
  alignas(int64_t) std::array<std::byte, sizeof(int64_t)> element{};
  cpu::copy(CopyPlan{element.data(), plan.from, plan.to_dtype, plan.from_dtype}.finish());
  plan.from = element.data();
  plan.from_dtype = plan.to_dtype;
  fill(queue, plan);
}

void upload(const Queue& queue, const CopyPlan& plan) {
  const Crossing crossing = split(plan, true);
  if (crossing.bytes == element_size(plan.from_dtype)) return repeat_element(queue, plan);
  queue.check_can_wait();
  const Scratch host(staged_bytes(crossing, crossing.gather));
  const Buffer device(queue, staged_bytes(crossing, crossing.scatter));
  const std::byte* from = gather(crossing.gather, host.get(), cpu::copy);
  const auto receive = [&](std::byte* to) { queue.check(runtime::copy(queue.stream(), to, from, crossing.bytes)); };
  scatter(crossing.scatter, device.get(), receive, on(queue));
  queue.wait();  // the source may be pinned, and then it has not been read yet
}

void download(const Queue& queue, const CopyPlan& plan) {
  queue.wait();
  throw_fault(queue);  // before the destination is touched
  const Crossing crossing = split(plan, false);
  const Buffer device(queue, staged_bytes(crossing, crossing.gather));
  const Scratch host(staged_bytes(crossing, crossing.scatter));
  const std::byte* from = gather(crossing.gather, device.get(), on(queue));
  const auto receive = [&](std::byte* to) {
    queue.check(runtime::copy(queue.stream(), to, from, crossing.bytes));
    queue.wait();
  };
  scatter(crossing.scatter, host.get(), receive, cpu::copy);
}

void copy_across(const CopyPlan& plan, Device to, Device from) {
  const Crossing crossing = split(plan, true);
  const Queue source({kFunction, from});
  source.check_can_wait();
  const Buffer gathered(source, staged_bytes(crossing, crossing.gather));
  const std::byte* bytes = gather(crossing.gather, gathered.get(), on(source));
  source.wait();
  const Queue target({kFunction, to});
  const Buffer received(target, staged_bytes(crossing, crossing.scatter));
  const auto receive = [&](std::byte* place) {
    target.check(runtime::copy_between(target.stream(), place, to.index, bytes, from.index, crossing.bytes));
  };
  scatter(crossing.scatter, received.get(), receive, on(target));
  target.wait();
}

}  // namespace

void copy(const CopyPlan& plan, Device to, Device from) {
  if (to == from) return copy_within(Queue({kFunction, to}), plan);
  if (from == kCPU) return upload(Queue({kFunction, to}), plan);
  if (to == kCPU) return download(Queue({kFunction, from}), plan);
  copy_across(plan, to, from);
}

}  // namespace tenon::cuda
