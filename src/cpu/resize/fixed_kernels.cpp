// Filters uint8 in fixed point: 16-bit pixels times 16-bit weights, two taps at a time, into 32-bit sums.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <utility>

#include "cpu/resize/filters.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/fixed_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/resize/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using Words = hn::ScalableTag<std::int16_t>;
using Sums = hn::ScalableTag<std::int32_t>;

/// A vector of 32-bit sums. With kWide each weight comes in two parts, which are summed apart.
template <bool kWide>
class Accumulator {
 public:
  static constexpr int kParts = kWide ? 2 : 1;
  using Weights = hn::Vec<Words>[kParts];

  // NOLINTNEXTLINE(modernize-use-equals-default): GCC would compile an implicit one without NEON's target
  HWY_INLINE Accumulator() {}

  /// The next pair of weights from PackedTaps, in every lane.
  static HWY_INLINE void broadcast(const std::int32_t*& pairs, Weights& weights) {
    TENON_UNROLL
    for (int part = 0; part < kParts; ++part) weights[part] = hn::BitCast(Words(), hn::Set(Sums(), *pairs++));
  }

  HWY_INLINE void start(hn::Vec<Sums> bias) {
    parts_[0] = hn::Zero(Sums());
    parts_[kParts - 1] = bias;
  }

  /// Each sum gains the products of two adjacent lanes.
  HWY_INLINE void add(hn::Vec<Words> pixels, const Weights& weights) {
    TENON_UNROLL
    for (int part = 0; part < kParts; ++part) {
#if HWY_TARGET == HWY_AVX3_DL
      // Highway 1.0.3 checks that the CPU has VNNI, but does not let the compiler use it.
      asm("vpdpwssd %2, %1, %0" : "+v"(parts_[part].raw) : "v"(weights[part].raw), "v"(pixels.raw));
#else
      const Sums d;
      auto odd = hn::Zero(d);
      const auto even = hn::ReorderWidenMulAccumulate(d, pixels, weights[part], hn::Zero(d), odd);
      parts_[part] = hn::Add(parts_[part], hn::RearrangeToOddPlusEven(even, odd));
      settle(parts_[part]);
#endif
    }
  }

  HWY_INLINE hn::Vec<Sums> total() const {
    if constexpr (kWide) return hn::Add(hn::ShiftLeft<kLowWeightBits>(parts_[0]), parts_[1]);
    return parts_[0];
  }

 private:
  hn::Vec<Sums> parts_[kParts];
};

HWY_INLINE hn::Vec<Sums> half_of(Rounding rounding, int64_t shares = 1) {
  return hn::Set(Sums(), static_cast<std::int32_t>((int64_t{1} << (rounding.shift - 1)) / shares));
}

/// Ends the first pass: two rows' sums, which include their half already, become one row of 16-bit pairs.
class PairRounder {
 public:
  HWY_INLINE explicit PairRounder(Rounding rounding)
      : lowest_(hn::Set(Words(), rounding.lowest)),
        highest_(hn::Set(Words(), rounding.highest)),
        shift_(rounding.shift) {}

  HWY_INLINE hn::Vec<Bytes> operator()(hn::Vec<Sums> upper_row, hn::Vec<Sums> lower_row) const {
    const Words d;
    const auto even = hn::ShiftRightSame(upper_row, shift_);
    const auto odd = hn::ShiftLeft<16>(hn::ShiftRightSame(lower_row, shift_));
    return hn::BitCast(Bytes(),
                       hn::Min(hn::Max(hn::OddEven(hn::BitCast(d, odd), hn::BitCast(d, even)), lowest_), highest_));
  }

 private:
  hn::Vec<Words> lowest_;
  hn::Vec<Words> highest_;
  int shift_;
};

using RowPairs = RowTypes<std::uint8_t, std::uint8_t, 2>;

template <bool kWide, bool kTwoStepsALoad>
struct Shuffle {
  using Sum = Accumulator<kWide>;

  template <int kPairs>
  static HWY_NOINLINE void vectors(const RowFilter& filter, int64_t first, int64_t count,
                                   const RowSet<const std::uint8_t, 2 * kPairs>& sources,
                                   const RowSet<std::uint8_t, kPairs>& to) {
    constexpr int kRows = 2 * kPairs;
    const auto from = sources;
    const Words d;
    const PairRounder round(filter.rounding);
    const int64_t steps = filter.steps;
    const int64_t step_bytes = filter.step_bytes;
    const int64_t spread = filter.spread;
    const auto bias = half_of(filter.rounding, spread);
    const auto* table = filter.table.as<std::int16_t>() + first * filter.table_pitch / 2;
    const auto next_vector = [&]() TENON_INLINE_LAMBDA {
      return hn::Load(d, std::exchange(table, table + kLanes<std::int16_t>));
    };
    for_each_vector<kPairs>(filter, first, count, to, [&](Starts& starts, auto& results) TENON_INLINE_LAMBDA {
      hn::Vec<Words> shuffles[2];
      shuffles[0] = next_vector();
      if (kTwoStepsALoad) shuffles[1] = next_vector();
      Sum sums[kRows];
      for_each_load<kTwoStepsALoad>(steps, step_bytes, starts, [&](auto served, auto is_first) TENON_INLINE_LAMBDA {
        constexpr int kCount = decltype(served)::value;
        typename Sum::Weights weights[kCount];
        TENON_UNROLL
        for (int i = 0; i < kCount * Sum::kParts; ++i) weights[i / Sum::kParts][i % Sum::kParts] = next_vector();
        TENON_UNROLL
        for (int row = 0; row < kRows; ++row) {
          if (is_first) sums[row].start(bias);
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
  static void run(const RowFilter& filter, RowSet<const From, 2 * kPairs> from, RowSet<To, kPairs> to) {
    constexpr int kRows = 2 * kPairs;
    const PairRounder round(filter.rounding);
    const auto bias = half_of(filter.rounding);
    const int64_t channels = filter.channels;
    for (int64_t at = 0; const Window window : filter.taps.windows) {
      for (int64_t channel = 0; channel < channels; channel += kLanes<std::int32_t>) {
        Sum sums[kRows];
        TENON_UNROLL
        for (int row = 0; row < kRows; ++row) sums[row].start(bias);
        const auto* pairs = filter.taps.weights.as<std::int32_t>() + window.weights_at;
        for (int64_t k = 0, source = 2 * channels * window.first + channel; k < window.count;
             ++k, source += 2 * channels) {
          typename Sum::Weights weights;
          Sum::broadcast(pairs, weights);
          TENON_UNROLL
          for (int row = 0; row < kRows; ++row)
            sums[row].add(load_pair(from[row] + source, from[row] + source + channels), weights);
        }
        TENON_UNROLL
        for (int pair = 0; pair < kPairs; ++pair) {
          hn::StoreU(round(sums[2 * pair].total(), sums[2 * pair + 1].total()), Bytes(), to[pair] + 4 * (at + channel));
        }
      }
      at += channels;
    }
  }
};

struct Unchanged : RowTypes<std::uint8_t, std::int32_t, 2> {
  template <int kPairs>
  static void run(const RowFilter& filter, RowSet<const From, 2> from, RowSet<To, 1> to) {
    const int64_t count = filter.length / int64_t{sizeof(To)};
    for (int64_t i = 0; i < count; ++i) to[0][i] = from[0][i] | from[1][i] << 16U;  // the compiler vectorises this
  }
};

/// kPairs is 0 where the window's length is known only at run time.
template <bool kWide, int kPairs>
HWY_INLINE void blend_row(Rounding rounding, const Rows& from, Window window, const std::int32_t* pairs,
                          std::uint8_t* to, int64_t length) {
  using Sum = Accumulator<kWide>;
  const auto bias = half_of(rounding);
  // Short windows keep their rows and weights in registers.
  const std::byte* rows[kPairs + 1];
  typename Sum::Weights weights[kPairs + 1];
  TENON_UNROLL
  for (int k = 0; k < kPairs; ++k) {
    rows[k] = from.at(window.first + k);
    Sum::broadcast(pairs, weights[k]);
  }
  const auto blend_at = [&](int64_t at) TENON_INLINE_LAMBDA {
    Sum sums[4];
    const auto add_row = [&](const std::byte* row, const typename Sum::Weights& factors) TENON_INLINE_LAMBDA {
      TENON_UNROLL
      for (int i = 0; i < 4; ++i)
        sums[i].add(hn::LoadU(Words(), reinterpret_cast<const std::int16_t*>(row + 4 * at + i * HWY_MAX_BYTES)),
                    factors);
    };
    TENON_UNROLL
    for (Sum& sum : sums) sum.start(bias);
    TENON_UNROLL
    for (int k = 0; k < kPairs; ++k) add_row(rows[k], weights[k]);
    const std::int32_t* rest = pairs;
    for (int64_t k = 0; kPairs == 0 && k < window.count; ++k) {
      Sum::broadcast(rest, weights[0]);
      add_row(from.at(window.first + k), weights[0]);
    }
    hn::Vec<Sums> totals[4];
    TENON_UNROLL
    for (int i = 0; i < 4; ++i) totals[i] = hn::ShiftRightSame(sums[i].total(), rounding.shift);
    return narrow_to_bytes(totals);
  };
  if (kPairs == 0 && length < HWY_MAX_BYTES) return store_first(blend_at(0), Bytes(), to, length);
  const int64_t last = length - HWY_MAX_BYTES;
  for (int64_t at = 0; at < last; at += HWY_MAX_BYTES) hn::StoreU(blend_at(at), Bytes(), to + at);
  hn::StoreU(blend_at(last), Bytes(), to + last);
}

template <bool kWide>
void blend(const ColumnFilter& filter, int64_t first, int64_t count, Rows from, Band band, int64_t length) {
  const Rounding rounding = filter.rounding;
  for (int64_t row = 0; row < count; ++row) {
    const Window window = filter.taps.windows[static_cast<size_t>(first + row)];
    const auto* pairs = filter.taps.weights.as<std::int32_t>() + window.weights_at;
    auto* to = reinterpret_cast<std::uint8_t*>(band.at(row));
    switch (length < HWY_MAX_BYTES ? 0 : window.count) {
      case 1:
        blend_row<kWide, 1>(rounding, from, window, pairs, to, length);
        break;
      case 2:
        blend_row<kWide, 2>(rounding, from, window, pairs, to, length);
        break;
      case 3:
        blend_row<kWide, 3>(rounding, from, window, pairs, to, length);
        break;
      case 4:
        blend_row<kWide, kWide ? 0 : 4>(rounding, from, window, pairs, to, length);
        break;
      default:
        blend_row<kWide, 0>(rounding, from, window, pairs, to, length);
    }
  }
}

template <bool kWide>
RowFilter::Kernel kernel_for(RowMethod method, const RowFilter& filter) {
  constexpr int kPairs = kWide ? 1 : 2;
  if (method == RowMethod::kUnchanged) return filter_rows<Unchanged, 1>;
  if (method == RowMethod::kPixels) return filter_rows<Pixels<kWide>, kPairs>;
  if (filter.two_steps_a_load) return filter_rows<ShuffledRows<Shuffle<kWide, true>, 2>, kPairs>;
  return filter_rows<ShuffledRows<Shuffle<kWide, false>, 2>, kPairs>;
}

}  // namespace

RowFilter::Kernel find_fixed_row_kernel(RowMethod method, bool wide, const RowFilter& filter) {
  return wide ? kernel_for<true>(method, filter) : kernel_for<false>(method, filter);
}

ColumnFilter::Kernel find_fixed_column_kernel(bool wide) { return wide ? blend<true> : blend<false>; }

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

RowFilter::Kernel fixed_row_kernel(RowMethod method, bool wide, const RowFilter& filter) {
  return TENON_DISPATCH(find_fixed_row_kernel)(method, wide, filter);
}

ColumnFilter::Kernel fixed_column_kernel(bool wide) { return TENON_DISPATCH(find_fixed_column_kernel)(wide); }

}  // namespace tenon::cpu
#endif
