// Blends whole rows in floating point.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <utility>

#include "cpu/cache.hpp"
#include "cpu/resize/filters.hpp"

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

/// For the common short windows, whose weights and rows stay in registers. kOutputs rows have one window, and so share
/// their loads.
template <int kTaps, int kOutputs, class From, class D, class T>
HWY_INLINE void blend_few(D d, const Rows& from, const Window* windows, const T* weights, std::byte* to, int64_t pitch,
                          int64_t length, bool is_cold) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  const std::byte* rows[kTaps];
  hn::Vec<D> factors[kOutputs][kTaps];
  TENON_UNROLL
  for (int k = 0; k < kTaps; ++k) {
    rows[k] = from.at(int64_t{windows->first} + k);
    TENON_UNROLL
    for (int i = 0; i < kOutputs; ++i) factors[i][k] = hn::Set(d, weights[windows[i].weights_at + k]);
  }
  const auto blend_at = [&](int64_t at) TENON_INLINE_LAMBDA {
    hn::Vec<D> sums[kOutputs];
    TENON_UNROLL
    for (int k = 0; k < kTaps; ++k) {
      auto pixels = load_pixels<D, From>(d, rows[k], at);
      if (kOutputs > 1) settle(pixels);
      TENON_UNROLL
      for (int i = 0; i < kOutputs; ++i)
        sums[i] = k == 0 ? hn::Mul(pixels, factors[i][k]) : hn::MulAdd(pixels, factors[i][k], sums[i]);
    }
    TENON_UNROLL
    for (int i = 0; i < kOutputs; ++i) hn::StoreU(sums[i], d, reinterpret_cast<T*>(to + i * pitch) + at);
  };
  int64_t at = 0;
  const auto blend_twos = [&](auto fetches) TENON_INLINE_LAMBDA {
    for (; at + 2 * kStep < length; at += 2 * kStep) {
      for (int i = 0; fetches && i < kOutputs; ++i)
        prefetch_lines<2 * HWY_MAX_BYTES>(to + i * pitch + at * int64_t{sizeof(T)} + kWriteAhead);
      blend_at(at);
      blend_at(at + kStep);
    }
  };
  HWY_UNLIKELY(is_cold) ? blend_twos(std::true_type()) : blend_twos(std::false_type());
  if (at + kStep < length) blend_at(at);
  blend_at(length - kStep);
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

/// The last vector of a row overlaps the one before it; a row shorter than a vector gets a narrower one.
template <class From, class D>
void blend(const ColumnFilter& filter, int64_t first, int64_t count, const Rows& source, const Band& band,
           int64_t length) {
  using T = hn::TFromD<D>;
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  constexpr bool kFull = kStep == kLanes<T>;
  if constexpr (kStep > 1) {
    if (length < kStep)
      return blend<From, hn::CappedTag<T, (kStep > 4 ? 4 : 1)>>(filter, first, count, source, band, length);
  }
  const D d;
  const T* weights = filter.taps.weights.as<T>();
  const Rows from = source;  // copies, which no store can alias
  const int64_t pitch = band.pitch;
  const bool pairs_rows = pitch % HWY_MAX_BYTES == 0;  // two runs of split stores are slow to reach memory
  const bool is_cold = band.is_cold;
  std::byte* to = band.data;
  const Window* window = filter.taps.windows.data() + first;
  for (const Window* end = window + count; window != end; ++window, to += pitch) {
    const auto blend_one_or_two = [&](auto taps) TENON_INLINE_LAMBDA {
      if (!pairs_rows || window + 1 == end || window[1].first != window->first || window[1].count != taps)
        return blend_few<taps, 1, From>(d, from, window, weights, to, pitch, length, is_cold);
      blend_few<taps, 2, From>(d, from, window++, weights, std::exchange(to, to + pitch), pitch, length, is_cold);
    };
    if (kFull && window->count == 2) {
      blend_one_or_two(std::integral_constant<int, 2>());
    } else if (kFull && window->count == 4) {
      blend_one_or_two(std::integral_constant<int, 4>());
    } else {
      const T* own = weights + window->weights_at;
      T* row = reinterpret_cast<T*>(to);
      int64_t at = 0;
      for (; kFull && at + 4 * kStep <= length; at += 4 * kStep) blend_many<4, From>(d, from, *window, own, row, at);
      for (; at < length; at += kStep) blend_many<1, From>(d, from, *window, own, row, std::min(at, length - kStep));
    }
  }
}

/// A window of one or two taps, as two. Halving a lone tap keeps its value, even an infinite one.
template <class T>
struct TwoTaps {
  HWY_INLINE TwoTaps(const PackedTaps& taps, const Window& window)
      : first(window.first), second(first + window.count - 1) {
    const T* weights = taps.weights.as<T>() + window.weights_at;
    const T share = window.count == 1 ? T{0.5} : 1;
    first_weight = weights[0] * share;
    second_weight = weights[window.count - 1] * share;
  }

  int64_t first;
  int64_t second;
  T first_weight;
  T second_weight;
};

/// kRows output rows that read the same two source rows, and so share the work along them.
template <int kRows, class From, class D, class T>
HWY_NOINLINE void blend_corner_rows(const RowFilter& width, const From* upper, const From* lower, const TwoTaps<T>* y,
                                    Band band) {
  const D d;
  const int64_t channels = width.channels;
  const int64_t last = channels - kLanes<T>;
  hn::Vec<D> y_weights[kRows][2];
  T* to[kRows];
  TENON_UNROLL
  for (int row = 0; row < kRows; ++row) {
    y_weights[row][0] = hn::Set(d, y[row].first_weight);
    y_weights[row][1] = hn::Set(d, y[row].second_weight);
    to[row] = reinterpret_cast<T*>(band.at(row));
  }
  for (const Window& window : width.taps.windows) {
    const TwoTaps<T> x(width.taps, window);
    const auto left = hn::Set(d, x.first_weight);
    const auto right = hn::Set(d, x.second_weight);
    const auto blend_at = [&](int64_t at) TENON_INLINE_LAMBDA {
      const auto along = [&](const From* row) TENON_INLINE_LAMBDA {
        return hn::MulAdd(load_as(d, row + x.second * channels + at), right,
                          hn::Mul(load_as(d, row + x.first * channels + at), left));
      };
      const auto above = along(upper);
      const auto below = along(lower);
      TENON_UNROLL
      for (int row = 0; row < kRows; ++row)
        hn::StoreU(hn::MulAdd(below, y_weights[row][1], hn::Mul(above, y_weights[row][0])), d, to[row] + at);
    };
    for (int64_t at = 0; at < last; at += kLanes<T>) blend_at(at);
    blend_at(last);
    TENON_UNROLL
    for (int row = 0; row < kRows; ++row) to[row] += channels;
  }
}

template <class From, class D>
void blend_corners(const PackedTaps& height, const RowFilter& width, int64_t first, int64_t count, Rows from,
                   Band band) {
  const Window* windows = height.windows.data() + first;
  for (int64_t row = 0; row < count; ++row) {
    const TwoTaps<hn::TFromD<D>> y[2] = {{height, windows[row]}, {height, windows[std::min(row + 1, count - 1)]}};
    const auto* upper = reinterpret_cast<const From*>(from.at(y[0].first));
    const auto* lower = reinterpret_cast<const From*>(from.at(y[0].second));
    if (row + 1 < count && y[0].first == y[1].first && y[0].second == y[1].second) {
      blend_corner_rows<2, From, D>(width, upper, lower, y, {band.at(row++), band.pitch});
    } else {
      blend_corner_rows<1, From, D>(width, upper, lower, y, {band.at(row), band.pitch});
    }
  }
}

template <class From, class T = float>
constexpr FloatColumnKernels kKernels = {blend<From, hn::ScalableTag<T>>, blend_corners<From, hn::ScalableTag<T>>};

}  // namespace

FloatColumnKernels find_float_column_kernels(DType from) {
  switch (from) {
    case DType::kFloat64:
      return kKernels<double, double>;
    case DType::kFloat16:
      return kKernels<Float16>;
    case DType::kBFloat16:
      return kKernels<BFloat16>;
    case DType::kUInt8:
      return kKernels<std::uint8_t>;
    default:
      return kKernels<float>;
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

FloatColumnKernels float_column_kernels(DType from) { return TENON_DISPATCH(find_float_column_kernels)(from); }

}  // namespace tenon::cpu
#endif
