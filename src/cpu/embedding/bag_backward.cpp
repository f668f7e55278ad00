// Adds each bag's gradient to its rows. A task owns a range of the table's rows and reads every index, so each sum
// keeps the order of the indices at any thread count, without a sort.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "core/floating.hpp"
#include "core/parallel.hpp"
#include "core/scratch.hpp"
#include "cpu/cache.hpp"
#include "cpu/copy/copy.hpp"
#include "cpu/embedding/embedding.hpp"
#include "cpu/stride.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/embedding/bag_backward.cpp"
#include <hwy/foreach_target.h>

#include "cpu/storage-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// What whole vectors leave over goes in narrower ones.
template <class D, class T>
HWY_INLINE void add_scaled(D d, hn::TFromD<D>* sums, const T* terms, hn::TFromD<D> scale, int64_t width) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  int64_t i = 0;
  for (; i + kStep <= width; i += kStep) {
    hn::StoreU(hn::Add(hn::LoadU(d, sums + i), hn::Mul(hn::Set(d, scale), load_as(d, terms + i))), d, sums + i);
  }
  if constexpr (kStep > 1) {
    using Narrower = hn::CappedTag<hn::TFromD<D>, (kStep > 4 ? 4 : 1)>;
    if (i < width) add_scaled(Narrower(), sums + i, terms + i, scale, width - i);
  }
}

template <class D, class T>
HWY_INLINE void round_row(D d, T* to, const float* sums, int64_t width) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  if constexpr (kStep > 1) {
    if (width < kStep) return round_row(hn::CappedTag<float, (kStep > 4 ? 4 : 1)>(), to, sums, width);
  }
  cover(width, kStep, [&](int64_t at) TENON_INLINE_LAMBDA { store_as(hn::LoadU(d, sums + at), d, to + at); });
}

/// The shorter list that names every row with a gradient.
IndexList naming_list(const EmbeddingBagBackwardPlan& plan) {
  const bool by_winners = plan.bags.pooling == Pooling::kMax && plan.max_indices.count <= plan.bags.indices.count;
  return by_winners ? plan.max_indices : plan.bags.indices;
}

/// Whether so many rows are named that each may as well have a slot.
bool has_slot_for_each_row(const EmbeddingBagBackwardPlan& plan) { return plan.rows <= naming_list(plan).count; }

/// One task's rows. A 16-bit dtype is summed apart, in f32, in one slot for each row that is named.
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
      : plan_(plan),
        rows_(rows),
        tallies_(tallies),
        slots_(slots),
        has_sparse_slots_(kIsHalf<T> && !has_slot_for_each_row(plan)) {}

  void run() const {
    const int64_t row_count = rows_.end - rows_.begin;
    const bool has_all_slots = kIsHalf<T> && !has_sparse_slots_;
    has_all_slots ? std::memset(slots_, 0, static_cast<size_t>(row_count * plan_.width) * sizeof(Sum))
                  : std::memset(out_row(rows_.begin), 0, static_cast<size_t>(row_count * plan_.width) * sizeof(T));
    if (tallies_ != nullptr) tally();
    if (plan_.bags.pooling == Pooling::kMax) {
      add_to_winners();
    } else {
      for_each_batch(plan_.bags.indices,
                     [&](const int64_t* positions, int64_t count) HWY_ATTR { add_to_rows(positions, count); });
    }
    if constexpr (kIsHalf<T>) {
      if (has_all_slots)
        return row_converter(plan_.dtype, DType::kFloat32)(out_row(rows_.begin), slots_, row_count * plan_.width);
      for_each_named_row([&](int64_t row) HWY_ATTR {
        if (std::exchange(tally_of(row).count, 0) != 0)
          round_row(hn::ScalableTag<float>(), out_row(row), sums_of(row), plan_.width);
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
      return slots_ + (has_sparse_slots_ ? tally_of(row).slot : row - rows_.begin) * plan_.width;
    } else {
      return out_row(row);
    }
  }

  /// Hands over the positions of the indices that name this task's rows, picked without an unpredictable branch.
  template <class Visit>
  void for_each_batch(const IndexList list, const Visit& visit) const {
    constexpr int64_t kBatch = 1024;
    const int64_t padding_row = plan_.bags.padding_row;
    const Scatter own = *this;  // a copy that no store can alias
    std::array<int64_t, kBatch> positions;
    for (int64_t i = 0; i < list.count;) {
      int64_t count = 0;
      const int64_t end = std::min(list.count, i + kBatch);
      if (own.rows_.end - own.rows_.begin == plan_.rows && padding_row == kNoPadding) {
        for (; i < end; ++i) positions.data()[count++] = i;
      }
      for (; i < end; ++i) {
        positions.data()[count] = i;
        count += static_cast<int>(own.owns(list[i])) & static_cast<int>(list[i] != padding_row);
      }
      visit(positions.data(), count);
    }
  }

  template <class Visit>
  void for_each_named_row(const Visit& visit) const {
    const IndexList list = naming_list(plan_);
    for_each_batch(list, [&](const int64_t* positions, int64_t count) HWY_ATTR {
      for (int64_t i = 0; i < count; ++i) visit(list[positions[i]]);
    });
  }

  /// In a large table, only the tallies that will be read are worth clearing.
  void clear_tallies() const {
    const IndexList winners = plan_.max_indices;
    if (rows_.end - rows_.begin <= 2 * (plan_.bags.indices.count + winners.count)) {
      std::fill_n(tallies_, rows_.end - rows_.begin, Tally{});
      return;
    }
    tally_of(rows_.begin) = {};  // which stands in for other tasks' rows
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
    if (has_sparse_slots_) std::fill_n(slots_, slots * plan_.width, 0.0F);
  }

  void add_to_rows(const int64_t* positions, int64_t count) const {
    const Bags bags = plan_.bags;
    const int64_t width = plan_.width;
    const int64_t prefetched = std::min<int64_t>(width * int64_t{sizeof(Sum)}, 2048);
    const int64_t ahead = std::clamp<int64_t>(8192 / prefetched, 8, 48);
    for (int64_t i = 0; i < count; ++i) {
      if (i + ahead < count) prefetch_bytes(sums_of(bags.indices[positions[i + ahead]]), prefetched);
      const int64_t row = bags.indices[positions[i]];
      const int64_t bag = plan_.offset2bag[positions[i]];
      Sum scale = 1;
      if (bags.sample_weights != nullptr) scale = static_cast<const T*>(bags.sample_weights)[positions[i]];
      if (plan_.scale_by_frequency) scale /= static_cast<Sum>(tally_of(row).count);
      if (bags.pooling == Pooling::kMean) scale /= static_cast<Sum>(plan_.bag_size[bag]);
      add_scaled(hn::ScalableTag<Sum>(), sums_of(row), gradient_of(bag), scale, width);
    }
  }

  /// A few places are found before any is stored to: see stride.hpp.
  void add_to_winners() const {
    constexpr int kAtOnce = 4;
    const IndexList winners = plan_.max_indices;
    const int64_t width = plan_.width;
    const hn::CappedTag<Sum, 1> one;
    Sum spare = 0;  // for other tasks' rows
    for (int64_t bag = 0; bag < plan_.bags.count; ++bag) {
      if (plan_.bag_size[bag] == 0) continue;
      const T* gradient = gradient_of(bag);
      const auto add = [&](int64_t first, auto count) TENON_INLINE_LAMBDA {
        constexpr int kCount = decltype(count)::value;
        Sum* places[kCount];
        TENON_UNROLL
        for (int i = 0; i < kCount; ++i) {
          const int64_t row = winners[bag * width + first + i];
          const int64_t mask = owns(row) ? -1 : 0;
          Sum* place = opaque(sums_of(rows_.begin + ((row - rows_.begin) & mask)) + first + i);
          places[i] = opaque(mask != 0 ? place : &spare);
        }
        TENON_UNROLL
        for (int i = 0; i < kCount; ++i) *places[i] += hn::GetLane(load_as(one, gradient + first + i));
      };
      int64_t column = 0;
      for (; column + kAtOnce <= width; column += kAtOnce) add(column, std::integral_constant<int, kAtOnce>());
      for (; column < width; ++column) add(column, std::integral_constant<int, 1>());
    }
  }

  const EmbeddingBagBackwardPlan& plan_;
  Range rows_;
  Tally* tallies_;
  Sum* slots_;
  bool has_sparse_slots_;
};

template <class T>
void scatter_in_parallel(const EmbeddingBagBackwardPlan& plan) {
  using Tally = typename Scatter<T>::Tally;
  const auto row_bytes = static_cast<double>(plan.width * int64_t{sizeof(T)});
  const auto touched = static_cast<double>(plan.rows + 2 * plan.bags.indices.count);
  const Tasks tasks = task_count(plan.rows, touched * row_bytes / 40);
  const int64_t rows = ceil_div(plan.rows, tasks);
  const Scratch tallies(
      (kIsHalf<T> && !has_slot_for_each_row(plan)) || plan.scale_by_frequency ? rows * int64_t{sizeof(Tally)} : 0,
      tasks);
  const int64_t slot_count = kIsHalf<T> ? 1 + std::min(rows, naming_list(plan).count) : 0;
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
