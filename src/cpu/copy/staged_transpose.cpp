#include "cpu/copy/staged_transpose.hpp"

#include <array>

#include "cpu/copy/stream.hpp"

namespace tenon::cpu {

void transpose_gathered(std::byte* to, const std::byte* from, const CopyTile& tile, int64_t size) {
  alignas(64) std::array<std::byte, kGatheredRows * odd_pitch(kGatheredBytes)> stage;
  const int64_t pitch = odd_pitch(kGatheredBytes) / size;
  row_mover(size)(stage.data(), from, {{tile.outer.size, 1, 1}, {tile.inner.size, pitch, tile.inner.from_stride}});
  transposer(size)(to, stage.data(), transposing(tile.outer.to_stride, pitch, tile.outer.size, tile.inner.size));
}

void transpose_to_streamed_rows(std::byte* to, const std::byte* from, const CopyTile& tile, int64_t size) {
  alignas(64) std::array<std::byte, kStreamedTileBytes> stage;
  const CopyAxis inner = tile.inner;
  const CopyAxis outer = tile.outer;
  const int64_t pitch = odd_pitch(inner.size * size);
  transposer(size)(stage.data(), from,
                   {.inner = inner, .outer = {outer.size, pitch / size, 1}, .distance = Distance::kMemory});
  const StreamRun stream = run_streamer();
  for (int64_t row = 0, fetched = 0; row < outer.size; ++row) {
    for (; fetched * outer.size < (row + 1) * inner.size; ++fetched)
      prefetch_bytes(from + (inner.size + fetched) * inner.from_stride * size, outer.size * size);
    stream(to + row * outer.to_stride * size, stage.data() + row * pitch, inner.size * size);
  }
}

void transpose_to_streamed_run(std::byte* to, const std::byte* from, const CopyTile& tile, int64_t size) {
  alignas(64) std::array<std::byte, kStreamedTileBytes> stage;
  transposer(size)(stage.data(), from, {tile.inner, tile.outer});
  const StreamRun stream = run_streamer();
  const int64_t piece = tile.outer.size * size;
  for (int64_t row = 0, done = 0; row < tile.inner.size; ++row) {
    prefetch_bytes(from + row * tile.inner.from_stride * size + piece, piece);
    int64_t end = (row + 1) * piece;
    if (row + 1 < tile.inner.size) end = std::max(done, end - offset_in_line(to + end));
    stream(to + done, stage.data() + done, end - done);
    done = end;
  }
}

}  // namespace tenon::cpu
