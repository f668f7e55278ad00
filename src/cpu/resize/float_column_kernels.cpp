// Blends whole rows in floating point.
#include "cpu/dispatch.hpp"

#include <algorithm>

#include "cpu/cache.hpp"
#include "cpu/resize/filters.hpp"
#include "cpu/stride.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/float_column_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class D, class From>
HWY_INLINE hn::Vec<D> load_pixels(D d, const std::byte* row, int64_t at) {
  return load_as(d, reinterpret_cast<const From*>(row) + at);
}

/// kOutputs rows have the same inputs, and so share their loads.
template <int kOutputs, bool kIsCold, class From, class D, class T, int kTaps>
HWY_INLINE void blend_few(D d, const Rows& from, const FewTaps<T, kTaps>* taps, T* to, Stride<T> pitch, int64_t last) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  const std::byte* rows[kTaps];
  hn::Vec<D> factors[kOutputs][kTaps];
  TENON_UNROLL
  for (size_t k = 0; k < kTaps; ++k) {
    rows[k] = opaque(from.at(taps->inputs[k]));
    TENON_UNROLL
    for (int i = 0; i < kOutputs; ++i) factors[i][k] = hn::Set(d, taps[i].weights[k]);
  }
  T* const targets[2] = {to, kOutputs > 1 ? pitch.skip(to, 1) : to};
  const auto blend_at = [&](int64_t at, int64_t further) TENON_INLINE_LAMBDA {
    hn::Vec<D> sums[kOutputs];
    TENON_UNROLL
    for (int k = 0; k < kTaps; ++k) {
      auto pixels = load_pixels<D, From>(d, rows[k], at + further);
      if (kOutputs > 1) settle(pixels);
      TENON_UNROLL
      for (int i = 0; i < kOutputs; ++i)
        sums[i] = k == 0 ? hn::Mul(pixels, factors[i][k]) : hn::MulAdd(pixels, factors[i][k], sums[i]);
    }
    TENON_UNROLL
    for (int i = 0; i < kOutputs; ++i) hn::StoreU(sums[i], d, targets[i] + at + further);
  };
  int64_t at = 0;
  for (; at + kStep < last; at = opaque(at + 2 * kStep)) {
    for (int i = 0; kIsCold && i < kOutputs; ++i)
      prefetch_lines<2 * HWY_MAX_BYTES>(add_bytes(targets[i] + at, kWriteAhead));
    blend_at(at, 0);
    blend_at(at, kStep);
  }
  if (at < last) blend_at(at, 0);
  blend_at(last, 0);
}

template <int kTaps, bool kIsCold, class From, class D>
HWY_NOINLINE void blend_padded(const ColumnFilter& filter, int64_t first, int64_t count, const Rows& source,
                               const Band& band, int64_t length) {
  using T = hn::TFromD<D>;
  const D d;
  const Rows from = source;  // a copy, which no store can alias
  const Stride<T> pitch(band.pitch / int64_t{sizeof(T)});
  const int64_t last = length - static_cast<int64_t>(hn::MaxLanes(D()));
  auto* to = reinterpret_cast<T*>(band.data);
  const auto* taps = filter.padded.as<FewTaps<T, kTaps>>() + first;
  const auto* end = taps + count;
  // Two runs of split stores are slow to reach memory.
  const auto* end_of_pairs = pitch.bytes() % HWY_MAX_BYTES == 0 ? end - 1 : taps;
  for (; taps < end; ++taps, to = pitch.skip(to, 1)) {
    if (HWY_UNLIKELY(taps->move == Move::kEmpty)) {
      cover(length, hn::MaxLanes(d), [&](int64_t at) HWY_ATTR { hn::StoreU(hn::Zero(d), d, to + at); });
    } else if (taps[1].move == Move::kNone && taps < end_of_pairs) {
      blend_few<2, kIsCold, From>(d, from, taps++, to, pitch, last);
      to = pitch.skip(to, 1);
    } else {
      blend_few<1, kIsCold, From>(d, from, taps, to, pitch, last);
    }
  }
}

template <int kVectors, class From, class D, class T>
HWY_INLINE void blend_many(D d, const Rows& from, const Window& window, const T* weights, T* to, int64_t at) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  hn::Vec<D> sums[kVectors];
  TENON_UNROLL
  for (int i = 0; i < kVectors; ++i) sums[i] = hn::Zero(d);
  for (int64_t k = 0; k < window.count; ++k) {
    const std::byte* row = from.at(window.first + k);
    const auto factor = hn::Set(d, weights[k]);
    TENON_UNROLL
    for (int i = 0; i < kVectors; ++i)
      sums[i] = hn::MulAdd(load_pixels<D, From>(d, row, at + i * kStep), factor, sums[i]);
  }
  TENON_UNROLL
  for (int i = 0; i < kVectors; ++i) hn::StoreU(sums[i], d, to + at + i * kStep);
}

template <class From, class D>
HWY_NOINLINE void blend_windows(const ColumnFilter& filter, int64_t first, int64_t count, const Rows& source,
                                const Band& band, int64_t length) {
  using T = hn::TFromD<D>;
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  const D d;
  const T* weights = filter.taps.weights.as<T>();
  const Rows from = source;
  const int64_t pitch = band.pitch;
  auto* to = reinterpret_cast<T*>(band.data);
  const Window* windows = filter.taps.windows.data() + first;
  for (const Window* end = windows + count; windows != end; ++windows, to = add_bytes(to, pitch)) {
    const Window window = *windows;
    const T* own = weights + window.weights_at;
    int64_t at = 0;
    for (; kStep == kLanes<T> && at + 4 * kStep <= length; at += 4 * kStep)
      blend_many<4, From>(d, from, window, own, to, at);
    for (; at < length; at += kStep) blend_many<1, From>(d, from, window, own, to, std::min(at, length - kStep));
  }
}

/// The last vector of a row overlaps the one before it; a row shorter than a vector gets a narrower one.
template <int kTaps, class From, class D>
void blend(const ColumnFilter& filter, int64_t first, int64_t count, const Rows& from, const Band& to, int64_t length) {
  using T = hn::TFromD<D>;
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  if constexpr (kStep > 1) {
    if (length < kStep)
      return blend<kTaps, From, hn::CappedTag<T, (kStep > 4 ? 4 : 1)>>(filter, first, count, from, to, length);
  }
  if constexpr (kTaps == 0) {
    blend_windows<From, D>(filter, first, count, from, to, length);
  } else {
    constexpr bool kMayFetch = kStep == kLanes<T>;
    (to.is_cold ? blend_padded<kTaps, kMayFetch, From, D> : blend_padded<kTaps, false, From, D>)(filter, first, count,
                                                                                                 from, to, length);
  }
}

}  // namespace

ColumnFilter::Kernel find_float_column_kernel(DType from, int padded_taps) {
  return visit_blendable(from, [&]<class From, class T>(From, T) -> ColumnFilter::Kernel {
    using D = hn::ScalableTag<T>;
    return padded_taps == 2 ? blend<2, From, D> : padded_taps == 4 ? blend<4, From, D> : blend<0, From, D>;
  });
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

ColumnFilter::Kernel float_column_kernel(DType from, int padded_taps) {
  return TENON_DISPATCH(find_float_column_kernel)(from, padded_taps);
}

}  // namespace tenon::cpu
#endif
