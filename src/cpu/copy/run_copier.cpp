#include "cpu/copy/run_copier.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "cpu/cache.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t kLongestFetchedRow = 2048;  // the hardware follows a longer one

void move_plane(std::byte* to, const std::byte* from, CopyTile tile, int64_t element_size) {
  if (goes_by_columns(tile, element_size)) std::swap(tile.inner, tile.outer);
  row_mover(element_size)(to, from, tile);
}

}  // namespace

void RunCopier::run(std::byte* to, const std::byte* from, int64_t count) const {
  if (stream == nullptr) return convert(to, from, count);
  if (!converts) return stream(to, from, count * to_size);
  // In pieces so small that reading and writing overlap.
  alignas(64) std::array<std::byte, 1024> piece;
  const int shift = std::countr_zero(static_cast<size_t>(to_size));
  for (int64_t done = 0, part = 0; done < count; done += part) {
    part = std::min(count - done, (std::ssize(piece) - offset_in_line(to + done * to_size)) >> shift);
    convert(piece.data(), from + done * from_size, part);
    stream(to + done * to_size, piece.data(), part * to_size);
  }
}

void RunCopier::in_bands(std::byte* to, const std::byte* from, int64_t count) const {
  const auto copy = [&](int64_t first, int64_t length) { run(to + first * to_size, from + first * from_size, length); };
  const int64_t head = std::min(count, (-offset_in_line(to) & (kCacheLine - 1)) / to_size);
  const int64_t piece = (stream != nullptr ? 512 : 1024) / std::max(to_size, from_size);
  const int64_t band = band_length(count - head, piece);
  const int64_t end = head + kBands * band;
  copy(0, head);
  for (int64_t first = head; first < head + band; first += piece) {
    for (int64_t at = first; at < end; at += band) copy(at, piece);
  }
  copy(end, count - end);
}

void RunCopier::plane(std::byte* to, const std::byte* from, CopyAxis inner, CopyAxis outer) const {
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
  const int64_t count = is_one_run ? inner.size * outer.size : inner.size;
  const bool fetches = stream != nullptr && count * from_size < kLongestFetchedRow;
  for (int64_t row = 0; row < (is_one_run ? 1 : outer.size); ++row) {
    const std::byte* source = from + row * from_pitch * from_size;
    if (fetches) prefetch_bytes(source + from_pitch * from_size, count * from_size);
    run((scatters ? converted.data() : to) + row * to_pitch * to_size, source, count);
  }
  if (!scatters) return;
  move_plane(to, converted.data(), {{inner.size, inner.to_stride, 1}, {outer.size, outer.to_stride, inner.size}},
             to_size);
}

}  // namespace tenon::cpu
