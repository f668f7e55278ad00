// The counters and budgets, for memory that a back end allocates itself.
#pragma once

#include "core/math.hpp"

namespace tenon {

/// Counts one allocation in memory::totalBytes, or throws OutOfMemory if that would pass the budget.
void reserve_bytes(int64_t bytes);
void release_bytes(int64_t bytes) noexcept;

}  // namespace tenon
