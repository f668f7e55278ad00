// Whoever calls, from wherever, on however many threads: the same bits.
#include <atomic>
#include <cfenv>
#include <thread>

#include "process/workloads.hpp"
#include "support/child.hpp"
#include "support/executors.hpp"
#include "tenon/core/threads.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace tenon::test {
namespace {

using Task = std::function<void(int)>;

void flush_subnormals() {
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | 0x8040U);
#else
  asm volatile("mrs x9, fpcr; orr x9, x9, #0x1000000; msr fpcr, x9" : : : "x9");
#endif
}

bool flushes_subnormals() {
  const volatile float tiny = 1e-39F;
  return std::bit_cast<std::uint32_t>(tiny * 3) == 0;
}

TEST_IN_CHILD(SameBits, AtAnyThreadCount) {
  const Workloads workloads;
  for (const int threads : {1, 2, 3, 8, 1024}) {
    set_num_threads(threads);
    EXPECT_TRUE(workloads.repeat()) << threads << " threads";
  }
}

TEST_IN_CHILD(SameBits, OnAnExecutorThatRunsItsTasksInTurn) {
  const Workloads workloads;
  for (const int workers : {2, 5, 64}) {
    int most_tasks = 0;
    const ExecutorGuard guard(workers, [&](int tasks, const Task& task) {
      most_tasks = std::max(most_tasks, tasks);
      run_backwards(tasks, task);
    });
    EXPECT_TRUE(workloads.repeat()) << workers << " workers";
    EXPECT_LE(most_tasks, workers);
    // Else these tests would say nothing of threads.
    for (const Workload& workload : workloads.all()) {
      most_tasks = 0;
      workload.run();
      EXPECT_GT(most_tasks, 1) << workload.name;
    }
  }
}

TEST_IN_CHILD(SameBits, OnAnExecutorWhoseThreadsFlushToZero) {
  const Workloads workloads;
  const ExecutorGuard guard(3, [](int tasks, const Task& task) {
    std::vector<std::jthread> threads;
    while (tasks-- > 0) {
      threads.emplace_back([&task, tasks] {
        flush_subnormals();
        task(tasks);
        EXPECT_TRUE(flushes_subnormals());
      });
    }
  });
  EXPECT_TRUE(workloads.repeat());
}

TEST_IN_CHILD(SameBits, UnderTheCallersFloatingPointModeWhichSurvives) {
  const Workloads workloads;
  flush_subnormals();
  for (const int threads : {2, 1}) {
    set_num_threads(threads);
    EXPECT_TRUE(workloads.repeat()) << threads << " threads";
    EXPECT_TRUE(flushes_subnormals());
  }
  std::fesetround(FE_UPWARD);
  EXPECT_TRUE(workloads.repeat());
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
}

TEST_IN_CHILD(SameBits, ForConcurrentCallers) {
  const Workloads workloads;
  std::vector<std::jthread> callers;
  for (int threads = 1; threads <= 4; ++threads) {
    callers.emplace_back([&workloads, threads] {
      for (int round = 0; round < 3; ++round) {
        set_num_threads(threads);
        EXPECT_TRUE(workloads.repeat());
      }
    });
  }
}

TEST_IN_CHILD(SameBits, InsideAnOpenMpRegion) {
  const Workloads workloads;
  std::atomic<int> right = 0;
#pragma omp parallel num_threads(3)
  right += workloads.repeat() ? 1 : 0;
  EXPECT_EQ(right, 3);
}

TEST_IN_CHILD(SameBits, AfterFork) {
  const Workloads workloads;
  EXPECT_TRUE(workloads.repeat());
  in_child([&] { EXPECT_TRUE(workloads.repeat()); });
  EXPECT_TRUE(workloads.repeat());
}

}  // namespace
}  // namespace tenon::test
