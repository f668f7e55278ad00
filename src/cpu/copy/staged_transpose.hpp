// Transposes of one plane that go through a buffer in the first-level cache. `size` is that of an element.
#pragma once

#include "cpu/cache.hpp"
#include "cpu/copy/tile.hpp"

namespace tenon::cpu {

using StagedTranspose = void (*)(std::byte* to, const std::byte* from, const CopyTile& tile, int64_t size);

/// Gathers the source first, for rows that would evict one another. It takes up to so many rows of so many bytes.
void transpose_gathered(std::byte* to, const std::byte* from, const CopyTile& tile, int64_t size);
inline constexpr int64_t kGatheredRows = 64;
inline constexpr int64_t kGatheredBytes = 256;

/// Writes each row of the result past the caches, and meanwhile fetches the source of the next tile along those rows.
/// At their odd_pitch the rows take up to kStreamedTileBytes.
void transpose_to_streamed_rows(std::byte* to, const std::byte* from, const CopyTile& tile, int64_t size);
inline constexpr int64_t kStreamedTileBytes = 64 << 10;

/// The same for whole rows that follow one another, which go out as one run; the next tile holds the next rows.
void transpose_to_streamed_run(std::byte* to, const std::byte* from, const CopyTile& tile, int64_t size);
/// In elements, so that a tile has room for a whole line of each source row.
inline constexpr int64_t kLongestRowOfARun = kStreamedTileBytes / kCacheLine;

}  // namespace tenon::cpu
