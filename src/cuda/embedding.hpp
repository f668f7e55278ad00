// What the embedding kernels share.
#pragma once

#include "cuda/elements.hpp"
#include "cuda/fault.hpp"
#include "ops/embedding_plan.hpp"

namespace tenon::cuda {

TENON_DEVICE bool is_within(int64_t value, int64_t limit) { return value >= 0 && value < limit; }

/// Notes a fault if the list has this position, and its entry there is outside [0, limit).
TENON_DEVICE void check_entry(const FaultSink& faults, Fault::Kind kind, const IndexList& list, int64_t position,
                              int64_t limit) {
  if (position < list.count && !is_within(list[position], limit)) faults.note({kind, position, list[position], limit});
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
