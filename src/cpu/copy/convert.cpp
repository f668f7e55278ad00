// Converts a row of adjacent elements. Most pairs of types meet in vectors of int32 or of f32, four at a time.
#define HWY_WANT_AVX3_DL
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/convert.hpp"
#include "cpu/copy/copy.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/copy/convert.cpp"
#include <hwy/foreach_target.h>

#include "cpu/storage-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

using Ints = hn::ScalableTag<std::int32_t>;
using Floats = hn::ScalableTag<float>;
using Doubles = hn::ScalableTag<double>;
constexpr int64_t kStep = kLanes<float>;
constexpr int64_t kAtOnce = 4 * kStep;

// Floats and int64 are slow to convert in general, and quick by way of int32, which nearly all values fit. A lane that
// does not fit holds this mark, and sends its neighbours the slow way.
constexpr std::int32_t kUnfit = std::numeric_limits<std::int32_t>::min();

HWY_INLINE hn::Vec<Doubles> fold_sticky_bits(hn::Vec<Doubles> v) {
  const hn::RebindToUnsigned<Doubles> d;
  const auto sticky = hn::Set(d, kStickyBits);
  const auto bits = hn::BitCast(d, v);
  return hn::BitCast(Doubles(), hn::AndNot(sticky, hn::Or(bits, hn::Add(hn::And(bits, sticky), sticky))));
}

/// For a 16-bit To, f64 keeps what it needs to be rounded only once.
template <class To = float, class From>
HWY_INLINE hn::Vec<Floats> load_floats(const From* from) {
  if constexpr (std::is_same_v<From, double>) {
    const auto half = [&](int64_t at) HWY_ATTR {
      const auto values = hn::LoadU(Doubles(), from + at);
      return hn::DemoteTo(hn::Half<Floats>(), kIsHalf<To> ? fold_sticky_bits(values) : values);
    };
    return hn::Combine(Floats(), half(kLanes<From>), half(0));
  } else {
    return load_as(Floats(), from);
  }
}

/// To int32, or to the mark; on x86 the instruction gives that itself.
HWY_INLINE hn::Vec<Ints> truncate(hn::Vec<Floats> v) {
#if !HWY_ARCH_X86
  const auto fits = hn::RebindMask(Ints(), hn::Lt(hn::Abs(v), hn::Set(Floats(), 0x1p31F)));
  return hn::IfThenElse(fits, hn::ConvertTo(Ints(), v), hn::Set(Ints(), kUnfit));
#elif HWY_MAX_BYTES == 16
  return {_mm_cvttps_epi32(v.raw)};
#elif HWY_MAX_BYTES == 32
  return {_mm256_cvttps_epi32(v.raw)};
#else
  return {_mm512_cvttps_epi32(v.raw)};
#endif
}

HWY_INLINE hn::Vec<hn::Half<Ints>> truncate(hn::Vec<Doubles> v) {
#if !HWY_ARCH_X86
  const auto fits = hn::Lt(hn::Abs(v), hn::Set(Doubles(), 0x1p31));
  return hn::DemoteTo(hn::Half<Ints>(), hn::IfThenElse(fits, v, hn::Set(Doubles(), kUnfit)));
#elif HWY_MAX_BYTES == 16
  return {_mm_cvttpd_epi32(v.raw)};
#elif HWY_MAX_BYTES == 32
  return {_mm256_cvttpd_epi32(v.raw)};
#else
  return {_mm512_cvttpd_epi32(v.raw)};
#endif
}

template <bool kWraps, class From>
HWY_INLINE hn::Vec<Ints> load_ints(const From* from) {
  const Ints d;
  if constexpr (std::is_same_v<From, bool>) {
    // Read as bytes: a file or a foreign buffer may hold any of them.
    return hn::Min(load_ints<kWraps>(reinterpret_cast<const std::uint8_t*>(from)), hn::Set(d, 1));
  } else if constexpr (std::is_same_v<From, std::int32_t>) {
    return hn::LoadU(d, from);
  } else if constexpr (std::is_same_v<From, int64_t>) {
    const auto load = [&](int64_t at)
                          HWY_ATTR { return hn::BitCast(d, hn::LoadU(hn::ScalableTag<From>(), from + at)); };
    const auto low = hn::ConcatEven(d, load(kLanes<From>), load(0));
    if constexpr (kWraps) return low;
    const auto fits = hn::Eq(hn::ConcatOdd(d, load(kLanes<From>), load(0)), hn::BroadcastSignBit(low));
    return hn::IfThenElse(fits, low, hn::Set(d, kUnfit));
  } else if constexpr (std::is_integral_v<From>) {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<From, Ints>(), from));
  } else if constexpr (std::is_same_v<From, double>) {
    return hn::Combine(d, truncate(hn::LoadU(Doubles(), from + kLanes<From>)), truncate(hn::LoadU(Doubles(), from)));
  } else {
    return truncate(load_floats(from));
  }
}

/// 1 for each element of 4 or 8 bytes that is not zero; else 0.
template <class From>
HWY_INLINE hn::Vec<Ints> load_truths(const From* from) {
  const hn::ScalableTag<From> d;
  const auto zeros = [&](int64_t at) HWY_ATTR {
    return hn::BitCast(Ints(), hn::VecFromMask(d, hn::Eq(hn::LoadU(d, from + at), hn::Zero(d))));
  };
  if constexpr (sizeof(From) == 8)
    return hn::Add(hn::ConcatEven(Ints(), zeros(kLanes<From>), zeros(0)), hn::Set(Ints(), 1));
  return hn::Add(zeros(0), hn::Set(Ints(), 1));
}

template <class V, class To>
HWY_INLINE void store_widened(V v, To* to) {
  const hn::ScalableTag<To> d;
  const hn::Half<hn::DFromV<V>> half;
  hn::StoreU(hn::PromoteTo(d, hn::LowerHalf(half, v)), d, to);
  hn::StoreU(hn::PromoteTo(d, hn::UpperHalf(half, v)), d, to + kLanes<To>);
}

/// From is the type that the values had, which may spare work in rounding them.
template <class From, class To>
HWY_INLINE void store_floats(const hn::Vec<Floats> (&v)[4], To* to) {
  TENON_UNROLL
  for (int i = 0; i < 4; ++i, to += kStep) {
    if constexpr (std::is_same_v<To, double>) {
      store_widened(v[i], to);
    } else if constexpr (!std::is_same_v<To, BFloat16>) {
      store_as(v[i], Floats(), to);
    } else if (i % 2 == 0) {
      const hn::ScalableTag<std::uint16_t> d;
      const auto rounded = [&](int j) HWY_ATTR {
        return sizeof(From) == 1 ? hn::BitCast(d, v[j]) : hn::BitCast(d, round_upper_half<false>(Floats(), v[j]));
      };
      hn::StoreU(hn::ConcatOdd(d, rounded(i + 1), rounded(i)), d, reinterpret_cast<std::uint16_t*>(to));
    }
  }
}

/// Saturates.
template <class From, class To>
HWY_INLINE void store_ints(const hn::Vec<Ints> (&v)[4], To* to) {
  if constexpr (sizeof(To) == 1) {
    hn::StoreU(narrow_to_bytes<To>(v), hn::ScalableTag<To>(), to);
  } else if constexpr (std::is_same_v<To, std::int16_t>) {
    hn::StoreU(narrow_to_words(v[0], v[1]), hn::ScalableTag<To>(), to);
    hn::StoreU(narrow_to_words(v[2], v[3]), hn::ScalableTag<To>(), to + kLanes<To>);
  } else if constexpr (std::is_same_v<To, std::int32_t>) {
    TENON_UNROLL
    for (int i = 0; i < 4; ++i) hn::StoreU(v[i], Ints(), to + i * kStep);
  } else if constexpr (sizeof(To) == 8) {
    TENON_UNROLL
    for (int i = 0; i < 4; ++i) store_widened(v[i], to + i * kStep);
  } else {
    hn::Vec<Floats> floats[4];
    TENON_UNROLL
    for (int i = 0; i < 4; ++i) floats[i] = hn::ConvertTo(Floats(), v[i]);
    store_floats<From>(floats, to);
  }
}

/// Converts kAtOnce elements, or none if one does not fit.
template <class To, class From>
HWY_INLINE bool try_in_vectors(To* to, const From* from) {
  if constexpr (!std::is_integral_v<From> && !std::is_integral_v<To>) {
    hn::Vec<Floats> v[4];
    TENON_UNROLL
    for (int i = 0; i < 4; ++i) v[i] = load_floats<To>(from + i * kStep);
    if constexpr (std::is_same_v<To, BFloat16>) {
      // One test for NaN costs less than four blends. Opposite infinities only take the slow way for nothing.
      if (!hn::AllFalse(Floats(), hn::IsNaN(hn::Add(hn::Add(v[0], v[1]), hn::Add(v[2], v[3]))))) return false;
    }
    store_floats<From>(v, to);
  } else if constexpr (std::is_same_v<To, double> && std::is_same_v<From, int64_t>) {
    TENON_UNROLL
    for (int64_t i = 0; i < kAtOnce; i += kLanes<To>)
      hn::StoreU(hn::ConvertTo(Doubles(), hn::LoadU(hn::ScalableTag<From>(), from + i)), Doubles(), to + i);
  } else if constexpr (std::is_same_v<To, bool>) {
    hn::Vec<Ints> v[4];
    TENON_UNROLL
    for (int i = 0; i < 4; ++i) v[i] = load_truths(from + i * kStep);
    store_ints<From>(v, reinterpret_cast<std::uint8_t*>(to));
  } else {
    constexpr bool kWraps = std::is_integral_v<From> && std::is_integral_v<To> && sizeof(To) < sizeof(From);
    constexpr bool kAlwaysFits = kWraps || (std::is_integral_v<From> && sizeof(From) < 8);
    constexpr int kCutBits = kWraps ? 32 - 8 * sizeof(To) : 0;
    hn::Vec<Ints> v[4];
    TENON_UNROLL
    for (int i = 0; i < 4; ++i) {
      v[i] = load_ints<kWraps>(from + i * kStep);
      if constexpr (kCutBits > 0) v[i] = hn::ShiftRight<kCutBits>(hn::ShiftLeft<kCutBits>(v[i]));
    }
    const auto least = hn::Min(hn::Min(v[0], v[1]), hn::Min(v[2], v[3]));
    if (!kAlwaysFits && !hn::AllFalse(Ints(), hn::Eq(least, hn::Set(Ints(), kUnfit)))) return false;
    if constexpr (kWraps) {
      store_ints<From>(v, reinterpret_cast<std::make_signed_t<To>*>(to));
    } else {
      store_ints<From>(v, to);
    }
  }
  return true;
}

/// Between these, a lane of 32 bits would be wider than needed, and the compiler's own vectors serve.
template <class To, class From>
constexpr bool kIsNarrow = std::is_integral_v<To> && sizeof(To) <= 2 &&
                           (std::is_integral_v<From> ? sizeof(From) <= (std::is_same_v<To, bool> ? 2 : 4)
                                                     : kIsHalf<From> && std::is_same_v<To, bool>);

template <class To, class From>
HWY_INLINE void convert_in_a_loop(To* HWY_RESTRICT to, const From* HWY_RESTRICT from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_same_v<From, bool>) {
      to[i] = reinterpret_cast<const std::uint8_t*>(from)[i] != 0 ? convert<To>(1) : convert<To>(0);
    } else if constexpr (std::is_same_v<To, bool> && kIsHalf<From>) {
      to[i] = (reinterpret_cast<const std::uint16_t*>(from)[i] & 0x7fffU) != 0;
    } else {
      to[i] = convert<To>(from[i]);
    }
  }
}

template <class To, class From>
HWY_NOINLINE void convert_each(To* to, const From* from, int64_t count) {
  convert_in_a_loop(to, from, count);
}

/// In the widest vectors that a short row fills, as 16-bit floats are slow to convert singly.
template <class D, class To, class From>
HWY_INLINE void convert_few_halves(To* to, const From* from, int64_t count) {
  constexpr auto kWidth = static_cast<int64_t>(hn::MaxLanes(D()));
  if (count >= kWidth)
    return cover(count, kWidth, [&](int64_t i) TENON_INLINE_LAMBDA { store_as(load_as(D(), from + i), D(), to + i); });
  if constexpr (kWidth > 4) return convert_few_halves<hn::Half<D>>(to, from, count);
  convert_each(to, from, count);
}

template <class To, class From>
void convert_row(void* target, const void* source, int64_t count) {
  auto* to = static_cast<To*>(target);
  const auto* from = static_cast<const From*>(source);
  if constexpr (std::is_same_v<To, From>) {
    std::memcpy(to, from, static_cast<size_t>(count) * sizeof(To));
  } else if constexpr (kIsNarrow<To, From>) {
    if (count < kAtOnce) return convert_each(to, from, count);
    cover(count, kAtOnce, [&](int64_t i) TENON_INLINE_LAMBDA { convert_in_a_loop(to + i, from + i, kAtOnce); });
  } else {
    if constexpr ((kIsHalf<From> && std::is_same_v<To, float>) || (std::is_same_v<From, float> && kIsHalf<To>)) {
      if (count < kAtOnce) return convert_few_halves<Floats>(to, from, count);
    }
    if (count < kAtOnce) return convert_each(to, from, count);
    cover(count, kAtOnce, [&](int64_t i) TENON_INLINE_LAMBDA {
      if (!try_in_vectors(to + i, from + i)) convert_each(to + i, from + i, kAtOnce);
    });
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
