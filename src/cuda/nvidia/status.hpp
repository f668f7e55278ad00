// What the three parts of the runtime layer share.
#pragma once

#include <cublasLt.h>
#include <cuda_runtime_api.h>

#include <array>
#include <atomic>

#include "cuda/runtime.hpp"

/// Returns from the calling function if the call fails.
#define TENON_TRY(function, ...) \
  if (const Status status = status_of(#function, function(__VA_ARGS__)); status.error != nullptr) return status

namespace tenon::cuda::runtime {

inline Status status_of(const char* call, cudaError_t code) {
  if (code == cudaSuccess) return {};
  cudaGetLastError();  // so that the program's own checks do not find it
  return {call, cudaGetErrorString(code)};
}

inline Status status_of(const char* call, cublasStatus_t code) {
  return {call, code == CUBLAS_STATUS_SUCCESS ? nullptr : cublasLtGetStatusString(code)};
}

inline Status status_of(const char* /*call*/, Status status) { return status; }

template <class Handle>
using OnePerDevice = std::array<std::atomic<Handle>, kMaxDevices>;

/// The current device's handle, which is made on first use and lives as long as the process.
template <class Handle, class Code>
Status shared_handle(OnePerDevice<Handle>& handles, Status (*create)(int, Handle&), Code (*destroy)(Handle),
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

}  // namespace tenon::cuda::runtime
