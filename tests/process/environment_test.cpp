// Environment variables, which are read once, and a heap that fails.
#include <cstdlib>
#include <new>

#include "support/child.hpp"
#include "support/errors.hpp"
#include "tenon/core/memory.hpp"
#include "tenon/core/tensor.hpp"
#include "tenon/core/threads.hpp"

namespace {
constinit thread_local int allocations_until_failure = -1;
}

void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return allocations_until_failure >= 0 && allocations_until_failure-- == 0 ? nullptr : std::malloc(bytes);
}
void* operator new(std::size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace tenon::test {
namespace {

TEST_IN_CHILD(Environment, SetsTheBudgets) {
  setenv("TENON_MAX_BYTES", "1k", 1);
  setenv("TENON_MAX_PHYSICAL_BYTES", "100%", 1);
  EXPECT_ERROR(memory::malloc(1025), OutOfMemory, "maxBytes = 1024");
  EXPECT_EQ(memory::maxPhysicalBytes(), memory::totalPhysicalBytes());
}

TEST_IN_CHILD(Environment, ABadBudgetIsNamedAndCanBeOverridden) {
  setenv("TENON_MAX_BYTES", "lots", 1);
  EXPECT_ERROR(memory::malloc(1), InvalidArgument, "TENON_MAX_BYTES");
  memory::maxBytes(0);
  EXPECT_EQ(memory::malloc(1).capacity(), 1);
}

TEST_IN_CHILD(Environment, AnUnknownCpuTargetIsAnErrorNotACrash) {
  setenv("TENON_CPU_TARGET", "MMX", 1);
  EXPECT_ERROR(cpu_target(), InvalidArgument, R"(TENON_CPU_TARGET: "MMX" is not one of)");
  EXPECT_THROW(Tensor::zeros(1 << 20), InvalidArgument);
}

TEST_IN_CHILD(FailingHeap, TheDeallocatorRunsOnceWhereverAdoptionFails) {
  int failures = 0;
  for (bool failed = true; failed; failures += failed ? 1 : 0) {
    int runs = 0;
    allocations_until_failure = failures;
    try {
      Pointer<int>::withDeallocator(&runs, 1,
                                    [ballast = std::array<int, 64>()](int* count) { *count += 1 + ballast[0]; });
      failed = false;
    } catch (const OutOfMemory&) {
      failed = true;
    }
    allocations_until_failure = -1;
    EXPECT_EQ(runs, 1) << "allocation " << failures;
  }
  EXPECT_GT(failures, 0);
}

}  // namespace
}  // namespace tenon::test
