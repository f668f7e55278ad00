#pragma once

#include <algorithm>
#include <chrono>

#include "core/parallel.hpp"

namespace tenon::cpu {

/// Runs many short jobs, each of which needs the last, with subnormals flushed.
///
/// On a busy machine every join can wait a whole time slice for a thread that has no core, which would make a step
/// hundreds of times slower. So after such a wait the tasks run in turn for a while.
class Lockstep {
 public:
  /// Threads that are awake already are worth a shorter task than usual.
  static int tasks_for(int64_t pieces, double nanoseconds) { return task_count(pieces, 3 * nanoseconds); }

  /// `nanoseconds` is roughly the job's time on one core.
  template <class Task>
  void run(int tasks, double nanoseconds, const Task& task) {
    const Clock::time_point start = Clock::now();
    if (start < alone_until_) {
      const FloatMode mode(Subnormals::kFlush);
      for (int index = 0; index < tasks; ++index) task(index);
      return;
    }
    parallel_for(tasks, task, Subnormals::kFlush);
    const Clock::duration taken = Clock::now() - start;
    if (taken > kLongestWakeUp + std::chrono::duration<double, std::nano>(3 * nanoseconds)) {
      alone_until_ = start + patience_ * taken;
      patience_ = std::min(2 * patience_, kMostPatience);
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::microseconds kLongestWakeUp{500};
  static constexpr int kMostPatience = 32;

  Clock::time_point alone_until_;
  int patience_ = 4;  // how many times as long as the wait
};

}  // namespace tenon::cpu
