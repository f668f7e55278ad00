// Lookups and bags. Adjacent threads take adjacent columns, and each walks its bag's rows in order, as the CPU does.
#include "cuda/embedding.hpp"

#include <cmath>

#include "cuda/ops.hpp"

namespace tenon::cuda {
namespace {

/// The widest access, in bytes, that serves both the table's rows and the result's.
int64_t access_bytes(const RowTable& table, const OutRows& out) {
  const int64_t size = element_size(table.dtype);
  if (table.column_stride != 1) return size;
  Alignment alignment;
  alignment.of(table.data).of(table.row_stride * size).of(table.width * size);
  return alignment.of(out.data).of(out.row_stride * size).bytes();
}

template <class Word>
struct Gather {
  TENON_DEVICE void operator()(int64_t item) const {
    const int64_t word = peel(item, words > 0 ? words : 1);
    const int64_t row = plan.indices[item];
    if (word == 0) check_entry(faults, Fault::kIndices, plan.indices, item, plan.table.rows);
    if (words == 0) return;
    Word value{};
    if (is_within(row, plan.table.rows)) {
      const auto* from = static_cast<const std::byte*>(plan.table.data) + row * plan.table.row_stride * size;
      value = reinterpret_cast<const Word*>(from)[word * plan.table.column_stride];
    }
    reinterpret_cast<Word*>(static_cast<std::byte*>(plan.out.data) + item * plan.out.row_stride * size)[word] = value;
  }

  EmbeddingPlan plan;
  int64_t size;  // of an element
  int64_t words;
  FaultSink faults;
};

TENON_DEVICE void store_result(const EmbeddingBagPlan& plan, void* list, int64_t position, int64_t value) {
  if (plan.wide_results) {
    static_cast<int64_t*>(list)[position] = value;
  } else {
    static_cast<std::int32_t*>(list)[position] = static_cast<std::int32_t>(value);
  }
}

/// Checks one index and one offset, and finds the index's bag.
struct DescribeBags {
  TENON_DEVICE void operator()(int64_t item) const {
    const IndexList& indices = plan.bags.indices;
    check_entry(faults, Fault::kIndices, indices, item, plan.table.rows);
    if (item < plan.offsets.count && !plan.is_valid_offset(item)) {
      faults.note({Fault::kOffsets, item, plan.offsets[item], indices.count});
    }
    if (plan.offset2bag == nullptr || item >= indices.count) return;
    const int64_t started = partition_point(plan.bags.count, [&](int64_t bag) { return plan.start(bag) <= item; });
    store_result(plan, plan.offset2bag, item, started - 1);
  }

  EmbeddingBagPlan plan;
  FaultSink faults;
};

template <class T, int kLanes, bool kMax>
struct Pool {
  using Sum = Accumulator<T>;

  TENON_DEVICE void operator()(int64_t bag) const {
    const Bags& bags = plan.bags;
    const RowTable& table = plan.table;
    const int64_t column = peel(bag, packs) * kLanes;
    const bool has_columns = table.width > 0;
    const int64_t end = std::min(plan.start(bag + 1), bags.indices.count);
    Sum pooled[kLanes] = {};
    std::int32_t winners[kLanes] = {};
    int64_t taken = 0;
    for (int64_t i = std::max<int64_t>(plan.start(bag), 0); i < end; ++i) {
      const int64_t row = bags.indices[i];
      if (row == bags.padding_row || !is_within(row, table.rows)) continue;
      ++taken;
      if (!has_columns) continue;
      const T* first = static_cast<const T*>(table.data) + row * table.row_stride + column * table.column_stride;
      const Pack<T, kLanes> values = *reinterpret_cast<const Pack<T, kLanes>*>(first);
      const T* weights = static_cast<const T*>(bags.sample_weights);
      const Sum weight = !kMax && weights != nullptr ? convert<Sum>(weights[i]) : 1;
      TENON_UNROLL_LANES
      for (int lane = 0; lane < kLanes; ++lane) {
        const Sum value = convert<Sum>(values.lanes[lane]);
        if constexpr (!kMax) {
          pooled[lane] = std::fma(weight, value, pooled[lane]);
        } else if (taken == 1 || value > pooled[lane]) {
          pooled[lane] = value;
          winners[lane] = static_cast<std::int32_t>(row);
        }
      }
    }
    if (column == 0 && plan.bag_size != nullptr) store_result(plan, plan.bag_size, bag, taken);
    if (!has_columns) return;

    const bool divides = bags.pooling == Pooling::kMean && taken > 0;
    Pack<T, kLanes> result;
    TENON_UNROLL_LANES
    for (int lane = 0; lane < kLanes; ++lane) {
      result.lanes[lane] = convert<T>(divides ? pooled[lane] / static_cast<Sum>(taken) : pooled[lane]);
      if (kMax && plan.max_indices != nullptr) {
        store_result(plan, plan.max_indices, bag * table.width + column + lane, winners[lane]);
      }
    }
    *reinterpret_cast<Pack<T, kLanes>*>(static_cast<T*>(plan.out.data) + bag * plan.out.row_stride + column) = result;
  }

  EmbeddingBagPlan plan;
  int64_t packs;  // in a row; at least one, to count a bag without columns
};

}  // namespace

void embedding(Site site, const EmbeddingPlan& plan) {
  const Queue queue(site);
  const int64_t size = element_size(plan.table.dtype);
  const int64_t bytes = std::max(size, access_bytes(plan.table, plan.out));
  const int64_t words = plan.table.width * size / bytes;
  visit_word(bytes, [&]<class Word>(Word) {
    launch(queue, plan.indices.count * std::max<int64_t>(words, 1), Gather<Word>{plan, size, words, fault_sink(queue)});
  });
}

void embedding_bag(Site site, const EmbeddingBagPlan& plan) {
  const Queue queue(site);
  launch(queue, std::max(plan.bags.indices.count, plan.offsets.count), DescribeBags{plan, fault_sink(queue)});
  const bool wide = access_bytes(plan.table, plan.out) == kWidestAccess;
  visit_pack(plan.table.dtype, wide, [&]<class T, int kLanes>(Pack<T, kLanes>) {
    const int64_t packs = std::max<int64_t>(plan.table.width / kLanes, 1);
    plan.bags.pooling == Pooling::kMax ? launch(queue, plan.bags.count * packs, Pool<T, kLanes, true>{plan, packs})
                                       : launch(queue, plan.bags.count * packs, Pool<T, kLanes, false>{plan, packs});
  });
}

}  // namespace tenon::cuda
