// The kernels that copy one tile.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "core/copy_plan.hpp"

namespace tenon::cpu {

/// Where a source is likely to lie, by the size of the whole copy. From afar it repays asking for lines ahead.
enum class Distance { kNear, kLastCache, kMemory };

/// A few rows in each of a few planes, at any strides.
struct CopyTile {
  CopyAxis inner;
  CopyAxis outer;
  CopyAxis planes = {1, 0, 0};
  Distance distance = Distance::kNear;
};
using MoveTile = void (*)(void* to, const void* from, const CopyTile& tile);

/// Whether `row_mover` has vectors for rows like this.
constexpr bool moves_in_vectors(CopyAxis row, int64_t element_size) {
  if (row.to_stride != 1 || row.from_stride < -1 || row.from_stride > 4) return false;
  return row.from_stride <= 1 || row.size * element_size > 16;
}

/// If the rows are pixels that go to adjacent places, how many of them 16 bytes hold on both sides; 0 if too few to
/// gain.
constexpr int64_t pixels_in_a_shuffle(const CopyTile& tile, int64_t element_size) {
  const auto& [colours, pixels] = std::pair(tile.inner, tile.outer);
  if (colours.size * element_size > 8 || pixels.size < 64 || colours.to_stride != 1 || pixels.to_stride != colours.size)
    return 0;
  const int64_t step = std::max(pixels.from_stride, -pixels.from_stride) * element_size;
  const int64_t span = ((colours.size - 1) * std::max(colours.from_stride, -colours.from_stride) + 1) * element_size;
  if (step == 0 || span + step > 16) return 0;
  const int64_t count = std::min(16 / (colours.size * element_size), (16 - span) / step + 1);
  return count * colours.size > 4 ? count : 0;
}

/// Copies such a tile, and gives how many pixels of each plane it did. It leaves the last few.
int64_t shuffle_pixels(void* to, const void* from, const CopyTile& tile, int64_t element_size);

inline constexpr int64_t kShortRow = 8;

/// Unless its rows move in vectors, a tile with short rows goes faster down its columns.
constexpr bool goes_by_columns(const CopyTile& tile, int64_t element_size) {
  return tile.inner.size < kShortRow && tile.outer.size > kShortRow && !moves_in_vectors(tile.inner, element_size) &&
         pixels_in_a_shuffle(tile, element_size) == 0;
}

/// The kernel that copies a tile, row by row.
MoveTile row_mover(int64_t element_size);

/// The kernel for a tile whose inner axis is dense in the destination, and whose outer axis is dense in the source.
MoveTile transposer(int64_t element_size);

/// What `transposer` calls where a side has up to four elements, or up to 16 bytes.
MoveTile narrow_transposer(int64_t element_size);

/// The tile that sets to[i * to_pitch + j] = from[j * from_pitch + i], for i < rows and j < columns.
constexpr CopyTile transposing(int64_t to_pitch, int64_t from_pitch, int64_t rows, int64_t columns) {
  return {{columns, 1, from_pitch}, {rows, to_pitch, 1}};
}

/// For elements of 1, 2, 4 and 8 bytes. These kernels never read a value, so one serves every dtype of a size.
using BySize = std::array<MoveTile, 4>;

inline MoveTile for_size(const BySize& kernels, int64_t element_size) {
  return kernels[static_cast<size_t>(std::countr_zero(static_cast<size_t>(element_size)))];
}

/// Calls body(to, from) at the start of each plane.
template <class T, class Body>
[[gnu::always_inline]] inline void for_each_plane(void* to, const void* from, CopyAxis planes, const Body& body) {
  for (int64_t i = 0; i < planes.size; ++i) {
    body(static_cast<T*>(to) + i * planes.to_stride, static_cast<const T*>(from) + i * planes.from_stride);
  }
}

}  // namespace tenon::cpu
