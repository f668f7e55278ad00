// Transposes between planes and pixels of few channels.
#define HWY_WANT_AVX3_DL
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <utility>

#include "cpu/copy/tile.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/copy/transpose_narrow.cpp"
#include <hwy/foreach_target.h>

#include "cpu/copy/squares-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// Takes the first `rows` of kStride interleaved channels apart.
template <class T, int kStride>
HWY_NOINLINE void deinterleave(T* to, int64_t to_pitch, const T* from, int64_t rows, int64_t columns) {
  const hn::ScalableTag<T> d;
  const Stride<T> pitch(to_pitch);
  cover(columns, kLanes<T>, [&](int64_t j) TENON_INLINE_LAMBDA {
    hn::Vec<decltype(d)> v[kStride];
    load_interleaved(d, from + j * kStride, v);
    store_rows<kStride>(v, d, to + j, pitch, rows);
  });
}

template <class T, int kColumns>
HWY_NOINLINE void interleave(T* to, const T* from, int64_t from_pitch, int64_t rows) {
  const hn::ScalableTag<T> d;
  cover(rows, kLanes<T>, [&](int64_t i) HWY_ATTR {
    const auto column = [&](int j) HWY_ATTR { return hn::LoadU(d, from + j * from_pitch + i); };
    if constexpr (kColumns == 2) hn::StoreInterleaved2(column(0), column(1), d, to + i * 2);
    if constexpr (kColumns == 3) hn::StoreInterleaved3(column(0), column(1), column(2), d, to + i * 3);
    if constexpr (kColumns == 4) hn::StoreInterleaved4(column(0), column(1), column(2), column(3), d, to + i * 4);
  });
}

/// For up to kMost rows, from a dense source. Its loads run on into later columns.
template <class T, int kMost>
HWY_NOINLINE void transpose_few_rows(T* to, int64_t to_pitch, const T* from, int64_t rows, int64_t columns) {
  const hn::ScalableTag<T> d;
  const Stride<T> pixel(rows);
  const Stride<T> pitch(to_pitch);
  const auto step = [&]() TENON_INLINE_LAMBDA {
    hn::Vec<decltype(d)> v[kSide<T>];
    load_squares(d, from, pixel, v);
    transpose_blocks(d, v);
    store_rows<kMost>(v, d, std::exchange(to, opaque(to + kLanes<T>)), pitch, rows);
  };
  cover(columns, kLanes<T>, step, [&](int64_t count) {
    to += count;
    from += count * rows;
  });
}

/// Stores block b of v[i] as row b * kSide + i, in rising order, and moves `to` past them.
template <class D, class T>
HWY_INLINE void store_blocks_as_rows(const hn::Vec<D>* v, D d, T*& to, Stride<T> pitch) {
  if constexpr (hn::MaxLanes(D()) == kSide<T>) {
    TENON_UNROLL
    for (int i = 0; i < kSide<T>; ++i) hn::StoreU(v[i], d, pitch.walk(to, i));
  } else {
    const hn::Half<D> half;
    hn::Vec<decltype(half)> halves[kSide<T>];
    TENON_UNROLL
    for (int i = 0; i < kSide<T>; ++i) halves[i] = hn::LowerHalf(half, v[i]);
    store_blocks_as_rows(halves, half, to, pitch);
    TENON_UNROLL
    for (int i = 0; i < kSide<T>; ++i) halves[i] = hn::UpperHalf(half, v[i]);
    store_blocks_as_rows(halves, half, to, pitch);
  }
}

/// For up to a block of columns, into a dense result. Each store runs on into later rows, which then overwrite it.
/// With a Unit of two elements, a block holds two pixels, which a shuffle closes up.
template <class T, class Unit = T>
HWY_NOINLINE void transpose_few_columns(T* target, const T* from, int64_t from_pitch, int64_t rows, int64_t columns) {
  constexpr bool kInPairs = sizeof(Unit) > sizeof(T);
  const hn::ScalableTag<Unit> d;
  HWY_ALIGN std::uint8_t places[16] = {};
  for (int64_t j = 0; kInPairs && j < std::min(2 * columns, std::ssize(places)); ++j)
    places[j] = static_cast<std::uint8_t>(j < columns ? 2 * j : 2 * (j - columns) + 1);
  const auto order = hn::BitCast(d, hn::LoadDup128(Bytes(), places));
  const Stride<T> pitch(from_pitch);
  const Stride<Unit> block(columns);
  auto* to = reinterpret_cast<Unit*>(target);
  const auto step = [&]() TENON_INLINE_LAMBDA {
    hn::Vec<decltype(d)> v[kSide<Unit>];
    const T* source = std::exchange(from, opaque(from + kLanes<T>));
    TENON_UNROLL
    for (int j = 0; j < kSide<Unit>; ++j) {
      const T* row = pitch.walk(source, j);
      v[j] = j <= kSide<Unit> / 2 || j < columns ? hn::BitCast(d, hn::LoadU(hn::ScalableTag<T>(), row)) : hn::Zero(d);
    }
    transpose_blocks(d, v);
    TENON_UNROLL
    for (auto& pixels : v) pixels = kInPairs ? hn::TableLookupBytes(pixels, order) : pixels;
    store_blocks_as_rows(v, d, to, block);
  };
  cover(rows, kLanes<T>, step, [&](int64_t count) {
    to = add_bytes(to, count * columns * int64_t{sizeof(T)});
    from += count;
  });
}

/// These give how many pixels they did. They leave those whose loads or stores would pass the last one.
template <class T>
int64_t to_planes(T* to, int64_t to_pitch, const T* from, int64_t stride, int64_t rows, int64_t columns) {
  if (stride >= std::max<int64_t>(rows, 2) && stride <= 4) {
    constexpr std::array kKernels = {deinterleave<T, 2>, deinterleave<T, 3>, deinterleave<T, 4>};
    const int64_t safe = rows < stride ? columns - 1 : columns;
    if (safe < kLanes<T>) return 0;
    kKernels[static_cast<size_t>(stride - 2)](to, to_pitch, from, rows, safe);
    return safe;
  }
  if constexpr (sizeof(T) < 4) {
    const int64_t safe = stride == rows ? columns - (kSide<T> - 1) / rows : 0;
    if (safe < kLanes<T>) return 0;
    (rows <= kSide<T> / 2 ? transpose_few_rows<T, kSide<T> / 2> : transpose_few_rows<T, kSide<T>>)(to, to_pitch, from,
                                                                                                   rows, safe);
    return safe;
  }
  return 0;
}

template <class T>
int64_t to_pixels(T* to, const T* from, int64_t from_pitch, int64_t rows, int64_t columns) {
  if (rows < kLanes<T> || columns < 2) return 0;
  if (columns <= 4) {
    constexpr std::array kKernels = {interleave<T, 2>, interleave<T, 3>, interleave<T, 4>};
    kKernels[static_cast<size_t>(columns - 2)](to, from, from_pitch, rows);
    return rows;
  }
  if constexpr (sizeof(T) < 4) {
    const int64_t safe = rows - (kSide<T> - 1) / columns;
    if (safe < kLanes<T>) return 0;
    auto kernel = transpose_few_columns<T>;
    if constexpr (sizeof(T) == 1) kernel = columns <= 8 ? transpose_few_columns<T, std::uint16_t> : kernel;
    kernel(to, from, from_pitch, safe, columns);
    return safe;
  }
  return 0;
}

template <class T>
void transpose_narrow(void* target, const void* source, const CopyTile& tile) {
  const int64_t rows = tile.outer.size;
  const int64_t columns = tile.inner.size;
  const int64_t to_pitch = tile.outer.to_stride;
  const int64_t from_pitch = tile.inner.from_stride;
  const bool has_few_rows = rows < columns;
  int64_t done = 0;
  for_each_plane<T>(target, source, tile.planes, [&](T* to, const T* from) HWY_ATTR {
    if (has_few_rows) done = to_planes(to, to_pitch, from, from_pitch, rows, columns);
    if (!has_few_rows && to_pitch == columns) done = to_pixels(to, from, from_pitch, rows, columns);
  });
  if (done == std::max(rows, columns)) return;
  const auto [pixels, channels] = has_few_rows ? std::pair(tile.inner, tile.outer) : std::pair(tile.outer, tile.inner);
  const CopyAxis rest{pixels.size - done, pixels.to_stride, pixels.from_stride};
  row_mover(sizeof(T))(
      static_cast<T*>(target) + done * pixels.to_stride, static_cast<const T*>(source) + done * pixels.from_stride,
      rest.size < channels.size ? CopyTile{channels, rest, tile.planes} : CopyTile{rest, channels, tile.planes});
}

}  // namespace

constexpr BySize kNarrowTransposers = {transpose_narrow<std::uint8_t>, transpose_narrow<std::uint16_t>,
                                       transpose_narrow<std::uint32_t>, transpose_narrow<std::uint64_t>};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

MoveTile narrow_transposer(int64_t element_size) { return for_size(*TENON_DISPATCH(kNarrowTransposers), element_size); }

}  // namespace tenon::cpu
#endif
