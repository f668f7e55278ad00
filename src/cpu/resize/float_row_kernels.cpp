// Filters along rows of floats. A lane that only pads a window is masked, not weighted by 0, which would spread NaN.
#include "cpu/dispatch.hpp"

#include <utility>

#include "cpu/resize/filters.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/float_row_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/resize/shuffle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// kSteps is 0 where the count is known only at run time.
template <class T, int kSteps, bool kTwoStepsALoad>
struct Shuffle {
  static constexpr int kTableVectors = 2 * kSteps;

  template <int kRows, class Use>
  static HWY_INLINE void with(const RowFilter& filter, const RowSet<const std::uint8_t, kRows>& sources,
                              const std::uint8_t* /*to*/, const Use& use) {
    const auto from = sources;
    const hn::ScalableTag<T> d;
    const Bytes bytes;
    const int64_t steps = kSteps > 0 ? kSteps : filter.steps;
    const int64_t step_bytes = filter.step_bytes;
    use([&](auto& table, auto starts, auto& results) TENON_INLINE_LAMBDA {
      hn::Vec<decltype(d)> sums[kRows];
      for_each_load<kTwoStepsALoad>(steps, step_bytes, starts, [&](auto served, auto is_first) TENON_INLINE_LAMBDA {
        constexpr int kCount = decltype(served)::value;
        hn::Vec<decltype(d)> weights[kCount];
        hn::Vec<Bytes> shuffles[kCount];
        TENON_UNROLL
        for (int i = 0; i < kCount; ++i) {
          shuffles[i] = take(bytes, table);
          weights[i] = take(d, table);
        }
        TENON_UNROLL
        for (int row = 0; row < kRows; ++row) {
          const auto loaded = load_windows(from[row], starts);
          TENON_UNROLL
          for (int i = 0; i < kCount; ++i) {
            const auto taps = hn::BitCast(d, hn::TableLookupBytesOr0(loaded, shuffles[i]));
            sums[row] = is_first && i == 0 ? hn::Mul(taps, weights[i]) : hn::MulAdd(taps, weights[i], sums[row]);
          }
        }
      });
      TENON_UNROLL
      for (int row = 0; row < kRows; ++row) results[row] = hn::BitCast(bytes, sums[row]);
    });
  }
};

/// kSteps is 0 where the count is known only at run time.
template <class T, int kSteps>
struct Dots : RowTypes<T, T> {
  template <int kRows>
  static void run(const RowFilter& filter, RowSet<const T, kRows> from, Targets<T> to) {
    constexpr int kSide = kBlockBytes / sizeof(T);
    const hn::ScalableTag<T> d;
    const int64_t steps = kSteps > 0 ? kSteps : filter.steps;
    const int64_t length = filter.length / int64_t{sizeof(T)};
    const int64_t writable = filter.writable / int64_t{sizeof(T)};
    const int64_t last = std::max<int64_t>(length - kLanes<T>, 0);
    const std::int32_t* offsets = filter.offsets.data();
    const T* table = filter.table.as<T>();
    for (int64_t at = 0; at < length; at += kLanes<T>) {
      hn::Vec<decltype(d)> sums[kRows][kSide];
      const auto add_step = [&](int64_t step, auto first) TENON_INLINE_LAMBDA {
        TENON_UNROLL
        for (int j = 0; j < kSide; ++j, table += kLanes<T>) {
          const auto weights = hn::Load(d, table);
          const auto padding = hn::Eq(weights, hn::Zero(d));
          TENON_UNROLL
          for (int row = 0; row < kRows; ++row) {
            const auto loaded =
                load_blocks(d, [&](int block) { return from[row] + step * kSide + offsets[at + block * kSide + j]; });
            const auto taps = hn::IfThenZeroElse(padding, loaded);
            sums[row][j] = first ? hn::Mul(taps, weights) : hn::MulAdd(taps, weights, sums[row][j]);
          }
        }
      };
      add_step(0, std::true_type());
      for (int64_t step = 1; step < steps; ++step) add_step(step, std::false_type());
      hn::Vec<decltype(d)> totals[kRows];
      TENON_UNROLL
      for (int row = 0; row < kRows; ++row) totals[row] = block_totals(d, sums[row]);
      store_rows<kRows>(totals, d, to, std::min(at, last), writable);
    }
  }
};

/// For windows of up to a block. It goes down the rows, with one vector's taps in registers. With kIsPartial a row has
/// only `count` outputs.
template <bool kIsPadded, bool kIsPartial, class D, class T>
HWY_NOINLINE void dot_down(const T* table, const std::int32_t* offsets, const RowBatch& batch, T* to, int64_t count) {
  constexpr int kSide = kBlockBytes / sizeof(T);
  const D d;
  hn::Vec<D> weights[kSide];
  TENON_UNROLL
  for (int j = 0; j < kSide; ++j) weights[j] = hn::Load(d, table + j * kLanes<T>);
  constexpr int kOutputs = hn::MaxLanes(D());
  int64_t starts[kOutputs];
  TENON_UNROLL
  for (int i = 0; i < kOutputs; ++i) starts[i] = offsets[i];
  const std::int32_t* const end = batch.sources + batch.count;
  const int64_t pitch = batch.to.pitch;
  for (const std::int32_t* source = batch.sources; source < end; ++source, to = add_bytes(to, pitch)) {
    const T* row = opaque(reinterpret_cast<const T*>(batch.from.data + *source * batch.from.pitch));
    hn::Vec<D> products[kSide];
    TENON_UNROLL
    for (int j = 0; j < kSide; ++j) {
      const auto loaded = load_blocks(d, [&](int block) { return row + starts[block * kSide + j]; });
      products[j] =
          hn::Mul(kIsPadded ? hn::IfThenZeroElse(hn::Eq(weights[j], hn::Zero(d)), loaded) : loaded, weights[j]);
    }
    const auto totals = block_totals(d, products);
    if constexpr (!kIsPartial) {
      hn::StoreU(totals, d, to);
    } else if constexpr (kOutputs == kSide) {
      store_first(totals, d, to, count);
    } else {
      store_blocks(totals, d, [&](int block) {
        return to + (block == 0             ? 0
                     : block + 1 == kBlocks ? count - kSide
                                            : std::min<int64_t>(block * kSide, count - kSide));
      });
    }
  }
}

template <class T>
void short_dots(const RowFilter& filter, const RowBatch& batch) {
  using D = hn::ScalableTag<T>;
  constexpr int kSide = kBlockBytes / sizeof(T);
  const int64_t length = filter.length / int64_t{sizeof(T)};
  // Going down rows that are not in the cache would defeat the prefetcher.
  if (!batch.is_buffered && length > 2 * kLanes<T>) return filter_rows<Dots<T, 1>, 2>(filter, batch);
  const T* table = filter.table.as<T>();
  auto* to = reinterpret_cast<T*>(batch.to.data);
  if (length <= kSide) {
    return (length < kSide ? dot_down<true, true, hn::Full128<T>, T>
                           : dot_down<true, false, hn::Full128<T>, T>)(table, filter.offsets.data(), batch, to, length);
  }
  if (length < kLanes<T>) return dot_down<true, true, D>(table, filter.offsets.data(), batch, to, length);
  for (int64_t at = 0; at < length; at += kLanes<T>, table += kSide * kLanes<T>) {
    auto padding = hn::FirstN(D(), 0);
    for (int j = 0; j < kSide; ++j)
      padding = hn::Or(padding, hn::Eq(hn::Load(D(), table + j * kLanes<T>), hn::Zero(D())));
    (hn::AllFalse(D(), padding) ? dot_down<false, false, D, T>
                                : dot_down<true, false, D, T>)(table, filter.offsets.data() + at, batch,
                                                               to + std::min(at, length - kLanes<T>), length);
  }
}

template <class T>
struct LongDots : RowTypes<T, T> {
  template <int kRows>
  static void run(const RowFilter& filter, RowSet<const T, kRows> from, Targets<T> to) {
    const hn::ScalableTag<T> d;
    for (int64_t at = 0; const Window& window : filter.taps.windows) {
      const T* weights = filter.taps.weights.as<T>() + window.weights_at;
      const int64_t whole = window.count / kLanes<T> * kLanes<T>;
      const auto rest = hn::FirstN(d, static_cast<size_t>(window.count - whole));
      hn::Vec<decltype(d)> sums[kRows];
      TENON_UNROLL
      for (int row = 0; row < kRows; ++row) {
        sums[row] = hn::IfThenElseZero(
            rest, hn::Mul(hn::LoadU(d, from[row] + window.first + whole), hn::LoadU(d, weights + whole)));
      }
      for (int64_t k = 0; k < whole; k += kLanes<T>) {
        TENON_UNROLL
        for (int row = 0; row < kRows; ++row) {
          sums[row] = hn::MulAdd(hn::LoadU(d, from[row] + window.first + k), hn::LoadU(d, weights + k), sums[row]);
        }
      }
      to.template each<kRows>(
          at++, [&](int row, T* place) TENON_INLINE_LAMBDA { *place = hn::GetLane(hn::SumOfLanes(d, sums[row])); });
    }
  }
};

/// Lanes past a pixel's last channel spill into the next pixel, which then overwrites them.
template <class D, bool kIsOneVector>
struct Pixels : RowTypes<hn::TFromD<D>, hn::TFromD<D>> {
  using T = hn::TFromD<D>;

  template <int kRows>
  static void run(const RowFilter& filter, RowSet<const T, kRows> from, Targets<T> to) {
    constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
    const D d;
    const int64_t channels = filter.channels;
    const int64_t writable = filter.writable / int64_t{sizeof(T)};
    const T* all_weights = filter.taps.weights.as<T>();
    for (int64_t at = 0; const Window window : filter.taps.windows) {
      const T* weights = all_weights + window.weights_at;
      const auto filter_from = [&](int64_t channel, auto count) TENON_INLINE_LAMBDA {
        hn::Vec<D> sums[kRows];
        TENON_UNROLL
        for (int row = 0; row < kRows; ++row) sums[row] = hn::Zero(d);
        for (int64_t k = 0, source = window.first * channels + channel; k < count; ++k, source += channels) {
          const auto weight = hn::Set(d, weights[k]);
          TENON_UNROLL
          for (int row = 0; row < kRows; ++row)
            sums[row] = hn::MulAdd(hn::LoadU(d, from[row] + source), weight, sums[row]);
        }
        store_rows<kRows>(sums, d, to, at + channel, writable);
      };
      if (!kIsOneVector) {
        for (int64_t channel = 0; channel < channels; channel += kStep) filter_from(channel, window.count);
      } else if (window.count == 2) {
        filter_from(0, std::integral_constant<int, 2>());
      } else if (window.count == 4) {
        filter_from(0, std::integral_constant<int, 4>());
      } else {
        filter_from(0, window.count);
      }
      at += channels;
    }
  }
};

/// The narrowest vector that holds a pixel, as wider loads cross cache lines more often.
template <class D>
RowFilter::Kernel pixels_kernel(int64_t channels) {
  if constexpr (hn::MaxLanes(D()) * sizeof(hn::TFromD<D>) > kBlockBytes) {
    if (2 * channels <= static_cast<int64_t>(hn::MaxLanes(D()))) return pixels_kernel<hn::Half<D>>(channels);
  }
  if (channels <= static_cast<int64_t>(hn::MaxLanes(D()))) return filter_rows<Pixels<D, true>>;
  return filter_rows<Pixels<hn::ScalableTag<hn::TFromD<D>>, false>>;
}

template <class T>
RowFilter::Kernel shuffle_kernel(const RowFilter& filter) {
  if (!filter.two_steps_a_load) {
    return filter.steps == 2 ? shuffled_kernel<Shuffle<T, 2, false>>(filter)
                             : shuffled_kernel<Shuffle<T, 0, false>>(filter);
  }
  if (filter.steps == 2) return repeating_kernel<Shuffle<T, 2, true>>(filter);
  return filter.steps == 4 ? repeating_kernel<Shuffle<T, 4, true>>(filter)
                           : shuffled_kernel<Shuffle<T, 0, true>>(filter);
}

template <class T>
RowFilter::Kernel kernel_for(RowMethod method, const RowFilter& filter) {
  switch (method) {
    case RowMethod::kShuffle:
      return shuffle_kernel<T>(filter);
    case RowMethod::kDots:
      return filter.steps == 1 ? short_dots<T> : filter_rows<Dots<T, 0>, 2>;
    case RowMethod::kLongDots:
      return filter_rows<LongDots<T>>;
    default:
      return pixels_kernel<hn::ScalableTag<T>>(filter.channels);
  }
}

}  // namespace

RowFilter::Kernel find_float_row_kernel(RowMethod method, Arithmetic arithmetic, const RowFilter& filter) {
  return arithmetic == Arithmetic::kFloat32 ? kernel_for<float>(method, filter) : kernel_for<double>(method, filter);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

RowFilter::Kernel float_row_kernel(RowMethod method, Arithmetic arithmetic, const RowFilter& filter) {
  return TENON_DISPATCH(find_float_row_kernel)(method, arithmetic, filter);
}

}  // namespace tenon::cpu
#endif
