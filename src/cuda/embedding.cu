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

constexpr int kGatheredWords = 4;  // by a thread

template <class Word>
struct Gather {
  TENON_DEVICE void operator()(const Block& block) const {
    block.each_thread([&](int thread) {
      int64_t positions[kGatheredWords];
      int64_t words[kGatheredWords];
      int64_t rows[kGatheredWords];
      TENON_UNROLL
      for (int i = 0; i < kGatheredWords; ++i) {
        positions[i] = (int64_t{block.index} * kGatheredWords + i) * kBlockThreads + thread;
        words[i] = row_words.peel(positions[i]);
        rows[i] = plan.indices[std::min(positions[i], plan.indices.count - 1)];
      }
      Word held[kGatheredWords] = {};
      TENON_UNROLL
      for (int i = 0; i < kGatheredWords; ++i) {
        if (plan.table.width == 0 || !is_within(rows[i], plan.table.rows)) continue;
        const auto* from = static_cast<const std::byte*>(plan.table.data) + rows[i] * plan.table.row_stride * size;
        held[i] = reinterpret_cast<const Word*>(from)[words[i] * plan.table.column_stride];
      }
      TENON_UNROLL
      for (int i = 0; i < kGatheredWords; ++i) {
        if (positions[i] >= plan.indices.count) return;
        if (!is_within(rows[i], plan.table.rows))
          faults.note({Fault::kIndices, positions[i], rows[i], plan.table.rows});
        if (plan.table.width == 0) continue;
        auto* to = static_cast<std::byte*>(plan.out.data) + positions[i] * plan.out.row_stride * size;
        reinterpret_cast<Word*>(to)[words[i]] = held[i];
      }
    });
  }

  EmbeddingPlan plan;
  int64_t size;                // of an element
  Divisor<int64_t> row_words;  // at least one, to check the indices of a table without columns
  FaultSink faults;
};

TENON_DEVICE void store_result(const EmbeddingBagPlan& plan, void* list, int64_t position, int64_t value) {
  if (plan.wide_results) {
    static_cast<int64_t*>(list)[position] = value;
  } else {
    static_cast<std::int32_t*>(list)[position] = static_cast<std::int32_t>(value);
  }
}

template <class T, int kLanes, bool kMax>
struct Pool {
  using Sum = Accumulator<T>;
  static constexpr int kResidentBlocks = 2;
  static constexpr int kRows = 8;  // in flight

  TENON_DEVICE void check_offset(int64_t position) const {
    if (position < plan.offsets.count && !plan.is_valid_offset(position))
      faults.note({Fault::kOffsets, position, plan.offsets[position], plan.bags.indices.count});
  }

  /// Checks a bag's offset and indices, and notes that these belong to it. The bag's threads share the work.
  TENON_DEVICE void describe(int64_t bag, int64_t pack, int64_t begin, int64_t end) const {
    if (pack == 0) check_offset(bag);
    for (int64_t i = begin + pack; i < end; i += packs.size()) {
      check_entry(faults, Fault::kIndices, plan.bags.indices, i, plan.table.rows);
      if (plan.offset2bag != nullptr) store_result(plan, plan.offset2bag, i, bag);
    }
  }

  TENON_DEVICE void operator()(int64_t bag) const {
    const Bags& bags = plan.bags;
    const RowTable& table = plan.table;
    const int64_t pack = packs.peel(bag);
    if (bag == bags.count) return check_offset(bag);
    const int64_t column = pack * kLanes;
    const bool has_columns = table.width > 0;
    const auto start_of = [&](int64_t which) {
      return std::clamp<int64_t>(plan.start(which), 0, int64_t{bags.indices.count});
    };
    const int64_t begin = start_of(bag);
    const int64_t end = start_of(bag + 1);
    const auto* first = held_address(
        reinterpret_cast<const std::byte*>(static_cast<const T*>(table.data) + column * table.column_stride));
    const T* sample_weights = kMax ? nullptr : static_cast<const T*>(bags.sample_weights);
    Sum pooled[kLanes] = {};
    std::int32_t winners[kLanes] = {};
    int64_t taken = 0;
    for (int64_t next = begin; next < end; next += kRows) {
      int64_t rows[kRows];
      const auto count = static_cast<int>(std::min<int64_t>(end - next, kRows));
      load_entries(bags.indices, next, count, rows);
      bool counts[kRows];
      Pack<T, kLanes> values[kRows] = {};
      Sum weights[kRows];
      TENON_UNROLL
      for (int i = 0; i < kRows; ++i) {
        counts[i] = rows[i] != bags.padding_row && is_within(rows[i], table.rows);
        if (counts[i] && has_columns)
          values[i] = *reinterpret_cast<const Pack<T, kLanes>*>(first + rows[i] * row_bytes);
        weights[i] = 1;
      }
      if (sample_weights != nullptr) {
        const T* own = held_address(sample_weights + next);
        TENON_UNROLL
        for (int i = 0; i < kRows; ++i) weights[i] = convert<Sum>(i < count ? own[i] : T{});
      }
      TENON_UNROLL
      for (int i = 0; i < kRows; ++i) {
        if (!counts[i]) continue;
        ++taken;
        TENON_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) {
          const Sum value = convert<Sum>(values[i].lanes[lane]);
          if constexpr (!kMax) {
            pooled[lane] = std::fma(weights[i], value, pooled[lane]);
          } else if (taken == 1 || value > pooled[lane]) {
            pooled[lane] = value;
            winners[lane] = static_cast<std::int32_t>(rows[i]);
          }
        }
      }
    }
    describe(bag, pack, begin, end);
    if (column == 0 && plan.bag_size != nullptr) store_result(plan, plan.bag_size, bag, taken);
    if (!has_columns) return;

    const bool divides = bags.pooling == Pooling::kMean && taken > 0;
    Pack<T, kLanes> result;
    TENON_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      result.lanes[lane] = convert<T>(divides ? pooled[lane] / static_cast<Sum>(taken) : pooled[lane]);
      if (kMax && plan.max_indices != nullptr) {
        store_result(plan, plan.max_indices, bag * table.width + column + lane, winners[lane]);
      }
    }
    *reinterpret_cast<Pack<T, kLanes>*>(static_cast<T*>(plan.out.data) + bag * plan.out.row_stride + column) = result;
  }

  EmbeddingBagPlan plan;
  Divisor<int64_t> packs;  // in a row; at least one, to count a bag without columns
  int64_t row_bytes;
  FaultSink faults;
};

}  // namespace

void embedding(Site site, const EmbeddingPlan& plan) {
  const Queue queue(site);
  const int64_t size = element_size(plan.table.dtype);
  const int64_t bytes = std::max(size, access_bytes(plan.table, plan.out));
  const Divisor<int64_t> words(std::max<int64_t>(plan.table.width * size / bytes, 1));
  visit_word(bytes, [&]<class Word>(Word) {
    launch_blocks(queue, {ceil_div(plan.indices.count * words.size(), kGatheredWords * kBlockThreads)},
                  Gather<Word>{plan, size, words, fault_sink(queue)});
  });
}

void embedding_bag(Site site, const EmbeddingBagPlan& plan) {
  const Queue queue(site);
  const FaultSink faults = fault_sink(queue);
  const int64_t row_bytes = plan.table.row_stride * element_size(plan.table.dtype);
  const bool wide = access_bytes(plan.table, plan.out) == kWidestAccess;
  visit_pack(plan.table.dtype, wide, [&]<class T, int kLanes>(Pack<T, kLanes>) {
    const Divisor<int64_t> packs(std::max<int64_t>(plan.table.width / kLanes, 1));
    const int64_t threads = plan.bags.count * packs.size() + 1;  // the last checks the offset after the bags
    plan.bags.pooling == Pooling::kMax ? launch(queue, threads, Pool<T, kLanes, true>{plan, packs, row_bytes, faults})
                                       : launch(queue, threads, Pool<T, kLanes, false>{plan, packs, row_bytes, faults});
  });
}

}  // namespace tenon::cuda
