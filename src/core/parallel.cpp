#include "core/parallel.hpp"

#include <atomic>
#include <utility>

#include "core/fail.hpp"
#include "core/pool.hpp"
#include "tenon/core/threads.hpp"

namespace tenon {
namespace {

constexpr int kMaxThreads = 1024;
// What it takes to repay a task, moving the data between cores that share no cache, a join, and waking the pool.
constexpr double kShortestTaskNanoseconds = 3'000;
constexpr double kMovedBytesPerNanosecond = 7;
constexpr double kLongestMoveNanoseconds = 8'000;  // beyond it, moving overlaps the work
constexpr double kJoinNanosecondsPerThread = 2'000;
constexpr double kExecutorJoinNanoseconds = 12'000;
constexpr double kWakeUpNanoseconds = 100'000;

constinit std::atomic<int> chosen_threads = 0;
constinit thread_local const ExecutorGuard* executor = nullptr;
constinit thread_local bool nested = false;

// An executor may do other work on this thread while it waits. A call from that work must not go to it again.
struct Nested {
  Nested() { nested = true; }
  Nested(const Nested&) = delete;
  Nested& operator=(const Nested&) = delete;
  ~Nested() { nested = false; }
};

void check_thread_count(const char* function, const char* argument, int count) {
  if (count < 1 || count > kMaxThreads) fail(function, "{} is {}, but must be 1 to {}", argument, count, kMaxThreads);
}

}  // namespace

void set_num_threads(int count) {
  check_thread_count("set_num_threads", "count", count);
  chosen_threads.store(count, std::memory_order_relaxed);
}

int get_num_threads() {
  const int chosen = chosen_threads.load(std::memory_order_relaxed);
  return chosen != 0 ? chosen : std::min(pool::cores(), kMaxThreads);
}

ExecutorGuard::ExecutorGuard(int workers, Run run) : workers_(workers), run_(std::move(run)), previous_(executor) {
  check_thread_count("ExecutorGuard", "workers", workers);
  if (!run_) fail("ExecutorGuard", "run is empty, but must call task(0) to task(n - 1)");
  executor = this;
}

ExecutorGuard::~ExecutorGuard() { executor = previous_; }

Tasks task_count(int64_t pieces, double nanoseconds, Moved moved) {
  if (pieces < 2 || nanoseconds < 2 * kShortestTaskNanoseconds) return {};
  const double threads = executor != nullptr ? executor->workers() : get_num_threads();
  // The pool waits for all its threads, however few have a task.
  const double join = executor != nullptr ? kExecutorJoinNanoseconds : threads * kJoinNanosecondsPerThread;
  if (nanoseconds < kShortestTaskNanoseconds + join) return {};
  const double move = std::min(static_cast<double>(moved.bytes) / kMovedBytesPerNanosecond, kLongestMoveNanoseconds);
  return {static_cast<int>(std::min({threads, static_cast<double>(pieces), nanoseconds / kShortestTaskNanoseconds})),
          nanoseconds < kWakeUpNanoseconds, nanoseconds < kShortestTaskNanoseconds + join + move};
}

void detail::run_tasks(Tasks tasks, void (*task)(void*, size_t), void* context) {
  const auto run_one = [=](int index) { task(context, static_cast<size_t>(index)); };
  if (tasks > 0 && !nested) {
    const Nested while_running;
    if (executor != nullptr) return executor->run(tasks, run_one);
    // Of brief jobs, only a second one soon after the first wakes the pool.
    if ((pool::note_demand() || !tasks.is_brief) && pool::try_run(get_num_threads(), tasks, task, context)) return;
  }
  for (int index = 0; index < tasks; ++index) run_one(index);
}

}  // namespace tenon
