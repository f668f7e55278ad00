#pragma once

namespace tenon {

/// The cores that this process may use: its affinity mask, capped by its cgroup's quota.
int usable_cores();

}  // namespace tenon
