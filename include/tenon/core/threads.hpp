// Where CPU work runs.
#pragma once

#include <functional>
#include <string_view>

#include "tenon/containers/error.hpp"

namespace tenon {

/// From 1 to 1024. The default is the number of cores that this process may use. Results never depend on it.
TENON_API void set_num_threads(int count);
TENON_API int get_num_threads();

/// The vector instructions in use, such as "AVX2". The environment variable TENON_CPU_TARGET caps them.
TENON_API std::string_view cpu_target();

/// While it lives, this thread's operators run on the caller's pool: `run(n, task)` calls task(0..n-1) and waits.
/// n never exceeds `workers`, and tasks never wait for one another.
class TENON_API ExecutorGuard {
 public:
  using Run = std::function<void(int, const std::function<void(int)>&)>;

  [[nodiscard]] ExecutorGuard(int workers, Run run);
  ExecutorGuard(const ExecutorGuard&) = delete;
  ExecutorGuard& operator=(const ExecutorGuard&) = delete;
  ~ExecutorGuard();

  int workers() const noexcept { return workers_; }
  void run(int tasks, const std::function<void(int)>& task) const { run_(tasks, task); }

 private:
  int workers_;
  Run run_;
  const ExecutorGuard* previous_;
};

}  // namespace tenon
