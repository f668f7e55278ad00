// Filters along rows of uint8, into rows of 16-bit pairs.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <utility>

#include "cpu/cache.hpp"
#include "cpu/resize/filters.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/fixed_row_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/resize/fixed-inl.h"
#include "cpu/resize/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// Ends the first pass: two rows' sums become one row of 16-bit pairs.
/// With kHighHalves the shift is known to be above 16.
template <bool kHighHalves = false>
class PairRounder {
 public:
  HWY_INLINE PairRounder(Rounding rounding, bool clamps)
      : round_(spare_bits(rounding)), shift_(rounding.shift - spare_bits(rounding)), clamps_(clamps) {}

  HWY_INLINE hn::Vec<Bytes> operator()(hn::Vec<Sums> upper_row, hn::Vec<Sums> lower_row) const {
    const Words d;
    const auto even = hn::BitCast(d, hn::ShiftRightSame(upper_row, kHighHalves ? 16 : shift_));
    const auto odd = hn::BitCast(d, kHighHalves ? lower_row : hn::ShiftLeftSame(lower_row, 16 - shift_));
    const auto pairs = round_(hn::OddEven(odd, even));
    return hn::BitCast(Bytes(), clamps_ ? hn::Min(hn::Max(pairs, hn::Zero(d)), hn::Set(d, 255)) : pairs);
  }

 private:
  static int spare_bits(Rounding rounding) { return std::max(rounding.shift - 16, 1); }

  WordRounder round_;
  int shift_;
  bool clamps_;
};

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

/// Each block holds one pixel of its own row. A span of inputs is widened once, and added to the kOpen outputs whose
/// windows hold it; that completes the oldest of them. Two open outputs must need no clamp.
template <int kOpen, bool kWide, bool kHighHalves>
struct Slide {
  using Sum = Accumulator<false>;
  static constexpr int kVectors = 2;  // of upper rows and of lower ones

  static void run(const RowFilter& filter, const RowBatch& given) {
    const RowBatch batch = given;
    for (int64_t first = 0; first < batch.count; first += kBlocks) {
      RowSet<const std::uint8_t, kVectors * kBlocks> from;
      RowSet<std::uint8_t, kBlocks> to;
      TENON_UNROLL
      for (int block = 0; block < kBlocks; ++block) {
        const int64_t row = std::min(first + block, batch.count - 1);  // spare blocks repeat the last row
        to[block] = reinterpret_cast<std::uint8_t*>(batch.to.at(row));
        TENON_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          from[kVectors * block + v] = reinterpret_cast<const std::uint8_t*>(
              batch.from.data + batch.sources[kVectors * row + v] * batch.from.pitch);
        }
      }
      // The hardware is slow to find the start of a cropped row.
      for (const std::uint8_t* row : from.items) prefetch_lines<256>(row + kVectors * kBlocks * batch.from.pitch);
      slide(filter, from, to);
    }
  }

  static HWY_NOINLINE void slide(const RowFilter& filter, const RowSet<const std::uint8_t, kVectors * kBlocks>& sources,
                                 const RowSet<std::uint8_t, kBlocks>& targets) {
    auto from = sources;
    auto to = targets;
    const Words d;
    PairRounder<kHighHalves> round(filter.rounding, kOpen > 2);
    const auto* shuffles = filter.table.as<std::int16_t>();
    const auto first_pair = hn::Load(d, shuffles);
    const auto second_pair = hn::Load(d, shuffles + kLanes<std::int16_t>);
    const auto fifth_pixel = hn::Load(d, shuffles + 2 * kLanes<std::int16_t>);
    const auto* pairs = filter.table.as<std::int32_t>() + 3 * kLanes<std::int32_t>;
    const int64_t pixel_bytes = 4 * filter.channels;  // and also the bytes of the four pixels that one load serves
    Sum sums[kOpen][kVectors];
    TENON_UNROLL
    for (int i = 0; i < kOpen * kVectors; ++i) sums[i / kVectors][i % kVectors].clear();
    hn::Vec<Bytes> loaded[kVectors];
    const auto load = [&](int64_t at) TENON_INLINE_LAMBDA {
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v)
        loaded[v] = load_blocks(Bytes(), [&](int block) { return from[kVectors * block + v] + at; });
    };
    hn::Vec<Words> pixels[kVectors];
    const auto widen_pair = [&](hn::Vec<Words> shuffle) TENON_INLINE_LAMBDA {
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) pixels[v] = hn::TableLookupBytesOr0(hn::BitCast(d, loaded[v]), shuffle);
    };
    const auto add_pair = [&]() TENON_INLINE_LAMBDA {
      TENON_UNROLL
      for (int i = 0; i < (kWide ? 2 : 1) * kOpen; ++i) {
        Sum::Weights weights;
        Sum::broadcast(pairs, weights);
        TENON_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          if (i == kOpen) pixels[v] = hn::ShiftLeft<kSlidingLowBits>(pixels[v]);
          sums[i % kOpen][v].template add<false>(pixels[v], weights);
        }
      }
    };
    // Each output is stored a span late, so that the core has other work while its sums come in. The first few
    // stores hold nothing, and land in the padding before the row.
    int64_t at = -kOpen * pixel_bytes;
    const auto store_oldest = [&]() TENON_INLINE_LAMBDA {
      store_blocks(round(sums[0][0].total(), sums[0][1].total()), Bytes(), [&](int block) { return to[block] + at; });
    };
    const Span* span = filter.spans.data();
    const Span* const end = span + filter.spans.size() - 1;
    for (load(span->offset); span != end; ++span) {
      const int pairs_in_span = span->pairs;
      widen_pair(first_pair);
      store_oldest();
      at += pixel_bytes;
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        TENON_UNROLL
        for (int i = 1; i < kOpen; ++i) sums[i - 1][v] = sums[i][v];
        sums[kOpen - 1][v].clear();
      }
      add_pair();
      if (HWY_LIKELY(pairs_in_span == 2)) {
        widen_pair(second_pair);
        load(span[1].offset);
        add_pair();
        continue;
      }
      if (kOpen == 2 && pairs_in_span == Span::kFivePixels) {
        widen_pair(second_pair);
        add_pair();
        widen_pair(fifth_pixel);
        load(span[1].offset);
        add_pair();
        continue;
      }
      for (int64_t source = span->offset, left = pairs_in_span; --left > 0;) {
        widen_pair(second_pair);
        if (--left > 0) load(source += pixel_bytes);
        add_pair();
        if (left == 0) break;
        widen_pair(first_pair);
        add_pair();
      }
      load(span[1].offset);
    }
    store_oldest();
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
  return shuffled_kernel < Shuffle<kWide, kSteps, kTwoStepsALoad>, 2, kWide ? 1 : 2 > (filter);
}

template <int kOpen, bool kWide>
RowFilter::Kernel slide_kernel(const RowFilter& filter) {
  return filter.rounding.shift > 16 ? Slide<kOpen, kWide, true>::run : Slide<kOpen, kWide, kWide>::run;
}

template <bool kWide>
RowFilter::Kernel kernel_for(RowMethod method, const RowFilter& filter) {
  constexpr int kPairs = kWide ? 1 : 2;
  if (method == RowMethod::kUnchanged) return filter_rows<Unchanged, 1>;
  if (method == RowMethod::kPixels) return filter_rows<Pixels<kWide>, kPairs>;
  if (method == RowMethod::kSlide)
    return filter.steps == 2 ? slide_kernel<2, kWide>(filter) : slide_kernel<4, kWide>(filter);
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
