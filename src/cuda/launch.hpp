// A kernel is a struct of its arguments, with the work of one block as a method. nvcc makes a __global__ function of
// it. Any other compiler makes a loop over the same blocks, which the tests run.
// Kernel files throw through their Queue, as nvcc cannot read fmt 9.
#pragma once

#include <limits>
#include <type_traits>
#include <vector>

#include "core/convert.hpp"
#include "core/float_mode.hpp"
#include "cuda/block.hpp"
#include "cuda/queue.hpp"

namespace tenon::cuda {

/// Its blocks run `steps` steps and keep their shared memory. A step may wait for any block's earlier ones.
template <class Kernel>
concept Stepped = requires(const Kernel& kernel) { kernel.steps; };

/// How many of a kernel's blocks must fit on a multiprocessor, which bounds its registers.
template <class Kernel>
constexpr int resident_blocks() {
  if constexpr (requires { Kernel::kResidentBlocks; }) {
    return Kernel::kResidentBlocks;
  } else {
    return 1;
  }
}

#ifdef __CUDACC__

template <class Kernel>
__global__ void __launch_bounds__(kBlockThreads, resident_blocks<Kernel>())
    entry(const __grid_constant__ Kernel kernel) {
#if __CUDA_ARCH__ >= 900
  // runtime::launch lets a kernel start while the one before it runs. It waits here, and lets the next one start.
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  const Block block{static_cast<int>(blockIdx.x)};
  if constexpr (Stepped<Kernel>) {
    for (int64_t step = 0; step < kernel.steps; ++step) kernel(block, step);
  } else {
    kernel(block);
  }
}

#else

/// A GPU keeps no order, so the caller tries two.
template <class Kernel>
void entry(const void* arguments, const runtime::Grid& grid, bool backwards) {
#ifdef TENON_FLUSH_SUBNORMALS  // set for the files that nvcc compiles with --ftz
  const FloatMode mode(Subnormals::kFlush);
#endif
  const auto& kernel = *static_cast<const Kernel*>(arguments);
  const std::vector junk(static_cast<size_t>(grid.shared_bytes), std::byte{0xf5});
  std::vector memories(Stepped<Kernel> ? static_cast<size_t>(grid.blocks) : 1, junk);
  const auto each_block = [&](auto... step) {
    for (int64_t i = 0; i < grid.blocks; ++i) {
      const auto index = static_cast<int>(backwards ? grid.blocks - 1 - i : i);
      std::byte* memory = (Stepped<Kernel> ? memories[static_cast<size_t>(index)] : memories[0] = junk).data();
      kernel(Block{index, memory, backwards}, step...);
    }
  };
  if constexpr (Stepped<Kernel>) {
    for (int64_t step = 0; step < kernel.steps; ++step) each_block(step);
  } else {
    each_block();
  }
}

#endif

template <class Kernel>
void launch_blocks(const Queue& queue, const runtime::Grid& grid, const Kernel& kernel) {
  static_assert(std::is_trivially_copyable_v<Kernel> && sizeof(Kernel) <= runtime::kMaxKernelBytes);
  if (grid.blocks > std::numeric_limits<int>::max()) queue.check({"a launch", "it has too many blocks"});
  if (grid.blocks == 0) return;
  const auto* function = reinterpret_cast<const void*>(&entry<Kernel>);
  queue.check(runtime::launch(queue.stream(), function, grid, &kernel, sizeof(kernel)));
}

template <class Body>
struct EachItem {
  static constexpr int kResidentBlocks = resident_blocks<Body>();

  TENON_DEVICE void operator()(const Block& block) const {
    block.each_thread([&](int thread) {
      const int64_t item = int64_t{block.index} * kBlockThreads + thread;
      if (item < count) body(item);
    });
  }

  Body body;
  int64_t count;
};

/// Runs body(item) for each item below `count`. Adjacent threads get adjacent items.
template <class Body>
void launch(const Queue& queue, int64_t count, const Body& body) {
  launch_blocks(queue, {ceil_div(count, kBlockThreads)}, EachItem<Body>{body, count});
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
