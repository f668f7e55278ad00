// Sums bags of rows, or takes their maximum. A panel of columns stays in registers for a whole bag.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "cpu/embedding.hpp"
#include "cpu/pool_rows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pool_rows.cpp"
#include <hwy/foreach_target.h>

#include "cpu/compare-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

enum class Fold { kSum, kWeightedSum, kMax, kMaxAndWinner };

/// Whole vectors from `column`. The last one ends at `end`, and so may overlap the one before: both give the same.
struct Panel {
  int64_t column;
  int64_t end;
  int64_t rows_ahead;  // how far to prefetch
};

template <class D>
HWY_INLINE void store_winners(hn::Vec<D> winners, D d, const EmbeddingBagPlan& plan, int64_t at) {
  HWY_ALIGN hn::TFromD<D> lanes[hn::MaxLanes(D())];
  hn::Store(winners, d, lanes);
  if (plan.wide_results) {
    for (size_t i = 0; i < hn::MaxLanes(D()); ++i) (static_cast<int64_t*>(plan.max_indices) + at)[i] = lanes[i];
  } else {
    auto* to = static_cast<std::int32_t*>(plan.max_indices) + at;
    for (size_t i = 0; i < hn::MaxLanes(D()); ++i) to[i] = static_cast<std::int32_t>(lanes[i]);
  }
}

template <class T, class D, Fold kFold, int kVectors>
HWY_NOINLINE void pool_panel(const PoolJob& job, Range bags, Panel panel) {
  using Lane = hn::TFromD<D>;
  using Winner = hwy::MakeSigned<Lane>;
  constexpr auto kWidth = static_cast<int64_t>(hn::MaxLanes(D()));
  constexpr bool kIsMax = kFold == Fold::kMax || kFold == Fold::kMaxAndWinner;
  const D d;
  const hn::RebindToSigned<D> di;
  const EmbeddingBagPlan& plan = job.plan;
  const int64_t column_stride = kWidth == 1 ? plan.table.column_stride : 1;
  const int64_t row_bytes = plan.table.row_stride * int64_t{sizeof(T)};
  const auto* table =
      reinterpret_cast<const char*>(static_cast<const T*>(plan.table.data) + panel.column * column_stride);
  const int64_t last = panel.end - panel.column - kWidth;
  const auto place = [&](int vector) { return vector == kVectors - 1 ? last : vector * kWidth; };
  const int64_t* rows = job.rows;
  const int64_t prefetch_end = job.starts[plan.bags.count] - panel.rows_ahead;
  const bool is_mean = plan.bags.pooling == Pooling::kMean;

  for (int64_t bag = bags.begin; bag < bags.end; ++bag) {
    const int64_t begin = job.starts[bag];
    const int64_t end = job.starts[bag + 1];
    const bool starts_from_a_row = kIsMax && begin < end;
    const int64_t first = starts_from_a_row ? rows[begin] : 0;
    hn::Vec<D> pooled[kVectors];
    hn::Vec<decltype(di)> winners[kVectors];
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      pooled[v] = starts_from_a_row
                      ? load_as(d, reinterpret_cast<const T*>(table + first * row_bytes) + place(v) * column_stride)
                      : hn::Zero(d);
      winners[v] = hn::Set(di, static_cast<Winner>(first));
    }
    for (int64_t i = begin; i < end; ++i) {
      if (i < prefetch_end) {
        prefetch_bytes(table + rows[i + panel.rows_ahead] * row_bytes, kVectors * kWidth * int64_t{sizeof(T)});
      }
      const auto* row = reinterpret_cast<const T*>(table + rows[i] * row_bytes);
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const auto values = load_as(d, row + place(v) * column_stride);
        if constexpr (kFold == Fold::kMaxAndWinner) {
          const auto wins = hn::RebindMask(di, hn::Gt(values, pooled[v]));
          winners[v] = hn::IfThenElse(wins, hn::Set(di, static_cast<Winner>(rows[i])), winners[v]);
        }
        if constexpr (kIsMax) {
          pooled[v] = raise_to(pooled[v], values);
        } else if constexpr (kFold == Fold::kWeightedSum) {
          pooled[v] = hn::MulAdd(hn::Set(d, static_cast<const Lane*>(job.weights)[i]), values, pooled[v]);
        } else {
          pooled[v] = hn::Add(pooled[v], values);
        }
      }
    }
    if (kFold == Fold::kSum && is_mean && begin < end) {
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) pooled[v] = hn::Div(pooled[v], hn::Set(d, static_cast<Lane>(end - begin)));
    }
    T* out = static_cast<T*>(plan.out.data) + bag * plan.out.row_stride + panel.column;
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      store_as(pooled[v], d, out + place(v));
      if constexpr (kFold == Fold::kMaxAndWinner) {
        store_winners(winners[v], di, plan, bag * plan.table.width + panel.column + place(v));
      }
    }
  }
}

using PoolPanel = void (*)(const PoolJob& job, Range bags, Panel panel);

/// The kernels for panels of 1 to `most_vectors` vectors.
struct Kernels {
  const PoolPanel* by_vectors;
  int64_t most_vectors;
  int64_t lanes;
};

template <class T, class D, Fold kFold, int... kLess>
Kernels kernels_up_to(std::integer_sequence<int, kLess...> /*counts*/) {
  static constexpr std::array<PoolPanel, sizeof...(kLess)> kAll = {&pool_panel<T, D, kFold, kLess + 1>...};
  return {kAll.data(), sizeof...(kLess), hn::MaxLanes(D())};
}

/// The widest vectors that fit in a row; single lanes serve the narrowest rows, and those with gaps.
template <class T, Fold kFold>
Kernels kernels_for(const RowTable& table) {
  using Lane = Accumulator<T>;
  constexpr int kMostVectors = kFold == Fold::kMaxAndWinner || HWY_TARGET == HWY_SSSE3 ? 4 : 8;
  if (table.column_stride == 1 && table.width >= kLanes<Lane>) {
    return kernels_up_to<T, hn::ScalableTag<Lane>, kFold>(std::make_integer_sequence<int, kMostVectors>());
  }
  if constexpr (kBlocks > 1) {
    if (table.column_stride == 1 && table.width >= kLanes<Lane> / kBlocks) {
      return kernels_up_to<T, hn::Full128<Lane>, kFold>(std::make_integer_sequence<int, kBlocks>());
    }
  }
  return kernels_up_to<T, hn::CappedTag<Lane, 1>, kFold>(std::make_integer_sequence<int, 3>());
}

Kernels choose_kernels(const EmbeddingBagPlan& plan) {
  return visit_floating(plan.table.dtype, [&]<class T>(T) {
    if (plan.max_indices != nullptr) return kernels_for<T, Fold::kMaxAndWinner>(plan.table);
    if (plan.bags.pooling == Pooling::kMax) return kernels_for<T, Fold::kMax>(plan.table);
    if (plan.bags.sample_weights != nullptr) return kernels_for<T, Fold::kWeightedSum>(plan.table);
    return kernels_for<T, Fold::kSum>(plan.table);
  });
}

}  // namespace

void pool_rows(const PoolJob& job, Range bags) {
  constexpr int64_t kRowsAhead = 16;
  constexpr int64_t kRowsInAGroup = 16;
  const RowTable& table = job.plan.table;
  if (table.width == 0) return;
  const Kernels kernels = choose_kernels(job.plan);
  const int64_t vectors = ceil_div(table.width, kernels.lanes);
  if (vectors <= kernels.most_vectors) return kernels.by_vectors[vectors - 1](job, bags, {0, table.width, kRowsAhead});

  // A few bags at a time go through all the panels, while the cache still holds the lines that two panels share.
  const int64_t panel_vectors = ceil_div(vectors, ceil_div(vectors, kernels.most_vectors));
  for (Range group{bags.begin, bags.begin}; group.begin < bags.end; group.begin = group.end) {
    while (group.end < bags.end && job.starts[group.end] - job.starts[group.begin] < kRowsInAGroup) ++group.end;
    for (int64_t done = 0; done < vectors; done += panel_vectors) {
      const int64_t count = std::min(panel_vectors, vectors - done);
      const int64_t end = std::min(table.width, (done + count) * kernels.lanes);
      kernels.by_vectors[count - 1](job, group, {std::min(done * kernels.lanes, end - kernels.lanes), end, kRowsAhead});
    }
  }
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

PoolRows row_pooler() { return TENON_DISPATCH(pool_rows); }

}  // namespace tenon::cpu
#endif
