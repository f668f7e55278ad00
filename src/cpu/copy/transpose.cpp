// Transposes a tile in bands of columns, and each band in passes of as many rows as a 128-bit block has lanes.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "cpu/cache.hpp"
#include "cpu/copy/tile.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/copy/transpose.cpp"
#include <hwy/foreach_target.h>

#include "cpu/copy/squares-inl.h"
#include "cpu/copy/wide_squares-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// What a cold transpose asks for ahead: a run of adjacent bytes, as many as it moves; and later lines of its source
/// rows, which are too many for the hardware to follow.
enum class Fetch { kNothing, kRun, kRows, kRunAndRows };

/// Gives the end of the run that it has asked for.
template <Fetch kFetch, class D, class T>
HWY_NOINLINE const T* transpose_band(T* to, const T* from, const CopyTile& tile, int64_t columns, const T* run) {
  constexpr auto kWidth = static_cast<int64_t>(hn::MaxLanes(D()));
  constexpr bool kHasRun = kFetch == Fetch::kRun || kFetch == Fetch::kRunAndRows;
  const D d;
  const Stride<T> to_pitch(tile.outer.to_stride);
  const Stride<T> from_pitch(tile.inner.from_stride);
  const auto pass = [&](auto skipped) TENON_INLINE_LAMBDA {
    // Four passes use up a line, so each asks for a quarter of the rows.
    const int64_t ahead = offset_in_line(from) / 16 * from_pitch.bytes() + 2 * kCacheLine;
    T* target = to;
    const T* source = from;
    const auto step = [&](auto tag) TENON_INLINE_LAMBDA {
      constexpr auto kColumns = static_cast<int64_t>(hn::MaxLanes(decltype(tag)()));
      if constexpr (kFetch == Fetch::kRows || kFetch == Fetch::kRunAndRows) {
        const T* line = add_bytes(source, ahead);
        TENON_UNROLL
        for (int j = 0; j < kColumns; j += 4, line = from_pitch.skip(line, 4)) __builtin_prefetch(line);
      }
      if (kHasRun) prefetch_lines<kColumns * 16>(std::exchange(run, run + kColumns * kSide<T>));
      hn::Vec<decltype(tag)> v[kSide<T>];
      load_squares(tag, source, from_pitch, v);
      transpose_blocks(tag, v);
      store_rows<kSide<T> - skipped>(v + skipped, tag, target, to_pitch);
      target = opaque(target + kColumns);
    };
    int64_t left = columns;
    for (; left >= kWidth; left -= kWidth) step(d);
    // The last step overlaps the one before, and so had better be narrow.
    const auto finish = [&](auto tag) TENON_INLINE_LAMBDA {
      const int64_t back = left - static_cast<int64_t>(hn::MaxLanes(tag));
      target += back;
      source = from_pitch.skip(source, back);
      if (kHasRun) run += back * kSide<T>;
      step(tag);
    };
    if (left == 0) return;
    if constexpr (kWidth > kSide<T>) {
      if (left <= kSide<T>) return finish(hn::Full128<T>());
    }
    if constexpr (kWidth > 2 * kSide<T>) {
      if (left <= kWidth / 2) return finish(hn::Half<D>());
    }
    finish(d);
  };
  // The last pass overlaps the one before. If it can, it stores only half its rows, which takes half the shuffles.
  constexpr int kHalf = kSide<T> / 2;
  const T* const last = from + tile.outer.size - kSide<T>;
  for (; from < last + kHalf; from += kSide<T>, to = to_pitch.skip(to, kSide<T>)) {
    if (HWY_UNLIKELY(from > last)) to = to_pitch.skip(to, last - std::exchange(from, last));
    pass(std::integral_constant<int, 0>());
  }
  if (from == last + kSide<T>) return run;
  to = to_pitch.skip(to, last + kHalf - std::exchange(from, last));
  pass(std::integral_constant<int, kHalf>());
  return run;
}

/// Whether so many long source rows lie in the last cache that reading a few at a time beats writing in order.
bool favours_the_source(const CopyTile& tile, int64_t size) {
  const int64_t columns = tile.inner.size;
  return tile.distance == Distance::kLastCache && tile.outer.to_stride == columns && columns >= 192 && size > 1 &&
         columns <= tile.outer.size && rows_in_first_cache(tile.inner.from_stride * size) >= 128;
}

/// How many columns, and so source rows, to take at a time.
int64_t band_columns(const CopyTile& tile, int64_t size) {
  const int64_t pitch = std::abs(tile.inner.from_stride) * size;
  const int64_t line = kCacheLine / size;
  const int64_t most = std::max(rows_in_first_cache(pitch) / 2, line);
  if (favours_the_source(tile, size)) return std::max<int64_t>(line, 32);
  const bool is_small = tile.inner.size * tile.outer.size * size <= 16 << 10;
  const bool writes_in_order = tile.outer.to_stride == tile.inner.size && tile.inner.size * size <= pitch;
  if ((is_small || writes_in_order) && tile.inner.size < most + line) return tile.inner.size;
  // A short band spreads the wait for the source over the writing of all its rows.
  const int64_t least = (tile.distance == Distance::kNear ? 2 : 4) * line;
  return std::min(most, pitch * least >= 4096 ? least : 4096 / std::max<int64_t>(pitch, 16) / line * line);
}

/// For dense rows of more than half a vector. Each store runs on into the next row, which then overwrites it.
template <class D, class T>
HWY_NOINLINE void transpose_short_rows(T* to, const T* from, int64_t from_pitch, int64_t rows, int64_t columns) {
  const D d;
  const hn::Half<D> half;
  constexpr int kHalf = hn::MaxLanes(half);
  const Stride<T> to_pitch(columns);
  const Stride<T> pitch(from_pitch);
  int64_t clamped[kHalf];
  for (int j = 0; j < kHalf; ++j) clamped[j] = std::min<int64_t>(kHalf + j, columns - 1) * pitch.bytes();
  const int64_t* offsets = kHalf > 4 ? opaque(+clamped) : clamped;  // many would crowd the registers
  for (const T* end = from + rows; from < end; from = opaque(from + kSide<T>), to = to_pitch.skip(to, kSide<T>)) {
    const T* source = from;
    hn::Vec<decltype(half)> lower[kSide<T>];
    load_squares(half, source, pitch, lower);
    hn::Vec<D> v[kSide<T>];
    TENON_UNROLL
    for (int j = 0; j < kSide<T>; ++j) {
      const auto upper = load_blocks(half, [&](int block) { return add_bytes(from, offsets[block * kSide<T> + j]); });
      v[j] = hn::Combine(d, upper, lower[j]);
    }
    transpose_blocks(d, v);
    store_rows<kSide<T>>(v, d, to, to_pitch);
  }
}

template <class T, class D>
void transpose_squares(void* target, const void* source, const CopyTile& tile) {
  constexpr auto kWidth = static_cast<int64_t>(hn::MaxLanes(D()));
  const int64_t columns = tile.inner.size;
  const int64_t rows = tile.outer.size;
  const int64_t from_pitch = tile.inner.from_stride;
  if constexpr (kWidth > kSide<T>) {
    if (columns < kWidth) {
      const bool are_short = columns > kWidth / 2 && tile.outer.to_stride == columns && rows >= 4 * kSide<T>;
      const int64_t done = are_short ? rows - kSide<T> : 0;  // the last row has no next one
      if (are_short) {
        for_each_plane<T>(target, source, tile.planes, [&](T* to, const T* from) HWY_ATTR {
          transpose_short_rows<D>(to, from, from_pitch, done, columns);
        });
      }
      CopyTile rest = tile;
      rest.outer.size -= done;
      return transpose_squares<T, hn::Half<D>>(static_cast<T*>(target) + done * columns,
                                               static_cast<const T*>(source) + done, rest);
    }
  }
  const int64_t band = band_columns(tile, sizeof(T));
  const bool fetches_next_band = from_pitch == rows && (band < columns || rows * int64_t{sizeof(T)} < 512);
  // The hardware follows a few rows.
  const bool fetches = tile.distance != Distance::kNear && std::min(rows, columns) > 16;
  const bool fetches_result = tile.outer.to_stride == columns && !favours_the_source(tile, sizeof(T));
  const auto kernel = !fetches            ? transpose_band<Fetch::kNothing, D, T>
                      : fetches_next_band ? transpose_band<Fetch::kRun, D, T>
                      : fetches_result    ? transpose_band<Fetch::kRunAndRows, D, T>
                                          : transpose_band<Fetch::kRows, D, T>;
  for_each_plane<T>(target, source, tile.planes, [&](T* to, const T* from) HWY_ATTR {
    // A result that is written in bands has no order, so it is the next tile's that comes in.
    const int64_t rows_ahead = band < columns ? rows : kSide<T>;
    const T* run =
        fetches_next_band ? from + band * from_pitch : add_bytes(to + rows_ahead * tile.outer.to_stride, 1024);
    for (int64_t first = 0, count = 0; first < columns; first += count) {
      count = columns - first < band + kWidth ? columns - first : band;
      run = kernel(to + first, from + first * from_pitch, tile, count, run);
    }
  });
}

template <class T>
void transpose(void* to, const void* from, const CopyTile& tile) {
#if HWY_MAX_BYTES == 64
  if constexpr (sizeof(T) > 1) {
    if (try_transpose_wide<T>(to, from, tile)) return;
  }
#endif
  const auto [shorter, longer] = std::minmax(tile.inner.size, tile.outer.size);
  const bool is_inner = shorter == tile.inner.size;
  const bool are_pixels =
      shorter == (is_inner ? tile.outer.to_stride : tile.inner.from_stride) && longer >= 4 * kLanes<T>;
  if (shorter < kSide<T> || (are_pixels && shorter <= std::max(4, is_inner ? kSide<T> : 0)))
    return narrow_transposer(sizeof(T))(to, from, tile);
  transpose_squares<T, hn::ScalableTag<T>>(to, from, tile);
}

}  // namespace

constexpr BySize kTransposers = {transpose<std::uint8_t>, transpose<std::uint16_t>, transpose<std::uint32_t>,
                                 transpose<std::uint64_t>};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

MoveTile transposer(int64_t element_size) { return for_size(*TENON_DISPATCH(kTransposers), element_size); }

}  // namespace tenon::cpu
#endif
