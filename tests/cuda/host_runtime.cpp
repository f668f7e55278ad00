// The runtime layer with the host in the place of two GPUs. It is as unhelpful as CUDA may be:
// - work runs only when something waits for it, so a missing wait or an early free shows;
// - new memory holds junk, and under AddressSanitizer only enqueued work may touch it, up to its last byte;
// - every other launch runs its blocks and threads backwards;
// - what CUDA refuses, such as a wait during a capture or work on a stream that is gone, is refused.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "core/float_mode.hpp"
#include "cuda/driver.hpp"
#include "cuda/runtime.hpp"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(data, bytes) ((void)(data), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(data, bytes) ((void)(data), (void)(bytes))
#endif

using Work = std::vector<std::function<void()>>;

struct CUstream_st {
  int device = 0;
  bool destroyed = false;
  bool capturing = false;
  Work pending = {};
  Work captured = {};
  std::int64_t captured_kernels = 0;
};

namespace tenon::cuda::runtime {
namespace {

constexpr int kDevices = 2;
constexpr int64_t kDeviceBytes = int64_t{1} << 32U;
constexpr size_t kMostJunk = size_t{1} << 20U;  // the pages of a larger allocation stay untouched

struct Allocation {
  size_t bytes;
  int device;
  bool in_graph;
};

struct Machine {
  std::mutex mutex;
  std::deque<CUstream_st> streams{{0}, {1}, {0}, {1}};  // each device's default one, then its side one, then the tests'
  std::map<const void*, Allocation> allocations;
  int64_t launches = 0;
};

/// Never destroyed, as tensors may outlive main.
Machine& machine() {
  static auto* const instance = new Machine;
  return *instance;
}

thread_local int this_device = 0;

CUstream_st& resolve(Stream stream) {
  return stream != nullptr ? *stream : machine().streams[static_cast<size_t>(this_device)];
}

/// -1 for the host.
int owner_of(const void* address) {
  const auto after = machine().allocations.upper_bound(address);
  if (after == machine().allocations.begin()) return -1;
  const auto& [first, allocation] = *std::prev(after);
  return address < static_cast<const char*>(first) + allocation.bytes ? allocation.device : -1;
}

bool is_any_capturing() { return std::ranges::any_of(machine().streams, &CUstream_st::capturing); }

Status enqueue(const char* call, Stream stream, std::function<void()> work) {
  CUstream_st& target = resolve(stream);
  if (target.destroyed) return {call, "the stream is destroyed"};
  (target.capturing ? target.captured : target.pending).push_back(std::move(work));
  return {};
}

void drain(CUstream_st& stream) {
  if (stream.pending.empty()) return;
  const FloatMode mode;
  for (const auto& [data, allocation] : machine().allocations) ASAN_UNPOISON_MEMORY_REGION(data, allocation.bytes);
  for (const auto& work : std::exchange(stream.pending, {})) work();
  for (const auto& [data, allocation] : machine().allocations) ASAN_POISON_MEMORY_REGION(data, allocation.bytes);
}

}  // namespace

Status count_devices(int& count) {
  count = kDevices;
  return {};
}

Status current_device(int& device) {
  device = this_device;
  return {};
}

Status select_device(int device) {
  this_device = device;
  return {};
}

Status side_stream(Stream& stream) {
  const std::lock_guard lock(machine().mutex);
  stream = &machine().streams[size_t{kDevices} + static_cast<size_t>(this_device)];
  return {};
}

Status is_capturing(Stream stream, bool& capturing) {
  const std::lock_guard lock(machine().mutex);
  capturing = resolve(stream).capturing;
  return {"is_capturing", resolve(stream).destroyed ? "the stream is destroyed" : nullptr};
}

Status wait_for_stream(Stream stream) {
  const std::lock_guard lock(machine().mutex);
  if (is_any_capturing()) return {"wait_for_stream", "a stream is capturing"};
  drain(resolve(stream));
  return {};
}

Status wait_for_device() {
  const std::lock_guard lock(machine().mutex);
  if (is_any_capturing()) return {"wait_for_device", "a stream is capturing"};
  for (CUstream_st& stream : machine().streams) {
    if (stream.device == this_device) drain(stream);
  }
  return {};
}

Status allocate(Stream stream, int64_t bytes, void*& data) {
  const std::lock_guard lock(machine().mutex);
  data = nullptr;
  if (bytes <= 0) return {"allocate", "no bytes"};
  const auto size = static_cast<size_t>(bytes);
  if (bytes > kDeviceBytes || posix_memalign(&data, 256, size) != 0) return {};
  std::memset(data, 0xf5, std::min(size, kMostJunk));
  ASAN_POISON_MEMORY_REGION(data, size);
  machine().allocations[data] = {size, this_device, resolve(stream).capturing};
  return {};
}

Status release(Stream stream, void* data) {
  const std::lock_guard lock(machine().mutex);
  const auto found = machine().allocations.find(data);
  if (found == machine().allocations.end()) return {"release", "the address is no allocation"};
  if (resolve(stream).capturing) {
    if (!found->second.in_graph) return {"release", "the graph did not allocate this"};
    return enqueue("release", stream, [data, bytes = found->second.bytes] { std::memset(data, 0xf5, bytes); });
  }
  return enqueue("release", stream, [data] {
    machine().allocations.erase(data);
    std::free(data);
  });
}

Status trim_pools() { return {}; }

Status copy(Stream stream, void* to, const void* from, int64_t bytes) {
  const std::lock_guard lock(machine().mutex);
  const auto size = static_cast<size_t>(bytes);
  const int source = owner_of(from);
  const int target = owner_of(to);
  if (source < 0 && target < 0) return {"copy", "neither side is a device"};
  if (source >= 0 && target >= 0 && source != target) return {"copy", "the devices differ"};
  if (resolve(stream).capturing && std::min(source, target) < 0) return {"copy", "a graph would keep a host address"};
  if (source >= 0) return enqueue("copy", stream, [=] { std::memcpy(to, from, size); });
  const auto* first = static_cast<const char*>(from);
  return enqueue("copy", stream,
                 [to, staged = std::vector(first, first + size)] { std::memcpy(to, staged.data(), staged.size()); });
}

Status copy_between(Stream stream, void* to, int to_device, const void* from, int from_device, int64_t bytes) {
  const std::lock_guard lock(machine().mutex);
  if (owner_of(to) != to_device || owner_of(from) != from_device) return {"copy_between", "a device is wrong"};
  return enqueue("copy_between", stream, [=] { std::memcpy(to, from, static_cast<size_t>(bytes)); });
}

Status launch(Stream stream, const void* entry, int64_t blocks, const void* kernel, size_t kernel_bytes) {
  const std::lock_guard lock(machine().mutex);
  if (blocks < 1) return {"launch", "the grid is empty"};
  if (resolve(stream).device != this_device) return {"launch", "the stream belongs to another device"};
  std::vector<std::max_align_t> arguments(kernel_bytes / sizeof(std::max_align_t) + 1);
  std::memcpy(arguments.data(), kernel, kernel_bytes);
  const auto run = reinterpret_cast<void (*)(const void*, int64_t, bool)>(const_cast<void*>(entry));
  resolve(stream).captured_kernels += 1;
  return enqueue("launch", stream, [=] { run(arguments.data(), blocks, machine().launches++ % 2 == 1); });
}

Status multiply(Stream stream, const Product& product, void* workspace) {
  const std::lock_guard lock(machine().mutex);
  if (product.input_stride < product.depth) return {"multiply", "the rows overlap"};
  for (const void* data : std::array<const void*, 4>{product.out, product.input, product.weights, workspace}) {
    if (owner_of(data) != this_device) return {"multiply", "an operand is not on the device"};
  }
  return enqueue("multiply", stream, [product] {
    for (int64_t row = 0; row < product.rows; ++row) {
      for (int64_t column = 0; column < product.columns; ++column) {
        float& out = product.out[row * product.columns + column];
        double sum = product.adds ? out : 0;
        for (int64_t i = 0; i < product.depth; ++i) {
          sum += double{product.input[row * product.input_stride + i]} * product.weights[column * product.depth + i];
        }
        out = static_cast<float>(sum);
      }
    }
  });
}

}  // namespace tenon::cuda::runtime

namespace tenon::test::driver {

using cuda::runtime::machine;

CUstream_st* create_stream() {
  const std::lock_guard lock(machine().mutex);
  return &machine().streams.emplace_back(CUstream_st{current_device()});
}

void destroy_stream(CUstream_st* stream) {
  const std::lock_guard lock(machine().mutex);
  stream->destroyed = true;
}

void begin_capture(CUstream_st* stream) {
  const std::lock_guard lock(machine().mutex);
  stream->capturing = true;
  stream->captured_kernels = 0;
}

Graph end_capture(CUstream_st* stream) {
  const std::lock_guard lock(machine().mutex);
  stream->capturing = false;
  const auto replay = [stream, work = std::exchange(stream->captured, {})] {
    const std::lock_guard replay_lock(machine().mutex);
    stream->pending.insert(stream->pending.end(), work.begin(), work.end());
  };
  return {replay, stream->captured_kernels};
}

int current_device() { return cuda::runtime::this_device; }

}  // namespace tenon::test::driver
