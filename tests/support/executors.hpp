// Executors to give an ExecutorGuard.
#pragma once

#include <functional>

namespace tenon::test {

/// Runs its tasks in turn, last first.
inline void run_backwards(int tasks, const std::function<void(int)>& task) {
  while (tasks-- > 0) task(tasks);
}

}  // namespace tenon::test
