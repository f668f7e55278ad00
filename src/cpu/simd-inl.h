// What the kernels need beyond Highway 1.0.3. Like every -inl.h, it is included once for each target.
#if defined(TENON_CPU_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_SIMD_INL_H
#undef TENON_CPU_SIMD_INL_H
#else
#define TENON_CPU_SIMD_INL_H
#endif

#include "cpu/dispatch.hpp"

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "core/math.hpp"
#include "cpu/copy/row_copy.hpp"

// Before a loop with a constant count, so that the arrays of vectors that it indexes stay in registers.
#ifndef TENON_UNROLL
#define TENON_UNROLL _Pragma("GCC unroll 32")
// After the parameters of a lambda in a hot loop.
#define TENON_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))
#endif

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Bytes = hn::ScalableTag<std::uint8_t>;

template <class T>
inline constexpr int64_t kLanes = HWY_MAX_BYTES / sizeof(T);

/// The 128-bit blocks in a vector. Byte shuffles and interleaves work within one.
inline constexpr int64_t kBlocks = HWY_MAX_BYTES / 16;

/// Calls body(i) for steps that cover [0, count), where count >= step; the last one overlaps the one before.
template <class Body>
HWY_INLINE void cover(int64_t count, int64_t step, const Body& body) {
  for (int64_t i = 0; i < count; i += step) body(std::min(i, count - step));
}

/// The same for a body() that moves its own pointers on by a step, which move(count) takes back for the last one.
template <class Body, class Move>
HWY_INLINE void cover(int64_t count, int64_t step, const Body& body, const Move& move) {
  for (; count >= step; count -= step) body();
  if (count == 0) return;
  move(count - step);
  body();
}

/// Has `v` computed by this point. GCC would otherwise reorder a chain of integer sums until it spills registers.
template <class V>
HWY_INLINE void settle(V& v) {
  auto raw = v.raw;  // as an operand, a member would keep its whole array in memory
#if HWY_ARCH_X86
  asm volatile("" : "+v"(raw));
#else
  asm volatile("" : "+w"(raw));
#endif
  v.raw = raw;
}

/// Copies less than a whole vector, without a call.
template <size_t kPiece = HWY_MAX_BYTES / 2>
HWY_INLINE void copy_few(void* to, const void* from, size_t bytes) {
  if (bytes >= kPiece) {
    RowCopy<kPiece>{bytes}(static_cast<std::byte*>(to), static_cast<const std::byte*>(from));
  } else if constexpr (kPiece > 1) {
    copy_few<kPiece / 2>(to, from, bytes);
  }
}

/// The first `count` lanes, for a count below a whole vector; the rest are zero. Reads nothing past them.
template <class D>
HWY_INLINE hn::Vec<D> load_first(D d, const hn::TFromD<D>* from, int64_t count) {
#if HWY_TARGET <= HWY_AVX3 && !HWY_MEM_OPS_MIGHT_FAULT
  return hn::MaskedLoad(hn::FirstN(d, static_cast<size_t>(count)), d, from);
#else
  HWY_ALIGN hn::TFromD<D> lanes[hn::MaxLanes(D())] = {};
  copy_few<sizeof(lanes) / 2>(lanes, from, static_cast<size_t>(count) * sizeof(*from));
  return hn::Load(d, lanes);
#endif
}

template <class D>
HWY_INLINE void store_first(hn::Vec<D> v, D d, hn::TFromD<D>* to, int64_t count) {
#if HWY_TARGET <= HWY_AVX3 && !HWY_MEM_OPS_MIGHT_FAULT
  hn::BlendedStore(v, hn::FirstN(d, static_cast<size_t>(count)), d, to);
#else
  HWY_ALIGN hn::TFromD<D> lanes[hn::MaxLanes(D())];
  hn::Store(v, d, lanes);
  copy_few<sizeof(lanes) / 2>(to, lanes, static_cast<size_t>(count) * sizeof(*to));
#endif
}

template <class T, int kCount, class D>
HWY_INLINE void load_interleaved(D d, const T* from, hn::Vec<D> (&v)[kCount]) {
  if constexpr (kCount == 2) hn::LoadInterleaved2(d, from, v[0], v[1]);
  if constexpr (kCount == 3) hn::LoadInterleaved3(d, from, v[0], v[1], v[2]);
  if constexpr (kCount == 4) hn::LoadInterleaved4(d, from, v[0], v[1], v[2], v[3]);
}

/// A vector whose 128-bit block b comes from `address(b)`.
template <int kFirst = 0, class D, class Address>
HWY_INLINE hn::Vec<D> load_blocks(D d, const Address& address) {
  constexpr int kCount = hn::MaxLanes(D()) * sizeof(hn::TFromD<D>) / 16;
  if constexpr (kCount == 1) {
    return hn::LoadU(d, address(kFirst));
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks<kFirst + kCount / 2>(half, address), load_blocks<kFirst>(half, address));
  }
}

/// Stores the 128-bit block b at `address(b)`, in rising order of b.
template <int kFirst = 0, class D, class Address>
HWY_INLINE void store_blocks(hn::Vec<D> v, D d, const Address& address) {
  constexpr int kCount = hn::MaxLanes(D()) * sizeof(hn::TFromD<D>) / 16;
  if constexpr (kCount == 1) {
    hn::StoreU(v, d, address(kFirst));
  } else {
    const hn::Half<D> half;
    store_blocks<kFirst>(hn::LowerHalf(half, v), half, address);
    store_blocks<kFirst + kCount / 2>(hn::UpperHalf(half, v), half, address);
  }
}

/// Lane j of each block becomes the total of that block of v[j].
template <class D, int kSide>
HWY_INLINE hn::Vec<D> block_totals(D d, hn::Vec<D> (&v)[kSide]) {
  TENON_UNROLL
  for (int half = kSide / 2; half > 0; half /= 2) {
    TENON_UNROLL
    for (int j = 0; j < half; ++j)
      v[j] = hn::Add(hn::InterleaveLower(d, v[j], v[j + half]), hn::InterleaveUpper(d, v[j], v[j + half]));
  }
  return v[0];
}

/// Packing kParts vectors into one works within blocks, and so leaves block b of vector j as part j of block b. This
/// brings the parts back into their order.
template <int kParts, class V>
HWY_INLINE V unpack_order(V packed) {
  static constexpr auto kOrder = [] {
    constexpr int kPartLanes = 4 / kParts;
    std::array<std::int32_t, 4 * kBlocks> order{};
    for (int i = 0; i < 4 * kBlocks; ++i) {
      const int part = i / kPartLanes;
      order.data()[i] = static_cast<std::int32_t>(part % kBlocks * 4 + part / kBlocks * kPartLanes + i % kPartLanes);
    }
    return order;
  }();
  return kBlocks == 1 ? packed : hn::TableLookupLanes(packed, hn::SetTableIndices(hn::DFromV<V>(), kOrder.data()));
}

/// Two vectors of int32 as one of int16, in order and saturated.
template <class V>
HWY_INLINE hn::Vec<hn::ScalableTag<std::int16_t>> narrow_to_words(V low, V high) {
  const hn::ScalableTag<std::int16_t> words;
  return hn::BitCast(words, unpack_order<2>(hn::BitCast(hn::DFromV<V>(), hn::ReorderDemote2To(words, low, high))));
}

struct Unadjusted {
  template <class V>
  HWY_INLINE V operator()(V v) const {
    return v;
  }
};

/// Four vectors of int32 as one of bytes, saturated. Each block of it has that block of each vector in turn. On the
/// way, `adjust` gets them as int16.
template <class Byte = std::uint8_t, class V, class Adjust>
HWY_INLINE hn::Vec<hn::ScalableTag<Byte>> narrow_blocks_to_bytes(const V (&v)[4], const Adjust& adjust) {
  const hn::ScalableTag<std::int16_t> words;
  const hn::ScalableTag<Byte> bytes;
  const auto low = adjust(hn::ReorderDemote2To(words, v[0], v[1]));
  const auto high = adjust(hn::ReorderDemote2To(words, v[2], v[3]));
#if HWY_MAX_BYTES == 16
  const hn::Half<decltype(bytes)> half;
  return hn::Combine(bytes, hn::DemoteTo(half, high), hn::DemoteTo(half, low));
#else
#if HWY_MAX_BYTES == 32
  const V packed{std::is_signed_v<Byte> ? _mm256_packs_epi16(low.raw, high.raw)
                                        : _mm256_packus_epi16(low.raw, high.raw)};
#else
  const V packed{std::is_signed_v<Byte> ? _mm512_packs_epi16(low.raw, high.raw)
                                        : _mm512_packus_epi16(low.raw, high.raw)};
#endif
  return hn::BitCast(bytes, packed);
#endif
}

/// The same, in order.
template <class Byte = std::uint8_t, class V, class Adjust = Unadjusted>
HWY_INLINE hn::Vec<hn::ScalableTag<Byte>> narrow_to_bytes(const V (&v)[4], const Adjust& adjust = {}) {
  const auto packed = narrow_blocks_to_bytes<Byte>(v, adjust);
#if HWY_MAX_BYTES == 16
  return packed;
#else
  return hn::BitCast(hn::ScalableTag<Byte>(), unpack_order<4>(hn::BitCast(hn::DFromV<V>(), packed)));
#endif
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
