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

template <class To>
HWY_INLINE void truncate_vector(To* to, const float* from) {
  const hn::ScalableTag<float> d;
  const hn::RebindToSigned<decltype(d)> di;
  const hn::Rebind<To, decltype(d)> narrow;
  const auto loaded = hn::LoadU(d, from);
  const auto number = hn::IfThenZeroElse(hn::IsNaN(loaded), loaded);
  if constexpr (sizeof(To) == 4) {
    hn::StoreU(hn::ConvertTo(di, number), di, to);  // which saturates
  } else {
    const auto clamped =
        hn::Clamp(number, hn::Set(d, std::numeric_limits<To>::min()), hn::Set(d, std::numeric_limits<To>::max()));
    hn::StoreU(hn::DemoteTo(narrow, hn::ConvertTo(di, clamped)), narrow, to);
  }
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
  } else if constexpr (std::is_same_v<From, float> && std::is_integral_v<To> && !std::is_same_v<To, bool> &&
                       sizeof(To) <= 4) {
    int64_t i = 0;
    for (; i + kLanes<float> <= count; i += kLanes<float>) truncate_vector(to + i, from + i);
    for (; i < count; ++i) to[i] = convert<To>(from[i]);
  } else if constexpr (!kIsHalf<To> && !kIsHalf<From>) {
    for (int64_t i = 0; i < count; ++i) to[i] = convert<To>(from[i]);  // the compiler vectorises this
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
    for (; i + kLanes<float> <= count; i += kLanes<float>) store_as(load_as(d, from + i), d, to + i);
    for (; i < count; ++i) to[i] = convert<To>(from[i]);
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
