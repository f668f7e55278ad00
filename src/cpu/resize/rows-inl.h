// What the row kernels share.
#if defined(TENON_CPU_RESIZE_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_RESIZE_ROWS_INL_H
#undef TENON_CPU_RESIZE_ROWS_INL_H
#else
#define TENON_CPU_RESIZE_ROWS_INL_H
#endif

#include "cpu/resize/filters.hpp"
#include "cpu/simd-inl.h"
#include "cpu/stride.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// An array that is passed by value, and indexed by int as the arrays of vectors beside it are.
template <class T, int kCount>
struct Few {
  HWY_INLINE T& operator[](int index) { return items[index]; }
  HWY_INLINE T operator[](int index) const { return items[index]; }

  T items[kCount];
};

template <class T, int kRows>
using RowSet = Few<T*, kRows>;

/// The rows that a kernel writes at once.
template <class T>
struct Targets {
  /// Calls store(row, address) for element `at` of each.
  template <int kRows, class Store>
  HWY_INLINE void each(int64_t at, const Store& store) const {
    T* cursor = opaque(first + at);
    TENON_UNROLL
    for (int row = 0; row < kRows; ++row) store(row, pitch.walk(cursor, row));
  }

  T* first;
  Stride<std::byte> pitch;
  Writing writing = Writing::kPlain;
};

/// A RowFilter::Kernel from a Method with `run<kRows>`. Several rows at once share each load from the tables.
template <class Method, int kRows = 4>
HWY_NOINLINE void filter_rows(const RowFilter& filter, const RowBatch& batch) {
  constexpr int kSources = kRows * Method::kSourcesEach;
  Targets<typename Method::To> to{reinterpret_cast<typename Method::To*>(batch.to.data),
                                  Stride<std::byte>(batch.to.pitch), batch.to.writing};
  const std::int32_t* sources = batch.sources;
  const std::int32_t* const end = sources + batch.count / kRows * kSources;
  for (; sources < end; sources += kSources, to.first = to.pitch.skip(to.first, kRows)) {
    RowSet<const typename Method::From, kSources> from;
    TENON_UNROLL
    for (int i = 0; i < kSources; ++i)
      from[i] = opaque(reinterpret_cast<const typename Method::From*>(batch.from.data + sources[i] * batch.from.pitch));
    Method::template run<kRows>(filter, from, to);
  }
  if constexpr (kRows > 1) {
    if (batch.count % kRows == 0) return;
    const Band rest{reinterpret_cast<std::byte*>(to.first), batch.to.pitch};
    filter_rows<Method, 1>(filter, {batch.from, sources, rest, batch.count % kRows});
  }
}

template <class FromType, class ToType, int kSources = 1>
struct RowTypes {
  using From = FromType;
  using To = ToType;
  static constexpr int kSourcesEach = kSources;
};

/// Stores each row's vector at `at`, as far as the row's `length` allows.
template <int kRows, class D, class T>
HWY_INLINE void store_rows(const hn::Vec<D> (&v)[kRows], D d, Targets<T> to, int64_t at, int64_t length) {
  if (HWY_LIKELY(at + static_cast<int64_t>(hn::MaxLanes(D())) <= length)) {
    to.template each<kRows>(at, [&](int row, T* place) TENON_INLINE_LAMBDA { hn::StoreU(v[row], d, place); });
  } else {
    to.template each<kRows>(at,
                            [&](int row, T* place) TENON_INLINE_LAMBDA { store_first(v[row], d, place, length - at); });
  }
}

#if HWY_MAX_BYTES == 64
/// The 32-bit lanes of `low` and `high` that `places` names.
template <bool kLoadsTwo, class V, class Places>
HWY_INLINE V pick_lanes(V low, V high, Places places) {
  const hn::ScalableTag<std::int32_t> d;
  const auto first = hn::BitCast(d, low).raw;
  const Places picked{kLoadsTwo ? _mm512_permutex2var_epi32(first, places.raw, hn::BitCast(d, high).raw)
                                : _mm512_permutexvar_epi32(places.raw, first)};
  return hn::BitCast(hn::DFromV<V>(), picked);
}
#endif

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
