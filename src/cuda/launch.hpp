// A kernel is a struct of its arguments, with the work of one thread as a method. nvcc makes a __global__ function of
// it. Any other compiler makes a loop over the same blocks and threads, which the tests run.
// Kernel files throw through their Queue, as nvcc cannot read fmt 9.
#pragma once

#include <cstring>
#include <limits>
#include <memory>
#include <type_traits>

#include "core/convert.hpp"
#include "core/float_mode.hpp"
#include "cuda/queue.hpp"

#ifdef __CUDACC__
#define TENON_DEVICE __device__ __forceinline__
#define TENON_UNROLL_LANES _Pragma("unroll")
#define TENON_KEEP_ROLLED _Pragma("unroll 1")
#else
#define TENON_DEVICE inline
#define TENON_UNROLL_LANES
#define TENON_KEEP_ROLLED
#endif

namespace tenon::cuda {

using runtime::kBlockThreads;

/// The threads of a block fill a Shared in `load`, wait for each other, and read it in `store`.
template <class Kernel>
concept Cooperative = requires { typename Kernel::Shared; };

#ifdef __CUDACC__

/// Asking for no more than one resident block keeps ptxas from spilling to fit another.
template <class Kernel>
__global__ void __launch_bounds__(kBlockThreads, 1) entry(const __grid_constant__ Kernel kernel) {
  if constexpr (Cooperative<Kernel>) {
    __shared__ typename Kernel::Shared shared;
    kernel.load(blockIdx.x, threadIdx.x, shared);
    __syncthreads();
    kernel.store(blockIdx.x, threadIdx.x, shared);
  } else {
    kernel(blockIdx.x, threadIdx.x);
  }
}

#else

/// A GPU keeps no order, so the caller tries two.
template <class Kernel>
void entry(const void* arguments, int64_t blocks, bool backwards) {
  const auto& kernel = *static_cast<const Kernel*>(arguments);
  const auto for_each = [&](auto count, const auto& visit) {
    for (decltype(count) i = 0; i < count; ++i) visit(backwards ? count - 1 - i : i);
  };
  for_each(blocks, [&](int64_t block) {
    if constexpr (Cooperative<Kernel>) {
      const auto shared = std::make_unique<typename Kernel::Shared>();
      std::memset(static_cast<void*>(shared.get()), 0xff, sizeof(*shared));
      for_each(kBlockThreads, [&](int thread) { kernel.load(block, thread, *shared); });
      for_each(kBlockThreads, [&](int thread) { kernel.store(block, thread, *shared); });
    } else {
#ifdef TENON_FLUSH_SUBNORMALS  // set for the files that nvcc compiles with --ftz
      const FloatMode mode(Subnormals::kFlush);
#endif
      for_each(kBlockThreads, [&](int thread) { kernel(block, thread); });
    }
  });
}

#endif

template <class Kernel>
void launch_blocks(const Queue& queue, int64_t blocks, const Kernel& kernel) {
  static_assert(std::is_trivially_copyable_v<Kernel> && sizeof(Kernel) <= runtime::kMaxKernelBytes);
  if (blocks > std::numeric_limits<int>::max()) queue.check({"a launch", "it has too many blocks"});
  if (blocks == 0) return;
  const auto* function = reinterpret_cast<const void*>(&entry<Kernel>);
  queue.check(runtime::launch(queue.stream(), function, blocks, &kernel, sizeof(kernel)));
}

template <class Body>
struct EachItem {
  TENON_DEVICE void operator()(int64_t block, int thread) const {
    const int64_t item = block * kBlockThreads + thread;
    if (item < count) body(item);
  }

  Body body;
  int64_t count;
};

/// Runs body(item) for each item below `count`. Adjacent threads get adjacent items.
template <class Body>
void launch(const Queue& queue, int64_t count, const Body& body) {
  launch_blocks(queue, ceil_div(count, kBlockThreads), EachItem<Body>{body, count});
}

/// Takes the fastest coordinate, of an axis of this size, off an item's number.
TENON_DEVICE int64_t peel(int64_t& item, int64_t size) {
  const int64_t rest = item / size;
  const int64_t coordinate = item - rest * size;
  item = rest;
  return coordinate;
}

/// The first of [0, count) for which `is_before` fails, where it holds for a prefix.
template <class Predicate>
TENON_DEVICE int64_t partition_point(int64_t count, const Predicate& is_before) {
  int64_t low = 0;
  while (low < count) {
    const int64_t middle = low + (count - low) / 2;
    if (is_before(middle)) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

}  // namespace tenon::cuda
