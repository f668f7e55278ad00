// A kernel is written for a whole block, as phases that all its threads run. On a GPU a phase is a call and a barrier.
// On the host, where the tests run the same text, it is a loop over the threads.
#pragma once

#include <cstddef>

#include "cuda/runtime.hpp"

#ifdef __CUDACC__
#define TENON_DEVICE __device__ __forceinline__
#define TENON_UNROLL _Pragma("unroll")
#define TENON_KEEP_ROLLED _Pragma("unroll 1")
#else
#define TENON_DEVICE inline
#define TENON_UNROLL
#define TENON_KEEP_ROLLED
#endif

namespace tenon::cuda {

using runtime::kBlockThreads;

#ifdef __CUDACC__

struct Block {
  template <class Phase>
  TENON_DEVICE void each_thread(const Phase& phase) const {
    phase(static_cast<int>(threadIdx.x));
    __syncthreads();
  }

  template <class T>
  TENON_DEVICE T* shared(int first_byte = 0) const {
    extern __shared__ __align__(32) std::byte memory[];
    auto address = static_cast<unsigned>(__cvta_generic_to_shared(memory)) + first_byte;
    asm volatile("" : "+r"(address));  // as in held_address
    return static_cast<T*>(__cvta_shared_to_generic(address));
  }

  int index;
};

/// An address in device memory that stays in its register. Otherwise nvcc takes it apart, and adds the parts up again
/// at each use in a loop.
template <class T>
TENON_DEVICE T* held_address(T* address) {
  asm volatile("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
  return address;
}

/// What each thread keeps from one phase for a later one.
template <class T>
struct PerThread {
  TENON_DEVICE T& operator[](int /*thread*/) { return value; }

  T value;
};

#else

struct Block {
  template <class Phase>
  void each_thread(const Phase& phase) const {
    for (int i = 0; i < kBlockThreads; ++i) phase(backwards ? kBlockThreads - 1 - i : i);
  }

  template <class T>
  T* shared(int first_byte = 0) const {
    return reinterpret_cast<T*>(memory + first_byte);
  }

  int index;
  std::byte* memory;
  bool backwards;
};

template <class T>
T* held_address(T* address) {
  return address;
}

template <class T>
struct PerThread {
  T& operator[](int thread) { return values[thread]; }

  T values[kBlockThreads];
};

#endif

}  // namespace tenon::cuda
