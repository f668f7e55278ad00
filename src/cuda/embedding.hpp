// What the embedding kernels share.
#pragma once

#include "cuda/divisor.hpp"
#include "cuda/elements.hpp"
#include "cuda/fault.hpp"
#include "ops/embedding_plan.hpp"

namespace tenon::cuda {

TENON_DEVICE bool is_within(int64_t value, int64_t limit) {
  return static_cast<std::uint64_t>(value) < static_cast<std::uint64_t>(limit);
}

/// Notes a fault if the list has this position, and its entry there is outside [0, limit).
TENON_DEVICE void check_entry(const FaultSink& faults, Fault::Kind kind, const IndexList& list, int64_t position,
                              int64_t limit) {
  if (position < list.count && !is_within(list[position], limit)) faults.note({kind, position, list[position], limit});
}

/// `count` entries from `first` on, and -1 after them.
template <int kCount>
TENON_DEVICE void load_entries(const IndexList& list, int64_t first, int count, int64_t (&entries)[kCount]) {
  const auto load_from = [&]<class Entry>(const Entry* data) {
    const Entry* next = held_address(data + first);
    TENON_UNROLL
    for (int i = 0; i < kCount; ++i) entries[i] = i < count ? next[i] : Entry{-1};
  };
  list.wide ? load_from(static_cast<const int64_t*>(list.data))
            : load_from(static_cast<const std::int32_t*>(list.data));
}

/// Calls `visitor` with a zero Pack of a floating-point dtype: as wide as an access if `wide`, else of one element.
template <class Visitor>
void visit_pack(DType dtype, bool wide, const Visitor& visitor) {
  const auto of = [&]<class T>(T) { wide ? visitor(Pack<T, kWidestAccess / sizeof(T)>{}) : visitor(Pack<T, 1>{}); };
  if (dtype == DType::kFloat32) return of(float{});
  if (dtype == DType::kFloat64) return of(double{});
  return dtype == DType::kFloat16 ? of(Float16{}) : of(BFloat16{});
}

}  // namespace tenon::cuda
