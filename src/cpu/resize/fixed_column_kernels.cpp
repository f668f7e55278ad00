// Blends rows of 16-bit pairs, or of uint8, into uint8.
#define HWY_WANT_AVX3_DL
#include "cpu/dispatch.hpp"

#include "cpu/resize/filters.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/fixed_column_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/resize/fixed-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// kPairs is 0 where the window's length is known only at run time.
template <bool kWide, int kPairs>
void blend_row(Rounding rounding, const Rows& source, Window window, const std::int32_t* pairs, std::uint8_t* to,
               int64_t length) {
  using Sum = Accumulator<kWide>;
  Rows from = source;
  WordRounder round(1);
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
    for (Sum& sum : sums) sum.clear();
    TENON_UNROLL
    for (int k = 0; k < kPairs; ++k) add_row(rows[k], weights[k]);
    const std::int32_t* rest = pairs;
    for (int64_t k = 0; kPairs == 0 && k < window.count; ++k) {
      Sum::broadcast(rest, weights[0]);
      add_row(from.at(window.first + k), weights[0]);
    }
    hn::Vec<Sums> totals[4];
    TENON_UNROLL
    for (int i = 0; i < 4; ++i) totals[i] = hn::ShiftRightSame(sums[i].total(), rounding.shift - 1);
    return narrow_to_bytes(totals, round);
  };
  if (kPairs == 0 && length < HWY_MAX_BYTES) return store_first(blend_at(0), Bytes(), to, length);
  const int64_t last = length - HWY_MAX_BYTES;
  for (int64_t at = 0; at < last; at += HWY_MAX_BYTES) hn::StoreU(blend_at(at), Bytes(), to + at);
  hn::StoreU(blend_at(last), Bytes(), to + last);
}

template <bool kWide>
void blend(const ColumnFilter& filter, int64_t first, int64_t count, const Rows& from, const Band& band,
           int64_t length) {
  static constexpr std::array kByPairs = {blend_row<kWide, 0>,
                                          blend_row<kWide, 1>,
                                          blend_row<kWide, 2>,
                                          blend_row<kWide, 3>,
                                          blend_row<kWide, (kWide ? 0 : 4)>,
                                          blend_row<kWide, (kWide ? 0 : 5)>,
                                          blend_row<kWide, (kWide ? 0 : 6)>};
  const Rounding rounding = filter.rounding;
  for (int64_t row = 0; row < count; ++row) {
    const Window window = filter.taps.windows[static_cast<size_t>(first + row)];
    const auto* pairs = filter.taps.weights.as<std::int32_t>() + window.weights_at;
    auto* to = reinterpret_cast<std::uint8_t*>(band.at(row));
    kByPairs[length < HWY_MAX_BYTES || window.count >= std::ssize(kByPairs) ? 0 : static_cast<size_t>(window.count)](
        rounding, from, window, pairs, to, length);
  }
}

/// A window counts single rows here, which are paired as they are loaded.
template <bool kWide>
void blend_bytes(const ColumnFilter& filter, int64_t first, int64_t count, const Rows& source, const Band& band,
                 int64_t length) {
  using Sum = Accumulator<kWide>;
  const Bytes d;
  const Rows from = source;
  const int shift = filter.rounding.shift;
  const WordRounder round(1);
  for (int64_t row = 0; row < count; ++row) {
    const Window window = filter.taps.windows[static_cast<size_t>(first + row)];
    const auto* top = reinterpret_cast<const std::uint8_t*>(from.at(window.first));
    const auto* first_pair = filter.taps.weights.as<std::int32_t>() + window.weights_at;
    const auto blend_at = [&](int64_t at, const auto& load) TENON_INLINE_LAMBDA {
      Sum sums[4];
      TENON_UNROLL
      for (Sum& sum : sums) sum.clear();
      const std::int32_t* pairs = first_pair;
      const auto add_rows = [&](hn::Vec<Bytes> upper, hn::Vec<Bytes> lower) TENON_INLINE_LAMBDA {
        typename Sum::Weights weights;
        Sum::broadcast(pairs, weights);
        const hn::Vec<Bytes> halves[] = {hn::InterleaveLower(d, upper, lower), hn::InterleaveUpper(d, upper, lower)};
        TENON_UNROLL
        for (int i = 0; i < 2; ++i) {
          sums[2 * i].add(hn::BitCast(Words(), hn::InterleaveLower(d, halves[i], hn::Zero(d))), weights);
          sums[2 * i + 1].add(hn::BitCast(Words(), hn::InterleaveUpper(d, halves[i], hn::Zero(d))), weights);
        }
      };
      const std::uint8_t* pixels = top + at;
      int left = window.count;
      for (; left > 1; left -= 2, pixels += 2 * from.pitch) add_rows(load(pixels), load(pixels + from.pitch));
      if (left > 0) add_rows(load(pixels), hn::Zero(d));
      hn::Vec<Sums> totals[4];
      TENON_UNROLL
      for (int i = 0; i < 4; ++i) totals[i] = hn::ShiftRightSame(sums[i].total(), shift - 1);
      return narrow_blocks_to_bytes(totals, round);
    };
    auto* to = reinterpret_cast<std::uint8_t*>(band.at(row));
    if (length < HWY_MAX_BYTES) {
      const auto load = [&](const std::uint8_t* pixels) TENON_INLINE_LAMBDA { return load_first(d, pixels, length); };
      store_first(blend_at(0, load), d, to, length);
      continue;
    }
    for (int64_t next = 0; next < length; next += HWY_MAX_BYTES) {
      const int64_t at = std::min(next, length - HWY_MAX_BYTES);
      hn::StoreU(blend_at(at, [&](const std::uint8_t* pixels) TENON_INLINE_LAMBDA { return hn::LoadU(d, pixels); }), d,
                 to + at);
    }
  }
}

}  // namespace

ColumnFilter::Kernel find_byte_column_kernel(bool wide) { return wide ? blend_bytes<true> : blend_bytes<false>; }
ColumnFilter::Kernel find_fixed_column_kernel(bool wide) { return wide ? blend<true> : blend<false>; }

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

ColumnFilter::Kernel byte_column_kernel(bool wide) { return TENON_DISPATCH(find_byte_column_kernel)(wide); }
ColumnFilter::Kernel fixed_column_kernel(bool wide) { return TENON_DISPATCH(find_fixed_column_kernel)(wide); }

}  // namespace tenon::cpu
#endif
