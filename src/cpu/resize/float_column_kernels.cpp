// Blends whole rows in floating point.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <type_traits>

#include "cpu/cache.hpp"
#include "cpu/resize/filters.hpp"
#include "cpu/stride.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/float_column_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/storage-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class D, class From>
HWY_INLINE hn::Vec<D> load_pixels(D d, const std::byte* row, int64_t at) {
  return load_as(d, reinterpret_cast<const From*>(row) + at);
}

/// kOutputs rows have the same inputs, and so share their loads.
template <int kOutputs, Writing kWriting, class From, class D, class T, int kTaps>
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
  T* targets[kOutputs];
  TENON_UNROLL
  for (int i = 0; i < kOutputs; ++i) targets[i] = pitch.skip(to, i);
  // Of four rows that stream, the first uses ordinary stores, which overlap with the others'.
  constexpr int kCached = kWriting != Writing::kStreaming ? kOutputs : kOutputs / 4;
  const auto blend_at = [&]<int kVectors>(int64_t at, std::integral_constant<int, kVectors>) TENON_INLINE_LAMBDA {
    hn::Vec<D> pixels[kVectors][kTaps];
    TENON_UNROLL
    for (int j = 0; j < kVectors * kTaps; ++j) {
      pixels[j % kVectors][j / kVectors] = load_pixels<D, From>(d, rows[j / kVectors], at + j % kVectors * kStep);
      if (kOutputs > 1) settle(pixels[j % kVectors][j / kVectors]);
    }
    TENON_UNROLL
    for (int j = 0; j < kOutputs * kVectors; ++j) {
      const int i = j / kVectors;
      const int v = j % kVectors;
      auto sum = hn::Mul(pixels[v][0], factors[i][0]);
      TENON_UNROLL
      for (int k = 1; k < kTaps; ++k) sum = hn::MulAdd(pixels[v][k], factors[i][k], sum);
      if constexpr (kCached < kOutputs) {
        if (i >= kCached) hn::Stream(sum, d, targets[i] + at + v * kStep);
      }
      if (i < kCached) hn::StoreU(sum, d, targets[i] + at + v * kStep);
    }
  };
  if constexpr (kWriting == Writing::kStreaming) {
    constexpr int kVectors = HWY_MAX_BYTES < kCacheLine ? 2 : 1;
    const T* next_group = pitch.skip(to, kOutputs);
    for (int64_t at = 0; at <= last; at = opaque(at + kVectors * kStep)) {
      if (kCached > 0) __builtin_prefetch(next_group + at);
      blend_at(at, std::integral_constant<int, kVectors>());
    }
  } else {
    constexpr std::integral_constant<int, 1> kOne;
    const auto* next_source = reinterpret_cast<const From*>(from.at(taps[kOutputs].inputs.back()));
    int64_t at = 0;
    for (; at + kStep < last; at = opaque(at + 2 * kStep)) {
      if constexpr (kWriting == Writing::kFetching) {
        prefetch_lines<2 * kStep * sizeof(From)>(next_source + at);
        for (int i = 0; i < kOutputs; ++i) prefetch_lines<2 * HWY_MAX_BYTES>(add_bytes(targets[i] + at, kWriteAhead));
      }
      blend_at(at, kOne);
      blend_at(at + kStep, kOne);
    }
    if (at < last) blend_at(at, kOne);
    blend_at(last, kOne);
  }
}

/// Whether rows this many bytes apart may be written together. Two runs of split stores are slow to reach memory, and
/// so are streams that are short, or at about the same place in their pages.
constexpr bool go_together(int64_t pitch, Writing writing) {
  if (writing != Writing::kStreaming) return pitch % HWY_MAX_BYTES == 0;
  constexpr int64_t kPage = 4096;
  constexpr int64_t kTooNear = 3 * kCacheLine;
  const auto are_apart = [&](int64_t rows) { return (rows * pitch + kTooNear) % kPage > 2 * kTooNear; };
  return pitch > kPage && are_apart(1) && are_apart(2) && are_apart(3);
}

template <int kTaps, Writing kWriting, class From, class D>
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
  const auto* end_of_groups = go_together(pitch.bytes(), kWriting) ? end : taps;
  const auto shares = [&](int next) { return taps[next].move == Move::kNone && taps + next < end_of_groups; };
  const auto blend_rows = [&]<int kRows>(std::integral_constant<int, kRows>) TENON_INLINE_LAMBDA {
    blend_few<kRows, kWriting, From>(d, from, taps, to, pitch, last);
    taps += kRows;
    to = pitch.skip(to, kRows);
  };
  constexpr int kMost = kWriting == Writing::kStreaming ? 4 : 2;
  while (taps < end) {
    if (HWY_UNLIKELY(taps->move == Move::kEmpty)) {
      cover(length, hn::MaxLanes(d), [&](int64_t at) HWY_ATTR { hn::StoreU(hn::Zero(d), d, to + at); });
      ++taps;
      to = pitch.skip(to, 1);
    } else if (kMost > 2 && shares(1) && shares(2) && shares(3)) {
      blend_rows(std::integral_constant<int, kMost>());
    } else {
      shares(1) ? blend_rows(std::integral_constant<int, 2>()) : blend_rows(std::integral_constant<int, 1>());
    }
  }
}

/// The vectors from `at` on, of which the last is at `last`. With kAdds it goes on from the sums that `to` holds.
template <int kVectors, class From, bool kAdds = false, class D, class T>
HWY_INLINE void blend_many(D d, const Rows& from, const Window& window, const T* weights, T* to, int64_t at,
                           int64_t last) {
  const auto place = [&](int i) { return i == kVectors - 1 ? last : at + i * static_cast<int64_t>(hn::MaxLanes(D())); };
  hn::Vec<D> sums[kVectors];
  TENON_UNROLL
  for (int i = 0; i < kVectors; ++i) sums[i] = kAdds ? hn::LoadU(d, to + place(i)) : hn::Zero(d);
  for (int64_t k = 0; k < window.count; ++k) {
    const std::byte* row = from.at(window.first + k);
    const auto factor = hn::Set(d, weights[k]);
    TENON_UNROLL
    for (int i = 0; i < kVectors; ++i) sums[i] = hn::MulAdd(load_pixels<D, From>(d, row, place(i)), factor, sums[i]);
  }
  TENON_UNROLL
  for (int i = 0; i < kVectors; ++i) hn::StoreU(sums[i], d, to + place(i));
}

/// The last few vectors of a row together, so that their chains of additions overlap.
template <int kMost, class From, int kVectors = 1, class D, class T>
HWY_INLINE void blend_rest(D d, const Rows& from, const Window& window, const T* weights, T* to, int64_t at,
                           int64_t length) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  if constexpr (kVectors < kMost) {
    if (length - at > kVectors * kStep)
      return blend_rest<kMost, From, kVectors + 1>(d, from, window, weights, to, at, length);
  }
  blend_many<kVectors, From>(d, from, window, weights, to, at, length - kStep);
}

constexpr int kTallWindow = 25;
constexpr int kVectorsInALongRow = 32;

/// Takes a tall window of long rows a few rows at a time: the prefetcher follows no more, and more could share a cache
/// set. The sums keep their order. It leaves the end of the row, and gives where that starts.
template <class From, class D, class T>
HWY_NOINLINE int64_t blend_tall(const Rows& source, Window window, const T* weights, T* to, int64_t length) {
  constexpr int kRows = 6;
  constexpr int kVectors = 8;
  constexpr int64_t kBlock = kVectors * kLanes<T>;
  const Rows from = source;
  const int64_t end = (length - 1) / kBlock * kBlock;
  std::fill_n(to, end, T{0});
  for (int done = 0; done < window.count; done += kRows) {
    const Window some{window.first + done, std::min(kRows, window.count - done), 0};
    for (int64_t at = 0; at < end; at += kBlock)
      blend_many<kVectors, From, true>(D(), from, some, weights + done, to, at, at + kBlock - kLanes<T>);
  }
  return end;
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
    if constexpr (kStep == kLanes<T>) {
      if (window.count >= kTallWindow && length >= kVectorsInALongRow * kStep)
        at = blend_tall<From, D>(from, window, own, to, length);
      for (; at + 8 * kStep < length; at += 4 * kStep)
        blend_many<4, From>(d, from, window, own, to, at, at + 3 * kStep);
    }
    blend_rest<kStep == kLanes<T> ? 8 : 4, From>(d, from, window, own, to, at, length);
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
    auto kernel = blend_padded<kTaps, Writing::kPlain, From, D>;
    if constexpr (kStep == kLanes<T>) {
      if (to.writing == Writing::kFetching) kernel = blend_padded<kTaps, Writing::kFetching, From, D>;
      if constexpr (std::is_same_v<From, T>) {
        if (to.writing == Writing::kStreaming) kernel = blend_padded<kTaps, Writing::kStreaming, From, D>;
      }
    }
    kernel(filter, first, count, from, to, length);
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
