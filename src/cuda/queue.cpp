// Devices, and the thread's stream.
#include "cuda/queue.hpp"

#include <algorithm>
#include <bitset>
#include <utility>

#include "core/fail.hpp"
#include "cuda/device.hpp"
#include "cuda/fault.hpp"
#include "cuda/memory.hpp"
#include "tenon/core/gpu.hpp"

namespace tenon {
namespace cuda {
namespace {

constinit thread_local runtime::Stream thread_stream = nullptr;
constinit thread_local std::bitset<runtime::kMaxDevices> used_devices;
constinit thread_local runtime::Status late_failure;

void check_status(std::string_view function, runtime::Status status) {
  if (status.error != nullptr) fail<DeviceError>(function, "{} failed: {}", status.call, status.error);
}

}  // namespace

void check_usable(std::string_view function, Device device) {
  int count = 0;
  if (const runtime::Status status = runtime::count_devices(count); status.error != nullptr) {
    fail<DeviceError>(function, "no CUDA device is available: {}", status.error);
  }
  count = std::min(count, runtime::kMaxDevices);
  if (device.type != DeviceType::kCUDA || device.index < 0 || device.index >= count) {
    fail<DeviceError>(function, "device is cuda:{}, but the number of CUDA devices is {}", device.index, count);
  }
}

void report_later(runtime::Status status) noexcept {
  if (late_failure.error == nullptr) late_failure = status;
}

Queue::Queue(Site site) : site_(site), stream_(thread_stream) {
  check_usable(site.function, site.device);
  check(runtime::current_device(previous_device_));
  if (previous_device_ != site.device.index) check(runtime::select_device(site.device.index));
  used_devices.set(static_cast<size_t>(site.device.index));
}

Queue::~Queue() {
  if (previous_device_ != site_.device.index) report_later(runtime::select_device(previous_device_));
}

void Queue::check(runtime::Status status) const { check_status(site_.function, status); }

bool Queue::is_capturing() const {
  bool capturing = false;
  if (stream_ != nullptr) check(runtime::is_capturing(stream_, capturing));
  return capturing;
}

void Queue::check_can_wait() const {
  if (is_capturing()) fail<DeviceError>(function(), "this waits for the device, and so cannot be captured in a graph");
}

void Queue::wait() const {
  check_can_wait();
  check(runtime::wait_for_stream(stream_));
}

}  // namespace cuda

int gpu::device_count() {
  int count = 0;
  return cuda::runtime::count_devices(count).error == nullptr ? std::min(count, cuda::runtime::kMaxDevices) : 0;
}

bool gpu::is_available() { return device_count() > 0; }

void gpu::synchronize() {
  constexpr std::string_view kFunction = "gpu::synchronize";
  cuda::check_usable(kFunction, kCUDA);
  const auto for_each_used = [&](const auto& visit) {
    for (int index = 0; index < cuda::runtime::kMaxDevices; ++index) {
      if (cuda::used_devices[static_cast<size_t>(index)]) visit(cuda::Queue({kFunction, {DeviceType::kCUDA, index}}));
    }
  };
  for_each_used([](const cuda::Queue& queue) {
    queue.stream() != nullptr ? queue.wait() : queue.check(cuda::runtime::wait_for_device());
  });
  if (cuda::thread_stream == nullptr) cuda::release_retired();
  for_each_used(cuda::throw_fault);
  cuda::check_status(kFunction, std::exchange(cuda::late_failure, {}));
}

gpu::StreamGuard::StreamGuard(CUstream_st* stream) : previous_(cuda::thread_stream) {
  cuda::check_usable("gpu::StreamGuard", kCUDA);
  cuda::thread_stream = stream;
}

gpu::StreamGuard::~StreamGuard() { cuda::thread_stream = previous_; }

}  // namespace tenon
