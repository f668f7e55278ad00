// Converts a row of adjacent elements.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/convert.hpp"
#include "cpu/copy/copy.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/copy/convert.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

// Floats and int64 are slow to convert in general, and quick by way of int32, which nearly all values fit. A lane that
// does not fit holds this mark, and sends its neighbours the slow way.
constexpr std::int32_t kUnfit = std::numeric_limits<std::int32_t>::min();
constexpr int64_t kIntsAtOnce = 4 * kLanes<std::int32_t>;
using Ints = hn::ScalableTag<std::int32_t>;

template <class T>
constexpr bool kIsInteger = std::is_integral_v<T> && !std::is_same_v<T, bool>;

template <class To, class From>
constexpr bool kGoesByInt32 = std::is_same_v<From, int64_t> ? kIsInteger<To> || std::is_same_v<To, float>
                                                            : kIsInteger<To> && !std::is_integral_v<From>;

template <bool kWraps, class From>
HWY_INLINE hn::Vec<Ints> load_ints(const From* from) {
  const Ints d;
  if constexpr (std::is_same_v<From, int64_t>) {
    const auto load = [&](int64_t at)
                          HWY_ATTR { return hn::BitCast(d, hn::LoadU(hn::ScalableTag<From>(), from + at)); };
    const auto low = hn::ConcatEven(d, load(kLanes<From>), load(0));
    if constexpr (kWraps) return low;
    const auto fits = hn::Eq(hn::ConcatOdd(d, load(kLanes<From>), load(0)), hn::BroadcastSignBit(low));
    return hn::IfThenElse(fits, low, hn::Set(d, kUnfit));
  } else if constexpr (std::is_same_v<From, double>) {
    const hn::ScalableTag<double> wide;
    const auto load = [&](int64_t at) HWY_ATTR {
      const auto v = hn::LoadU(wide, from + at);
      const auto fits = hn::Lt(hn::Abs(v), hn::Set(wide, 0x1p31));
      return hn::DemoteTo(hn::Half<Ints>(), hn::IfThenElse(fits, v, hn::Set(wide, kUnfit)));
    };
    return hn::Combine(d, load(kLanes<From>), load(0));
  } else {
    const hn::ScalableTag<float> floats;
    const auto v = load_as(floats, from);
#if !HWY_ARCH_X86
    return hn::IfThenElse(hn::RebindMask(d, hn::Lt(hn::Abs(v), hn::Set(floats, 0x1p31F))), hn::ConvertTo(d, v),
                          hn::Set(d, kUnfit));
#elif HWY_MAX_BYTES == 16  // on x86 the instruction gives the mark itself
    return hn::Vec<Ints>{_mm_cvttps_epi32(v.raw)};
#elif HWY_MAX_BYTES == 32
    return hn::Vec<Ints>{_mm256_cvttps_epi32(v.raw)};
#else
    return hn::Vec<Ints>{_mm512_cvttps_epi32(v.raw)};
#endif
  }
}

/// Saturates.
template <class To>
HWY_INLINE void store_ints(const hn::Vec<Ints> (&v)[4], To* to) {
  const hn::ScalableTag<To> d;
  if constexpr (sizeof(To) == 1) {
    hn::StoreU(narrow_to_bytes<To>(v), d, to);
  } else {
    TENON_UNROLL
    for (int i = 0; i < 4; ++i, to += kLanes<std::int32_t>) {
      if constexpr (sizeof(To) == 2) {
        hn::StoreU(hn::DemoteTo(hn::Rebind<To, Ints>(), v[i]), hn::Rebind<To, Ints>(), to);
      } else if constexpr (sizeof(To) == 8) {
        hn::StoreU(hn::PromoteTo(d, hn::LowerHalf(hn::Half<Ints>(), v[i])), d, to);
        hn::StoreU(hn::PromoteTo(d, hn::UpperHalf(hn::Half<Ints>(), v[i])), d, to + kLanes<To>);
      } else if constexpr (std::is_same_v<To, float>) {
        hn::StoreU(hn::ConvertTo(d, v[i]), d, to);
      } else {
        hn::StoreU(v[i], d, to);
      }
    }
  }
}

/// Converts kIntsAtOnce elements, or none if one does not fit.
template <class To, class From>
HWY_INLINE bool try_by_int32(To* to, const From* from) {
  constexpr bool kWraps = std::is_integral_v<From> && std::is_integral_v<To>;
  constexpr int kCutBits = kWraps ? 32 - 8 * sizeof(To) : 0;
  hn::Vec<Ints> v[4];
  TENON_UNROLL
  for (int i = 0; i < 4; ++i) {
    v[i] = load_ints<kWraps>(from + i * kLanes<std::int32_t>);
    if constexpr (kCutBits > 0) v[i] = hn::ShiftRight<kCutBits>(hn::ShiftLeft<kCutBits>(v[i]));
  }
  const auto least = hn::Min(hn::Min(v[0], v[1]), hn::Min(v[2], v[3]));
  if (!kWraps && !hn::AllFalse(Ints(), hn::Eq(least, hn::Set(Ints(), kUnfit)))) return false;
  if constexpr (kWraps) {
    store_ints(v, reinterpret_cast<std::make_signed_t<To>*>(to));
  } else {
    store_ints(v, to);
  }
  return true;
}

template <class To, class From>
HWY_NOINLINE void convert_each(To* HWY_RESTRICT to, const From* HWY_RESTRICT from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] = convert<To>(from[i]);  // the compiler vectorises what it can
}

template <class To, class From>
HWY_NOINLINE void convert_row(void* target, const void* source, int64_t count) {
  auto* HWY_RESTRICT to = static_cast<To*>(target);
  const auto* HWY_RESTRICT from = static_cast<const From*>(source);
  if constexpr (std::is_same_v<To, From>) {
    std::memcpy(to, from, static_cast<size_t>(count) * sizeof(To));
  } else if constexpr (std::is_same_v<From, bool>) {
    // Read as bytes: a file or a foreign buffer may hold any of them, and compilers do not vectorise bool.
    const auto* bytes = static_cast<const std::uint8_t*>(source);
    for (int64_t i = 0; i < count; ++i) to[i] = bytes[i] != 0 ? convert<To>(1) : convert<To>(0);
  } else if constexpr (std::is_same_v<To, bool> && kIsHalf<From>) {
    const auto* bits = static_cast<const std::uint16_t*>(source);
    for (int64_t i = 0; i < count; ++i) to[i] = (bits[i] & 0x7fffU) != 0;
  } else if constexpr (std::is_same_v<To, double> && std::is_same_v<From, int64_t>) {
    const hn::ScalableTag<To> d;
    if (count < kLanes<To>) return convert_each(to, from, count);
    cover(count, kLanes<To>, [&](int64_t i) TENON_INLINE_LAMBDA {
      hn::StoreU(hn::ConvertTo(d, hn::LoadU(hn::ScalableTag<From>(), from + i)), d, to + i);
    });
  } else if constexpr (kGoesByInt32<To, From>) {
    if (count < kIntsAtOnce) return convert_each(to, from, count);
    cover(count, kIntsAtOnce, [&](int64_t i) TENON_INLINE_LAMBDA {
      if (!try_by_int32(to + i, from + i)) convert_each(to + i, from + i, kIntsAtOnce);
    });
  } else if constexpr (!kIsHalf<To> && !kIsHalf<From>) {
    convert_each(to, from, count);
  } else if constexpr (std::is_same_v<To, float> || std::is_same_v<From, float>) {
    const hn::ScalableTag<float> d;
    int64_t i = 0;
    if constexpr (std::is_same_v<To, BFloat16>) {
      const hn::ScalableTag<std::uint16_t> halves;
      const auto rounded = [&](int64_t at)
                               HWY_ATTR { return hn::BitCast(halves, round_upper_half(d, hn::LoadU(d, from + at))); };
      for (; i + kLanes<To> <= count; i += kLanes<To>) {
        hn::StoreU(hn::ConcatOdd(halves, rounded(i + kLanes<float>), rounded(i)), halves,
                   reinterpret_cast<std::uint16_t*>(to + i));
      }
    }
#pragma GCC unroll 4
    for (; i + kLanes<float> <= count; i += kLanes<float>) store_as(load_as(d, from + i), d, to + i);
    if (i < count) convert_each(to + i, from + i, count - i);
  } else {
    constexpr int64_t kChunk = 512;
    HWY_ALIGN float chunk[kChunk];
    for (int64_t i = 0; i < count; i += kChunk) {
      convert_row<float, From>(chunk, from + i, std::min(kChunk, count - i));
      convert_row<To, float>(to + i, chunk, std::min(kChunk, count - i));
    }
  }
}

ConvertRow find_converter(DType to, DType from) {
  return visit_dtype(to, [&]<class To>(To) {
    return visit_dtype(from, []<class From>(From) -> ConvertRow { return &convert_row<To, From>; });
  });
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

ConvertRow row_converter(DType to, DType from) { return TENON_DISPATCH(find_converter)(to, from); }

}  // namespace tenon::cpu
#endif
