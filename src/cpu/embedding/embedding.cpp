// Checks indices, and copies the rows that they name.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <atomic>

#include "core/parallel.hpp"
#include "cpu/cache.hpp"
#include "cpu/copy/row_copy.hpp"
#include "cpu/copy/tile.hpp"
#include "cpu/embedding/embedding.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/embedding/embedding.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class Index>
bool all_within(const Index* values, int64_t count, int64_t limit) {
  using Bits = std::make_unsigned_t<Index>;
  const auto last = static_cast<Bits>(std::min<int64_t>(limit - 1, std::numeric_limits<Index>::max()));
  Bits signs = 0;  // of each value, and of its distance from the last
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) signs |= static_cast<Bits>(values[i]) | (last - static_cast<Bits>(values[i]));
  return static_cast<Index>(signs) >= 0;
}

HWY_INLINE void copy_long_row(std::byte* target, const std::byte* source, int64_t bytes) {
  const hn::ScalableTag<std::uint8_t> d;
  auto* to = reinterpret_cast<std::uint8_t*>(target);
  const auto* from = reinterpret_cast<const std::uint8_t*>(source);
  const int64_t last = bytes - HWY_MAX_BYTES;
  for (int64_t i = 0; i < last; i += HWY_MAX_BYTES) hn::StoreU(hn::LoadU(d, from + i), d, to + i);
  hn::StoreU(hn::LoadU(d, from + last), d, to + last);
}

/// Calls copy(to, from) for each row, and fetches `fetched` bytes of a later one.
template <class Index, class Copy>
HWY_NOINLINE void gather_with(const EmbeddingPlan& plan, Range positions, int64_t fetched, const Copy copy) {
  constexpr int64_t kRowsAhead = 12;
  const int64_t size = element_size(plan.table.dtype);
  const int64_t from_pitch = plan.table.row_stride * size;
  const int64_t to_pitch = plan.out.row_stride * size;
  const auto* table = static_cast<const std::byte*>(plan.table.data);
  const Index* index = static_cast<const Index*>(plan.indices.data) + positions.begin;
  const Index* const end = index + (positions.end - positions.begin);
  std::byte* to = static_cast<std::byte*>(plan.out.data) + positions.begin * to_pitch;
  for (; fetched > 0 && end - index > kRowsAhead; ++index, to += to_pitch) {
    prefetch_bytes(table + index[kRowsAhead] * from_pitch, fetched);
    copy(to, table + *index * from_pitch);
  }
#pragma GCC unroll 2
  for (; index < end; ++index, to += to_pitch) copy(to, table + *index * from_pitch);
}

}  // namespace

bool is_within(IndexList values, int64_t limit) {
  return values.wide ? all_within(static_cast<const int64_t*>(values.data), values.count, limit)
                     : all_within(static_cast<const std::int32_t*>(values.data), values.count, limit);
}

void gather_rows(const EmbeddingPlan& plan, Range positions) {
  constexpr int64_t kLongestPrefetch = 512;  // the hardware follows a longer row by itself
  const RowTable& table = plan.table;
  const int64_t size = element_size(table.dtype);
  const int64_t bytes = table.width * size;
  const auto gather = [&](int64_t fetched, auto copy) HWY_ATTR {
    if (plan.indices.wide) return gather_with<int64_t>(plan, positions, fetched, copy);
    gather_with<std::int32_t>(plan, positions, fetched, copy);
  };
  if (table.column_stride != 1) {
    const CopyTile row{{table.width, 1, table.column_stride}, {1, 0, 0}};
    return gather(0, [&, move = row_mover(size)](std::byte* to, const std::byte* from) { move(to, from, row); });
  }
  // Short rows go so fast that the processor looks far enough ahead by itself, unless they come from memory.
  const bool is_near = table.rows * bytes <= (bytes > kLongestShortRow ? 256 << 10 : 4 << 20);
  const int64_t fetched = is_near ? 0 : std::min(bytes, kLongestPrefetch);
  if (bytes <= kLongestShortRow) return visit_row_copy(bytes, [&](auto copy) HWY_ATTR { gather(fetched, copy); });
  gather(fetched,
         [bytes](std::byte* to, const std::byte* from) TENON_INLINE_LAMBDA { copy_long_row(to, from, bytes); });
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

std::optional<IndexFault> find_outside(IndexFault::List list, IndexList values, int64_t limit) {
  const auto check = TENON_DISPATCH(is_within);
  const int64_t size = values.wide ? 8 : 4;
  const Tasks tasks = task_count(values.count, static_cast<double>(values.count * size) / 50);
  std::atomic<bool> all_within = true;
  parallel_for(tasks, [&](int task) {
    const auto [begin, end] = share(values.count, tasks, task);
    if (!check({static_cast<const std::byte*>(values.data) + begin * size, end - begin, values.wide}, limit)) {
      all_within.store(false, std::memory_order_relaxed);
    }
  });
  if (all_within.load(std::memory_order_relaxed)) return std::nullopt;
  for (int64_t i = 0; i < values.count; ++i) {
    if (values[i] < 0 || values[i] >= limit) return IndexFault{list, i};
  }
  return std::nullopt;
}

std::optional<IndexFault> embedding(const EmbeddingPlan& plan) {
  const auto fault = find_outside(IndexFault::kIndices, plan.indices, plan.table.rows);
  if (fault || plan.table.width == 0) return fault;
  const int64_t count = plan.indices.count;
  const auto bytes = static_cast<double>(plan.table.width * element_size(plan.table.dtype));
  const Tasks tasks = task_count(count, static_cast<double>(count) * (0.7 + bytes / 40));
  const auto gather = TENON_DISPATCH(gather_rows);
  parallel_for(tasks, [&](int task) { gather(plan, share(count, tasks, task)); });
  return std::nullopt;
}

}  // namespace tenon::cpu
#endif
