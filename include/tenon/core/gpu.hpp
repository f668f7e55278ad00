#pragma once

#include "tenon/containers/error.hpp"

struct CUstream_st;

namespace tenon::gpu {  // not `cuda`, which is NVIDIA's

/// Whether this build has CUDA, and the machine a device for it.
TENON_API bool is_available();

/// 0 without CUDA or without a driver.
TENON_API int device_count();

/// Waits for the stream of the thread's StreamGuard; without one, for every device that the thread has used. Then
/// throws the fault, if there is one, that the thread's operators found in data on a device.
TENON_API void synchronize();

/// While it lives, this thread's CUDA work goes to `stream`, which must belong to the device of that work.
class TENON_API StreamGuard {
 public:
  [[nodiscard]] explicit StreamGuard(CUstream_st* stream);
  StreamGuard(const StreamGuard&) = delete;
  StreamGuard& operator=(const StreamGuard&) = delete;
  ~StreamGuard();

 private:
  CUstream_st* previous_;
};

}  // namespace tenon::gpu
