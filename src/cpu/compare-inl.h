// A minimum and a maximum that treat NaN alike on every target, which Highway's do not.
#if defined(TENON_CPU_COMPARE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_COMPARE_INL_H
#undef TENON_CPU_COMPARE_INL_H
#else
#define TENON_CPU_COMPARE_INL_H
#endif

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// `candidate > value ? candidate : value`, which is what x86's instruction does.
template <class V>
HWY_INLINE V raise_to(V value, V candidate) {
  return HWY_ARCH_X86 ? hn::Max(candidate, value) : hn::IfThenElse(hn::Gt(candidate, value), candidate, value);
}

/// `candidate < value ? candidate : value`.
template <class V>
HWY_INLINE V lower_to(V value, V candidate) {
  return HWY_ARCH_X86 ? hn::Min(candidate, value) : hn::IfThenElse(hn::Lt(candidate, value), candidate, value);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
