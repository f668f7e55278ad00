// Filters along rows of uint8, into rows of 16-bit pairs.
#define HWY_WANT_AVX3_DL
#include "cpu/dispatch.hpp"

#include "cpu/resize/filters.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/fixed_row_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/resize/fixed-inl.h"
#include "cpu/resize/shuffle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using RowPairs = RowTypes<std::uint8_t, std::uint8_t, 2>;

/// kSteps is 0 where the count is known only at run time, and only then can lanes share an output.
template <bool kWide, int kSteps, bool kTwoStepsALoad>
struct Shuffle {
  using Sum = Accumulator<kWide>;

  template <int kPairs, class Use>
  static HWY_INLINE void with(const RowFilter& filter, const RowSet<const std::uint8_t, 2 * kPairs>& sources,
                              const std::uint8_t* /*to*/, const Use& use) {
    constexpr int kRows = 2 * kPairs;
    const auto from = sources;
    const Words d;
    PairRounder round(filter.rounding, filter.clamps);
    const int64_t steps = kSteps > 0 ? kSteps : filter.steps;
    const int64_t step_bytes = filter.step_bytes;
    const int64_t spread = kSteps > 0 ? 1 : filter.spread;
    use([&](auto& table, auto starts, auto& results) TENON_INLINE_LAMBDA {
      hn::Vec<Words> shuffles[2];
      shuffles[0] = take(d, table);
      if (kTwoStepsALoad) shuffles[1] = take(d, table);
      Sum sums[kRows];
      for_each_load<kTwoStepsALoad>(steps, step_bytes, starts, [&](auto served, auto is_first) TENON_INLINE_LAMBDA {
        constexpr int kCount = decltype(served)::value;
        typename Sum::Weights weights[kCount];
        TENON_UNROLL
        for (int i = 0; i < kCount * Sum::kParts; ++i) weights[i / Sum::kParts][i % Sum::kParts] = take(d, table);
        TENON_UNROLL
        for (int row = 0; row < kRows; ++row) {
          if (is_first) sums[row].clear();
          const auto loaded = hn::BitCast(d, load_windows(from[row], starts));
          TENON_UNROLL
          for (int i = 0; i < kCount; ++i) sums[row].add(hn::TableLookupBytesOr0(loaded, shuffles[i]), weights[i]);
        }
      });
      hn::Vec<Sums> totals[kRows];
      TENON_UNROLL
      for (int row = 0; row < kRows; ++row) totals[row] = sums[row].total();
      if (spread > 1) {
        TENON_UNROLL
        for (int row = 0; row < kRows; ++row) {
          totals[row] = hn::Add(totals[row], hn::Shuffle1032(totals[row]));
          if (spread > 2) totals[row] = hn::Add(totals[row], hn::Shuffle2301(totals[row]));
        }
      }
      TENON_UNROLL
      for (int pair = 0; pair < kPairs; ++pair) results[pair] = round(totals[2 * pair], totals[2 * pair + 1]);
    });
  }
};

HWY_INLINE hn::Vec<Words> load_pair(const std::uint8_t* first, const std::uint8_t* second) {
  const Sums d;
  const hn::Rebind<std::uint8_t, Sums> bytes;
  return hn::BitCast(Words(), hn::Or(hn::PromoteTo(d, hn::LoadU(bytes, first)),
                                     hn::ShiftLeft<16>(hn::PromoteTo(d, hn::LoadU(bytes, second)))));
}

/// Lanes past a pixel's last channel spill into the next pixel, which then overwrites them.
template <bool kWide>
struct Pixels : RowPairs {
  using Sum = Accumulator<kWide>;

  template <int kPairs>
  static void run(const RowFilter& filter, RowSet<const From, 2 * kPairs> from, Targets<To> to) {
    constexpr int kRows = 2 * kPairs;
    PairRounder round(filter.rounding, filter.clamps);
    const int64_t channels = filter.channels;
    for (int64_t at = 0; const Window window : filter.taps.windows) {
      for (int64_t channel = 0; channel < channels; channel += kLanes<std::int32_t>) {
        Sum sums[kRows];
        TENON_UNROLL
        for (Sum& sum : sums) sum.clear();
        const auto* pairs = filter.taps.weights.as<std::int32_t>() + window.weights_at;
        for (int64_t k = 0, source = 2 * channels * window.first + channel; k < window.count;
             ++k, source += 2 * channels) {
          typename Sum::Weights weights;
          Sum::broadcast(pairs, weights);
          TENON_UNROLL
          for (int row = 0; row < kRows; ++row)
            sums[row].add(load_pair(from[row] + source, from[row] + source + channels), weights);
        }
        to.each<kPairs>(4 * (at + channel), [&](int pair, To* place) TENON_INLINE_LAMBDA {
          hn::StoreU(round(sums[2 * pair].total(), sums[2 * pair + 1].total()), Bytes(), place);
        });
      }
      at += channels;
    }
  }
};

struct Unchanged : RowTypes<std::uint8_t, std::int32_t, 2> {
  template <int kPairs>
  static void run(const RowFilter& filter, RowSet<const From, 2> from, Targets<To> to) {
    const int64_t count = filter.length / int64_t{sizeof(To)};
    for (int64_t i = 0; i < count; ++i) to.first[i] = from[0][i] | from[1][i] << 16U;  // the compiler vectorises this
  }
};

template <bool kWide, int kSteps, bool kTwoStepsALoad>
RowFilter::Kernel shuffle_kernel(const RowFilter& filter) {
  return shuffled_kernel<Shuffle<kWide, kSteps, kTwoStepsALoad>, 2, kWide ? 1 : 2>(filter);
}

template <bool kWide>
RowFilter::Kernel kernel_for(RowMethod method, const RowFilter& filter) {
  constexpr int kPairs = kWide ? 1 : 2;
  if (method == RowMethod::kUnchanged) return filter_rows<Unchanged, 1>;
  if (method == RowMethod::kPixels) return filter_rows<Pixels<kWide>, kPairs>;
  if (filter.spread == 1 && filter.steps == 1) return shuffle_kernel<kWide, 1, false>(filter);
  if (!filter.two_steps_a_load) return shuffle_kernel<kWide, 0, false>(filter);
  return filter.spread == 1 && filter.steps == 2 ? shuffle_kernel<kWide, 2, true>(filter)
                                                 : shuffle_kernel<kWide, 0, true>(filter);
}

}  // namespace

RowFilter::Kernel find_fixed_row_kernel(RowMethod method, bool wide, const RowFilter& filter) {
  return wide ? kernel_for<true>(method, filter) : kernel_for<false>(method, filter);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

RowFilter::Kernel fixed_row_kernel(RowMethod method, bool wide, const RowFilter& filter) {
  return TENON_DISPATCH(find_fixed_row_kernel)(method, wide, filter);
}

}  // namespace tenon::cpu
#endif
