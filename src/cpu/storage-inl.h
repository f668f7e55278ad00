// Loads and stores between the types that tensors hold and those that kernels compute in.
#if defined(TENON_CPU_STORAGE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_STORAGE_INL_H
#undef TENON_CPU_STORAGE_INL_H
#else
#define TENON_CPU_STORAGE_INL_H
#endif

#include <type_traits>

#include "cpu/simd-inl.h"
#include "tenon/core/half.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// uint8 lanes as f32; any other vector as it is.
template <class D, class V>
HWY_INLINE hn::Vec<D> widen(D d, V v) {
  if constexpr (std::is_same_v<hn::TFromV<V>, std::uint8_t>) {
    return hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<D>(), v));
  } else {
    return v;
  }
}

/// Whether Highway converts f16 in hardware. Its emulation loses infinities and does not round to even.
inline constexpr bool kNativeFloat16 = HWY_TARGET != HWY_SSSE3;

/// Float16's own conversions, in vectors.
template <class D>
HWY_INLINE hn::Vec<D> widen_float16(D d, hn::Vec<hn::RebindToSigned<D>> bits) {
  const hn::RebindToSigned<D> di;
  const auto magnitude = hn::And(bits, hn::Set(di, 0x7fff));
  const auto bias = hn::Set(di, 0x38000000);
  const auto special = hn::IfThenElseZero(hn::Gt(magnitude, hn::Set(di, 0x7bff)), bias);
  const auto normal = hn::Add(hn::Add(hn::ShiftLeft<13>(magnitude), bias), special);
  const auto subnormal = hn::BitCast(di, hn::Mul(hn::ConvertTo(d, magnitude), hn::Set(d, 0x1p-24F)));
  const auto sign = hn::ShiftLeft<16>(hn::Xor(bits, magnitude));
  return hn::BitCast(d, hn::Or(sign, hn::IfThenElse(hn::Gt(magnitude, hn::Set(di, 0x3ff)), normal, subnormal)));
}

/// Gives the bits with their sign extended.
template <class D>
HWY_INLINE hn::Vec<hn::RebindToSigned<D>> round_to_float16(D d, hn::Vec<D> v) {
  const hn::RebindToSigned<D> di;
  const auto magnitude = hn::BitCast(di, hn::Abs(v));
  const auto is_from = [&](int bits) TENON_INLINE_LAMBDA { return hn::Gt(magnitude, hn::Set(di, bits - 1)); };
  const auto odd = hn::And(hn::ShiftRight<13>(magnitude), hn::Set(di, 1));
  const auto normal = hn::ShiftRight<13>(hn::Add(hn::Add(magnitude, hn::Set(di, 0xfff - 0x38000000)), odd));
  const auto subnormal = hn::And(hn::BitCast(di, hn::Add(hn::Abs(v), hn::Set(d, 0.5F))), hn::Set(di, 0x7ff));
  const auto special = hn::IfThenElse(is_from(0x7f800001), hn::Set(di, 0x7e00), hn::Set(di, 0x7c00));
  const auto narrow =
      hn::IfThenElse(is_from(0x47800000), special, hn::IfThenElse(is_from(0x38800000), normal, subnormal));
  return hn::Or(narrow, hn::ShiftRight<16>(hn::Xor(hn::BitCast(di, v), magnitude)));
}

/// Loads a whole vector of the lane type, or of uint8 or a 16-bit float as f32.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_as(D d, const T* from) {
  if constexpr (std::is_arithmetic_v<T>) {
    return widen(d, hn::LoadU(hn::Rebind<T, D>(), from));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    const auto bits = hn::LoadU(hn::Rebind<std::uint16_t, D>(), reinterpret_cast<const std::uint16_t*>(from));
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), bits)));
  } else if constexpr (kNativeFloat16) {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<hwy::float16_t, D>(), reinterpret_cast<const hwy::float16_t*>(from)));
  } else {
    const auto bits = hn::LoadU(hn::Rebind<std::uint16_t, D>(), reinterpret_cast<const std::uint16_t*>(from));
    return widen_float16(d, hn::PromoteTo(hn::RebindToSigned<D>(), bits));
  }
}

/// The bits of f32 lanes, whose upper halves are the nearest even bf16.
template <bool kMayBeNaN = true, class D>
HWY_INLINE auto round_upper_half(D d, hn::Vec<D> v) {
  const hn::RebindToSigned<D> di;
  if (kMayBeNaN) v = hn::IfThenElse(hn::IsNaN(v), hn::BitCast(d, hn::Set(di, 0x7fc00000)), v);
  const auto bits = hn::BitCast(di, v);
  return hn::Add(hn::Add(bits, hn::Set(di, 0x7fff)), hn::And(hn::ShiftRight<16>(bits), hn::Set(di, 1)));
}

/// Stores a whole vector as its lane type, or f32 as a 16-bit float, rounded to nearest even.
template <class D, class T>
HWY_INLINE void store_as(hn::Vec<D> v, D d, T* to) {
  if constexpr (std::is_same_v<T, hn::TFromD<D>>) {
    hn::StoreU(v, d, to);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    const hn::Rebind<std::int16_t, D> narrow;
    hn::StoreU(hn::DemoteTo(narrow, hn::ShiftRight<16>(round_upper_half(d, v))), narrow,
               reinterpret_cast<std::int16_t*>(to));
  } else if constexpr (kNativeFloat16) {
    const hn::Rebind<hwy::float16_t, D> narrow;
    hn::StoreU(hn::DemoteTo(narrow, v), narrow, reinterpret_cast<hwy::float16_t*>(to));
  } else {
    const hn::Rebind<std::int16_t, D> narrow;
    hn::StoreU(hn::DemoteTo(narrow, round_to_float16(d, v)), narrow, reinterpret_cast<std::int16_t*>(to));
  }
}

/// The even or the odd lanes of a vector of bf16, as f32. That takes no shuffle.
template <class D>
HWY_INLINE hn::Vec<D> load_even_or_odd(D d, const BFloat16* from, bool is_odd) {
  const hn::RebindToUnsigned<D> du;
  const auto pairs =
      hn::BitCast(du, hn::LoadU(hn::Repartition<std::uint16_t, D>(), reinterpret_cast<const std::uint16_t*>(from)));
  return hn::BitCast(d, is_odd ? hn::And(pairs, hn::Set(du, 0xffff0000)) : hn::ShiftLeft<16>(pairs));
}

template <class D>
HWY_INLINE void store_even_and_odd(hn::Vec<D> even, hn::Vec<D> odd, D d, BFloat16* to) {
  const hn::Repartition<std::uint16_t, D> halves;
  const auto lower = hn::BitCast(halves, hn::ShiftRight<16>(round_upper_half(d, even)));
  hn::StoreU(hn::OddEven(hn::BitCast(halves, round_upper_half(d, odd)), lower), halves,
             reinterpret_cast<std::uint16_t*>(to));
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
