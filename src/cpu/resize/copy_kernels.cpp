// Nearest neighbour along a row. It moves bytes, and so serves every dtype.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <utility>

#include "cpu/cache.hpp"
#include "cpu/resize/filters.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/copy_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/resize/shuffle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

struct Shuffle {
  static constexpr int kTableVectors = 1;

  template <int kRows, class Use>
  static HWY_INLINE void with(const RowFilter& /*filter*/, RowSet<const std::uint8_t, kRows> from,
                              const std::uint8_t* to, const Use& use) {
    const std::uint8_t* ahead = opaque(to) + kWriteAhead;
    // Runs of `copies` rows have one source.
    const auto shuffle_rows = [&](auto copies) TENON_INLINE_LAMBDA {
      use([&](auto& table, auto starts, auto& results) TENON_INLINE_LAMBDA {
        const auto shuffle = take(Bytes(), table);
        prefetch_lines<kRows * HWY_MAX_BYTES>(std::exchange(ahead, ahead + kRows * HWY_MAX_BYTES));
        TENON_UNROLL
        for (int row = 0; row < kRows; ++row)
          results[row] = hn::TableLookupBytes(load_windows(from[row / copies * copies], starts), shuffle);
      });
    };
    if constexpr (kRows == 4) {
      if (from[0] == from[3]) return shuffle_rows(std::integral_constant<int, 4>());
      if (from[0] == from[1] && from[2] == from[3]) return shuffle_rows(std::integral_constant<int, 2>());
    }
    shuffle_rows(std::integral_constant<int, 1>());
  }
};

/// For pixels of at least one vector.
template <class D>
struct Pixels : RowTypes<std::uint8_t, std::uint8_t> {
  template <int kRows>
  static HWY_INLINE void run(const RowFilter& filter, RowSet<const From, 1> from, Targets<To> to) {
    constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
    const D d;
    const int64_t pixel = filter.channels;
    To* target = to.first;
    for (const Window& window : filter.taps.windows) {
      const From* source = from[0] + window.first * pixel;
      if (kStep == HWY_MAX_BYTES && to.writing == Writing::kStreaming) {
        for (int64_t i = 0; i < pixel; i += kStep, target += kStep) hn::Stream(hn::LoadU(d, source + i), d, target);
        continue;
      }
      for (int64_t i = 0; i < pixel - kStep; i += kStep) hn::StoreU(hn::LoadU(d, source + i), d, target + i);
      hn::StoreU(hn::LoadU(d, source + pixel - kStep), d, target + pixel - kStep);
      target += pixel;
    }
  }
};

template <class D>
void copy_pixels(const RowFilter& filter, const RowBatch& batch) {
  if constexpr (hn::MaxLanes(D()) > kBlockBytes) {
    if (filter.channels < static_cast<int64_t>(hn::MaxLanes(D()))) return copy_pixels<hn::Half<D>>(filter, batch);
  }
  filter_rows<Pixels<D>, 1>(filter, batch);
}

struct Unchanged : RowTypes<std::byte, std::byte> {
  template <int kRows>
  static HWY_INLINE void run(const RowFilter& filter, RowSet<const From, 1> from, Targets<To> to) {
    std::memcpy(to.first, from[0], static_cast<size_t>(filter.length));
  }
};

}  // namespace

RowFilter::Kernel find_copy_row_kernel(RowMethod method, const RowFilter& filter) {
  if (method == RowMethod::kUnchanged) return filter_rows<Unchanged, 1>;
  return method == RowMethod::kShuffle ? repeating_kernel<Shuffle>(filter) : copy_pixels<Bytes>;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

RowFilter::Kernel copy_row_kernel(RowMethod method, const RowFilter& filter) {
  return TENON_DISPATCH(find_copy_row_kernel)(method, filter);
}

}  // namespace tenon::cpu
#endif
