#pragma once

namespace tenon {

/// The cores that this process may use: its affinity mask, capped by its cgroup's quota.
int usable_cores();

/// Gives the calling thread the process's affinity mask, in place of the one that it inherited.
void use_the_cores_of_the_process();

}  // namespace tenon
