// Devices, streams, memory and launches, by CUDA's runtime.
#include <cstdint>

#include "cuda/nvidia/status.hpp"

namespace tenon::cuda::runtime {
namespace {

constinit OnePerDevice<cudaMemPool_t> pools{};
constinit OnePerDevice<cudaStream_t> side_streams{};

/// A pool of tenon's own, as the default pool's settings are the program's.
Status create_pool(int device, cudaMemPool_t& pool) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, device};
  TENON_TRY(cudaMemPoolCreate, &pool, &properties);
  std::uint64_t kept_bytes = UINT64_MAX;  // or each wait would unmap what the next call needs
  TENON_TRY(cudaMemPoolSetAttribute, pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes);
  return {};
}

Status create_stream(int /*device*/, cudaStream_t& stream) {
  TENON_TRY(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
  return {};
}

__global__ void empty_kernel() {}

/// Whether the code that the current device runs was compiled for sm_90 or later, and so waits for the kernel before
/// it.
Status kernels_wait(bool& wait) {
  static constinit OnePerDevice<int> versions{};
  int device = 0;
  TENON_TRY(cudaGetDevice, &device);
  if (versions[device].load() == 0) {
    cudaFuncAttributes attributes{};
    TENON_TRY(cudaFuncGetAttributes, &attributes, reinterpret_cast<const void*>(empty_kernel));
    versions[device].store(attributes.ptxVersion);
  }
  wait = versions[device].load() >= 90;
  return {};
}

}  // namespace

Status count_devices(int& count) { return status_of("cudaGetDeviceCount", cudaGetDeviceCount(&count)); }
Status current_device(int& device) { return status_of("cudaGetDevice", cudaGetDevice(&device)); }
Status select_device(int device) { return status_of("cudaSetDevice", cudaSetDevice(device)); }

Status capacity(Capacity& capacity) {
  int device = 0;
  TENON_TRY(cudaGetDevice, &device);
  TENON_TRY(cudaDeviceGetAttribute, &capacity.multiprocessors, cudaDevAttrMultiProcessorCount, device);
  TENON_TRY(cudaDeviceGetAttribute, &capacity.shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
  return {};
}

Status side_stream(Stream& stream) { return shared_handle(side_streams, create_stream, cudaStreamDestroy, stream); }

Status is_capturing(Stream stream, bool& capturing) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  TENON_TRY(cudaStreamIsCapturing, stream, &capture);
  capturing = capture != cudaStreamCaptureStatusNone;
  return {};
}

Status wait_for_stream(Stream stream) { return status_of("cudaStreamSynchronize", cudaStreamSynchronize(stream)); }
Status wait_for_device() { return status_of("cudaDeviceSynchronize", cudaDeviceSynchronize()); }

Status allocate(Stream stream, int64_t bytes, void*& data) {
  cudaMemPool_t pool = nullptr;
  TENON_TRY(shared_handle, pools, create_pool, cudaMemPoolDestroy, pool);
  const cudaError_t code = cudaMallocFromPoolAsync(&data, static_cast<size_t>(bytes), pool, stream);
  const Status status = status_of("cudaMallocFromPoolAsync", code);
  if (code != cudaErrorMemoryAllocation) return status;
  data = nullptr;
  return {};
}

Status release(Stream stream, void* data) { return status_of("cudaFreeAsync", cudaFreeAsync(data, stream)); }

Status trim_pools() {
  for (const std::atomic<cudaMemPool_t>& pool : pools) {
    if (pool.load() == nullptr) continue;
    TENON_TRY(cudaMemPoolTrimTo, pool.load(), 0);
  }
  return {};
}

Status copy(Stream stream, void* to, const void* from, int64_t bytes) {
  TENON_TRY(cudaMemcpyAsync, to, from, static_cast<size_t>(bytes), cudaMemcpyDefault, stream);
  return {};
}

Status copy_between(Stream stream, void* to, int to_device, const void* from, int from_device, int64_t bytes) {
  TENON_TRY(cudaMemcpyPeerAsync, to, to_device, from, from_device, static_cast<size_t>(bytes), stream);
  return {};
}

Status launch(Stream stream, const void* entry, const Grid& grid, const void* kernel, size_t /*kernel_bytes*/) {
  constexpr int64_t kUsualSharedBytes = 48 << 10;
  if (grid.shared_bytes > kUsualSharedBytes) {
    Capacity most{};  // and not what this launch needs, which could be too little for another thread's
    TENON_TRY(capacity, most);
    TENON_TRY(cudaFuncSetAttribute, entry, cudaFuncAttributeMaxDynamicSharedMemorySize, most.shared_bytes);
  }
  bool may_overlap = false;
  TENON_TRY(kernels_wait, may_overlap);
  cudaLaunchAttribute attribute{};
  if (grid.together) {
    attribute.id = cudaLaunchAttributeCooperative;
    attribute.val.cooperative = 1;
  } else {
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = 1;
  }
  const cudaLaunchConfig_t config{dim3(static_cast<unsigned>(grid.blocks)),
                                  dim3(kBlockThreads),
                                  static_cast<size_t>(grid.shared_bytes),
                                  stream,
                                  &attribute,
                                  grid.together || may_overlap ? 1U : 0U};
  void* argument = const_cast<void*>(kernel);
  TENON_TRY(cudaLaunchKernelExC, &config, entry, &argument);
  return {};
}

}  // namespace tenon::cuda::runtime
