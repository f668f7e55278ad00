#include "cuda/resize_tiling.hpp"

#include <algorithm>
#include <cstdlib>

#include "cuda/elements.hpp"

namespace tenon::cuda {
namespace {

using resize::Strides;

bool is_interleaved(const Strides& strides) { return std::abs(strides.channel) < std::abs(strides.column); }

/// Rows follow the layout of the side that has more pixels.
int64_t interleaved_channels(std::span<const ResizeSource> sources, const ResizeTarget& target) {
  const bool shrinks = sources[0].input_width > sources[0].width.outputs;
  const bool fits = target.channels * target.width < kMostRowReach &&
                    std::ranges::all_of(
                        sources,
                        [&](const ResizeSource& source) {
                          return target.channels * std::abs(source.strides.channel) < kMostRowReach;
                        });
  return fits && is_interleaved(shrinks ? sources[0].strides : target.strides) ? target.channels : 1;
}

/// Whether each row starts a pack of a thread's columns.
bool has_aligned_rows(const std::byte* data, DType dtype, const Strides& strides, int64_t inner_stride) {
  Alignment elements;
  elements.of(reinterpret_cast<std::intptr_t>(data) / element_size(dtype)).of(inner_stride);
  return elements.of(strides.batch).of(strides.depth).of(strides.row).bytes() >= kThreadColumns;
}

bool has_packed_rows(const ResizeTarget& target, int64_t row_channels) {
  const Strides& strides = target.strides;
  const bool is_dense = strides.column == row_channels && (row_channels == 1 || strides.channel == 1);
  const int64_t plane_stride = target.channels > row_channels ? strides.channel : 0;
  return is_dense && target.width * row_channels % kThreadColumns == 0 &&
         has_aligned_rows(target.data, target.dtype, strides, plane_stride);
}

/// The size of the parts, if `size` is cut evenly into parts of at most `most`.
int64_t even_part(int64_t size, int64_t most) { return ceil_div(size, ceil_div(size, most)); }

}  // namespace

Tiling::Tiling(std::span<const ResizeSource> sources, const ResizeTarget& target, int64_t sum_bytes, bool may_pack,
               int multiprocessors)
    : row_channels(interleaved_channels(sources, target)),
      image_planes(target.channels / row_channels.size()),
      columns(static_cast<int>(target.width * row_channels.size())),
      first_plane(sources.front().first_image * image_planes.size()),
      end_plane((sources.back().first_image + sources.back().images) * image_planes.size()) {
  constexpr int64_t kFilteredBytes = 32 << 10;
  constexpr int64_t kMostPacks = 4096;  // of a block's result
  constexpr int64_t kBlocksToFill = 2;  // a multiprocessor
  constexpr int64_t kFewestThreads = 8;

  const ResizeSource& first = sources[0];
  const bool packs = may_pack && has_packed_rows(target, row_channels.size());
  loads_packs = packs && row_channels.size() % kThreadColumns == 0 && first.strides.channel == 1 &&
                has_aligned_rows(first.data, first.dtype, first.strides, first.strides.column);
  // Where the image shrinks, adjacent threads had better read adjacent inputs.
  stores_packs = loads_packs || (packs && first.input_width <= target.width);

  const auto span_of = [&](int64_t slice_count, int64_t row_count) {
    int64_t most = 1;
    for (const ResizeSource& source : sources) {
      most = std::max(most, int64_t{(*source.depth_spans)[static_cast<size_t>(slice_count)]} *
                                (*source.height_spans)[static_cast<size_t>(row_count)]);
    }
    return most;
  };
  const int64_t pack_bytes = kThreadColumns * sum_bytes;
  const auto room_with = [&](int64_t threads) {
    return std::min<int64_t>(kBlockThreads, kFilteredBytes / pack_bytes / threads);
  };

  // Tiles narrow until they are several rows high, or most of what they filter would be their neighbours' too.
  const int64_t all_rows = (end_plane - first_plane) * target.depth * target.height;
  const int64_t row_packs = ceil_div(columns, kThreadColumns);
  int64_t threads = all_rows < 16 ? kBlockThreads : 64;
  const int64_t wanted_span = span_of(std::min<int64_t>(target.depth, 2), std::min<int64_t>(target.height, 8));
  while (threads > kFewestThreads && wanted_span > room_with(threads)) threads /= 2;
  threads = row_packs <= threads ? row_packs : round_up(even_part(row_packs, threads), kFewestThreads);
  row_threads = Divisor<int>(threads);
  column_tiles = Divisor<int>(ceil_div(row_packs, threads));

  const int64_t room = room_with(threads);
  const int64_t block_packs =
      std::clamp<int64_t>(all_rows * row_packs / (kBlocksToFill * multiprocessors), kBlockThreads, kMostPacks);
  const int64_t most_rows = std::min<int64_t>(block_packs / threads, kBlockThreads);
  const auto fits = [&](int64_t slice_count, int64_t row_count) {
    return slice_count <= std::min<int64_t>(target.depth, kMostTileRows) &&
           row_count <= std::min<int64_t>(target.height, kMostTileRows) && slice_count * row_count <= most_rows &&
           span_of(slice_count, row_count) <= room;
  };
  while (slices < 4 && fits(slices + 1, std::min<int64_t>(target.height, 2 * slices))) ++slices;
  for (int step = kMostTileRows / 2; step > 0; step /= 2) rows += fits(slices, rows + step) ? step : 0;
  rows = static_cast<int>(even_part(target.height, rows));
  slices = static_cast<int>(even_part(target.depth, slices));
  const int64_t span = span_of(slices, rows);
  takes_turns = span > room;
  // A tile of a list stays within one source.
  if (sources.size() == 1 && !takes_turns)
    planes = static_cast<int>(std::min({most_rows / (slices * rows), room / span, end_plane - first_plane}));
  row_tiles = Divisor<int>(ceil_div(target.height, rows));
  slice_tiles = Divisor<int>(ceil_div(target.depth, slices));

  capacity = static_cast<int>(std::min(room, planes * span));
  target_rows_at = static_cast<int>(capacity * threads * pack_bytes);
  source_rows_at = target_rows_at + planes * slices * rows * int{sizeof(TargetRow)};
  grid = {ceil_div(end_plane - first_plane, planes) * slice_tiles.size() * row_tiles.size() * column_tiles.size(),
          source_rows_at + capacity * int64_t{sizeof(int64_t)}};
}

}  // namespace tenon::cuda
