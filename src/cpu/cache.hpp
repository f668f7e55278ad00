// What kernels know of the caches.
#pragma once

#include <algorithm>
#include <bit>

#include "core/math.hpp"

namespace tenon::cpu {

inline constexpr int64_t kCacheLine = 64;

/// Data of this size is unlikely to be in a cache, and so repays asking for its lines ahead.
inline constexpr int64_t kColdFromBytes = 10 << 20;

inline int64_t offset_in_line(const void* address) {
  return static_cast<int64_t>(reinterpret_cast<std::uintptr_t>(address) % kCacheLine);
}

/// Whether all the places at multiples of some distances from `first` start a line. It takes their bitwise or, in
/// bytes.
inline bool all_start_lines(const void* first, int64_t distances) {
  return (offset_in_line(first) | distances) % kCacheLine == 0;
}

/// A pitch in bytes for rows of this many. Rows that lie an odd number of lines apart do not evict one another.
constexpr int64_t odd_pitch(int64_t bytes) { return round_up(bytes, kCacheLine) | kCacheLine; }

/// Of rows this many bytes apart, how many can each have a line in a first cache of 32 KiB with 8 ways.
constexpr int64_t rows_in_first_cache(int64_t pitch) {
  return 8 << (12 - std::max(std::countr_zero(static_cast<size_t>(pitch | 4096)), 6));
}

/// A core draws more from the outer caches and from memory if it walks through this many bands of the data at once.
inline constexpr int kBands = 4;

/// The length of each band, in whole rows. Their number is odd, or the bands would share their cache sets.
constexpr int64_t band_length(int64_t count, int64_t row) {
  const int64_t rows = count / (kBands * row);
  return (rows >= 32 && rows % 2 == 0 ? rows - 1 : rows) * row;
}

/// One step of a walk that asks for every line on its way.
template <int64_t kBytes>
[[gnu::always_inline]] inline void prefetch_lines(const void* first) {
  for (int64_t i = 0; i < kBytes; i += kCacheLine) __builtin_prefetch(static_cast<const char*>(first) + i);
}

/// Asks for the cache lines of these bytes, however they are aligned.
[[gnu::always_inline]] inline void prefetch_bytes(const void* first, int64_t bytes) {
  for (int64_t i = 0; i < bytes; i += kCacheLine) __builtin_prefetch(static_cast<const char*>(first) + i);
  __builtin_prefetch(static_cast<const char*>(first) + bytes - 1);
}

}  // namespace tenon::cpu
