#include "core/cores.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string>

#include "core/math.hpp"

namespace tenon {
namespace {

int64_t cap_by_quota(int64_t cores, const std::string& group) {
  // An unlimited quota reads "max" in version 2 of cgroups and -1 in version 1; a missing file leaves zeros.
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream("/sys/fs/cgroup" + group + "/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu" + group + "/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu" + group + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::min(cores, ceil_div(quota, period)) : cores;
}

// The main thread's mask, not this thread's: the first caller may be pinned to one core.
auto process_mask() {
  std::array<cpu_set_t, 8> mask{};  // one set holds only 1,024 CPUs
  sched_getaffinity(getpid(), sizeof(mask), mask.data());
  return mask;
}

}  // namespace

void use_the_cores_of_the_process() {
  const auto mask = process_mask();
  sched_setaffinity(0, sizeof(mask), mask.data());
}

int usable_cores() {
  const auto mask = process_mask();
  int64_t cores = CPU_COUNT_S(sizeof(mask), mask.data());

  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::") && !line.contains("cpu")) continue;
    // An ancestor's quota binds too, and in a container the root is the container's own group.
    for (size_t end = line.size(), root = line.find('/'); end != std::string::npos && end >= root;
         end = line.rfind('/', end - 1)) {
      cores = cap_by_quota(cores, line.substr(root, end - root));
    }
  }
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

}  // namespace tenon
