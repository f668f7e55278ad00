// The bags' gradient. Atomic additions would sum in any order, so the indices are sorted by row instead, and one thread
// sums all that one row gets in its columns, in the order of the indices.
#include <utility>

#include "cuda/copy.hpp"
#include "cuda/embedding.hpp"
#include "cuda/memory.hpp"
#include "cuda/ops.hpp"

namespace tenon::cuda {
namespace {

using Plan = EmbeddingBagBackwardPlan;

/// One index. No two are equal.
struct alignas(16) Use {
  TENON_DEVICE bool is_before(const Use& other) const {
    return row != other.row ? row < other.row : position < other.position;
  }

  int64_t row;
  int64_t position;
};

struct CheckAndList {
  TENON_DEVICE void operator()(int64_t item) const {
    check_entry(faults, Fault::kIndices, plan.bags.indices, item, plan.rows);
    check_entry(faults, Fault::kOffset2Bag, plan.offset2bag, item, plan.bags.count);
    if (plan.rows > 0) check_entry(faults, Fault::kMaxIndices, plan.max_indices, item, plan.rows);
    if (item < plan.bags.indices.count) uses[item] = {plan.bags.indices[item], item};
  }

  Plan plan;
  Use* uses;
  FaultSink faults;
};

/// Merges each kWays sorted runs into one: a use's new place is the number of uses before it in all of them.
struct Merge {
  static constexpr int64_t kWays = 4;

  TENON_DEVICE void operator()(int64_t item) const {
    const Use use = from[item];
    const int64_t first = item - item % (run * kWays);
    int64_t place = first;
    for (int64_t start = first; start < std::min(count, first + run * kWays); start += run) {
      const bool is_own = item >= start && item < start + run;
      const auto is_before = [&](int64_t i) { return from[start + i].is_before(use); };
      place += is_own ? item - start : partition_point(std::min(run, count - start), is_before);
    }
    to[place] = use;
  }

  Use* to;
  const Use* from;
  int64_t count;
  int64_t run;
};

template <class T, int kLanes>
struct SumUses {
  using Sum = Accumulator<T>;

  TENON_DEVICE Sum scale_of(int64_t position, int64_t bag, int64_t frequency) const {
    const T* weights = static_cast<const T*>(plan.bags.sample_weights);
    Sum scale = weights != nullptr ? convert<Sum>(weights[position]) : 1;
    if (plan.scale_by_frequency) scale /= static_cast<Sum>(frequency);
    if (plan.bags.pooling == Pooling::kMean) scale /= static_cast<Sum>(plan.bag_size[bag]);
    return scale;
  }

  TENON_DEVICE void operator()(int64_t first) const {
    const int64_t column = peel(first, plan.width / kLanes) * kLanes;
    const int64_t row = uses[first].row;
    if ((first > 0 && uses[first - 1].row == row) || row == plan.bags.padding_row || !is_within(row, plan.rows)) return;
    int64_t end = first + 1;
    while (end < plan.bags.indices.count && uses[end].row == row) ++end;

    const bool is_max = plan.bags.pooling == Pooling::kMax;
    Sum sums[kLanes] = {};
    for (int64_t i = first, previous_bag = -1; i < end; ++i) {
      const int64_t bag = plan.offset2bag[uses[i].position];
      // A row that a bag names twice still wins only once.
      if (!is_within(bag, plan.bags.count) || (is_max && bag == previous_bag)) continue;
      previous_bag = bag;
      const int64_t at = bag * plan.width + column;
      const auto terms = *reinterpret_cast<const Pack<T, kLanes>*>(static_cast<const T*>(plan.grad_output) + at);
      const Sum scale = scale_of(uses[i].position, bag, end - first);
      TENON_UNROLL_LANES
      for (int lane = 0; lane < kLanes; ++lane) {
        if (!is_max || plan.max_indices[at + lane] == row) sums[lane] += scale * convert<Sum>(terms.lanes[lane]);
      }
    }
    Pack<T, kLanes> result;
    TENON_UNROLL_LANES
    for (int lane = 0; lane < kLanes; ++lane) result.lanes[lane] = convert<T>(sums[lane]);
    *reinterpret_cast<Pack<T, kLanes>*>(static_cast<T*>(plan.out) + row * plan.width + column) = result;
  }

  Plan plan;
  const Use* uses;
};

}  // namespace

void embedding_bag_backward(Site site, const Plan& plan) {
  const Queue queue(site);
  const int64_t count = plan.bags.indices.count;
  const Buffer lists(queue, 2 * count * int64_t{sizeof(Use)});
  Use* uses = lists.get<Use>();
  Use* spare = uses + count;
  launch(queue, std::max(count, plan.max_indices.count), CheckAndList{plan, uses, fault_sink(queue)});
  if (plan.rows == 0 || plan.width == 0) return;
  for (int64_t run = 1; run < count; run *= Merge::kWays) {
    launch(queue, count, Merge{spare, uses, count, run});
    std::swap(uses, spare);
  }

  constexpr std::array<std::byte, sizeof(double)> kZero{};
  CopyPlan zeros{static_cast<std::byte*>(plan.out), kZero.data(), plan.dtype, plan.dtype};
  fill(queue, zeros.add({plan.rows * plan.width, 1, 0}).finish());
  const int64_t access =
      Alignment().of(plan.out).of(plan.grad_output).of(plan.width * element_size(plan.dtype)).bytes();
  visit_pack(plan.dtype, access == kWidestAccess, [&]<class T, int kLanes>(Pack<T, kLanes>) {
    launch(queue, count * (plan.width / kLanes), SumUses<T, kLanes>{plan, uses});
  });
}

}  // namespace tenon::cuda
