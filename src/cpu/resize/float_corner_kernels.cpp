// Resizes along both axes at once, where an output has at most two taps on each.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <type_traits>

#include "cpu/cache.hpp"
#include "cpu/resize/filters.hpp"
#include "cpu/stride.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/float_corner_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/storage-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class T>
using TwoTaps = FewTaps<T, 2>;

/// kRows output rows that read the same two source rows, and so share the work along them.
template <int kRows, class From, class T>
HWY_NOINLINE void blend_pixel_rows(const RowFilter& width, const Rows& from, const TwoTaps<T>* y, Band band) {
  const hn::ScalableTag<T> d;
  const auto* upper = reinterpret_cast<const From*>(from.at(y->inputs[0]));
  const auto* lower = reinterpret_cast<const From*>(from.at(y->inputs[1]));
  const int64_t channels = width.channels;
  const int64_t last = channels - kLanes<T>;
  hn::Vec<decltype(d)> y_weights[kRows][2];
  T* to[kRows];
  TENON_UNROLL
  for (int row = 0; row < kRows; ++row) {
    y_weights[row][0] = hn::Set(d, y[row].weights[0]);
    y_weights[row][1] = hn::Set(d, y[row].weights[1]);
    to[row] = reinterpret_cast<T*>(band.at(row));
  }
  const auto* x = width.table.as<TwoTaps<T>>();
  for (const T* end = add_bytes(to[0], width.length); to[0] < end; ++x) {
    const auto left = hn::Set(d, x->weights[0]);
    const auto right = hn::Set(d, x->weights[1]);
    const int64_t first = x->inputs[0] * channels;
    const int64_t second = x->inputs[1] * channels;
    const auto blend_at = [&](int64_t at) TENON_INLINE_LAMBDA {
      const auto along = [&](const From* row) TENON_INLINE_LAMBDA {
        return hn::MulAdd(load_as(d, row + second + at), right, hn::Mul(load_as(d, row + first + at), left));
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

/// For pixels of a vector or more.
template <class From, class T>
void blend_pixels(const ColumnFilter& height, const RowFilter& width, int64_t first, int64_t count, const Rows& from,
                  const Band& band) {
  const auto* y = height.padded.as<TwoTaps<T>>() + first;
  for (int64_t row = 0; row < count; ++row) {
    if (row + 1 < count && y[row + 1].move == Move::kNone) {
      blend_pixel_rows<2, From>(width, from, y + row, {band.at(row), band.pitch});
      ++row;
    } else {
      blend_pixel_rows<1, From>(width, from, y + row, {band.at(row), band.pitch});
    }
  }
}

/// A few output rows.
template <class T>
struct Stripe {
  const TwoTaps<T>* y;
  const TwoTaps<T>* end;     // which must move
  const std::uint8_t* from;  // the first row that they read
  int64_t from_pitch;
  int64_t to_pitch;
};

/// What one load of a block serves: both taps of a block of outputs, one of their taps, or both taps of half of them.
enum class Loads { kShared, kByTap, kByHalf };

template <Loads kLoads>
constexpr int kStartsInAVector = (kLoads == Loads::kByHalf ? 2 : 1) * kBlocks;

/// Goes down kVectors of columns. Their shuffles and weights, and the last two filtered rows, stay in registers.
template <int kVectors, Loads kLoads, bool kFetches, class T>
HWY_INLINE void blend_down(const T* table, const std::int32_t* offsets, const Stripe<T>& stripe, T* to,
                           const T*& ahead) {
  const hn::ScalableTag<T> d;
  using Vector = hn::Vec<decltype(d)>;
  Vector steps[kVectors][4];
  constexpr int kStarts = kStartsInAVector<kLoads>;
  int64_t starts[kVectors][kStarts];
  TENON_UNROLL
  for (int i = 0; i < 4 * kVectors; ++i) steps[i / 4][i % 4] = hn::Load(d, table + i * kLanes<T>);
  TENON_UNROLL
  for (int i = 0; i < kStarts * kVectors; ++i) starts[i / kStarts][i % kStarts] = offsets[i];
  Vector upper[kVectors];
  Vector lower[kVectors];
  const std::uint8_t* row = stripe.from;
  const int64_t next_stripe = starts[0][0] + (stripe.end[-1].inputs[1] + 1 - stripe.y->inputs[0]) * stripe.from_pitch;
  const auto filter = [&]() TENON_INLINE_LAMBDA {
    if (kFetches) __builtin_prefetch(row + next_stripe, 0, 2);
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const auto load = [&](int which) TENON_INLINE_LAMBDA {
        return load_blocks(Bytes(), [&](int block) {
          if (kLoads == Loads::kByHalf) return row + starts[v][2 * block + which];
          return row + starts[v][block] + (kLoads == Loads::kByTap ? which : 0) * int{sizeof(T)};
        });
      };
      const auto first = hn::TableLookupBytesOr0(load(0), hn::BitCast(Bytes(), steps[v][0]));
      const auto second = hn::TableLookupBytesOr0(load(1), hn::BitCast(Bytes(), steps[v][2]));
      Vector left = hn::BitCast(d, first);
      Vector right = hn::BitCast(d, second);
      if constexpr (kLoads == Loads::kByHalf) {
        const hn::ScalableTag<double> halves;
        left = hn::BitCast(d, hn::OddEven(hn::BitCast(halves, second), hn::BitCast(halves, first)));
        right = hn::BitCast(d, hn::CombineShiftRightBytes<8>(Bytes(), second, first));
        if (kFetches && v > 0) __builtin_prefetch(row + next_stripe + kCacheLine, 0, 2);
      }
      lower[v] = hn::MulAdd(right, steps[v][3], hn::Mul(left, steps[v][1]));
    }
  };
  const auto keep = [&]() TENON_INLINE_LAMBDA {
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) upper[v] = lower[v];
  };
  const TwoTaps<T>* y = stripe.y;
  const TwoTaps<T>* const end = stripe.end;
  const int64_t from_pitch = stripe.from_pitch;
  const int64_t to_pitch = stripe.to_pitch;
  const auto blend = [&]() TENON_INLINE_LAMBDA {
    do {
      if (kFetches) prefetch_lines<kVectors * HWY_MAX_BYTES>(ahead);
      const auto above = hn::Set(d, y->weights[0]);
      const auto below = hn::Set(d, y->weights[1]);
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v)
        hn::StoreU(hn::MulAdd(lower[v], below, hn::Mul(upper[v], above)), d, to + v * kLanes<T>);
      to = add_bytes(to, to_pitch);
      ahead += kFetches ? kVectors * kLanes<T> : 0;
      y = opaque(y + 1);
    } while (y->move == Move::kNone);
  };
  for (filter();;) {
    if (HWY_UNLIKELY(y->inputs[0] == y->inputs[1])) {
      keep();
      blend();
    } else {
      do {
        keep();
        row = opaque(row + from_pitch);
        filter();
        blend();
      } while (HWY_LIKELY(y->move == Move::kSlide && y != end));
    }
    if (y == end) return;
    if (const int64_t jump = y->inputs[0] - y[-1].inputs[1]; HWY_UNLIKELY(jump != 0)) {
      row = opaque(row + jump * from_pitch);
      filter();
    }
  }
}

/// A cache line of columns at a time.
template <Loads kLoads, bool kFetches, class T>
HWY_NOINLINE void blend_across(const RowFilter& width, const Stripe<T>& stripe, T* to) {
  constexpr int kVectors = std::min(64 / HWY_MAX_BYTES, 2);
  const T* table = width.table.as<T>();
  const std::int32_t* offsets = width.offsets.data();
  const T* ahead = add_bytes(to, (stripe.end - stripe.y) * stripe.to_pitch);
  T* const last = add_bytes(to, width.length) - kLanes<T>;
  const auto columns = [&](auto vectors, T* first) TENON_INLINE_LAMBDA {
    blend_down<vectors, kLoads, kFetches>(table, offsets, stripe, opaque(first), ahead);
    table += vectors * 4 * kLanes<T>;
    offsets += vectors * kStartsInAVector<kLoads>;
    to += vectors * kLanes<T>;
  };
  while (to + (kVectors - 1) * kLanes<T> <= last) columns(std::integral_constant<int, kVectors>(), to);
  while (to < last + kLanes<T>) columns(std::integral_constant<int, 1>(), std::min(to, last));
}

template <Loads kLoads, class T>
void blend_shuffled(const ColumnFilter& height, const RowFilter& width, int64_t first, int64_t count, const Rows& from,
                    const Band& band) {
  const auto* y = height.padded.as<TwoTaps<T>>() + first;
  // The hardware follows long rows, if they are few; of short ones, the next stripe is asked for.
  const bool fetches = band.pitch <= 1024 || band.writing != Writing::kPlain;
  const int64_t most = band.pitch > 2048 ? 8 : std::min<int64_t>(rows_in_first_cache(band.pitch) / 2, 32);
  const auto kernel = fetches ? blend_across<kLoads, true, T> : blend_across<kLoads, false, T>;
  const auto run = [&](const TwoTaps<T>* taps, int64_t row, int64_t rows) {
    const auto* source = reinterpret_cast<const std::uint8_t*>(from.at(taps->inputs[0]));
    kernel(width, {taps, taps + rows, source, from.pitch, band.pitch}, reinterpret_cast<T*>(band.at(row)));
  };
  // Last rows whose inputs the next call's share go alone.
  for (; count > 0 && y[count].move == Move::kNone; --count) {
    const TwoTaps<T> alone[2] = {y[count - 1], {.inputs = {}, .weights = {}, .move = Move::kJump}};
    run(alone, count - 1, 1);
  }
  for (int64_t row = 0, end = 0; row < count; row = end) {
    end = count - row < most + most / 2 ? count : row + most;
    while (y[end].move == Move::kNone) ++end;
    run(y + row, row, end - row);
  }
}

}  // namespace

CornerKernel find_corner_kernel(DType from, RowMethod method, const RowFilter& width) {
  return visit_blendable(from, [&]<class From, class T>(From, T) -> CornerKernel {
    if (method == RowMethod::kPixels) return blend_pixels<From, T>;
    if constexpr (HWY_MAX_BYTES <= 32) {
      if (width.splits_blocks) return blend_shuffled<Loads::kByHalf, T>;
    }
    return width.two_steps_a_load ? blend_shuffled<Loads::kShared, T> : blend_shuffled<Loads::kByTap, T>;
  });
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

CornerKernel corner_kernel(DType from, RowMethod method, const RowFilter& width) {
  return TENON_DISPATCH(find_corner_kernel)(from, method, width);
}

}  // namespace tenon::cpu
#endif
