// A kernel cannot throw, and a trap would ruin the context. So it notes a fault in its data, steps over it, and leaves
// the throwing to the next call that waits for the device.
#pragma once

#include "core/convert.hpp"
#include "cuda/queue.hpp"

namespace tenon::cuda {

struct Fault {
  enum Kind { kIndices, kOffsets, kOffset2Bag, kMaxIndices, kRange };
  Kind kind;
  int64_t position;
  int64_t value = 0;
  int64_t limit = 0;
  float min = 0;  // of a range
  float max = 0;
};

/// A thread has one on each device. It keeps the first fault that is noted.
struct FaultRecord {
  enum State : int { kEmpty, kClaimed, kWritten };
  int state;
  Fault fault;
  const char* function;
  size_t function_length;
};

struct FaultSink {
  TENON_HOST_DEVICE void note(const Fault& fault) const {
#ifdef __CUDA_ARCH__
    if (atomicCAS(&record->state, FaultRecord::kEmpty, FaultRecord::kClaimed) != FaultRecord::kEmpty) return;
#else
    if (record->state != FaultRecord::kEmpty) return;
#endif
    record->fault = fault;
    record->function = function;
    record->function_length = function_length;
#ifdef __CUDA_ARCH__
    __threadfence();
#endif
    record->state = FaultRecord::kWritten;
  }

  FaultRecord* record;
  const char* function;  // on the host
  size_t function_length;
};

FaultSink fault_sink(const Queue& queue);

/// Throws, and forgets, the fault that this thread's finished work has noted on the queue's device.
void throw_fault(const Queue& queue);

}  // namespace tenon::cuda
