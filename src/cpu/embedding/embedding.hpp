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

}  // namespace tenon::cpu
