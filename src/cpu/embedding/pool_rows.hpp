#pragma once

#include "core/parallel.hpp"
#include "ops/embedding_plan.hpp"

namespace tenon::cpu {

/// The bags in the one form that the kernels read: checked, 64 bits wide, and without the padding row.
struct PoolJob {
  const EmbeddingBagPlan& plan;
  const int64_t* starts;  // in `rows`; one more than there are bags
  const int64_t* rows;
  const void* weights;  // null, or an Accumulator for each of `rows`
  bool are_singles;     // whether each bag is one row
};

using PoolRows = void (*)(const PoolJob& job, Range bags);

/// The kernel that writes these bags' rows of `out` and of `max_indices`.
PoolRows row_pooler();

}  // namespace tenon::cpu
