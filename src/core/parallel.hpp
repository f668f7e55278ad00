#pragma once

#include <algorithm>
#include <limits>

#include "core/float_mode.hpp"
#include "core/math.hpp"

namespace tenon {

/// A count of tasks.
struct Tasks {
  operator int() const { return count; }

  int count = 1;
  bool is_brief = false;            // done before a sleeping thread would help
  bool needs_near_threads = false;  // too short to repay moving its data to another cache
};

/// The bytes that must pass between the threads' caches. Weights and tables do not count, as they stay there from call
/// to call.
struct Moved {
  int64_t bytes = std::numeric_limits<int64_t>::max();
};
inline constexpr Moved kNothingMoved{0};

/// How many tasks a job is worth that has `pieces` independent pieces and takes about `nanoseconds` on one core.
/// It is 1 for a small job, and never above the number of threads.
Tasks task_count(int64_t pieces, double nanoseconds, Moved moved = {});

struct Range {
  int64_t begin;
  int64_t end;
};

/// One task's even share of [0, pieces).
constexpr Range share(int64_t pieces, int tasks, int task) {
  if (tasks == 1) return {0, pieces};
  const auto start = [&](int64_t index) { return pieces / tasks * index + std::min(index, pieces % tasks); };
  return {start(task), start(task + 1)};
}

namespace detail {
void run_tasks(Tasks tasks, void (*task)(void* context, size_t index), void* context);
}

/// Calls task(0) to task(tasks - 1), each in the default floating-point mode, and waits. They may run in turn, so a
/// task must never wait for another. Nor may it throw.
template <class Task>
void parallel_for(Tasks tasks, Task task, Subnormals subnormals = Subnormals::kKeep) {
  auto in_mode = [&](int index) noexcept {
    const FloatMode mode(subnormals);
    task(index);
  };
  if (tasks == 1) return in_mode(0);
  detail::run_tasks(
      tasks, [](void* context, size_t index) { (*static_cast<decltype(in_mode)*>(context))(static_cast<int>(index)); },
      &in_mode);
}

}  // namespace tenon
