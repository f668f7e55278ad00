#include "core/pool.hpp"

#include <pthread.h>
#include <pthreadpool.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <utility>

#include "core/backoff.hpp"
#include "core/cores.hpp"
#include "core/nearness.hpp"

namespace tenon::pool {
namespace {

constinit std::atomic<int> known_cores = 0;

using Clock = Backoff::Clock;

constexpr std::chrono::milliseconds kSurelyAwake{2};
constinit std::atomic<Clock::time_point> last_demand = Clock::time_point();

// Whoever sets `busy` owns the others.
constinit std::atomic<bool> busy = false;
constinit Backoff backoff;  // pthreadpool waits for every worker, even one that found no task
constinit Nearness nearness;
constinit pthreadpool_t workers = nullptr;
constinit bool watching_forks = false;

// The child has none of the pool's threads, so the pool can be neither used nor joined there.
void forget_workers() {
  workers = nullptr;
  busy.store(false);
  known_cores.store(0);
}

// Threads inherit their maker's name, cores and signal mask, so a thread of our own makes them: the caller may be
// pinned to one core, and the host's signals are for the host's threads.
void* make_workers(void* count) {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) sigdelset(&blocked, signal);
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  pthread_setname_np(pthread_self(), "tenon");
  use_the_cores_of_the_process();
  return pthreadpool_create(*static_cast<const size_t*>(count));
}

void resize(size_t threads) {
  if (!std::exchange(watching_forks, true)) pthread_atfork(nullptr, nullptr, forget_workers);
  pthreadpool_destroy(workers);
  void* made = nullptr;
  if (pthread_t maker{}; pthread_create(&maker, nullptr, make_workers, &threads) == 0) pthread_join(maker, &made);
  workers = static_cast<pthreadpool_t>(made);
}

}  // namespace

int cores() {
  int count = known_cores.load(std::memory_order_relaxed);
  if (count == 0) known_cores.store(count = usable_cores(), std::memory_order_relaxed);
  return count;
}

bool note_demand() {
  const Clock::time_point now = Clock::now();
  return now - last_demand.exchange(now, std::memory_order_relaxed) < kSurelyAwake;
}

bool try_run(int threads, Tasks tasks, void (*task)(void*, size_t), void* context) {
  // The pool's threads spin while they wait, so more of them than cores would only take turns at spinning.
  const auto size = static_cast<size_t>(std::min(threads, cores()));
  if (size == 1 || busy.exchange(true, std::memory_order_acquire)) return false;
  if (pthreadpool_get_threads_count(workers) != size) resize(size);
  const Clock::time_point asked = Clock::now();
  if (!backoff.allows_threads(asked) || (tasks.needs_near_threads && !nearness.seems_near(asked))) {
    busy.store(false, std::memory_order_release);
    return false;
  }

  // pthreadpool orders the tasks after the call and before its return, but in code that ThreadSanitizer does not see.
  // These atomics repeat that order where it does.
  struct Job {
    void (*task)(void*, size_t);
    void* context;
    std::atomic<int> running = 0;
    std::atomic<Clock::time_point> second_started = Clock::time_point();
    std::atomic<Clock::time_point> finished = Clock::time_point();
  } job{task, context};
  job.running.store(tasks, std::memory_order_release);
  const auto run_one = [](void* erased, size_t index) {
    Job& shared = *static_cast<Job*>(erased);
    (void)shared.running.load(std::memory_order_acquire);
    const Clock::time_point started = index == 1 ? Clock::now() : Clock::time_point();
    shared.task(shared.context, index);
    if (index == 1) shared.second_started.store(started, std::memory_order_relaxed);
    if (shared.running.fetch_sub(1, std::memory_order_acq_rel) == 1)
      shared.finished.store(Clock::now(), std::memory_order_release);
  };
  pthreadpool_parallelize_1d(workers, run_one, &job, static_cast<size_t>(tasks.count), 0);
  const Clock::time_point finished = job.finished.load(std::memory_order_acquire);
  last_demand.store(finished, std::memory_order_relaxed);
  backoff.note_join(finished);
  nearness.note_start(asked, job.second_started.load(std::memory_order_relaxed));

  busy.store(false, std::memory_order_release);
  return true;
}

}  // namespace tenon::pool
