#include "cuda/memory.hpp"

#include <algorithm>
#include <array>
#include <exception>
#include <utility>

#include "core/allocator.hpp"
#include "core/fail.hpp"
#include "cuda/copy.hpp"
#include "cuda/device.hpp"

namespace tenon::cuda {
namespace {

constexpr const char* kFreeing = "freeing device memory";

/// Blocks that a stream other than the thread's may still be using. That stream may be gone, so only a wait for the
/// whole device shows them to be idle, and they gather here to share one.
struct Retired {
  static constexpr size_t kUsualCount = 32;
  static constexpr int64_t kUsualBytes = int64_t{64} << 20U;

  struct Block {
    void* data;
    int device;
  };
  std::array<Block, 4 * kUsualCount> blocks;  // the excess is for a capture, during which nothing may wait
  size_t count;
  int64_t bytes;
  bool thread_ends;
};
constinit thread_local Retired retired{};

struct ReleaseAtThreadEnd {
  ~ReleaseAtThreadEnd() {
    retired.thread_ends = true;
    release_retired();
  }
};

/// Runs `action` on the device's queue, from a destructor.
template <class Action>
void without_throwing(Device device, const Action& action) noexcept {
  try {
    action(Queue({kFreeing, device}));
  } catch (const std::exception&) {
    report_later({kFreeing, "the device could not be reached"});
  }
}

void retire(const Queue& queue, void* data, int64_t bytes) {
  if (!retired.thread_ends) {
    static thread_local const ReleaseAtThreadEnd at_end;
  }
  if (retired.count == retired.blocks.size()) return report_later({kFreeing, "too many blocks in one capture"});
  retired.blocks[retired.count++] = {data, queue.device().index};
  retired.bytes += bytes;
  const bool due =
      retired.thread_ends || retired.count >= Retired::kUsualCount || retired.bytes >= Retired::kUsualBytes;
  if (due) release_retired();
}

void* obtain(const Queue& queue, runtime::Stream stream, int64_t bytes) {
  void* data = nullptr;
  queue.check(runtime::allocate(stream, bytes, data));
  if (data == nullptr && !queue.is_capturing()) {
    release_retired();
    queue.check(runtime::wait_for_device());
    queue.check(runtime::allocate(stream, bytes, data));
  }
  if (data == nullptr) fail<OutOfMemory>(queue.function(), "cuda:{} refused {} bytes", queue.device().index, bytes);
  return data;
}

void* obtain_counted(const Queue& queue, int64_t bytes) {
  reserve_bytes(bytes);
  try {
    return obtain(queue, queue.stream(), std::max<int64_t>(bytes, 1));
  } catch (...) {
    release_bytes(bytes);
    throw;
  }
}

/// Frees a tensor's storage.
struct Release {
  void operator()(void* data) const noexcept {
    release_bytes(bytes);
    without_throwing(device, [&](const Queue& queue) {
      // A graph can free only what it allocated.
      if (queue.stream() != stream || queue.is_capturing() != in_graph) return retire(queue, data, bytes);
      report_later(runtime::release(stream, data));
    });
  }

  Device device;
  runtime::Stream stream;
  int64_t bytes;
  bool in_graph;
};

}  // namespace

void release_retired() noexcept {
  if (retired.count == 0) return;
  bool capturing = false;
  without_throwing({DeviceType::kCUDA, retired.blocks[0].device},
                   [&](const Queue& queue) { capturing = queue.is_capturing(); });
  if (capturing) return;
  retired.bytes = 0;
  int idle_device = -1;
  for (const Retired::Block& block : std::span(retired.blocks).first(std::exchange(retired.count, 0))) {
    without_throwing({DeviceType::kCUDA, block.device}, [&](const Queue& queue) {
      if (std::exchange(idle_device, block.device) != block.device) queue.check(runtime::wait_for_device());
      report_later(runtime::release(nullptr, block.data));
    });
  }
}

void trim() noexcept {
  release_retired();
  report_later(runtime::trim_pools());
}

Pointer<std::byte> allocate(Device device, int64_t bytes) {
  const Queue queue({"Tensor::empty", device});
  Deallocator release = Release{device, queue.stream(), bytes, queue.is_capturing()};
  return Pointer<std::byte>::withDeallocator(static_cast<std::byte*>(obtain_counted(queue, bytes)), bytes,
                                             std::move(release));
}

Buffer::Buffer(const Queue& queue, int64_t bytes) : stream_(queue.stream()), bytes_(bytes) {
  if (bytes > 0) data_ = obtain_counted(queue, bytes);
}

Buffer::Buffer(const Queue& queue, std::span<const std::byte> table) : Buffer(queue, std::ssize(table)) {
  if (table.empty()) return;
  // A graph would read the host's table again at each replay, when it is long gone.
  if (queue.is_capturing()) {
    write_by_value(queue, get(), table);
  } else {
    queue.check(runtime::copy(stream_, data_, table.data(), bytes_));
  }
}

Buffer::~Buffer() {
  if (data_ == nullptr) return;
  release_bytes(bytes_);
  report_later(runtime::release(stream_, data_));
}

Resident::Resident(const Queue& queue, std::span<const std::byte> contents)
    : device_(queue.device()), bytes_(std::ssize(contents)) {
  if (queue.is_capturing()) {
    fail<DeviceError>(queue.function(), "this call is not warm; make it once on this thread before the capture");
  }
  // On the side, so that the wait is for this copy and not for the caller's work.
  runtime::Stream side = nullptr;
  queue.check(runtime::side_stream(side));
  data_ = obtain(queue, side, bytes_);
  runtime::Status status = runtime::copy(side, data_, contents.data(), bytes_);
  if (status.error == nullptr) status = runtime::wait_for_stream(side);
  if (status.error != nullptr) report_later(runtime::release(side, data_));
  queue.check(status);
}

Resident::~Resident() {
  if (!captured_) without_throwing(device_, [&](const Queue& queue) { retire(queue, data_, bytes_); });
}

std::byte* Resident::use(const Queue& queue) const {
  captured_ = captured_ || queue.is_capturing();
  return static_cast<std::byte*>(data_);
}

}  // namespace tenon::cuda
