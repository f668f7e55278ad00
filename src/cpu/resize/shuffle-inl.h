// The loops of RowMethod::kShuffle.
#if defined(TENON_CPU_RESIZE_SHUFFLE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_RESIZE_SHUFFLE_INL_H
#undef TENON_CPU_RESIZE_SHUFFLE_INL_H
#else
#define TENON_CPU_RESIZE_SHUFFLE_INL_H
#endif

#include <type_traits>
#include <utility>

#include "cpu/resize/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

/// Where the loads of a vector start: one for each block, or one for all.
template <int kCount>
using Starts = Few<int64_t, kCount>;

template <int kCount>
HWY_INLINE hn::Vec<Bytes> load_windows(const std::uint8_t* row, const Starts<kCount>& starts) {
  if constexpr (kCount == 1 && kBlocks > 1) {
    return hn::LoadDup128(Bytes(), row + starts[0]);
  } else {
    return load_blocks(Bytes(), [&](int block) { return row + starts[block]; });
  }
}

template <int kCount>
HWY_INLINE void move_on(Starts<kCount>& starts, int64_t bytes) {
  TENON_UNROLL
  for (int i = 0; i < kCount; ++i) starts[i] += bytes;
}

template <int kCount>
HWY_INLINE Starts<kCount> starts_at(const std::int32_t* offsets) {
  Starts<kCount> starts;
  TENON_UNROLL
  for (int i = 0; i < kCount; ++i) starts[i] = offsets[i];
  return starts;
}

/// The loop of RowMethod::kShuffle, over `count` vectors from vector `first`. `kernel(table, starts, results)` makes
/// one vector for each row, and moves `table` past its part. With kIsWhole, each block is full of results.
template <int kRows, bool kIsWhole, class Kernel>
HWY_INLINE void shuffle_vectors(const RowFilter& filter, int64_t first, int64_t count, Kernel& kernel,
                                Targets<std::uint8_t> to) {
  const auto* table = filter.table.as<std::uint8_t>() + first * filter.table_pitch;
  const std::int32_t* offsets = filter.offsets.data() + first * kBlocks;
  const std::int32_t* end = offsets + count * kBlocks;
  const int64_t group_bytes = kIsWhole ? kBlockBytes : filter.group_bytes;
  for (; offsets != end; to.first += kBlocks * group_bytes, offsets += kBlocks) {
    hn::Vec<Bytes> results[kRows];
    kernel(table, starts_at<kBlocks>(offsets), results);
    to.each<kRows>(0, [&](int row, std::uint8_t* place) TENON_INLINE_LAMBDA {
      if (kIsWhole) return hn::StoreU(results[row], Bytes(), place);
      store_blocks(results[row], Bytes(), [&](int block) { return place + block * group_bytes; });
    });
  }
}

/// The same for the filter's Repeat, whose one part of the table stays in registers.
template <int kRows, int kStarts, int kTableVectors, class Kernel>
HWY_INLINE void repeat_vectors(const RowFilter& filter, Kernel& kernel, Targets<std::uint8_t> to) {
  const Repeat repeat = filter.repeat;
  const auto* part = filter.table.as<std::uint8_t>() + repeat.first * filter.table_pitch;
  hn::Vec<Bytes> held[kTableVectors];
  TENON_UNROLL
  for (int i = 0; i < kTableVectors; ++i) held[i] = hn::Load(Bytes(), part + i * HWY_MAX_BYTES);
  auto starts = starts_at<kStarts>(filter.offsets.data() + repeat.first * kBlocks);
  for (const std::uint8_t* end = to.first + repeat.count * HWY_MAX_BYTES; to.first != end; to.first += HWY_MAX_BYTES) {
    hn::Vec<Bytes> results[kRows];
    const hn::Vec<Bytes>* table = held;
    kernel(table, starts, results);
    to.each<kRows>(0,
                   [&](int row, std::uint8_t* place) TENON_INLINE_LAMBDA { hn::StoreU(results[row], Bytes(), place); });
    move_on(starts, repeat.step_bytes);
  }
}

/// The next vector of a table in memory, or in registers.
template <class D>
HWY_INLINE hn::Vec<D> take(D d, const std::uint8_t*& table) {
  return hn::BitCast(d, hn::Load(Bytes(), std::exchange(table, table + HWY_MAX_BYTES)));
}
template <class D>
HWY_INLINE hn::Vec<D> take(D d, const hn::Vec<Bytes>*& table) {
  return hn::BitCast(d, *table++);
}

/// A Method from Kernel::with, which calls its last argument with a kernel for these rows. Whole blocks are stored, so
/// those that would pass the end of a row go to a buffer. kRepeatStarts is 0 for a filter without a Repeat.
template <class Kernel, int kSources, bool kIsWhole, int kRepeatStarts = 0>
struct ShuffledRows : RowTypes<std::uint8_t, std::uint8_t, kSources> {
  template <int kRows>
  static HWY_INLINE void run(const RowFilter& filter, const RowSet<const std::uint8_t, kRows * kSources>& from,
                             Targets<std::uint8_t> to) {
    Kernel::template with<kRows>(filter, from, to.first, [&](auto kernel) TENON_INLINE_LAMBDA {
      int64_t done = 0;
      const auto rest = [&]() TENON_INLINE_LAMBDA {
        return Targets<std::uint8_t>{to.first + done * HWY_MAX_BYTES, to.pitch};
      };
      if constexpr (kRepeatStarts > 0) {
        shuffle_vectors<kRows, true>(filter, 0, done = filter.repeat.first, kernel, to);
        repeat_vectors<kRows, kRepeatStarts, Kernel::kTableVectors>(filter, kernel, rest());
        done += filter.repeat.count;
      }
      shuffle_vectors<kRows, kIsWhole>(filter, done, filter.safe_vectors - done, kernel, rest());
      if (filter.unsafe_bytes == 0) return;
      HWY_ALIGN std::uint8_t buffer[kRows][2 * HWY_MAX_BYTES];
      const int64_t count = kIsWhole ? 1 : std::ssize(filter.offsets) / kBlocks - filter.safe_vectors;
      shuffle_vectors<kRows, kIsWhole>(filter, filter.safe_vectors, count, kernel,
                                       {buffer[0], Stride<std::byte>(sizeof(buffer[0]))});
      const int64_t bytes = filter.unsafe_bytes;
      to.each<kRows>(filter.length - bytes, [&](int row, std::uint8_t* place) TENON_INLINE_LAMBDA {
        copy_few(place, buffer[row], static_cast<size_t>(bytes));
      });
    });
  }
};

template <class Kernel, int kSources = 1, int kRows = 4>
RowFilter::Kernel shuffled_kernel(const RowFilter& filter) {
  if (kBlocks > 1 && filter.group_bytes == kBlockBytes)
    return filter_rows<ShuffledRows<Kernel, kSources, (kBlocks > 1)>, kRows>;
  return filter_rows<ShuffledRows<Kernel, kSources, false>, kRows>;
}

/// For a Kernel whose part of the table fits the registers.
template <class Kernel>
RowFilter::Kernel repeating_kernel(const RowFilter& filter) {
  if (filter.repeat.count == 0) return shuffled_kernel<Kernel>(filter);
  return filter.blocks_share_a_load ? filter_rows<ShuffledRows<Kernel, 1, true, 1>>
                                    : filter_rows<ShuffledRows<Kernel, 1, true, kBlocks>>;
}

/// Calls `add(count, first)` for each load, with the number of steps that it serves, and moves `starts` on.
/// Both arguments are compile-time constants.
template <bool kTwoStepsALoad, int kCount, class Add>
HWY_INLINE void for_each_load(int64_t steps, int64_t step_bytes, Starts<kCount>& starts, const Add& add) {
  constexpr int kMost = kTwoStepsALoad ? 2 : 1;
  add(std::integral_constant<int, kMost>(), std::true_type());
  for (int64_t left = steps - kMost; left >= kMost; left -= kMost) {
    move_on(starts, kMost * step_bytes);
    add(std::integral_constant<int, kMost>(), std::false_type());
  }
  if (kTwoStepsALoad && steps % 2 != 0) {
    move_on(starts, kMost * step_bytes);
    add(std::integral_constant<int, 1>(), std::false_type());
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
