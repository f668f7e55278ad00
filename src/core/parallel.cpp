#include "core/parallel.hpp"

#include <atomic>
#include <utility>

#include "core/fail.hpp"
#include "core/pool.hpp"
#include "tenon/core/threads.hpp"

namespace tenon {
namespace {

constexpr int kMaxThreads = 1024;
// Below this, handing the work to a thread and moving the data to its cache costs more than the thread saves.
constexpr double kShortestTaskNanoseconds = 8'000;
// A shorter job is done before a sleeping thread would help. Only a second one soon after it wakes the pool.
constexpr double kWorthWakingNanoseconds = 100'000;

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

int task_count(int64_t pieces, double nanoseconds) {
  if (pieces < 2 || nanoseconds < 2 * kShortestTaskNanoseconds) return 1;
  const int threads = executor != nullptr ? executor->workers() : get_num_threads();
  if (threads == 1) return 1;
  if (executor == nullptr && !pool::note_demand() && nanoseconds < kWorthWakingNanoseconds) return 1;
  return static_cast<int>(std::min<double>(
      {static_cast<double>(threads), static_cast<double>(pieces), nanoseconds / kShortestTaskNanoseconds}));
}

void detail::run_tasks(int tasks, void (*task)(void*, size_t), void* context) {
  const auto run_one = [=](int index) { task(context, static_cast<size_t>(index)); };
  if (tasks > 0 && !nested) {
    const Nested while_running;
    if (executor != nullptr) return executor->run(tasks, run_one);
    if (pool::try_run(get_num_threads(), tasks, task, context)) return;
  }
  for (int index = 0; index < tasks; ++index) run_one(index);
}

}  // namespace tenon
