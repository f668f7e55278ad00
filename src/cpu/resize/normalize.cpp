// Scales and shifts a row of one channel.
#include "cpu/dispatch.hpp"

#include "cpu/resize/normalize.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/normalize.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class T, class From>
void normalize_row(void* target, const void* source, int64_t count, const Affine& affine) {
  const hn::ScalableTag<T> d;
  const hn::Rebind<From, decltype(d)> narrow;
  auto* to = static_cast<T*>(target);
  const auto* from = static_cast<const From*>(source);
  const auto scale = hn::Set(d, affine.scale);
  const auto mean = hn::Set(d, affine.mean);
  const auto inverse = hn::Set(d, 1 / T{affine.stddev});
  const bool to_integer = affine.to_integer;
  const auto normalize = [&](hn::Vec<decltype(narrow)> pixels) HWY_ATTR {
    // Not fused, so that a pixel near the mean cancels as it does in the frameworks.
    const auto value = hn::Mul(hn::Sub(hn::Mul(widen(d, pixels), scale), mean), inverse);
    return to_integer ? hn::Round(value) : value;
  };
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) hn::StoreU(normalize(hn::LoadU(narrow, from + i)), d, to + i);
  if (i < count) store_first(normalize(load_first(narrow, from + i, count - i)), d, to + i, count - i);
}

}  // namespace

NormalizeRow find_normalizer(DType from) {
  if (from == DType::kUInt8) return normalize_row<float, std::uint8_t>;
  return from == DType::kFloat32 ? normalize_row<float, float> : normalize_row<double, double>;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

NormalizeRow row_normalizer(DType from) { return TENON_DISPATCH(find_normalizer)(from); }

}  // namespace tenon::cpu
#endif
