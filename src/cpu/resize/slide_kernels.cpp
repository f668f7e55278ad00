// RowMethod::kSlide: shrinks rows of uint8 colours, into rows of 16-bit pairs.
#define HWY_WANT_AVX3_DL
#include "cpu/dispatch.hpp"

#include <algorithm>

#include "cpu/cache.hpp"
#include "cpu/resize/filters.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/slide_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/resize/fixed-inl.h"
#include "cpu/resize/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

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

template <int kOpen, bool kWide>
RowFilter::Kernel kernel_for(const RowFilter& filter) {
  return filter.rounding.shift > 16 ? Slide<kOpen, kWide, true>::run : Slide<kOpen, kWide, kWide>::run;
}

}  // namespace

RowFilter::Kernel find_slide_kernel(bool wide, const RowFilter& filter) {
  if (filter.steps == 2) return wide ? kernel_for<2, true>(filter) : kernel_for<2, false>(filter);
  return wide ? kernel_for<4, true>(filter) : kernel_for<4, false>(filter);
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

RowFilter::Kernel slide_kernel(bool wide, const RowFilter& filter) {
  return TENON_DISPATCH(find_slide_kernel)(wide, filter);
}

}  // namespace tenon::cpu
#endif
