// Transposes on AVX-512, where shuffles across blocks cost less than loading each block alone.
#if defined(TENON_CPU_COPY_WIDE_SQUARES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_COPY_WIDE_SQUARES_INL_H
#undef TENON_CPU_COPY_WIDE_SQUARES_INL_H
#else
#define TENON_CPU_COPY_WIDE_SQUARES_INL_H
#endif

#include "cpu/copy/squares-inl.h"
#include "cpu/copy/tile.hpp"

#if HWY_MAX_BYTES == 64
HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// The rows of the result that one step makes: as many as a load has elements, and as leave half the registers free.
template <class T>
inline constexpr int kWideRows = std::min<int>(kLanes<T>, 16);

/// Makes `rows` rows of `columns` elements. Each is a step's usual number, unless its flag is set.
template <bool kFewRows, bool kFewColumns, class T>
HWY_INLINE void transpose_wide_step(T* to, Stride<T> to_pitch, const T* from, Stride<T> from_pitch, int64_t rows,
                                    int64_t columns) {
  constexpr int kRows = kWideRows<T>;
  constexpr int kGroups = kRows / kSide<T>;
  const hn::ScalableTag<T> d;
  const hn::CappedTag<T, kRows> loaded;
  const auto load = [&](int column) TENON_INLINE_LAMBDA {
    if (kFewColumns && column > kLanes<T> / 2 && column >= columns) return hn::Zero(loaded);
    const T* source = from_pitch.walk(from, column);
    auto values = kFewRows ? load_first(loaded, source, rows) : hn::LoadU(loaded, source);
    if (kRows == kLanes<T>) settle(values);  // or both of its shuffles would load it
    return values;
  };
  hn::Vec<decltype(d)> v[kRows];
  TENON_UNROLL
  for (int group = 0; group < kGroups; ++group) {
    constexpr int kHalves = kLanes<T> / kRows;
    hn::Vec<decltype(loaded)> parts[kHalves * kSide<T>];
    TENON_UNROLL
    for (int j = 0; j < kHalves * kSide<T>; ++j) parts[j] = load(group * kHalves * kSide<T> + j);
    TENON_UNROLL
    for (int j = 0; j < kSide<T>; ++j) {
      if constexpr (kHalves == 1) v[group * kSide<T> + j] = parts[j];
      if constexpr (kHalves == 2) v[group * kSide<T> + j] = hn::Combine(d, parts[kSide<T> + j], parts[j]);
    }
    transpose_blocks(d, v + group * kSide<T>);
  }
  // Each round parts the even blocks of two groups from their odd ones.
  TENON_UNROLL
  for (int round = 1; round < kGroups; round *= 2) {
    hn::Vec<decltype(d)> next[kRows];
    TENON_UNROLL
    for (int i = 0; i < kRows / 2; ++i) {
      const int first = i + i / kSide<T> * kSide<T>;
      next[i].raw = _mm512_shuffle_i32x4(v[first].raw, v[first + kSide<T>].raw, 0x88);
      next[i + kRows / 2].raw = _mm512_shuffle_i32x4(v[first].raw, v[first + kSide<T>].raw, 0xdd);
    }
    TENON_UNROLL
    for (int i = 0; i < kRows; ++i) v[i] = next[i];
  }
  TENON_UNROLL
  for (int i = 0; i < kRows; ++i) {
    if (kFewRows && i >= rows) return;
    T* target = to_pitch.walk(to, i);
    kFewColumns ? store_first(v[i], d, target, columns) : hn::StoreU(v[i], d, target);
  }
}

/// Reads the source in order, a vector's worth of its rows at a time.
template <bool kFewRows, bool kFewColumns, class T>
HWY_NOINLINE void transpose_wide_rows(T* to, const T* from, const CopyTile& tile, int64_t rows) {
  const int64_t columns = tile.inner.size;
  const Stride<T> to_pitch(tile.outer.to_stride);
  const Stride<T> from_pitch(tile.inner.from_stride);
  constexpr int64_t kRows = kWideRows<T>;
  const auto step = [&](T* target, const T* source) TENON_INLINE_LAMBDA {
    transpose_wide_step<kFewRows, kFewColumns>(opaque(target), to_pitch, opaque(source), from_pitch, rows, columns);
  };
  const auto down = [&]() TENON_INLINE_LAMBDA {
    T* target = std::exchange(to, to + kLanes<T>);
    const T* source = std::exchange(from, from_pitch.skip(from, kLanes<T>));
    if (kFewRows) return step(target, source);
    for (const T* last = source + rows - kRows;; source += kRows, target = to_pitch.skip(target, kRows)) {
      if (source > last) target = to_pitch.skip(target, last - std::exchange(source, last));
      step(target, source);
      if (source == last) break;
    }
  };
  if (kFewColumns) return down();
  for (T* const last = to + columns - kLanes<T>; to != last + kLanes<T>;) {
    if (to > last) from = from_pitch.skip(from, last - std::exchange(to, last));
    down();
  }
}

/// False for a tile that would leave much of a step idle, or that is far enough to need prefetching.
template <class T>
bool try_transpose_wide(void* target, const void* source, const CopyTile& tile) {
  const int64_t rows = tile.outer.size;
  const int64_t columns = tile.inner.size;
  const bool few_rows = rows < kWideRows<T>;
  const bool few_columns = columns < kLanes<T>;
  const bool wastes_rows = few_rows ? 2 * rows <= kWideRows<T> : rows > kWideRows<T> && 4 * rows <= 5 * kWideRows<T>;
  if (tile.distance != Distance::kNear || wastes_rows || 2 * columns <= kLanes<T> || (few_rows && few_columns))
    return false;
  const auto kernel = few_rows      ? transpose_wide_rows<true, false, T>
                      : few_columns ? transpose_wide_rows<false, true, T>
                                    : transpose_wide_rows<false, false, T>;
  // Short rows of the result share their lines, so a few are finished before the next begin.
  const int64_t most = !few_columns && columns <= 8 * kLanes<T> ? 32 : rows;
  for_each_plane<T>(target, source, tile.planes, [&](T* to, const T* from) HWY_ATTR {
    for (int64_t row = 0, count = 0; row < rows; row += count) {
      count = rows - row < 2 * most ? rows - row : most;
      kernel(to + row * tile.outer.to_stride, from + row, tile, count);
    }
  });
  return true;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
