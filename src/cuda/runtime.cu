// The runtime layer on CUDA and cuBLAS.
#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "cuda/runtime.hpp"

/// Returns from the calling function if the call fails.
#define TENON_TRY(function, ...) \
  if (const Status status = status_of(#function, function(__VA_ARGS__)); status.error != nullptr) return status

namespace tenon::cuda::runtime {
namespace {

Status status_of(const char* call, cudaError_t code) {
  if (code == cudaSuccess) return {};
  cudaGetLastError();  // so that the program's own checks do not find it
  return {call, cudaGetErrorString(code)};
}

Status status_of(const char* call, cublasStatus_t code) {
  return {call, code == CUBLAS_STATUS_SUCCESS ? nullptr : cublasGetStatusString(code)};
}

Status status_of(const char* /*call*/, Status status) { return status; }

template <class Handle>
using OnePerDevice = std::array<std::atomic<Handle>, kMaxDevices>;

constinit OnePerDevice<cudaMemPool_t> pools{};
constinit OnePerDevice<cudaStream_t> side_streams{};

/// The current device's handle, which is made on first use and lives as long as the process.
template <class Handle>
Status shared_handle(OnePerDevice<Handle>& handles, Status (*create)(int, Handle&), cudaError_t (*destroy)(Handle),
                     Handle& handle) {
  int device = 0;
  TENON_TRY(cudaGetDevice, &device);
  handle = handles[device].load();
  if (handle != nullptr) return {};
  Handle made = nullptr;
  TENON_TRY(create, device, made);
  if (!handles[device].compare_exchange_strong(handle, made)) return status_of("destroying a handle", destroy(made));
  handle = made;
  return {};
}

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

// A handle holds a stream and a workspace, so each thread has its own. They are plain pointers, as the destructors of
// static and thread-local objects may call after they have been freed.
constinit thread_local std::array<cublasHandle_t, kMaxDevices> blas_handles{};

struct DestroyHandlesAtThreadEnd {
  ~DestroyHandlesAtThreadEnd() {
    for (cublasHandle_t& handle : blas_handles) {
      if (handle != nullptr) cublasDestroy(handle);
      handle = nullptr;
    }
  }
};

}  // namespace

Status count_devices(int& count) { return status_of("cudaGetDeviceCount", cudaGetDeviceCount(&count)); }
Status current_device(int& device) { return status_of("cudaGetDevice", cudaGetDevice(&device)); }
Status select_device(int device) { return status_of("cudaSetDevice", cudaSetDevice(device)); }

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

Status launch(Stream stream, const void* entry, int64_t blocks, const void* kernel, size_t /*kernel_bytes*/) {
  void* argument = const_cast<void*>(kernel);
  TENON_TRY(cudaLaunchKernel, entry, dim3(static_cast<unsigned>(blocks)), dim3(kBlockThreads), &argument, 0, stream);
  return {};
}

Status multiply(Stream stream, const Product& product, void* workspace) {
  static thread_local const DestroyHandlesAtThreadEnd at_end;
  int device = 0;
  TENON_TRY(cudaGetDevice, &device);
  cublasHandle_t& handle = blas_handles[device];
  if (handle == nullptr) {
    cublasHandle_t made = nullptr;
    TENON_TRY(cublasCreate, &made);
    handle = made;
  }
  TENON_TRY(cublasSetMathMode, handle, CUBLAS_PEDANTIC_MATH);  // true f32, whatever the environment asks for
  TENON_TRY(cublasSetStream, handle, stream);
  // Streams that shared cuBLAS's own workspace could get other kernels, and so other bits, from run to run.
  TENON_TRY(cublasSetWorkspace, handle, workspace, kProductWorkspaceBytes);
  const float one = 1;
  const float kept = product.adds ? 1 : 0;
  // cuBLAS is column-major, so it is asked for out^T = weights input^T.
  TENON_TRY(cublasSgemm_64, handle, CUBLAS_OP_T, CUBLAS_OP_N, product.columns, product.rows, product.depth, &one,
            product.weights, product.depth, product.input, product.input_stride, &kept, product.out, product.columns);
  return {};
}

}  // namespace tenon::cuda::runtime
