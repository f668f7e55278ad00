// Adds each bag's gradient to its rows. A task owns a range of the table's rows and reads every index, so each sum
// keeps the order of the indices at any thread count, without a sort.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "core/parallel.hpp"
#include "core/scratch.hpp"
#include "cpu/cache.hpp"
#include "cpu/copy/copy.hpp"
#include "cpu/embedding/embedding.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/embedding/bag_backward.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <class Sum, class T>
HWY_INLINE void add_scaled(Sum* sums, const T* terms, Sum scale, int64_t width) {
  const hn::ScalableTag<Sum> d;
  int64_t i = 0;
  for (; i + kLanes<Sum> <= width; i += kLanes<Sum>) {
    hn::StoreU(hn::Add(hn::LoadU(d, sums + i), hn::Mul(hn::Set(d, scale), load_as(d, terms + i))), d, sums + i);
  }
  const hn::CappedTag<Sum, 1> one;
  for (; i < width; ++i) sums[i] += scale * hn::GetLane(load_as(one, terms + i));
}

/// One task's rows. A 16-bit dtype is summed apart, in f32, in one slot for each row that the indices name.
template <class T>
class Scatter {
 public:
  using Sum = Accumulator<T>;

  /// Where a row's sums lie and how often it is named, if either is needed.
  struct Tally {
    int64_t slot;  // 0 if it is never named: a spare, for max_indices that do not fit the indices
    int64_t count;
  };

  Scatter(const EmbeddingBagBackwardPlan& plan, Range rows, Tally* tallies, Sum* slots)
      : plan_(plan), rows_(rows), tallies_(tallies), slots_(slots) {}

  void run() const {
    const int64_t row_count = rows_.end - rows_.begin;
    std::memset(out_row(rows_.begin), 0, static_cast<size_t>(row_count * plan_.width) * sizeof(T));
    if (tallies_ != nullptr) tally();
    if (plan_.bags.pooling == Pooling::kMax) {
      add_to_winners();
    } else {
      for_each_batch([&](const int64_t* positions, int64_t count) HWY_ATTR { add_to_rows(positions, count); });
    }
    if constexpr (kIsHalf<T>) {
      const ConvertRow round = row_converter(plan_.dtype, DType::kFloat32);
      for_each_named_row([&](int64_t row) {
        if (std::exchange(tally_of(row).count, 0) != 0) round(out_row(row), sums_of(row), plan_.width);
      });
    }
  }

 private:
  bool owns(int64_t row) const {
    return static_cast<size_t>(row) - static_cast<size_t>(rows_.begin) < static_cast<size_t>(rows_.end - rows_.begin);
  }
  Tally& tally_of(int64_t row) const { return tallies_[row - rows_.begin]; }
  T* out_row(int64_t row) const { return static_cast<T*>(plan_.out) + row * plan_.width; }
  const T* gradient_of(int64_t bag) const { return static_cast<const T*>(plan_.grad_output) + bag * plan_.width; }

  Sum* sums_of(int64_t row) const {
    if constexpr (kIsHalf<T>) {
      return slots_ + tally_of(row).slot * plan_.width;
    } else {
      return out_row(row);
    }
  }

  /// Hands over the positions of the indices that name this task's rows, picked without an unpredictable branch.
  template <class Visit>
  void for_each_batch(const Visit& visit) const {
    constexpr int64_t kBatch = 1024;
    const Bags bags = plan_.bags;
    std::array<int64_t, kBatch> positions;
    for (int64_t i = 0; i < bags.indices.count;) {
      int64_t count = 0;
      for (const int64_t end = std::min(bags.indices.count, i + kBatch); i < end; ++i) {
        positions.data()[count] = i;
        count += static_cast<int>(owns(bags.indices[i])) & static_cast<int>(bags.indices[i] != bags.padding_row);
      }
      visit(positions.data(), count);
    }
  }

  template <class Visit>
  void for_each_named_row(const Visit& visit) const {
    for_each_batch([&](const int64_t* positions, int64_t count) {
      for (int64_t i = 0; i < count; ++i) visit(plan_.bags.indices[positions[i]]);
    });
  }

  /// In a large table, only the tallies that will be read are worth clearing.
  void clear_tallies() const {
    const IndexList winners = plan_.max_indices;
    if (rows_.end - rows_.begin <= 2 * (plan_.bags.indices.count + winners.count)) {
      std::fill_n(tallies_, rows_.end - rows_.begin, Tally{});
      return;
    }
    for_each_named_row([&](int64_t row) { tally_of(row) = {}; });
    for (int64_t i = 0; i < winners.count; ++i) {
      if (owns(winners[i])) tally_of(winners[i]) = {};
    }
  }

  void tally() const {
    clear_tallies();
    int64_t slots = 1;
    for_each_named_row([&](int64_t row) {
      Tally& tally = tally_of(row);
      const int64_t is_new = tally.count++ == 0 ? 1 : 0;
      tally.slot += is_new * slots;
      slots += is_new;
    });
    if constexpr (kIsHalf<T>) std::fill_n(slots_, slots * plan_.width, 0.0F);
  }

  void add_to_rows(const int64_t* positions, int64_t count) const {
    constexpr int64_t kRowsAhead = 8;
    const Bags bags = plan_.bags;
    const int64_t width = plan_.width;
    const int64_t prefetched = std::min<int64_t>(width * int64_t{sizeof(Sum)}, 512);
    for (int64_t i = 0; i < count; ++i) {
      if (i + kRowsAhead < count) prefetch_bytes(sums_of(bags.indices[positions[i + kRowsAhead]]), prefetched);
      const int64_t row = bags.indices[positions[i]];
      const int64_t bag = plan_.offset2bag[positions[i]];
      Sum scale = 1;
      if (bags.sample_weights != nullptr) scale = static_cast<const T*>(bags.sample_weights)[positions[i]];
      if (plan_.scale_by_frequency) scale /= static_cast<Sum>(tally_of(row).count);
      if (bags.pooling == Pooling::kMean) scale /= static_cast<Sum>(plan_.bag_size[bag]);
      add_scaled(sums_of(row), gradient_of(bag), scale, width);
    }
  }

  void add_to_winners() const {
    const IndexList winners = plan_.max_indices;
    const int64_t width = plan_.width;
    const hn::CappedTag<Sum, 1> one;
    for (int64_t bag = 0; bag < plan_.bags.count; ++bag) {
      if (plan_.bag_size[bag] == 0) continue;
      for (int64_t column = 0; column < width; ++column) {
        const int64_t row = winners[bag * width + column];
        if (owns(row)) sums_of(row)[column] += hn::GetLane(load_as(one, gradient_of(bag) + column));
      }
    }
  }

  const EmbeddingBagBackwardPlan& plan_;
  Range rows_;
  Tally* tallies_;
  Sum* slots_;
};

template <class T>
void scatter_in_parallel(const EmbeddingBagBackwardPlan& plan) {
  using Tally = typename Scatter<T>::Tally;
  const auto row_bytes = static_cast<double>(plan.width * int64_t{sizeof(T)});
  const auto touched = static_cast<double>(plan.rows + 2 * plan.bags.indices.count);
  const Tasks tasks = task_count(plan.rows, touched * row_bytes / 40);
  const int64_t rows = ceil_div(plan.rows, tasks);
  const Scratch tallies(kIsHalf<T> || plan.scale_by_frequency ? rows * int64_t{sizeof(Tally)} : 0, tasks);
  const int64_t slot_count = kIsHalf<T> ? 1 + std::min(rows, plan.bags.indices.count) : 0;
  const Scratch slots(slot_count * plan.width * int64_t{sizeof(float)}, tasks);
  parallel_for(tasks, [&](int task) {
    Scatter<T>(plan, share(plan.rows, tasks, task), tallies.get<Tally>(task), slots.get<Accumulator<T>>(task)).run();
  });
}

}  // namespace

void scatter(const EmbeddingBagBackwardPlan& plan) {
  visit_floating(plan.dtype, [&]<class T>(T) { scatter_in_parallel<T>(plan); });
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

std::optional<IndexFault> embedding_bag_backward(const EmbeddingBagBackwardPlan& plan) {
  if (const auto fault = find_outside(IndexFault::kIndices, plan.bags.indices, plan.rows)) return fault;
  if (const auto fault = find_outside(IndexFault::kOffset2Bag, plan.offset2bag, plan.bags.count)) return fault;
  if (plan.rows == 0 || plan.width == 0) return std::nullopt;
  if (const auto fault = find_outside(IndexFault::kMaxIndices, plan.max_indices, plan.rows)) return fault;
  TENON_DISPATCH(scatter)(plan);
  return std::nullopt;
}

}  // namespace tenon::cpu
#endif
