// Checks the bags, brings them into the form that pool_rows reads, and deals them to tasks.
#include <algorithm>

#include "core/scratch.hpp"
#include "cpu/copy/copy.hpp"
#include "cpu/embedding/bag_lists.hpp"
#include "cpu/embedding/embedding.hpp"
#include "cpu/embedding/pool_rows.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t kIndexBytes = sizeof(int64_t);

/// Lists the rows other than the padding row, and where each bag starts among them. `weights` closes up in place.
template <class Weight>
void drop_padding(const Bags bags, const int64_t* starts, int64_t* kept_starts, int64_t* rows, Weight* weights) {
  int64_t kept = 0;
  kept_starts[0] = 0;
  for (int64_t bag = 0, i = 0; bag < bags.count; ++bag) {
    for (const int64_t end = starts[bag + 1]; i < end; ++i) {
      const int64_t row = rows[kept] = bags.indices[i];
      if (weights != nullptr) weights[kept] = weights[i];
      kept += row != bags.padding_row ? 1 : 0;
    }
    kept_starts[bag + 1] = kept;
  }
}

/// A task's share of the work, in which each bag counts as one more row.
Range share_of_bags(const PoolJob& job, int tasks, int task) {
  const int64_t bags = job.plan.bags.count;
  if (tasks == 1) return {0, bags};
  const auto first_bag_from = [&](int64_t work) {
    const auto is_before = [&](const int64_t& start) { return start + (&start - job.starts) < work; };
    return std::partition_point(job.starts, job.starts + bags, is_before) - job.starts;
  };
  const Range work = share(job.starts[bags] + bags, tasks, task);
  return {first_bag_from(work.begin), first_bag_from(work.end)};
}

/// With `widened`, each task first converts its share of the int32 indices to there.
void run(const PoolJob& job, BagShape shape, const int64_t* starts, int64_t* widened) {
  const EmbeddingBagPlan& plan = job.plan;
  const int64_t row_bytes = plan.table.width * element_size(plan.table.dtype);
  const auto rows = static_cast<double>(job.starts[plan.bags.count] + plan.bags.count);
  const Moved moved{plan.bags.count * row_bytes + 2 * plan.bags.indices.count * kIndexBytes};
  const Tasks tasks = task_count(plan.bags.count, rows * (1.5 + static_cast<double>(row_bytes) / 50), moved);
  const PoolRows pool = row_pooler();
  parallel_for(tasks, [&](int task) {
    const Range bags = share_of_bags(job, tasks, task);
    if (widened != nullptr) {
      const int64_t first = starts[bags.begin];
      row_converter(DType::kInt64, DType::kInt32)(
          widened + first, static_cast<const std::int32_t*>(plan.bags.indices.data) + first, starts[bags.end] - first);
    }
    pool(job, bags);
    if (plan.offset2bag != nullptr) bag_lists().describe(plan, shape, starts, job.starts, bags);
  });
}

template <class Weight>
void prepare_and_run(const EmbeddingBagPlan& plan, BagShape shape, const int64_t* starts) {
  const Bags& bags = plan.bags;
  const bool has_padding = bags.padding_row != kNoPadding;
  const bool copies_rows = has_padding || !bags.indices.wide;
  const bool copies_weights = bags.sample_weights != nullptr && (has_padding || plan.table.dtype != dtype_of<Weight>());
  const Scratch kept_starts(has_padding ? (bags.count + 1) * kIndexBytes : 0);
  const Scratch rows(copies_rows ? bags.indices.count * kIndexBytes : 0);
  const Scratch weights(copies_weights ? bags.indices.count * int64_t{sizeof(Weight)} : 0);

  if (weights.get() != nullptr) {
    row_converter(dtype_of<Weight>(), plan.table.dtype)(weights.get(), bags.sample_weights, bags.indices.count);
  }
  if (has_padding) {
    drop_padding(bags, starts, kept_starts.get<int64_t>(), rows.get<int64_t>(), weights.get<Weight>());
  }
  run({plan, has_padding ? kept_starts.get<int64_t>() : starts,
       copies_rows ? rows.get<int64_t>() : static_cast<const int64_t*>(bags.indices.data),
       copies_weights ? weights.get() : bags.sample_weights, !has_padding && shape == BagShape::kSingles},
      shape, starts, has_padding ? nullptr : rows.get<int64_t>());
}

}  // namespace

std::optional<IndexFault> embedding_bag(const EmbeddingBagPlan& plan) {
  const Scratch starts((plan.bags.count + 1) * kIndexBytes);
  const BagShape shape = bag_lists().list_starts(plan, starts.get<int64_t>());
  if (shape == BagShape::kBadOffsets) {
    int64_t position = 0;
    while (plan.is_valid_offset(position)) ++position;
    return IndexFault{IndexFault::kOffsets, position};
  }
  if (const auto fault = find_outside(IndexFault::kIndices, plan.bags.indices, plan.table.rows)) return fault;
  (plan.table.dtype == DType::kFloat64 ? prepare_and_run<double> : prepare_and_run<float>)(plan, shape,
                                                                                           starts.get<int64_t>());
  return std::nullopt;
}

}  // namespace tenon::cpu
