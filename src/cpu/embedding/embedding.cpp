// Checks indices, and copies the rows that they name.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/parallel.hpp"
#include "cpu/cache.hpp"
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

HWY_INLINE void copy_row(std::uint8_t* to, const std::uint8_t* from, int64_t bytes) {
  if (bytes < HWY_MAX_BYTES) return copy_few(to, from, static_cast<size_t>(bytes));
  const hn::ScalableTag<std::uint8_t> d;
  const int64_t last = bytes - HWY_MAX_BYTES;
  for (int64_t i = 0; i < last; i += HWY_MAX_BYTES) hn::StoreU(hn::LoadU(d, from + i), d, to + i);
  hn::StoreU(hn::LoadU(d, from + last), d, to + last);
}

}  // namespace

bool is_within(IndexList values, int64_t limit) {
  return values.wide ? all_within(static_cast<const int64_t*>(values.data), values.count, limit)
                     : all_within(static_cast<const std::int32_t*>(values.data), values.count, limit);
}

void gather_rows(const EmbeddingPlan plan, Range positions) {
  constexpr int64_t kRowsAhead = 8;
  constexpr int64_t kLongestPrefetch = 512;  // the hardware follows a longer row by itself
  const int64_t size = element_size(plan.table.dtype);
  const int64_t bytes = plan.table.width * size;
  const MoveTile move = plan.table.column_stride == 1 ? nullptr : row_mover(size);
  const auto row = [&](int64_t i) {
    return static_cast<const std::uint8_t*>(plan.table.data) + plan.indices[i] * (plan.table.row_stride * size);
  };
  for (int64_t i = positions.begin; i < positions.end; ++i) {
    auto* to = static_cast<std::uint8_t*>(plan.out.data) + i * plan.out.row_stride * size;
    if (move != nullptr) {
      move(to, row(i), {{plan.table.width, 1, plan.table.column_stride}, {1, 0, 0}});
      continue;
    }
    if (i + kRowsAhead < positions.end) prefetch_bytes(row(i + kRowsAhead), std::min(bytes, kLongestPrefetch));
    copy_row(to, row(i), bytes);
  }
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
  const Tasks tasks = task_count(count, static_cast<double>(count) * (2 + bytes / 30));
  const auto gather = TENON_DISPATCH(gather_rows);
  parallel_for(tasks, [&](int task) { gather(plan, share(count, tasks, task)); });
  return std::nullopt;
}

}  // namespace tenon::cpu
#endif
