// Moves elements without reading their values, so one kernel serves every dtype of a size.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "cpu/cache.hpp"
#include "cpu/copy/copy.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/copy/transpose.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// The lanes of a 128-bit block.
template <class T>
constexpr int kSide = 16 / sizeof(T);

template <class T, int kCount, class D>
HWY_INLINE void load_interleaved(D d, const T* from, hn::Vec<D> (&v)[kCount]) {
  if constexpr (kCount == 2) hn::LoadInterleaved2(d, from, v[0], v[1]);
  if constexpr (kCount == 3) hn::LoadInterleaved3(d, from, v[0], v[1], v[2]);
  if constexpr (kCount == 4) hn::LoadInterleaved4(d, from, v[0], v[1], v[2], v[3]);
}

/// Takes the first `rows` of kStride interleaved channels apart.
template <class T, int kStride>
HWY_NOINLINE void deinterleave(T* to, int64_t to_pitch, const T* from, int64_t rows, int64_t columns) {
  const hn::ScalableTag<T> d;
  // The last pixel's unused channels may not exist.
  const int64_t whole = rows < kStride ? columns - 1 : columns;
  cover(whole, kLanes<T>, [&](int64_t j) HWY_ATTR {
    hn::Vec<decltype(d)> v[kStride];
    load_interleaved(d, from + j * kStride, v);
    TENON_UNROLL
    for (int i = 0; i < kStride; ++i) {
      if (i < rows) hn::StoreU(v[i], d, to + i * to_pitch + j);
    }
  });
  for (int64_t i = 0; i < rows && whole < columns; ++i) {
    std::memcpy(to + i * to_pitch + whole, from + whole * kStride + i, sizeof(T));
  }
}

template <class T>
bool try_deinterleave(T* to, int64_t to_pitch, const T* from, int64_t stride, int64_t rows, int64_t columns) {
  if (columns <= kLanes<T> || stride < std::max<int64_t>(rows, 2) || stride > 4) return false;
  constexpr std::array kKernels = {deinterleave<T, 2>, deinterleave<T, 3>, deinterleave<T, 4>};
  kKernels[static_cast<size_t>(stride - 2)](to, to_pitch, from, rows, columns);
  return true;
}

template <class T, int kColumns>
void interleave(T* to, const T* from, int64_t from_pitch, int64_t rows) {
  const hn::ScalableTag<T> d;
  cover(rows, kLanes<T>, [&](int64_t i) HWY_ATTR {
    const auto column = [&](int j) HWY_ATTR { return hn::LoadU(d, from + j * from_pitch + i); };
    if constexpr (kColumns == 2) hn::StoreInterleaved2(column(0), column(1), d, to + i * 2);
    if constexpr (kColumns == 3) hn::StoreInterleaved3(column(0), column(1), column(2), d, to + i * 3);
    if constexpr (kColumns == 4) hn::StoreInterleaved4(column(0), column(1), column(2), column(3), d, to + i * 4);
  });
}

/// Rows of adjacent elements; with kRepeats, rows that repeat their first one. The piece is the widest that a row
/// holds, so a short row takes two overlapping moves and no call.
template <bool kRepeats, class D, class T>
void move_dense_rows(D d, T* to, const T* from, int64_t count, CopyAxis outer) {
  constexpr auto kPiece = static_cast<int64_t>(hn::MaxLanes(D()));
  if constexpr (kPiece > 1) {
    if (count < kPiece) return move_dense_rows<kRepeats>(hn::Half<D>(), to, from, count, outer);
  }
  for (int64_t row = 0; row < outer.size; ++row) {
    T* target = to + row * outer.to_stride;
    const T* source = from + row * outer.from_stride;
    T first;
    std::memcpy(&first, source, sizeof(T));
    const auto move = [&](int64_t i) TENON_INLINE_LAMBDA {
      hn::StoreU(kRepeats ? hn::Set(d, first) : hn::LoadU(d, source + i), d, target + i);
    };
    move(0);
    for (int64_t i = kPiece; kPiece == kLanes<T> && i < count - kPiece; i += kPiece) move(i);
    move(count - kPiece);
  }
}

/// Calls body(to, from) at the start of each plane.
template <class T, class Body>
HWY_INLINE void for_each_plane(void* to, const void* from, CopyAxis planes, const Body& body) {
  for (int64_t i = 0; i < planes.size; ++i) {
    body(static_cast<T*>(to) + i * planes.to_stride, static_cast<const T*>(from) + i * planes.from_stride);
  }
}

template <class T>
HWY_NOINLINE void move_rows(T* target, const T* source, CopyAxis inner, CopyAxis outer) {
  const hn::ScalableTag<T> d;
  const auto [count, to_stride, from_stride] = inner;
  if (to_stride == 1 && from_stride == 0) return move_dense_rows<true>(d, target, source, count, outer);
  if (to_stride == 1 && from_stride == 1) return move_dense_rows<false>(d, target, source, count, outer);
  for (int64_t row = 0; row < outer.size; ++row) {
    T* to = target + row * outer.to_stride;
    const T* from = source + row * outer.from_stride;
    if (to_stride == 1 && try_deinterleave(to, 0, from, from_stride, 1, count)) continue;
    if constexpr (sizeof(T) > 1) {
      if (to_stride == 1 && from_stride == -1 && count >= kLanes<T>) {
        cover(count, kLanes<T>, [&](int64_t i) HWY_ATTR {
          hn::StoreU(hn::Reverse(d, hn::LoadU(d, from - i - (kLanes<T> - 1))), d, to + i);
        });
        continue;
      }
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_stride, from + i * from_stride, sizeof(T));
  }
}

template <class T>
void move_tile(void* target, const void* source, const CopyTile& tile) {
  for_each_plane<T>(target, source, tile.planes,
                    [&](T* to, const T* from) HWY_ATTR { move_rows(to, from, tile.inner, tile.outer); });
}

/// Transposes each 128-bit block's square of lanes.
template <class D>
HWY_INLINE void transpose_blocks(D d, hn::Vec<D>* v) {
  constexpr int kCount = kSide<hn::TFromD<D>>;
  TENON_UNROLL
  for (int round = 1; round < kCount; round *= 2) {
    hn::Vec<D> next[kCount];
    TENON_UNROLL
    for (int j = 0; j < kCount / 2; ++j) {
      next[2 * j] = hn::InterleaveLower(d, v[j], v[j + kCount / 2]);
      next[2 * j + 1] = hn::InterleaveUpper(d, v[j], v[j + kCount / 2]);
    }
    TENON_UNROLL
    for (int j = 0; j < kCount; ++j) v[j] = next[j];
  }
}

/// Transposes as many rows as a block has lanes, by one vector of columns, and stores those from kFirst to kEnd or
/// `end`. The loads put each block in its place, so no shuffle crosses blocks. Half the rows take half the shuffles.
template <int kFirst, int kEnd, class D, class T>
HWY_INLINE void transpose_square(D d, T* to, int64_t to_pitch, const T* from, int64_t from_pitch, int64_t end = kEnd) {
  hn::Vec<D> v[kSide<T>];
  TENON_UNROLL
  for (int j = 0; j < kSide<T>; ++j)
    v[j] = load_blocks(d, [&](int block) { return from + (block * kSide<T> + j) * from_pitch; });
  transpose_blocks(d, v);
  TENON_UNROLL
  for (int i = kFirst; i < kEnd; ++i) {
    if (i < end) hn::StoreU(v[i], d, to + i * to_pitch);
  }
}

/// For fewer rows than a block has lanes. Its loads run on into later columns, so it leaves the last ones to the caller
/// and says how many it did.
template <class T>
int64_t transpose_few_rows(T* to, int64_t to_pitch, const T* from, int64_t from_pitch, int64_t rows, int64_t columns) {
  const int64_t safe = from_pitch == rows ? columns - (kSide<T> - 1) / rows : 0;
  if (safe < kLanes<T>) return 0;
  const auto up_to = [&](auto most) TENON_INLINE_LAMBDA {
    cover(safe, kLanes<T>, [&](int64_t j) TENON_INLINE_LAMBDA {
      transpose_square<0, most>(hn::ScalableTag<T>(), to + j, to_pitch, from + j * from_pitch, from_pitch, rows);
    });
  };
  rows <= kSide<T> / 2 ? up_to(std::integral_constant<int, kSide<T> / 2>())
                       : up_to(std::integral_constant<int, kSide<T>>());
  return safe;
}

/// Stores block b of v[i] as row b * kSide + i, in rising order.
template <class D, class T>
HWY_INLINE void store_blocks_as_rows(const hn::Vec<D>* v, D d, T* to, int64_t pitch) {
  if constexpr (hn::MaxLanes(D()) == kSide<T>) {
    TENON_UNROLL
    for (int i = 0; i < kSide<T>; ++i) hn::StoreU(v[i], d, to + i * pitch);
  } else {
    const hn::Half<D> half;
    hn::Vec<decltype(half)> halves[kSide<T>];
    TENON_UNROLL
    for (int i = 0; i < kSide<T>; ++i) halves[i] = hn::LowerHalf(half, v[i]);
    store_blocks_as_rows(halves, half, to, pitch);
    TENON_UNROLL
    for (int i = 0; i < kSide<T>; ++i) halves[i] = hn::UpperHalf(half, v[i]);
    store_blocks_as_rows(halves, half, to + static_cast<int64_t>(hn::MaxLanes(half)) * pitch, pitch);
  }
}

/// For fewer columns than a block has lanes. Each store runs on into later rows, which then overwrite it, so it leaves
/// the last ones to the caller and says how many it did.
template <class T>
int64_t transpose_few_columns(T* to, int64_t to_pitch, const T* from, int64_t from_pitch, int64_t rows,
                              int64_t columns) {
  const hn::ScalableTag<T> d;
  const int64_t safe = to_pitch == columns ? rows - (kSide<T> - 1) / columns : 0;
  if (safe < kLanes<T>) return 0;
  cover(safe, kLanes<T>, [&](int64_t first) HWY_ATTR {
    hn::Vec<decltype(d)> v[kSide<T>];
    TENON_UNROLL
    for (int j = 0; j < kSide<T>; ++j) v[j] = j < columns ? hn::LoadU(d, from + j * from_pitch + first) : hn::Zero(d);
    transpose_blocks(d, v);
    store_blocks_as_rows(v, d, to + first * columns, columns);
  });
  return safe;
}

constexpr int64_t kLongestSideBySide = 8 << 10;  // of source rows, in bytes

/// How many columns, and so source rows, to take at a time. `line` of them fill a cache line of the result.
constexpr int64_t band_columns(int64_t columns, int64_t pitch_bytes, int64_t line, bool is_fetched) {
  // With few channels, a short band spreads the wait for the source over the writing of them all.
  if (pitch_bytes < 2 * kCacheLine) return round_up(2048 / std::max<int64_t>(pitch_bytes, 1), line);
  // Rows at a round pitch compete for the same cache sets, and the prefetcher follows only a few distant ones.
  const bool side_by_side =
      columns <= 8 || (pitch_bytes % 256 != 0 && (is_fetched || columns <= 32 || pitch_bytes <= kLongestSideBySide));
  return side_by_side ? columns : line;
}

/// A pass over the columns takes one block from each source row. It asks for a later line of a quarter of those rows,
/// as four passes use up a line.
template <int64_t kRows, class T>
HWY_INLINE void fetch_ahead(const T* from, int64_t from_pitch, int64_t pass) {
  constexpr int64_t kShare = ceil_div(kRows, 4);
  TENON_UNROLL
  for (int64_t i = 0; i < kShare; ++i)
    __builtin_prefetch(from + ((pass & 3) * kShare + i) % kRows * from_pitch + 2 * kCacheLine / int64_t{sizeof(T)});
}

enum class Fetch { kNothing, kSource, kNextTile };

/// With kNextTile, it asks for the lines of the result that follow its own.
template <class T, Fetch kFetch = Fetch::kNothing, class D>
void transpose_squares(D d, void* target, const void* source, const CopyTile& tile) {
  constexpr auto kWidth = static_cast<int64_t>(hn::MaxLanes(D()));
  const int64_t columns = tile.inner.size;
  if constexpr (kWidth > kSide<T>) {
    if (columns < kWidth) return transpose_squares<T>(hn::Half<D>(), target, source, tile);
  }
  const int64_t rows = tile.outer.size;
  const int64_t to_pitch = tile.outer.to_stride;
  const int64_t from_pitch = tile.inner.from_stride;
  const int64_t band = band_columns(columns, std::abs(from_pitch) * int64_t{sizeof(T)}, kCacheLine / int64_t{sizeof(T)},
                                    kFetch == Fetch::kSource);
  for_each_plane<T>(target, source, tile.planes, [&](T* to, const T* from) TENON_INLINE_LAMBDA {
    const T* next_tile = to + rows * to_pitch;
    for (int64_t first = 0; first < columns; first += band) {
      const int64_t last = std::min(first + band, columns) - kWidth;
      const auto across = [&](int64_t i, auto skipped) TENON_INLINE_LAMBDA {
        for (int64_t next = first; next < last + kWidth; next += kWidth) {
          const int64_t j = std::min(next, last);
          if (kFetch == Fetch::kSource) fetch_ahead<kWidth>(from + j * from_pitch + i, from_pitch, i / kSide<T>);
          if (kFetch == Fetch::kNextTile)
            prefetch_lines<kWidth * 16>(std::exchange(next_tile, next_tile + kWidth * kSide<T>));
          transpose_square<skipped, kSide<T>>(d, to + i * to_pitch + j, to_pitch, from + j * from_pitch + i,
                                              from_pitch);
        }
      };
      int64_t i = 0;
      for (; i + kSide<T> / 2 < rows; i += kSide<T>)
        across(std::min(i, rows - kSide<T>), std::integral_constant<int, 0>());
      if (i < rows) across(rows - kSide<T>, std::integral_constant<int, kSide<T> / 2>());
    }
  });
}

/// For a plane with a side of up to four elements, or of less than a block.
template <class T>
void transpose_narrow(T* to, int64_t to_pitch, const T* from, int64_t from_pitch, int64_t rows, int64_t columns) {
  if (try_deinterleave(to, to_pitch, from, from_pitch, rows, columns)) return;
  if (rows >= kLanes<T> && columns >= 2 && columns <= 4 && to_pitch == columns) {
    constexpr std::array kKernels = {interleave<T, 2>, interleave<T, 3>, interleave<T, 4>};
    kKernels[static_cast<size_t>(columns - 2)](to, from, from_pitch, rows);
  } else if (rows < columns) {
    const int64_t done = transpose_few_rows(to, to_pitch, from, from_pitch, rows, columns);
    if (done < columns)
      move_rows(to + done, from + done * from_pitch, {columns - done, 1, from_pitch}, {rows, to_pitch, 1});
  } else {
    const int64_t done = transpose_few_columns(to, to_pitch, from, from_pitch, rows, columns);
    if (done < rows) move_rows(to + done * to_pitch, from + done, {rows - done, to_pitch, 1}, {columns, 1, from_pitch});
  }
}

template <class T>
void transpose(void* target, const void* source, const CopyTile& tile) {
  const auto [shorter, longer] = std::minmax(tile.inner.size, tile.outer.size);
  const int64_t shorter_pitch = shorter == tile.inner.size ? tile.outer.to_stride : tile.inner.from_stride;
  const bool few_channels = shorter <= 4 && shorter_pitch == shorter && longer >= 4 * kLanes<T>;
  if (shorter >= kSide<T> && !few_channels) {
    // The hardware follows neither many short rows of the source, nor a result that is written in bands.
    const hn::ScalableTag<T> d;
    const int64_t pitch_bytes = tile.inner.from_stride * int64_t{sizeof(T)};
    if (tile.is_cold && tile.inner.size > 16 && pitch_bytes >= 512) {
      const bool has_many_bands = tile.inner.size > 100 && pitch_bytes % 256 != 0;
      if (pitch_bytes <= kLongestSideBySide || has_many_bands)
        return transpose_squares<T, Fetch::kSource>(d, target, source, tile);
      if (tile.outer.to_stride == tile.inner.size)
        return transpose_squares<T, Fetch::kNextTile>(d, target, source, tile);
    }
    return transpose_squares<T>(d, target, source, tile);
  }
  for_each_plane<T>(target, source, tile.planes, [&](T* to, const T* from) HWY_ATTR {
    transpose_narrow(to, tile.outer.to_stride, from, tile.inner.from_stride, tile.outer.size, tile.inner.size);
  });
}

}  // namespace

// By the logarithm of the element size.
constexpr std::array<MoveTile, 4> kTransposers = {transpose<std::uint8_t>, transpose<std::uint16_t>,
                                                  transpose<std::uint32_t>, transpose<std::uint64_t>};
constexpr std::array<MoveTile, 4> kMovers = {move_tile<std::uint8_t>, move_tile<std::uint16_t>,
                                             move_tile<std::uint32_t>, move_tile<std::uint64_t>};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

size_t size_index(int64_t element_size) {
  return static_cast<size_t>(std::countr_zero(static_cast<size_t>(element_size)));
}

}  // namespace

MoveTile transposer(int64_t element_size) { return (*TENON_DISPATCH(kTransposers))[size_index(element_size)]; }
MoveTile row_mover(int64_t element_size) { return (*TENON_DISPATCH(kMovers))[size_index(element_size)]; }

}  // namespace tenon::cpu
#endif
