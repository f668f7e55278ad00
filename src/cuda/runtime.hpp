// All that the back end asks of CUDA and cuBLAS. runtime.cu forwards it to them. The tests have a second
// implementation, on the host, so everything above this layer runs without a GPU.
#pragma once

#include "core/math.hpp"

struct CUstream_st;

namespace tenon::cuda::runtime {

using Stream = CUstream_st*;  // null for the current device's default stream

inline constexpr int kMaxDevices = 64;
inline constexpr int kBlockThreads = 256;
inline constexpr size_t kMaxKernelBytes = 4096;

struct [[nodiscard]] Status {
  const char* call = nullptr;
  const char* error = nullptr;  // null for success
};

/// out = input weights^T, plus out if it `adds`. All are row-major, and only `input` may have gaps between rows.
struct Product {
  float* out;
  const float* input;
  int64_t input_stride;  // at least `depth`
  const float* weights;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  bool adds;
};
inline constexpr int64_t kProductWorkspaceBytes = int64_t{4} << 20U;

Status count_devices(int& count);
Status current_device(int& device);
Status select_device(int device);

// The rest act on the current device.

/// A stream of tenon's own, which waits for no other.
Status side_stream(Stream& stream);
Status is_capturing(Stream stream, bool& capturing);
Status wait_for_stream(Stream stream);
Status wait_for_device();

/// In stream order. `data` is null if the device has too little memory.
Status allocate(Stream stream, int64_t bytes, void*& data);
Status release(Stream stream, void* data);
Status trim_pools();

/// To, from or within the device. Pageable host memory has been read when this returns.
Status copy(Stream stream, void* to, const void* from, int64_t bytes);
Status copy_between(Stream stream, void* to, int to_device, const void* from, int from_device, int64_t bytes);

/// Runs `blocks` blocks of kBlockThreads threads of `entry`, which takes a copy of `kernel`.
Status launch(Stream stream, const void* entry, int64_t blocks, const void* kernel, size_t kernel_bytes);

Status multiply(Stream stream, const Product& product, void* workspace);

}  // namespace tenon::cuda::runtime
