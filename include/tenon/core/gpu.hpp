#pragma once

#include "tenon/containers/error.hpp"

struct CUstream_st;

namespace tenon::gpu {  // not `cuda`, which is NVIDIA's

/// Whether this build has CUDA, and the machine a device for it.
TENON_API bool is_available();

/// Waits for this thread's CUDA work.
TENON_API void synchronize();

/// While it lives, this thread's CUDA work goes to `stream`.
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
