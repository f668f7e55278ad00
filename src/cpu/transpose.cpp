// Moves elements without reading their values, so one kernel serves every dtype of a size.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "cpu/copy.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/transpose.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// Calls body(i) for steps that cover [0, count), where count >= step; the last one overlaps the one before.
template <class Body>
HWY_INLINE void cover(int64_t count, int64_t step, const Body& body) {
  for (int64_t i = 0; i < count; i += step) body(std::min(i, count - step));
}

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

template <class T>
HWY_NOINLINE void move_row(void* target, int64_t to_stride, const void* source, int64_t from_stride, int64_t count) {
  auto* to = static_cast<T*>(target);
  const auto* from = static_cast<const T*>(source);
  const hn::ScalableTag<T> d;
  if (to_stride == 1 && count >= kLanes<T>) {
    if (try_deinterleave(to, 0, from, from_stride, 1, count)) return;
    if (from_stride == 0) {
      T element;
      std::memcpy(&element, from, sizeof(T));
      return cover(count, kLanes<T>, [&](int64_t i) HWY_ATTR { hn::StoreU(hn::Set(d, element), d, to + i); });
    }
    if constexpr (sizeof(T) > 1) {
      if (from_stride == -1) {
        return cover(count, kLanes<T>, [&](int64_t i) HWY_ATTR {
          hn::StoreU(hn::Reverse(d, hn::LoadU(d, from - i - (kLanes<T> - 1))), d, to + i);
        });
      }
    }
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_stride, from + i * from_stride, sizeof(T));
}

/// Transposes as many rows as a 128-bit block has lanes, by one vector of columns. The loads put each block in its
/// place, so no shuffle crosses blocks.
template <class D, class T>
HWY_INLINE void transpose_tile(D d, T* to, int64_t to_pitch, const T* from, int64_t from_pitch) {
  constexpr int kSide = 16 / sizeof(T);
  hn::Vec<D> v[kSide];
  TENON_UNROLL
  for (int j = 0; j < kSide; ++j)
    v[j] = load_blocks(d, [&](int block) { return from + (block * kSide + j) * from_pitch; });
  TENON_UNROLL
  for (int round = 1; round < kSide; round *= 2) {
    hn::Vec<D> next[kSide];
    TENON_UNROLL
    for (int j = 0; j < kSide / 2; ++j) {
      next[2 * j] = hn::InterleaveLower(d, v[j], v[j + kSide / 2]);
      next[2 * j + 1] = hn::InterleaveUpper(d, v[j], v[j + kSide / 2]);
    }
    TENON_UNROLL
    for (int j = 0; j < kSide; ++j) v[j] = next[j];
  }
  TENON_UNROLL
  for (int i = 0; i < kSide; ++i) hn::StoreU(v[i], d, to + i * to_pitch);
}

template <class D, class T>
void transpose_tiles(D d, T* to, int64_t to_pitch, const T* from, int64_t from_pitch, int64_t rows, int64_t columns) {
  constexpr int64_t kSide = 16 / sizeof(T);
  constexpr auto kWidth = static_cast<int64_t>(hn::MaxLanes(D()));
  if constexpr (kWidth > kSide) {
    if (columns < kWidth) return transpose_tiles(hn::Half<D>(), to, to_pitch, from, from_pitch, rows, columns);
  }
  // A band of columns fills whole cache lines of the result, and reads few enough rows for the prefetcher to follow.
  const int64_t band = std::min<int64_t>(columns, 64 / sizeof(T));
  cover(columns, band, [&](int64_t first) HWY_ATTR {
    cover(rows, kSide, [&](int64_t i) HWY_ATTR {
      cover(band, kWidth, [&](int64_t j) HWY_ATTR {
        transpose_tile(d, to + i * to_pitch + first + j, to_pitch, from + (first + j) * from_pitch + i, from_pitch);
      });
    });
  });
}

template <class T>
void transpose(void* target, int64_t to_pitch, const void* source, int64_t from_pitch, int64_t rows, int64_t columns) {
  constexpr int64_t kSide = 16 / sizeof(T);
  auto* to = static_cast<T*>(target);
  const auto* from = static_cast<const T*>(source);
  if (try_deinterleave(to, to_pitch, from, from_pitch, rows, columns)) return;
  if (rows >= kLanes<T> && columns >= 2 && columns <= 4 && to_pitch == columns) {
    constexpr std::array kKernels = {interleave<T, 2>, interleave<T, 3>, interleave<T, 4>};
    kKernels[static_cast<size_t>(columns - 2)](to, from, from_pitch, rows);
  } else if (rows >= kSide && columns >= kSide) {
    transpose_tiles(hn::ScalableTag<T>(), to, to_pitch, from, from_pitch, rows, columns);
  } else if (rows < columns) {
    for (int64_t i = 0; i < rows; ++i) move_row<T>(to + i * to_pitch, 1, from + i, from_pitch, columns);
  } else {
    for (int64_t j = 0; j < columns; ++j) move_row<T>(to + j, to_pitch, from + j * from_pitch, 1, rows);
  }
}

}  // namespace

// By the logarithm of the element size.
constexpr std::array<Transpose, 4> kTransposers = {transpose<std::uint8_t>, transpose<std::uint16_t>,
                                                   transpose<std::uint32_t>, transpose<std::uint64_t>};
constexpr std::array<MoveRow, 4> kMovers = {move_row<std::uint8_t>, move_row<std::uint16_t>, move_row<std::uint32_t>,
                                            move_row<std::uint64_t>};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {
namespace {

size_t size_index(int64_t element_size) {
  return static_cast<size_t>(std::countr_zero(static_cast<size_t>(element_size)));
}

}  // namespace

Transpose transposer(int64_t element_size) { return (*TENON_DISPATCH(kTransposers))[size_index(element_size)]; }
MoveRow row_mover(int64_t element_size) { return (*TENON_DISPATCH(kMovers))[size_index(element_size)]; }

}  // namespace tenon::cpu
#endif
