// Resizes along both axes at once, where each output column is the mean of the next two, from at most two rows.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <type_traits>

#include "cpu/cache.hpp"
#include "cpu/resize/filters.hpp"
#include "cpu/stride.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/halving_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/lanes-inl.h"
#include "cpu/storage-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// Each kind of mean takes two upper neighbours and the two below them.

/// Blends the two rows, and then halves.
template <class T>
struct FloatMean {
  using Lane = T;
  using Taps = FewTaps<T, 2>;

  template <class V>
  HWY_INLINE V blend(V upper, V lower) const {
    const hn::DFromV<V> d;
    return hn::MulAdd(lower, hn::Set(d, y.weights[1]), hn::Mul(upper, hn::Set(d, y.weights[0])));
  }
  template <class V>
  static HWY_INLINE V halve(V left, V right) {
    const V half = hn::Set(hn::DFromV<V>(), 0.5);
    return hn::MulAdd(right, half, hn::Mul(left, half));
  }
  template <class V>
  HWY_INLINE V operator()(V a, V b, V c, V d) const {
    return halve(blend(a, c), blend(b, d));
  }

  Taps y;
};

/// Of two rows of equal weight. Rounds half up, after each axis or only once.
template <bool kRoundsOnce>
struct ByteMean {
  using Lane = std::uint8_t;
  using Taps = FewTaps<float, 2>;

  template <class V>
  HWY_INLINE V operator()(V a, V b, V c, V d) const {
    const V upper = hn::AverageRound(a, b);
    const V lower = hn::AverageRound(c, d);
    const V twice = hn::AverageRound(upper, lower);
    if (!kRoundsOnce) return twice;
    // That is one too many if both a row's mean and the last were rounded up.
    const V excess = hn::And(hn::Or(hn::Xor(a, b), hn::Xor(c, d)), hn::Xor(upper, lower));
    return hn::Sub(twice, hn::And(excess, hn::Set(hn::DFromV<V>(), 1)));
  }

  Taps y;
};

/// Calls halve(mean, upper, lower, to) for each output row.
template <class Mean, class From, class Halve>
HWY_INLINE void for_each_row(const ColumnFilter& height, int64_t first, int64_t count, const Rows from, const Band band,
                             const Halve& halve) {
  const auto* y = height.padded.as<typename Mean::Taps>() + first;
  for (int64_t row = 0; row < count; ++row, ++y) {
    halve(Mean{*y}, reinterpret_cast<const From*>(from.at(y->inputs[0])),
          reinterpret_cast<const From*>(from.at(y->inputs[1])), reinterpret_cast<typename Mean::Lane*>(band.at(row)));
  }
}

/// Asks for the next pair of rows, if these are a pair.
template <int64_t kBytes, class T>
HWY_INLINE void prefetch_below(const T* upper, const T* lower, int64_t at) {
  for (const T* row : {upper, lower}) prefetch_lines<kBytes>(row + 2 * (lower - upper) + at);
}

/// For rows too short for the vector kernels.
template <class Mean, class From>
HWY_NOINLINE void halve_singly(const ColumnFilter& height, const RowFilter& width, int64_t first, int64_t count,
                               const Rows& from, const Band& band) {
  using T = Mean::Lane;
  const hn::CappedTag<T, 1> d;
  const int64_t channels = width.channels;
  const int64_t length = width.length / int64_t{sizeof(T)};
  const auto load = [&](const From* place) TENON_INLINE_LAMBDA {
    if constexpr (std::is_same_v<From, T>) return hn::LoadU(d, place);
    if constexpr (!std::is_same_v<From, T>) return load_as(d, place);
  };
  for_each_row<Mean, From>(
      height, first, count, from, band,
      [&](Mean mean, const From* upper, const From* lower, T* to) TENON_INLINE_LAMBDA {
        for (int64_t pixel = 0; pixel < length; pixel += channels) {
          for (int64_t at = pixel; at < pixel + channels; ++at) {
            const int64_t left = pixel + at;
            const int64_t right = left + channels;
            hn::StoreU(mean(load(upper + left), load(upper + right), load(lower + left), load(lower + right)), d,
                       to + at);
          }
        }
      });
}

template <class From, class T>
void halve_planes(const ColumnFilter& height, const RowFilter& width, int64_t first, int64_t count, const Rows& from,
                  const Band& band) {
  using Mean = FloatMean<T>;
  const hn::ScalableTag<T> d;
  const int64_t length = width.length / int64_t{sizeof(T)};
  if (length < kLanes<T>) return halve_singly<Mean, From>(height, width, first, count, from, band);
  for_each_row<Mean, From>(height, first, count, from, band,
                           [&](Mean mean, const From* upper, const From* lower, T* to) TENON_INLINE_LAMBDA {
                             const auto blend = [&](int64_t at) TENON_INLINE_LAMBDA {
                               return mean.blend(load_as(d, upper + at), load_as(d, lower + at));
                             };
                             cover(length, kLanes<T>, [&](int64_t at) TENON_INLINE_LAMBDA {
                               if (sizeof(From) >= 4) prefetch_below<2 * HWY_MAX_BYTES>(upper, lower, 2 * at);
                               hn::Vec<decltype(d)> left;
                               hn::Vec<decltype(d)> right;
                               unzip(blend(2 * at), blend(2 * at + kLanes<T>), left, right);
                               hn::StoreU(Mean::halve(left, right), d, to + at);
                             });
                           });
}

/// Stores the first half of each block at the start of its group, and the second half at the end.
template <class D>
HWY_INLINE void store_groups(hn::Vec<D> v, D /*d*/, std::uint8_t* to, int64_t group) {
  const hn::Half<D> half;
  if constexpr (hn::MaxLanes(D()) == kBlockBytes) {
    hn::StoreU(hn::LowerHalf(half, v), half, to);
    hn::StoreU(hn::UpperHalf(half, v), half, to + group - kBlockBytes / 2);
  } else {
    store_groups(hn::LowerHalf(half, v), half, to, group);
    store_groups(hn::UpperHalf(half, v), half, to + group, group);
  }
}

/// Each pixel of a block meets the next one, and a shuffle then drops every other mean. With kIsEven, a block holds a
/// whole number of pairs.
template <class Mean, bool kIsEven>
void halve_pixels(const ColumnFilter& height, const RowFilter& width, int64_t first, int64_t count, const Rows& from,
                  const Band& band) {
  using T = Mean::Lane;
  constexpr int64_t kBlocksAtOnce = std::min<int64_t>(kBlocks, 2);
  const hn::CappedTag<std::uint8_t, kBlocksAtOnce * kBlockBytes> bytes;
  const hn::Repartition<T, decltype(bytes)> d;
  const int64_t length = width.length;
  if (length < 2 * kBlockBytes) return halve_singly<Mean, T>(height, width, first, count, from, band);

  const int64_t pixel = width.channels * int64_t{sizeof(T)};
  const int64_t group = kIsEven ? kBlockBytes / 2 : width.group_bytes;
  const int64_t step = kBlocksAtOnce * group;
  const int64_t excess = kBlockBytes + pixel - 2 * group;
  const auto shuffle = hn::LoadDup128(bytes, width.table.as<std::uint8_t>());
  const auto last_shuffle = hn::LoadDup128(bytes, width.table.as<std::uint8_t>() + kBlockBytes);
  const int64_t last_safe = length - (step - group) - kBlockBytes;
  for_each_row<Mean, std::uint8_t>(
      height, first, count, from, band,
      [&](Mean mean, const std::uint8_t* upper, const std::uint8_t* lower, T* results) TENON_INLINE_LAMBDA {
        const auto means_from = [&](int64_t start) TENON_INLINE_LAMBDA {
          const auto load = [&](const std::uint8_t* row) TENON_INLINE_LAMBDA {
            if (kIsEven) return hn::BitCast(d, hn::LoadU(bytes, row + start));
            return hn::BitCast(d, load_blocks(bytes, [&](int block) { return row + start + 2 * group * block; }));
          };
          return hn::BitCast(bytes, mean(load(upper), load(upper + pixel), load(lower), load(lower + pixel)));
        };
        auto* to = reinterpret_cast<std::uint8_t*>(results);
        int64_t at = 0;
        for (; at <= last_safe; at += step) {
          prefetch_below<1>(upper, lower, 2 * at);
          store_blocks(hn::TableLookupBytes(means_from(2 * at), shuffle), bytes,
                       [&](int block) { return to + at + group * block; });
        }
        // The last steps load early and store no more than their groups, so as not to pass the end of a row.
        for (; at < length; at += step) {
          at = std::min(at, length - step);
          store_groups(hn::TableLookupBytes(means_from(2 * at - excess), last_shuffle), bytes, to + at, group);
        }
      });
}

template <class Mean>
CornerKernel pixels_kernel(const RowFilter& width) {
  return 2 * width.group_bytes == kBlockBytes ? halve_pixels<Mean, true> : halve_pixels<Mean, false>;
}

}  // namespace

CornerKernel find_halving_kernel(DType from, Arithmetic arithmetic, const RowFilter& width) {
  if (arithmetic == Arithmetic::kFixed)
    return (width.rounding.lowest < 0 ? pixels_kernel<ByteMean<true>> : pixels_kernel<ByteMean<false>>)(width);
  return visit_blendable(from, [&]<class From, class T>(From, T) -> CornerKernel {
    return width.channels == 1 ? halve_planes<From, T> : pixels_kernel<FloatMean<T>>(width);
  });
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

CornerKernel halving_kernel(DType from, Arithmetic arithmetic, const RowFilter& width) {
  return TENON_DISPATCH(find_halving_kernel)(from, arithmetic, width);
}

}  // namespace tenon::cpu
#endif
