// How a resize's result is shared among blocks and threads.
#pragma once

#include <span>

#include "cuda/divisor.hpp"
#include "cuda/resize_kernel.hpp"

namespace tenon::cuda {

inline constexpr int kThreadColumns = 4;

/// One row of a block's result.
struct alignas(16) TargetRow {
  int64_t offset;
  std::int32_t first;  // among the block's filtered rows
  std::int32_t count;  // negative for padding
  const void* weights;
  union {
    int64_t channel;  // where pixels are normalised, which in a volume they are not
    int64_t z;
  };
};

/// A row holds `row_channels` interleaved channels, and the other channels count as planes. A tile is a box of columns,
/// rows, slices and planes.
struct Tiling {
  Tiling(std::span<const ResizeSource> sources, const ResizeTarget& target, int64_t sum_bytes, bool may_pack,
         int multiprocessors);

  Divisor<int> row_channels;
  Divisor<int64_t> image_planes;
  int columns;
  Divisor<int> row_threads;  // side by side in a tile
  bool stores_packs;         // whether a thread's columns are adjacent; if not, those of adjacent threads are
  bool loads_packs;          // whether they are also channels of one pixel

  int rows = 1;
  int slices = 1;
  int planes = 1;
  int64_t first_plane;
  int64_t end_plane;
  Divisor<int> column_tiles;
  Divisor<int> row_tiles;
  Divisor<int> slice_tiles;

  /// How many filtered rows a block holds. If a single output reads more, it takes them in turns.
  int capacity;
  bool takes_turns;
  // In shared memory these follow the filtered rows.
  int target_rows_at;
  int source_rows_at;
  runtime::Grid grid;
};

}  // namespace tenon::cuda
