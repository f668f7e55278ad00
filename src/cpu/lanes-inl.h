// Moves lanes between two adjacent vectors, across their 128-bit blocks.
#if defined(TENON_CPU_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_LANES_INL_H
#undef TENON_CPU_LANES_INL_H
#else
#define TENON_CPU_LANES_INL_H
#endif

#include <type_traits>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// The lanes of `even` and `odd` in turn, through both vectors.
template <class V>
HWY_INLINE void zip(V even, V odd, V (&zipped)[2]) {
  const hn::DFromV<V> d;
  const V lower = hn::InterleaveLower(d, even, odd);
  const V upper = hn::InterleaveUpper(d, even, odd);
#if HWY_MAX_BYTES == 16
  zipped[0] = lower;
  zipped[1] = upper;
#elif HWY_MAX_BYTES == 32
  zipped[0] = hn::ConcatLowerLower(d, upper, lower);
  zipped[1] = hn::ConcatUpperUpper(d, upper, lower);
#else
  const hn::Repartition<std::int64_t, decltype(d)> words;
  for (int i = 0; i < 2; ++i) {
    const auto order =
        hn::Add(hn::Vec<decltype(words)>{_mm512_set_epi64(11, 10, 3, 2, 9, 8, 1, 0)}, hn::Set(words, 4 * i));
    zipped[i] = hn::BitCast(d, hn::Vec<decltype(words)>{_mm512_permutex2var_epi64(
                                   hn::BitCast(words, lower).raw, order.raw, hn::BitCast(words, upper).raw)});
  }
#endif
}

/// The reverse of zip.
template <class V>
HWY_INLINE void unzip(V first, V second, V& even, V& odd) {
  const hn::DFromV<V> d;
#if HWY_MAX_BYTES == 32
  // AMD cores move whole blocks in half the time of Highway's finer permutes.
  const V lower = hn::ConcatLowerLower(d, second, first);
  const V upper = hn::ConcatUpperUpper(d, second, first);
  if constexpr (std::is_same_v<hn::TFromV<V>, float>) {
    even.raw = _mm256_shuffle_ps(lower.raw, upper.raw, _MM_SHUFFLE(2, 0, 2, 0));
    odd.raw = _mm256_shuffle_ps(lower.raw, upper.raw, _MM_SHUFFLE(3, 1, 3, 1));
    return;
  }
#endif
  even = hn::ConcatEven(d, second, first);
  odd = hn::ConcatOdd(d, second, first);
}

/// A vector's worth of the lanes of `first` and then `second`, from lane kStart on.
template <int kStart, class V>
HWY_INLINE V lanes_from(V first, V second) {
  const hn::DFromV<V> d;
  constexpr int kBytes = kStart * sizeof(hn::TFromV<V>);
#if HWY_MAX_BYTES == 16
  return hn::CombineShiftRightBytes<kBytes>(d, second, first);
#elif HWY_MAX_BYTES == 32
  const V between = hn::ConcatLowerUpper(d, second, first);
  return hn::CombineShiftRightBytes<kBytes % 16>(d, kBytes < 16 ? between : second, kBytes < 16 ? first : between);
#else
  const Bytes bytes;
  return hn::BitCast(d, hn::Vec<Bytes>{_mm512_alignr_epi32(hn::BitCast(bytes, second).raw,
                                                           hn::BitCast(bytes, first).raw, kBytes / 4)});
#endif
}

/// For each lane of `own`, the one before it in a row of vectors, or after it.
template <class V>
HWY_INLINE V lanes_before(V previous, V own) {
  return lanes_from<kLanes<hn::TFromV<V>> - 1>(previous, own);
}
template <class V>
HWY_INLINE V lanes_after(V own, V next) {
  return lanes_from<1>(own, next);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
