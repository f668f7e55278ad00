// Copies a tile row by row, in vectors for the common strides.
#define HWY_WANT_AVX3_DL
#include "cpu/dispatch.hpp"

#include <cstring>

#include "cpu/cache.hpp"
#include "cpu/copy/tile.hpp"
#include "cpu/stride.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/copy/move_rows.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// A vector of elements that lie kStride apart, from `from` on. With a stride above 1 it also reads the gap after the
/// last element; or with kEndsRow, the one before the first.
template <int kStride, bool kEndsRow, class D, class T>
HWY_INLINE hn::Vec<D> load_strided(D d, const T* from) {
  constexpr auto kCount = static_cast<int64_t>(hn::MaxLanes(D()));
  if constexpr (kStride == 1 || kCount == 1) {
    return hn::LoadU(d, from);
  } else if constexpr (kStride == 0) {
    T first;
    std::memcpy(&first, from, sizeof(T));
    return hn::Set(d, first);
  } else if constexpr (kStride == -1 && sizeof(T) == 1) {
    const hn::RepartitionToWide<D> pairs;
    const auto v = hn::Reverse(pairs, hn::BitCast(pairs, hn::LoadU(d, from - (kCount - 1))));
    return hn::BitCast(d, hn::Or(hn::ShiftLeft<8>(v), hn::ShiftRight<8>(v)));
  } else if constexpr (kStride == -1) {
    return hn::Reverse(d, hn::LoadU(d, from - (kCount - 1)));
  } else if constexpr (kStride == 2) {
    if (kEndsRow) return hn::ConcatOdd(d, hn::LoadU(d, from + kCount - 1), hn::LoadU(d, from - 1));
    return hn::ConcatEven(d, hn::LoadU(d, from + kCount), hn::LoadU(d, from));
  } else {
    constexpr int kWanted = kEndsRow ? kStride - 1 : 0;
    hn::Vec<D> v[kStride];
    load_interleaved(d, from - kWanted, v);
    return v[kWanted];
  }
}

/// Into dense rows. The piece is the widest that a row holds, so a short row takes two overlapping moves and no call.
template <int kStride, class D, class T>
HWY_NOINLINE void move_in_vectors(T* to, const T* from, int64_t count, CopyAxis outer) {
  constexpr auto kPiece = static_cast<int64_t>(hn::MaxLanes(D()));
  if constexpr (kPiece > (kStride > 1 ? 16 / sizeof(T) : 1)) {
    if (count < kPiece + (kStride > 1 ? 1 : 0)) return move_in_vectors<kStride, hn::Half<D>>(to, from, count, outer);
  }
  const D d;
  const int64_t last = count - kPiece;
  const auto move_rows = [&](auto are_long) TENON_INLINE_LAMBDA {
    for (int64_t row = 0; row < outer.size; ++row, to += outer.to_stride, from += outer.from_stride) {
      const auto first = load_strided<kStride, false>(d, from);
      hn::StoreU(first, d, to);
      // From the second store on, none straddles two cache lines.
      const int64_t skew = count >= 4 * kPiece ? offset_in_line(to) % HWY_MAX_BYTES / int64_t{sizeof(T)} : 0;
      for (int64_t i = kPiece - skew; are_long && i < last; i += kPiece)
        hn::StoreU(kStride == 0 ? first : load_strided<kStride, false>(d, from + i * kStride), d, to + i);
      hn::StoreU(kStride == 0 ? first : load_strided<kStride, true>(d, from + last * kStride), d, to + last);
    }
  };
  kPiece == kLanes<T>&& last > kPiece ? move_rows(std::true_type()) : move_rows(std::false_type());
}

template <class T>
HWY_NOINLINE void move_singly(T* to, const T* from, CopyAxis inner, CopyAxis outer) {
  const int64_t to_step = inner.to_stride * int64_t{sizeof(T)};
  const int64_t from_step = inner.from_stride * int64_t{sizeof(T)};
  for (int64_t row = 0; row < outer.size; ++row, to += outer.to_stride, from += outer.from_stride) {
    T* target = to;
    const T* source = from;
#pragma GCC unroll 4
    for (int64_t i = 0; i < inner.size; ++i) {
      std::memcpy(target, source, sizeof(T));
      target = add_bytes(target, to_step);
      source = add_bytes(source, from_step);
    }
  }
}

template <class T>
void move_tile(void* target, const void* source, const CopyTile& tile) {
  using D = hn::ScalableTag<T>;
  static constexpr std::array kByStride = {&move_in_vectors<-1, D, T>, &move_in_vectors<0, D, T>,
                                           &move_in_vectors<1, D, T>,  &move_in_vectors<2, D, T>,
                                           &move_in_vectors<3, D, T>,  &move_in_vectors<4, D, T>};
  if (sizeof(T) < 4 && pixels_in_a_shuffle(tile, sizeof(T)) > 0) {
    const int64_t done = shuffle_pixels(target, source, tile, sizeof(T));
    CopyTile rest = tile;
    rest.outer.size -= done;
    return move_tile<T>(static_cast<T*>(target) + done * tile.outer.to_stride,
                        static_cast<const T*>(source) + done * tile.outer.from_stride, rest);
  }
  const auto in_vectors =
      moves_in_vectors(tile.inner, sizeof(T)) ? kByStride.data()[tile.inner.from_stride + 1] : nullptr;
  // A fill's few reads queue behind its writes, and those in bands are too far apart for the hardware to follow.
  const bool fetches = tile.inner.from_stride == 0 && tile.outer.size == kBands && tile.distance == Distance::kMemory;
  constexpr int64_t kPlanesAhead = 16;
  for_each_plane<T>(target, source, tile.planes, [&](T* to, const T* from) HWY_ATTR {
    for (int band = 0; fetches && band < kBands; ++band)
      __builtin_prefetch(from + band * tile.outer.from_stride + kPlanesAhead * tile.planes.from_stride);
    if (in_vectors != nullptr) return in_vectors(to, from, tile.inner.size, tile.outer);
    move_singly(to, from, tile.inner, tile.outer);
  });
}

}  // namespace

constexpr BySize kMovers = {move_tile<std::uint8_t>, move_tile<std::uint16_t>, move_tile<std::uint32_t>,
                            move_tile<std::uint64_t>};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

MoveTile row_mover(int64_t element_size) { return for_size(*TENON_DISPATCH(kMovers), element_size); }

}  // namespace tenon::cpu
#endif
