// Filters along rows on AVX-512, where one permute picks a vector's taps from anywhere in two loads.
#include "cpu/dispatch.hpp"

#include "cpu/cache.hpp"
#include "cpu/resize/filters.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/permute_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/resize/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

#if HWY_MAX_BYTES == 64
namespace {

/// kSteps is 0 where the count is known only at run time. Integers are only copied.
template <class T, int kSteps, bool kLoadsTwo>
struct Permute : RowTypes<T, T> {
  template <int kRows>
  static HWY_INLINE void run(const RowFilter& filter, const RowSet<const T, kRows> from, Targets<T> to) {
    const hn::ScalableTag<T> d;
    const hn::ScalableTag<std::int32_t> di;
    const int64_t steps = kSteps > 0 ? kSteps : filter.steps;
    const auto next_tap = hn::Set(di, static_cast<std::int32_t>(filter.step_bytes / 4));
    const int64_t group = filter.group_bytes / int64_t{sizeof(T)};
    const std::int32_t* offset = filter.offsets.data();
    const T* table = filter.table.as<T>();
    const T* ahead = to.pitch.skip(to.first, kRows);
    const auto make = [&](auto is_last, int64_t count) TENON_INLINE_LAMBDA {
      hn::Vec<decltype(d)> low[kRows];
      hn::Vec<decltype(d)> high[kRows];
      hn::Vec<decltype(d)> sums[kRows];
      const int64_t start = *offset++;
      TENON_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const T* source = add_bytes(from[row], start);
        low[row] = hn::LoadU(d, source);
        high[row] = kLoadsTwo ? hn::LoadU(d, source + kLanes<T>) : low[row];
      }
      const auto take = [&]() TENON_INLINE_LAMBDA { return hn::Load(d, std::exchange(table, table + kLanes<T>)); };
      auto places = hn::BitCast(di, take());
      if constexpr (std::is_integral_v<T>) {
        TENON_UNROLL
        for (int row = 0; row < kRows; ++row) sums[row] = pick_lanes<kLoadsTwo>(low[row], high[row], places);
      } else {
        const auto add = [&](auto is_first) TENON_INLINE_LAMBDA {
          const auto weights = take();
          const auto is_tap = hn::Ne(weights, hn::Zero(d));
          TENON_UNROLL
          for (int row = 0; row < kRows; ++row) {
            const auto taps = hn::IfThenElseZero(is_tap, pick_lanes<kLoadsTwo>(low[row], high[row], places));
            sums[row] = is_first ? hn::Mul(taps, weights) : hn::MulAdd(taps, weights, sums[row]);
          }
          places = hn::Add(places, next_tap);
        };
        add(std::true_type());
        for (int64_t step = 1; step < steps; ++step) add(std::false_type());
      }
      to.template each<kRows>(0, [&](int row, T* place) TENON_INLINE_LAMBDA {
        is_last ? store_first(sums[row], d, place, count) : hn::StoreU(sums[row], d, place);
      });
      if (to.writing != Writing::kPlain)
        prefetch_lines<kRows * HWY_MAX_BYTES>(std::exchange(ahead, ahead + kRows * group));
      to.first += group;
    };
    int64_t left = filter.length / int64_t{sizeof(T)};
    for (; left >= kLanes<T>; left -= group) make(std::false_type(), group);
    for (; left > 0; left -= group) make(std::true_type(), left);
  }
};

template <class T, int kSteps>
RowFilter::Kernel by_loads(const RowFilter& filter) {
  return filter.permuted_loads == 2 ? filter_rows<Permute<T, kSteps, true>> : filter_rows<Permute<T, kSteps, false>>;
}

}  // namespace

RowFilter::Kernel find_permute_kernel(Arithmetic arithmetic, const RowFilter& filter) {
  if (arithmetic == Arithmetic::kCopy) return by_loads<std::int32_t, 1>(filter);
  if (arithmetic == Arithmetic::kFloat64) return by_loads<double, 0>(filter);
  return filter.steps == 2 ? by_loads<float, 2>(filter) : by_loads<float, 0>(filter);
}
#else
RowFilter::Kernel find_permute_kernel(Arithmetic /*arithmetic*/, const RowFilter& /*filter*/) { return nullptr; }
#endif

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

RowFilter::Kernel permute_kernel(Arithmetic arithmetic, const RowFilter& filter) {
  return TENON_DISPATCH(find_permute_kernel)(arithmetic, filter);
}

}  // namespace tenon::cpu
#endif
