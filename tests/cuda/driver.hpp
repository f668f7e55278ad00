// What a program does with CUDA itself. real_driver.cu asks CUDA, and host_runtime.cpp stands in for it.
#pragma once

#include <cstdint>
#include <functional>

struct CUstream_st;

namespace tenon::test::driver {

/// It waits for no other stream.
CUstream_st* create_stream();
/// Its work goes on.
void destroy_stream(CUstream_st* stream);

struct Graph {
  std::function<void()> replay;  // on the stream of the capture
  std::int64_t kernels;
};

void begin_capture(CUstream_st* stream);
Graph end_capture(CUstream_st* stream);

int current_device();

}  // namespace tenon::test::driver
