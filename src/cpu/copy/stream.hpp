// Writing past the caches, which spares reading each line of the result before it is overwritten.
#pragma once

#include "core/math.hpp"

namespace tenon::cpu {

/// Whether most of a result would leave a last cache of 32 MiB before it could be read.
bool outgrows_the_cache(int64_t bytes_read, int64_t bytes_written);

/// The same for writes in order, which are slow only once they reach memory. The cache serves several threads at once,
/// and the way to memory does not; so with threads, they stream only from twice the size.
bool is_worth_streaming(int64_t bytes_read, int64_t bytes_written);

/// In a shorter run, too many lines are partial ones, which cannot stream.
inline constexpr int64_t kShortestStreamedRun = 512;

using StreamRun = void (*)(std::byte* to, const std::byte* from, int64_t bytes);

/// The kernel that copies like memcpy, but past the caches.
StreamRun run_streamer();

/// Orders this thread's streamed writes before its later ones. A task that streams must end with it.
void end_streaming();

}  // namespace tenon::cpu
