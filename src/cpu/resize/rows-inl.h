// What the row kernels share.
#if defined(TENON_CPU_RESIZE_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_RESIZE_ROWS_INL_H
#undef TENON_CPU_RESIZE_ROWS_INL_H
#else
#define TENON_CPU_RESIZE_ROWS_INL_H
#endif

#include <algorithm>

#include "cpu/resize/filters.hpp"
#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// An array that is passed by value, and indexed by int as the arrays of vectors beside it are.
template <class T, int kCount>
struct Few {
  HWY_INLINE T& operator[](int index) { return items[index]; }
  HWY_INLINE T operator[](int index) const { return items[index]; }

  T items[kCount];
};

template <class T, int kRows>
using RowSet = Few<T*, kRows>;

template <class Method, int kRows>
HWY_INLINE void filter_some(const RowFilter& filter, const RowBatch& batch, int64_t row) {
  constexpr int kSources = kRows * Method::kSourcesEach;
  RowSet<const typename Method::From, kSources> from;
  RowSet<typename Method::To, kRows> to;
  TENON_UNROLL
  for (int i = 0; i < kSources; ++i) {
    const std::byte* source = batch.from.data + batch.sources[row * Method::kSourcesEach + i] * batch.from.pitch;
    from[i] = reinterpret_cast<const typename Method::From*>(source);
  }
  TENON_UNROLL
  for (int i = 0; i < kRows; ++i) to[i] = reinterpret_cast<typename Method::To*>(batch.to.at(batch.first + row + i));
  Method::template run<kRows>(filter, from, to);
}

/// A RowFilter::Kernel from a Method with `run<kRows>`. Several rows at once share each load from the tables.
template <class Method, int kRows = 4>
void filter_rows(const RowFilter& filter, const RowBatch& given) {
  const RowBatch batch = given;  // which the compiler then knows that no store changes
  int64_t row = 0;
  for (; row + kRows <= batch.count; row += kRows) filter_some<Method, kRows>(filter, batch, row);
  for (; kRows > 1 && row < batch.count; ++row) filter_some<Method, 1>(filter, batch, row);
}

template <class FromType, class ToType, int kSources = 1>
struct RowTypes {
  using From = FromType;
  using To = ToType;
  static constexpr int kSourcesEach = kSources;
};

/// Stores each row's vector at `at`, as far as the row's `length` allows.
template <int kRows, class D>
HWY_INLINE void store_rows(const hn::Vec<D> (&v)[kRows], D d, const RowSet<hn::TFromD<D>, kRows>& to, int64_t at,
                           int64_t length) {
  if (HWY_LIKELY(at + static_cast<int64_t>(hn::MaxLanes(D())) <= length)) {
    TENON_UNROLL
    for (int row = 0; row < kRows; ++row) hn::StoreU(v[row], d, to[row] + at);
  } else {
    TENON_UNROLL
    for (int row = 0; row < kRows; ++row) store_first(v[row], d, to[row] + at, length - at);
  }
}

using Starts = Few<int64_t, kBlocks>;

HWY_INLINE hn::Vec<Bytes> load_windows(const std::uint8_t* row, const Starts& starts) {
  return load_blocks(Bytes(), [&](int block) { return row + starts[block]; });
}

/// The loop of RowMethod::kShuffle, over `count` vectors from vector `first`. `compute(starts, results)` makes one
/// vector for each row, from loads at `starts`.
template <int kRows, class Compute>
HWY_INLINE void for_each_vector(const RowFilter& filter, int64_t first, int64_t count, RowSet<std::uint8_t, kRows> to,
                                const Compute& compute) {
  const std::int32_t* offsets = filter.offsets.data() + first * kBlocks;
  const std::int32_t* end = offsets + count * kBlocks;
  const auto loop = [&](auto group_bytes) TENON_INLINE_LAMBDA {
    for (int64_t at = 0; offsets != end; at += kBlocks * group_bytes, offsets += kBlocks) {
      Starts starts;
      TENON_UNROLL
      for (int block = 0; block < kBlocks; ++block) starts[block] = offsets[block];
      hn::Vec<Bytes> results[kRows];
      compute(starts, results);
      TENON_UNROLL
      for (int row = 0; row < kRows; ++row) {
        if constexpr (std::is_integral_v<decltype(group_bytes)>) {
          store_blocks(results[row], Bytes(), [&](int block) { return to[row] + at + block * group_bytes; });
        } else {
          hn::StoreU(results[row], Bytes(), to[row] + at);
        }
      }
    }
  };
  if (kBlocks > 1 && filter.group_bytes == kBlockBytes) {
    loop(std::integral_constant<int64_t, kBlockBytes>());
  } else {
    loop(filter.group_bytes);
  }
}

/// A Method from Kernel::vectors, which stores whole blocks. Those that would pass the end of a row go to a buffer.
template <class Kernel, int kSources = 1>
struct ShuffledRows : RowTypes<std::uint8_t, std::uint8_t, kSources> {
  template <int kRows>
  static HWY_INLINE void run(const RowFilter& filter, const RowSet<const std::uint8_t, kRows * kSources>& from,
                             const RowSet<std::uint8_t, kRows>& to) {
    Kernel::template vectors<kRows>(filter, 0, filter.safe_vectors, from, to);
    if (filter.safe_vectors * kBlocks * filter.group_bytes < filter.length) finish<kRows>(filter, from, to);
  }

  template <int kRows>
  static HWY_INLINE void finish(const RowFilter& filter, const RowSet<const std::uint8_t, kRows * kSources>& from,
                                const RowSet<std::uint8_t, kRows>& to) {
    const int64_t done = filter.safe_vectors * kBlocks * filter.group_bytes;
    HWY_ALIGN std::uint8_t buffer[kRows][2 * HWY_MAX_BYTES];
    RowSet<std::uint8_t, kRows> buffers;
    for (int row = 0; row < kRows; ++row) buffers[row] = buffer[row];
    Kernel::template vectors<kRows>(filter, filter.safe_vectors,
                                    std::ssize(filter.offsets) / kBlocks - filter.safe_vectors, from, buffers);
    const auto rest = static_cast<size_t>(filter.length - done);
    for (int row = 0; row < kRows; ++row) copy_few(to[row] + done, buffer[row], rest);
  }
};

/// Calls `add(count, first)` for each load, with the number of steps that it serves, and moves `starts` on.
/// Both arguments are compile-time constants.
template <bool kTwoStepsALoad, class Add>
HWY_INLINE void for_each_load(int64_t steps, int64_t step_bytes, Starts& starts, const Add& add) {
  constexpr int kMost = kTwoStepsALoad ? 2 : 1;
  const auto move_on = [&]() TENON_INLINE_LAMBDA {
    TENON_UNROLL
    for (int block = 0; block < kBlocks; ++block) starts[block] += kMost * step_bytes;
  };
  add(std::integral_constant<int, kMost>(), std::true_type());
  for (int64_t left = steps - kMost; left >= kMost; left -= kMost) {
    move_on();
    add(std::integral_constant<int, kMost>(), std::false_type());
  }
  if (kTwoStepsALoad && steps % 2 != 0) {
    move_on();
    add(std::integral_constant<int, 1>(), std::false_type());
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
