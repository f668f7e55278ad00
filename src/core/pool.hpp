// The process's one pool of threads. It starts on first use, and afresh in a forked child.
#pragma once

#include "core/parallel.hpp"

namespace tenon::pool {

/// The cores that this process may use.
int cores();

/// Notes that a job could use the pool, and says whether another just did or could. If not, its threads may be asleep.
bool note_demand();

/// Calls task(context, 0) to task(context, tasks - 1) on up to `threads` threads, and waits. It does nothing and
/// returns false if the pool is busy, has lately been short of cores or too far away for these tasks, or has no thread
/// to add to the caller's.
bool try_run(int threads, Tasks tasks, void (*task)(void* context, size_t index), void* context);

}  // namespace tenon::pool
