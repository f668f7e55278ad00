// Moving a test's tensors to a device and back.
#pragma once

#include "tenon/core/gpu.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon::test {

inline constexpr const char* kNoGpu = "this build or this machine has no GPU";

/// A CPU tensor's like on `device`: the same strides, in memory that ends where its elements do.
Tensor mirrored(const Tensor& tensor, Device device = kCUDA);

/// to(kCPU), which lets an undefined tensor through.
inline Tensor on_host(const Tensor& tensor) { return tensor.defined() ? tensor.to(kCPU) : tensor; }

}  // namespace tenon::test
