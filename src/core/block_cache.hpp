// Raw, aligned memory from the system, behind a bounded cache. It takes no lock, and so survives fork.
#pragma once

#include "core/math.hpp"

namespace tenon::block_cache {

/// A cached block for `bytes`, or null.
void* reuse(int64_t bytes) noexcept;
/// A new block for `bytes`, or null if the system has none.
void* allocate(int64_t bytes) noexcept;
/// `bytes` is what the block was asked for with.
void recycle(void* block, int64_t bytes) noexcept;

}  // namespace tenon::block_cache
