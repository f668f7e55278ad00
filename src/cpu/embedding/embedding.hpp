#pragma once

#include <optional>

#include "core/convert.hpp"
#include "ops/embedding_plan.hpp"

namespace tenon::cpu {

/// Each gives the first bad index or offset, if there is one, and then has written nothing.
[[nodiscard]] std::optional<IndexFault> embedding(const EmbeddingPlan& plan);
[[nodiscard]] std::optional<IndexFault> embedding_bag(const EmbeddingBagPlan& plan);
[[nodiscard]] std::optional<IndexFault> embedding_bag_backward(const EmbeddingBagBackwardPlan& plan);

/// The first entry of `values` outside [0, limit), as a fault of `list`.
std::optional<IndexFault> find_outside(IndexFault::List list, IndexList values, int64_t limit);

/// Calls `visitor` with a zero of a floating-point dtype's element type.
template <class Visitor>
decltype(auto) visit_floating(DType dtype, const Visitor& visitor) {
  if (dtype == DType::kFloat32) return visitor(float{});
  if (dtype == DType::kFloat64) return visitor(double{});
  return dtype == DType::kFloat16 ? visitor(Float16{}) : visitor(BFloat16{});
}

}  // namespace tenon::cpu
