// The bags' gradient. Atomic additions would sum in any order, so the indices are sorted by row instead, and one thread
// sums all that one row gets in its columns, in the order of the indices.
#include <bit>

#include "cuda/copy.hpp"
#include "cuda/embedding.hpp"
#include "cuda/memory.hpp"
#include "cuda/ops.hpp"

namespace tenon::cuda {
namespace {

using Plan = EmbeddingBagBackwardPlan;

/// The uses of the table, one for each index: its row above its position.
struct Uses {
  TENON_DEVICE int64_t row_of(std::uint64_t key) const { return static_cast<int64_t>(key >> position_bits); }
  TENON_DEVICE int64_t position_of(std::uint64_t key) const {
    return static_cast<int64_t>(key & ((std::uint64_t{1} << position_bits) - 1));
  }

  std::uint64_t* keys;
  int position_bits;
};

struct CheckAndList {
  TENON_DEVICE void operator()(int64_t item) const {
    check_entry(faults, Fault::kIndices, plan.bags.indices, item, plan.rows);
    check_entry(faults, Fault::kOffset2Bag, plan.offset2bag, item, plan.bags.count);
    if (plan.rows > 0) check_entry(faults, Fault::kMaxIndices, plan.max_indices, item, plan.rows);
    if (item >= plan.bags.indices.count) return;
    // What gives no gradient goes to a row after the last.
    const int64_t row = plan.bags.indices[item];
    const bool counts = row != plan.bags.padding_row && is_within(row, plan.rows);
    uses.keys[item] =
        static_cast<std::uint64_t>(counts ? row : plan.rows) << uses.position_bits | static_cast<std::uint64_t>(item);
  }

  Plan plan;
  Uses uses;
  FaultSink faults;
};

template <class T, int kLanes>
struct SumUses {
  using Sum = Accumulator<T>;

  static constexpr int kResidentBlocks = 2;
  static constexpr int kBatch = 4;  // uses in flight

  TENON_DEVICE Sum scale_of(int64_t position, int64_t bag, int64_t frequency) const {
    const T* weights = static_cast<const T*>(plan.bags.sample_weights);
    Sum scale = weights != nullptr ? convert<Sum>(weights[position]) : 1;
    if (plan.scale_by_frequency) scale /= static_cast<Sum>(frequency);
    if (plan.bags.pooling == Pooling::kMean) scale /= static_cast<Sum>(plan.bag_size[bag]);
    return scale;
  }

  TENON_DEVICE void operator()(int64_t first) const {
    const int64_t column = packs.peel(first) * kLanes;
    const int64_t count = plan.bags.indices.count;
    const int64_t row = uses.row_of(uses.keys[first]);
    const auto is_own = [&](int64_t i) { return uses.row_of(uses.keys[i]) == row; };
    if (row == plan.rows || (first > 0 && is_own(first - 1))) return;
    const int64_t frequency =
        plan.scale_by_frequency ? partition_point(count - first, [&](int64_t i) { return is_own(first + i); }) : 1;

    const bool is_max = plan.bags.pooling == Pooling::kMax;
    Sum sums[kLanes] = {};
    int64_t previous_bag = -1;
    for (int64_t next = first; next < count && is_own(next); next += kBatch) {
      std::uint64_t keys[kBatch];
      int64_t bags[kBatch];
      Pack<T, kLanes> terms[kBatch] = {};
      TENON_UNROLL
      for (int i = 0; i < kBatch; ++i) keys[i] = uses.keys[std::min(next + i, count - 1)];
      TENON_UNROLL
      for (int i = 0; i < kBatch; ++i) bags[i] = plan.offset2bag[uses.position_of(keys[i])];
      TENON_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        if (next + i >= count || uses.row_of(keys[i]) != row || !is_within(bags[i], plan.bags.count)) bags[i] = -1;
        if (bags[i] < 0) continue;
        terms[i] = *reinterpret_cast<const Pack<T, kLanes>*>(static_cast<const T*>(plan.grad_output) +
                                                             bags[i] * plan.width + column);
      }
      TENON_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        // A row that a bag names twice still wins only once.
        if (bags[i] < 0 || (is_max && bags[i] == previous_bag)) continue;
        previous_bag = bags[i];
        const Sum scale = scale_of(uses.position_of(keys[i]), bags[i], frequency);
        TENON_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) {
          if (!is_max || plan.max_indices[bags[i] * plan.width + column + lane] == row)
            sums[lane] += scale * convert<Sum>(terms[i].lanes[lane]);
        }
      }
    }
    Pack<T, kLanes> result;
    TENON_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) result.lanes[lane] = convert<T>(sums[lane]);
    *reinterpret_cast<Pack<T, kLanes>*>(static_cast<T*>(plan.out) + row * plan.width + column) = result;
  }

  Plan plan;
  Uses uses;
  Divisor<int64_t> packs;  // in a row
};

void sort(const Queue& queue, runtime::Sorting& sorting) {
  int64_t bytes = 0;
  queue.check(runtime::sort(queue.stream(), sorting, nullptr, bytes));
  const Buffer workspace(queue, bytes);
  queue.check(runtime::sort(queue.stream(), sorting, workspace.get(), bytes));
}

}  // namespace

void embedding_bag_backward(Site site, const Plan& plan) {
  const Queue queue(site);
  const int64_t count = plan.bags.indices.count;
  const auto bits_of = [](int64_t value) {
    return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(value)));
  };
  // A table without columns may have any number of rows, and needs no sorting.
  const int key_bits = bits_of(count) + bits_of(plan.rows);
  if (plan.width > 0 && key_bits > 64) queue.check({"sorting the indices", "there are too many for a table this long"});
  const Buffer lists(queue, 2 * count * int64_t{sizeof(std::uint64_t)});
  runtime::Sorting sorting{lists.get<std::uint64_t>(), lists.get<std::uint64_t>() + count, count, bits_of(count),
                           key_bits};
  launch(queue, std::max(count, plan.max_indices.count),
         CheckAndList{plan, {sorting.keys, sorting.first_bit}, fault_sink(queue)});
  if (plan.rows == 0 || plan.width == 0) return;
  if (count > 1) sort(queue, sorting);

  constexpr std::array<std::byte, sizeof(double)> kZero{};
  CopyPlan zeros{static_cast<std::byte*>(plan.out), kZero.data(), plan.dtype, plan.dtype};
  fill(queue, zeros.add({plan.rows * plan.width, 1, 0}).finish());
  const int64_t access =
      Alignment().of(plan.out).of(plan.grad_output).of(plan.width * element_size(plan.dtype)).bytes();
  visit_pack(plan.dtype, access == kWidestAccess, [&]<class T, int kLanes>(Pack<T, kLanes>) {
    const Divisor<int64_t> packs(plan.width / kLanes);
    launch(queue, count * packs.size(), SumUses<T, kLanes>{plan, {sorting.keys, sorting.first_bit}, packs});
  });
}

}  // namespace tenon::cuda
