// Writing past the caches, which spares reading each line of the result before it is overwritten.
#pragma once

#include "core/math.hpp"

namespace tenon::cpu {

/// Whether most of a result would leave a last cache of 32 MiB before it could be read. ARM cores see that themselves.
constexpr bool is_worth_streaming([[maybe_unused]] int64_t bytes_read, [[maybe_unused]] int64_t bytes_written) {
#ifdef __x86_64__
  return bytes_written >= bytes_read / 4 && bytes_written >= (24 << 20) - bytes_read;
#else
  return false;
#endif
}

/// In a shorter run, too many lines are partial ones, which cannot stream.
inline constexpr int64_t kShortestStreamedRun = 512;

using StreamRun = void (*)(std::byte* to, const std::byte* from, int64_t bytes);

/// The kernel that copies like memcpy, but past the caches.
StreamRun run_streamer();

/// Orders this thread's streamed writes before its later ones. A task that streams must end with it.
void end_streaming();

}  // namespace tenon::cpu
