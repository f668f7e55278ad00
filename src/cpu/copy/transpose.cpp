// Moves elements without reading their values, so one kernel serves every dtype of a size.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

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

template <class T>
HWY_NOINLINE void move_rows(void* target, const void* source, CopyAxis inner, CopyAxis outer) {
  const hn::ScalableTag<T> d;
  const auto [count, to_stride, from_stride] = inner;
  if (to_stride == 1 && (from_stride == 0 || from_stride == 1)) {
    return (from_stride == 0 ? move_dense_rows<true, hn::ScalableTag<T>, T>
                             : move_dense_rows<false, hn::ScalableTag<T>, T>)(d, static_cast<T*>(target),
                                                                              static_cast<const T*>(source), count,
                                                                              outer);
  }
  for (int64_t row = 0; row < outer.size; ++row) {
    T* to = static_cast<T*>(target) + row * outer.to_stride;
    const T* from = static_cast<const T*>(source) + row * outer.from_stride;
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

/// Transposes up to as many rows as a block has lanes, by one vector of columns. The loads put each block in its
/// place, so no shuffle crosses blocks.
template <class D, class T>
HWY_INLINE void transpose_tile(D d, T* to, int64_t to_pitch, const T* from, int64_t from_pitch,
                               int64_t rows = kSide<T>) {
  hn::Vec<D> v[kSide<T>];
  TENON_UNROLL
  for (int j = 0; j < kSide<T>; ++j)
    v[j] = load_blocks(d, [&](int block) { return from + (block * kSide<T> + j) * from_pitch; });
  transpose_blocks(d, v);
  TENON_UNROLL
  for (int i = 0; i < kSide<T>; ++i) {
    if (i < rows) hn::StoreU(v[i], d, to + i * to_pitch);
  }
}

/// For fewer rows than a block has lanes. Its loads run on into later columns, so it leaves the last ones to the caller
/// and says how many it did.
template <class T>
int64_t transpose_few_rows(T* to, int64_t to_pitch, const T* from, int64_t from_pitch, int64_t rows, int64_t columns) {
  const int64_t safe = from_pitch == rows ? columns - (kSide<T> - 1) / rows : 0;
  if (safe < kLanes<T>) return 0;
  cover(safe, kLanes<T>, [&](int64_t j) HWY_ATTR {
    transpose_tile(hn::ScalableTag<T>(), to + j, to_pitch, from + j * from_pitch, from_pitch, rows);
  });
  return safe;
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
    HWY_ALIGN T lanes[kSide<T>][kLanes<T>];
    TENON_UNROLL
    for (int i = 0; i < kSide<T>; ++i) hn::Store(v[i], d, lanes[i]);
    for (int block = 0; block < kBlocks; ++block) {
      TENON_UNROLL
      for (int i = 0; i < kSide<T>; ++i)
        std::memcpy(to + (first + block * kSide<T> + i) * columns, &lanes[i][block * kSide<T>], 16);
    }
  });
  return safe;
}

template <class D, class T>
void transpose_tiles(D d, T* to, int64_t to_pitch, const T* from, int64_t from_pitch, int64_t rows, int64_t columns) {
  constexpr auto kWidth = static_cast<int64_t>(hn::MaxLanes(D()));
  if constexpr (kWidth > kSide<T>) {
    if (columns < kWidth) return transpose_tiles(hn::Half<D>(), to, to_pitch, from, from_pitch, rows, columns);
  }
  // A band of columns fills whole cache lines of the result, and reads few enough rows for the prefetcher to follow.
  const int64_t band = std::min<int64_t>(columns, 64 / sizeof(T));
  cover(columns, band, [&](int64_t first) HWY_ATTR {
    cover(rows, kSide<T>, [&](int64_t i) HWY_ATTR {
      cover(band, kWidth, [&](int64_t j) HWY_ATTR {
        transpose_tile(d, to + i * to_pitch + first + j, to_pitch, from + (first + j) * from_pitch + i, from_pitch);
      });
    });
  });
}

template <class T>
void transpose(void* target, int64_t to_pitch, const void* source, int64_t from_pitch, int64_t rows, int64_t columns) {
  auto* to = static_cast<T*>(target);
  const auto* from = static_cast<const T*>(source);
  if (try_deinterleave(to, to_pitch, from, from_pitch, rows, columns)) return;
  if (rows >= kLanes<T> && columns >= 2 && columns <= 4 && to_pitch == columns) {
    constexpr std::array kKernels = {interleave<T, 2>, interleave<T, 3>, interleave<T, 4>};
    kKernels[static_cast<size_t>(columns - 2)](to, from, from_pitch, rows);
  } else if (rows >= kSide<T> && columns >= kSide<T>) {
    transpose_tiles(hn::ScalableTag<T>(), to, to_pitch, from, from_pitch, rows, columns);
  } else if (rows < columns) {
    const int64_t done = transpose_few_rows(to, to_pitch, from, from_pitch, rows, columns);
    if (done < columns)
      move_rows<T>(to + done, from + done * from_pitch, {columns - done, 1, from_pitch}, {rows, to_pitch, 1});
  } else {
    const int64_t done = transpose_few_columns(to, to_pitch, from, from_pitch, rows, columns);
    if (done < rows)
      move_rows<T>(to + done * to_pitch, from + done, {rows - done, to_pitch, 1}, {columns, 1, from_pitch});
  }
}

}  // namespace

// By the logarithm of the element size.
constexpr std::array<Transpose, 4> kTransposers = {transpose<std::uint8_t>, transpose<std::uint16_t>,
                                                   transpose<std::uint32_t>, transpose<std::uint64_t>};
constexpr std::array<MoveRows, 4> kMovers = {move_rows<std::uint8_t>, move_rows<std::uint16_t>,
                                             move_rows<std::uint32_t>, move_rows<std::uint64_t>};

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
MoveRows row_mover(int64_t element_size) { return (*TENON_DISPATCH(kMovers))[size_index(element_size)]; }

}  // namespace tenon::cpu
#endif
