#pragma once

#include <chrono>

#include "core/backoff.hpp"
#include "core/parallel.hpp"

namespace tenon::cpu {

/// Runs many short jobs, each of which needs the last, with subnormals flushed. Where a join is slow, as on a caller's
/// busy executor, the tasks run in turn for a while.
class Lockstep {
 public:
  /// `is_brief` is of all the jobs together.
  explicit Lockstep(bool is_brief) : is_brief_(is_brief) {}

  /// Threads that keep their share of the weights in their caches are worth a shorter task than usual.
  static int tasks_for(int64_t pieces, double nanoseconds) {
    return task_count(pieces, 1.25 * nanoseconds, kNothingMoved);
  }

  /// `nanoseconds` is roughly the job's time on one core.
  template <class Task>
  void run(int tasks, double nanoseconds, const Task& task) {
    const auto start = Backoff::Clock::now();
    if (!backoff_.allows_threads(start)) {
      const FloatMode mode(Subnormals::kFlush);
      for (int index = 0; index < tasks; ++index) task(index);
      return;
    }
    parallel_for({tasks, is_brief_}, task, Subnormals::kFlush);
    backoff_.note_join(start + std::chrono::nanoseconds(static_cast<int64_t>(3 * nanoseconds)));
  }

 private:
  bool is_brief_;
  Backoff backoff_;
};

}  // namespace tenon::cpu
