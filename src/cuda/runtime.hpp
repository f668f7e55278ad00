// All that the back end asks of CUDA and its libraries. nvidia/ forwards it to them. The tests have a second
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

struct Capacity {
  int multiprocessors;
  int shared_bytes;  // the most that a block can have
};

/// Blocks of kBlockThreads threads.
struct Grid {
  int64_t blocks;
  int64_t shared_bytes = 0;
  bool together = false;  // whether all must run at once, as they wait for each other
};

/// By these bits of the keys, keeping the order of equals.
struct Sorting {
  std::uint64_t* keys;  // the two may change places
  std::uint64_t* spare;
  int64_t count;
  int first_bit;
  int end_bit;
};

/// out = input weights^T + bias. All are row-major, and only `input` may have gaps between rows.
struct Product {
  float* out;
  const float* input;
  int64_t input_stride;  // at least `depth`
  const float* weights;
  const float* bias;  // may be null
  int64_t rows;
  int64_t columns;
  int64_t depth;
};
inline constexpr int64_t kProductWorkspaceBytes = int64_t{4} << 20U;

Status count_devices(int& count);
Status current_device(int& device);
Status select_device(int device);

// The rest act on the current device.

Status capacity(Capacity& capacity);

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

/// `entry` takes a copy of `kernel`.
Status launch(Stream stream, const void* entry, const Grid& grid, const void* kernel, size_t kernel_bytes);

/// Without a workspace, this only finds the size of one.
Status sort(Stream stream, Sorting& sorting, void* workspace, int64_t& workspace_bytes);

Status multiply(Stream stream, const Product& product, void* workspace);

}  // namespace tenon::cuda::runtime
