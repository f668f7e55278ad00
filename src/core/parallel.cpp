#include "core/parallel.hpp"

#include <pthread.h>
#include <pthreadpool.h>

#include <atomic>
#include <utility>

#include "core/cores.hpp"
#include "core/fail.hpp"
#include "tenon/core/threads.hpp"

namespace tenon {
namespace {

constexpr int kMaxThreads = 1024;
// Below this, waking a thread and moving the data to its cache costs more than the thread saves.
constexpr double kShortestTaskNanoseconds = 8'000;

constinit std::atomic<int> known_cores = 0;
constinit std::atomic<int> chosen_threads = 0;
constinit thread_local const ExecutorGuard* executor = nullptr;

// Whoever sets `pool_busy` owns the other two.
constinit std::atomic<bool> pool_busy = false;
constinit pthreadpool_t pool = nullptr;
constinit bool watching_forks = false;

int cores() {
  int count = known_cores.load(std::memory_order_relaxed);
  if (count == 0) known_cores.store(count = usable_cores(), std::memory_order_relaxed);
  return count;
}

// The child has none of the pool's threads, so the pool can be neither used nor joined there.
void forget_pool() {
  pool = nullptr;
  pool_busy.store(false);
  known_cores.store(0);
}

bool run_on_pool(int tasks, void (*task)(void*, size_t), void* context) {
  // The pool's threads spin while they wait, so more of them than cores would only take turns at spinning.
  const auto threads = static_cast<size_t>(std::min(get_num_threads(), cores()));
  if (threads == 1 || pool_busy.exchange(true, std::memory_order_acquire)) return false;
  if (!std::exchange(watching_forks, true)) pthread_atfork(nullptr, nullptr, forget_pool);
  if (pthreadpool_get_threads_count(pool) != threads) {
    pthreadpool_destroy(pool);
    pool = pthreadpool_create(threads);
  }
  pthreadpool_parallelize_1d(pool, task, context, static_cast<size_t>(tasks), 0);
  pool_busy.store(false, std::memory_order_release);
  return true;
}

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
  return chosen != 0 ? chosen : std::min(cores(), kMaxThreads);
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
  return static_cast<int>(std::min<double>(
      {static_cast<double>(threads), static_cast<double>(pieces), nanoseconds / kShortestTaskNanoseconds}));
}

void detail::run_tasks(int tasks, void (*task)(void*, size_t), void* context) {
  const auto run_one = [=](int index) { task(context, static_cast<size_t>(index)); };
  if (executor != nullptr && tasks > 0) {
    executor->run(tasks, run_one);
  } else if (!run_on_pool(tasks, task, context)) {
    for (int index = 0; index < tasks; ++index) run_one(index);
  }
}

}  // namespace tenon
