// Bilinear doubling of planes, the commonest resize inside a network, and its gradient. Its taps are always a quarter
// and three quarters of adjacent pixels, so that no table need be loaded.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <array>

#include "cpu/cache.hpp"
#include "cpu/resize/filters.hpp"
#include "cpu/stride.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resize/doubling_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// Some output rows of one image. Between two source rows lie two of them, a pair.
template <class T>
struct Stripe {
  const T* from;  // the source row nearest to the first output
  T* to;
  const T* before;  // the source row before `from`, if the first output is the second of its pair; else null
  int64_t pairs;
  const T* after;  // the further source row of a last output that is the first of its pair; else null
  int64_t from_pitch;
  int64_t to_pitch;
};

/// Goes down one vector of source columns. A filtered row is kept at a quarter of its value, which saves half of the
/// products that blend it. Short of underflow, each sum is still rounded as in the general kernels.
template <bool kIsFirst, bool kIsLast, class T>
HWY_INLINE void double_down(const Stripe<T>& stripe, int64_t column, const T*& ahead) {
  const hn::ScalableTag<T> d;
  using Vector = hn::Vec<decltype(d)>;
  const auto three = hn::Set(d, 3);
  const auto filter = [&](const T* row, Vector(&doubled)[2]) TENON_INLINE_LAMBDA {
    const auto near = hn::Set(d, T{3} / 16);
    const auto far = hn::Set(d, T{1} / 16);
    const auto middle = hn::LoadU(d, row);
    const auto left = kIsFirst ? lanes_before(hn::Set(d, *row), middle) : hn::LoadU(d, row - 1);
    const auto right = kIsLast ? lanes_after(middle, hn::Set(d, row[kLanes<T> - 1])) : hn::LoadU(d, row + 1);
    zip(hn::MulAdd(middle, near, hn::Mul(left, far)), hn::MulAdd(right, far, hn::Mul(middle, near)), doubled);
  };
  Vector upper[2];
  Vector lower[2];
  const auto store_near_upper = [&](T* to) TENON_INLINE_LAMBDA {
    TENON_UNROLL
    for (int v = 0; v < 2; ++v) hn::StoreU(hn::Add(hn::Mul(upper[v], three), lower[v]), d, to + v * kLanes<T>);
  };
  const auto store_near_lower = [&](T* to) TENON_INLINE_LAMBDA {
    TENON_UNROLL
    for (int v = 0; v < 2; ++v) hn::StoreU(hn::MulAdd(lower[v], three, upper[v]), d, to + v * kLanes<T>);
  };
  const auto move_down = [&](const T* row) TENON_INLINE_LAMBDA {
    upper[0] = lower[0];
    upper[1] = lower[1];
    filter(row, lower);
  };
  const T* from = opaque(stripe.from + column);
  T* to = opaque(stripe.to + 2 * column);
  filter(from, lower);
  if (stripe.before != nullptr) {
    filter(stripe.before + column, upper);
    store_near_lower(to);
    to = add_bytes(to, stripe.to_pitch);
  }
  for (int64_t left = stripe.pairs; left > 0; --left, ahead += 4 * kLanes<T>) {
    prefetch_lines<4 * HWY_MAX_BYTES>(ahead);
    move_down(from = opaque(add_bytes(from, stripe.from_pitch)));
    store_near_upper(to);
    store_near_lower(add_bytes(to, stripe.to_pitch));
    to = opaque(add_bytes(to, 2 * stripe.to_pitch));
  }
  if (stripe.after != nullptr) {
    move_down(stripe.after + column);
    store_near_upper(to);
  }
}

template <class T>
HWY_NOINLINE void double_across(const Stripe<T>& given, int64_t columns, const T* ahead) {
  const Stripe<T> stripe = given;  // a copy, which no store can alias
  const int64_t last = columns - kLanes<T>;
  if (last == 0) return double_down<true, true>(stripe, 0, ahead);
  double_down<true, false>(stripe, 0, ahead);
  for (int64_t column = kLanes<T>; column < last; column += kLanes<T>) double_down<false, false>(stripe, column, ahead);
  double_down<false, true>(stripe, last, ahead);
}

template <class T>
void double_planes(const ColumnFilter& height, const RowFilter& width, int64_t first, int64_t count, const Rows& from,
                   const Band& band) {
  constexpr int64_t kStripeBytes = 8 << 10;
  const auto* y = height.padded.as<FewTaps<T, 2>>();
  const auto source = [&](int64_t row) { return reinterpret_cast<const T*>(from.at(row)); };
  const int64_t most = std::clamp<int64_t>(kStripeBytes / width.length, 4, 32) & ~1;
  const int64_t stop = first + count;
  int64_t image_end = first == 0 ? 0 : round_up(first, height.image_rows);
  for (int64_t row = first, end = 0; row < stop; row = end) {
    if (row == image_end) image_end += height.image_rows;
    end = std::min(stop, image_end);
    if (end - row > most + most / 2) end = (row + most) | 1;  // between two pairs
    const bool starts_alone = row % 2 == 0;
    const Stripe<T> stripe{.from = source(row / 2),
                           .to = reinterpret_cast<T*>(band.at(row - first)),
                           .before = starts_alone ? source(y[row].inputs[0]) : nullptr,
                           .pairs = (end - (row | 1)) / 2,
                           .after = end % 2 == 0 ? source(y[end - 1].inputs[1]) : nullptr,
                           .from_pitch = from.pitch,
                           .to_pitch = band.pitch};
    double_across(stripe, width.length / int64_t{2 * sizeof(T)}, add_bytes(stripe.to, (end - row) * band.pitch));
  }
}

/// One row of the gradient: four rows are blended, and then each output takes the two columns that were made from it,
/// and their neighbours. A row or column at the edge is its own neighbour.
template <class T>
HWY_INLINE void gather_row(const std::array<const T*, 4>& rows, const T* ahead, T* to, int64_t length) {
  const hn::ScalableTag<T> d;
  using Vector = hn::Vec<decltype(d)>;
  struct Columns {
    Vector even;
    Vector odd;
  };
  // A quarter of the blend. It scales before it adds, so that only a result can overflow.
  const auto blend = [&](int64_t at) TENON_INLINE_LAMBDA {
    const auto near = hn::Set(d, T{3} / 16);
    const auto far = hn::Set(d, T{1} / 16);
    const auto upper = hn::MulAdd(hn::LoadU(d, rows[1] + at), near, hn::Mul(hn::LoadU(d, rows[0] + at), far));
    return hn::MulAdd(hn::LoadU(d, rows[3] + at), far, hn::MulAdd(hn::LoadU(d, rows[2] + at), near, upper));
  };
  const auto columns_of = [&](int64_t at) TENON_INLINE_LAMBDA {
    prefetch_lines<4 * HWY_MAX_BYTES>(ahead + 4 * at);
    Columns columns{hn::Zero(d), hn::Zero(d)};
    unzip(blend(2 * at), blend(2 * at + kLanes<T>), columns.even, columns.odd);
    return columns;
  };
  const auto store = [&](int64_t at, Vector left, Columns own, Vector right) TENON_INLINE_LAMBDA {
    hn::StoreU(hn::MulAdd(hn::Add(own.even, own.odd), hn::Set(d, 3), hn::Add(left, right)), d, to + at);
  };

  const int64_t last = length - kLanes<T>;
  Columns own = columns_of(0);
  Vector left = lanes_before(hn::Set(d, hn::GetLane(own.even)), own.odd);
  int64_t at = 0;
  for (; at <= last - kLanes<T>; at = opaque(at + kLanes<T>)) {
    const Columns next = columns_of(at + kLanes<T>);
    store(at, left, own, lanes_after(own.even, next.even));
    left = lanes_before(own.odd, next.odd);
    own = next;
  }
  if (at < last) {
    store(at, left, own, columns_of(at + 1).even);
    left = columns_of(last - 1).odd;
    own = columns_of(last);
  }
  store(last, left, own, lanes_after(own.even, hn::Reverse(d, own.odd)));
}

template <class T>
void gather_planes(const ColumnFilter& height, const RowFilter& width, int64_t first, int64_t count, const Rows& source,
                   const Band& band) {
  const auto* from = reinterpret_cast<const T*>(source.data);
  const int64_t from_pitch = source.pitch;
  const auto row = [&](int64_t index) { return opaque(add_bytes(from, index * from_pitch)); };
  const int64_t length = width.length / int64_t{sizeof(T)};
  const int64_t pitch = band.pitch;
  auto* to = reinterpret_cast<T*>(band.data);
  const Window* window = height.taps.windows.data() + first;
  for (int64_t i = 2 * first, end = i + 2 * count; i < end; i += 2, ++window, to = add_bytes(to, pitch)) {
    gather_row<T>({row(window->first), row(i), row(i + 1), row(window->first + window->count - 1)},
                  add_bytes(row(i + 1), kReadAhead), to, length);
  }
}

}  // namespace

CornerKernel find_doubling_kernel(DType dtype, bool backward) {
  if (dtype == DType::kFloat64) return backward ? gather_planes<double> : double_planes<double>;
  return backward ? gather_planes<float> : double_planes<float>;
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

CornerKernel doubling_kernel(DType dtype, bool backward) {
  return TENON_DISPATCH(find_doubling_kernel)(dtype, backward);
}

}  // namespace tenon::cpu
#endif
