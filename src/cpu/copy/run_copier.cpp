#include "cpu/copy/run_copier.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "cpu/cache.hpp"

namespace tenon::cpu {
namespace {

void move_plane(std::byte* to, const std::byte* from, CopyTile tile, int64_t element_size) {
  if (goes_by_columns(tile, element_size)) std::swap(tile.inner, tile.outer);
  row_mover(element_size)(to, from, tile);
}

}  // namespace

void RunCopier::streamed_run(std::byte* to, const std::byte* from, int64_t count) const {
  if (!converts) return stream(to, from, count * to_size);
  // In pieces so small that reading and writing overlap.
  alignas(64) std::array<std::byte, 1024> piece;
  constexpr int64_t kBytesAhead = 4096;
  const int shift = std::countr_zero(static_cast<size_t>(to_size));
  for (int64_t done = 0, part = 0; done < count; done += part) {
    part = std::min(count - done, (std::ssize(piece) - offset_in_line(to + done * to_size)) >> shift);
    if (ahead == Ahead::kAlongTheRow) prefetch_bytes(from + done * from_size + kBytesAhead, part * from_size);
    convert(piece.data(), from + done * from_size, part);
    stream(to + done * to_size, piece.data(), part * to_size);
  }
}

void RunCopier::rows(std::byte* to, const std::byte* from, const CopyTile& tile) const {
  const int64_t to_pitch = tile.outer.to_stride * to_size;
  const int64_t from_pitch = tile.outer.from_stride * from_size;
  const int64_t count = tile.inner.size;
  for (int64_t plane = 0; plane < tile.planes.size; ++plane) {
    std::byte* target = to + plane * tile.planes.to_stride * to_size;
    const std::byte* source = from + plane * tile.planes.from_stride * from_size;
    for (int64_t row = 0; row < tile.outer.size; ++row, target += to_pitch, source += from_pitch) {
      if (ahead == Ahead::kNextRow) prefetch_bytes(source + from_pitch, count * from_size);
      stream == nullptr ? convert(target, source, count) : streamed_run(target, source, count);
    }
  }
}

void RunCopier::copy(std::byte* to, const std::byte* from, const CopyTile& tile) const {
  if (!has_short_rows && tile.inner.to_stride == 1 && tile.inner.from_stride == 1) return rows(to, from, tile);
  for (int64_t plane = 0; plane < tile.planes.size; ++plane) {
    buffered_plane(to + plane * tile.planes.to_stride * to_size, from + plane * tile.planes.from_stride * from_size,
                   tile.inner, tile.outer);
  }
}

void RunCopier::buffered_plane(std::byte* to, const std::byte* from, CopyAxis inner, CopyAxis outer) const {
  alignas(64) std::array<std::byte, kStageBytes> gathered;
  alignas(64) std::array<std::byte, kStageBytes> converted;
  if (inner.from_stride == 0 && inner.size >= kShortRow) {  // each value is converted once, and then repeated
    move_plane(gathered.data(), from, {{outer.size, 1, outer.from_stride}, {1, 0, 0}}, from_size);
    convert(converted.data(), gathered.data(), outer.size);
    return move_plane(to, converted.data(), {inner, {outer.size, outer.to_stride, 1}}, to_size);
  }
  const auto needs_buffer = [&](int64_t stride, int64_t pitch) {
    return stride != 1 || (has_short_rows && pitch != inner.size && outer.size > 1);
  };
  int64_t from_pitch = outer.from_stride;
  if (needs_buffer(inner.from_stride, from_pitch)) {
    const CopyTile tile{{inner.size, 1, inner.from_stride}, {outer.size, inner.size, from_pitch}};
    transposes ? transposer(from_size)(gathered.data(), from, tile)
               : move_plane(gathered.data(), from, tile, from_size);
    from = gathered.data();
    from_pitch = inner.size;
  }
  const bool scatters = needs_buffer(inner.to_stride, outer.to_stride);
  const int64_t to_pitch = scatters ? inner.size : outer.to_stride;
  const bool is_one_run = from_pitch == inner.size && to_pitch == inner.size;
  const CopyAxis run{is_one_run ? inner.size * outer.size : inner.size, 1, 1};
  rows(scatters ? converted.data() : to, from, {run, {is_one_run ? 1 : outer.size, to_pitch, from_pitch}});
  if (!scatters) return;
  move_plane(to, converted.data(), {{inner.size, inner.to_stride, 1}, {outer.size, outer.to_stride, inner.size}},
             to_size);
}

}  // namespace tenon::cpu
