// What the transposes share.
#if defined(TENON_CPU_COPY_SQUARES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_COPY_SQUARES_INL_H
#undef TENON_CPU_COPY_SQUARES_INL_H
#else
#define TENON_CPU_COPY_SQUARES_INL_H
#endif

#include "cpu/simd-inl.h"
#include "cpu/stride.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// The lanes of a 128-bit block.
template <class T>
inline constexpr int kSide = 16 / sizeof(T);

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

/// Loads a block from each of as many rows as a vector has lanes, and moves `from` past them. Row b * kSide + j goes
/// to block b of v[j], so that transposing needs no shuffle across blocks.
template <class D, class T>
HWY_INLINE void load_squares(D d, const T*& from, Stride<T> pitch, hn::Vec<D>* v) {
  constexpr int kCount = hn::MaxLanes(D()) / kSide<T>;
  const T* rows[kCount] = {from};
  TENON_UNROLL
  for (int block = 1; block < kCount; ++block) rows[block] = pitch.skip(rows[block - 1], kSide<T>);
  TENON_UNROLL
  for (int j = 0; j < kSide<T>; ++j) v[j] = load_blocks(d, [&](int block) { return pitch.walk(rows[block], j); });
  from = rows[kCount - 1];
}

/// Stores v[0] to v[count - 1] as rows, where count <= kMost.
template <int kMost, class D, class T>
HWY_INLINE void store_rows(const hn::Vec<D>* v, D d, T* to, Stride<T> pitch, int64_t count = kMost) {
  TENON_UNROLL
  for (int i = 0; i < kMost; ++i) {
    if (i >= count) return;
    hn::StoreU(v[i], d, pitch.walk(to, i));
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
