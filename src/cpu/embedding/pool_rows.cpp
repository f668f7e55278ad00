// Sums bags of rows, or takes their maximum. A panel of columns stays in registers for a whole bag.
#include "cpu/dispatch.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/floating.hpp"
#include "cpu/cache.hpp"
#include "cpu/embedding/embedding.hpp"
#include "cpu/embedding/pool_rows.hpp"
#include "cpu/stride.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/embedding/pool_rows.cpp"
#include <hwy/foreach_target.h>

#include "cpu/compare-inl.h"
#include "cpu/storage-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

enum class Fold { kSum, kWeightedSum, kMax, kMaxAndWinner };

/// How to prefetch rows.
struct Fetch {
  int64_t rows_ahead;
  int64_t rows_end;  // of the task, whose rows alone it may look at
  bool only_heads;   // the first three lines; from a cache the hardware learns to fetch the rest, and does that faster
  bool starts_a_line;  // in every row
};

/// Whole vectors from `column`. The last one ends at `end`, and so may overlap the one before: both give the same.
struct Panel {
  int64_t column;
  int64_t end;
  Fetch fetch;
};

template <int64_t kBytes>
HWY_INLINE void prefetch_panel(const char* first, const Fetch& fetch) {
  constexpr int64_t kHead = 3 * kCacheLine;
  if (kBytes > kHead && fetch.only_heads) return prefetch_lines<kHead>(first);
  prefetch_lines<kBytes>(first);
  if (!fetch.starts_a_line) __builtin_prefetch(first + kBytes - 1);
}

/// load_as, but with one shuffle for eight bf16, where widening and shifting take twice as long.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_columns(D d, const T* from) {
  if constexpr (std::is_same_v<T, BFloat16> && hn::MaxLanes(D()) == 8) {
    constexpr std::uint32_t kFirst = 0x01008080;  // two zero bytes, then bytes 0 and 1
    constexpr std::uint32_t kNext = 0x02020000;
    const hn::RebindToUnsigned<D> du;
    const auto order = hn::Add(hn::Set(du, kFirst), hn::Mul(hn::Iota(du, 0), hn::Set(du, kNext)));
    const auto bytes = hn::LoadDup128(hn::Repartition<std::uint8_t, D>(), reinterpret_cast<const std::uint8_t*>(from));
    return hn::BitCast(d, hn::TableLookupBytesOr0(bytes, order));
  } else {
    return load_as(d, from);
  }
}

/// Stores a vector of row numbers as either type of index.
template <class D, class Index>
HWY_INLINE void store_rows(hn::Vec<D> rows, D d, Index* to) {
  if constexpr (sizeof(Index) == sizeof(hn::TFromD<D>)) {
    hn::StoreU(rows, d, to);
  } else if constexpr (hn::MaxLanes(D()) == 1) {
    *to = static_cast<Index>(hn::GetLane(rows));
  } else if constexpr (sizeof(Index) > sizeof(hn::TFromD<D>)) {
    const hn::Half<D> half;
    const hn::Repartition<Index, D> wide;
    hn::StoreU(hn::PromoteTo(wide, hn::LowerHalf(half, rows)), wide, to);
    hn::StoreU(hn::PromoteTo(wide, hn::UpperHalf(half, rows)), wide, to + hn::MaxLanes(wide));
  } else {
    const hn::Rebind<std::uint32_t, D> narrow;
    hn::StoreU(hn::TruncateTo(narrow, hn::BitCast(hn::RebindToUnsigned<D>(), rows)), narrow,
               reinterpret_cast<std::uint32_t*>(to));
  }
}

/// Pools one panel of bags. Its members are copies, which no store can alias. With kParts = 2, a load of bf16 fills two
/// vectors, with its even and its odd columns, which takes no shuffle.
template <class T, class D, Fold kFold, int kVectors, int kParts>
class Pooler {
 public:
  HWY_INLINE Pooler(const PoolJob& job, const Panel& panel, int64_t first_bag)
      : plan_(job.plan),
        column_(panel.column),
        column_stride_(kWidth == 1 ? plan_.table.column_stride : 1),
        row_bytes_(plan_.table.row_stride * int64_t{sizeof(T)}),
        table_(reinterpret_cast<const char*>(static_cast<const T*>(plan_.table.data) + column_ * column_stride_)),
        last_(panel.end - column_ - kParts * kWidth),
        rows_(job.rows),
        weights_(static_cast<const Lane*>(job.weights)),
        starts_(job.starts),
        fetch_(panel.fetch),
        prefetch_end_(fetch_.rows_end - fetch_.rows_ahead),
        out_stride_(plan_.out.row_stride),
        out_(static_cast<T*>(plan_.out.data) + first_bag * out_stride_ + column_),
        is_mean_(plan_.bags.pooling == Pooling::kMean) {}

  /// Shaped for short bags: it takes few jumps, and opaque steps keep GCC from working out each loop's count first.
  HWY_INLINE void pool(Range bags, bool fetches) {
    for (int64_t bag = bags.begin, i = starts_[bag]; bag < bags.end; ++bag) {
      const Range own{i, starts_[bag + 1]};
      Sums sums;
      start(sums, own);
      if (HWY_LIKELY(i != own.end) && fetches) {
        do {
          prefetch_after(i);
          add(sums, i);
        } while ((i = opaque(i + 1)) != own.end);
      } else if (HWY_LIKELY(i != own.end)) {
        do {
          add(sums, i);
        } while ((i = opaque(i + 1)) != own.end);
      }
      finish(sums, bag, own);
    }
  }

  /// Where each bag is one row. It is still added to zero, which makes -0 positive.
  HWY_INLINE void pool_singles(Range bags) {
    for (int64_t i = bags.begin; i < bags.end; ++i) {
      prefetch_after(i);
      Sums sums;
      start(sums, {});
      add(sums, i);
      store(sums);
    }
  }

  /// This bag and the next, side by side and without prefetching.
  HWY_INLINE void pool_two(int64_t bag) {
    const Range first{starts_[bag], starts_[bag + 1]};
    const Range second{first.end, starts_[bag + 2]};
    Sums of_first;
    Sums of_second;
    start(of_first, first);
    start(of_second, second);
    int64_t i = first.begin;
    int64_t j = second.begin;
    for (const int64_t end = std::min(first.end, i + second.end - j); i < end; ++i, ++j) {
      add(of_first, i);
      add(of_second, j);
    }
    for (; i < first.end; ++i) add(of_first, i);
    for (; j < second.end; ++j) add(of_second, j);
    finish(of_first, bag, first);
    finish(of_second, bag + 1, second);
  }

 private:
  using Lane = hn::TFromD<D>;
  using Winners = hn::RebindToSigned<D>;
  static constexpr auto kWidth = static_cast<int64_t>(hn::MaxLanes(D()));
  static constexpr bool kIsMax = kFold == Fold::kMax || kFold == Fold::kMaxAndWinner;

  struct Sums {
    // NOLINTNEXTLINE(modernize-use-equals-default): GCC would compile an implicit one without NEON's target
    HWY_INLINE Sums() {}

    hn::Vec<D> pooled[kVectors];
    hn::Vec<D> winners[kVectors];
  };

  HWY_INLINE int64_t place(int vector) const {
    return vector >= kVectors - kParts ? last_ : vector / kParts * kParts * kWidth;
  }
  HWY_INLINE const char* row_at(int64_t i) const { return table_ + rows_[i] * row_bytes_; }
  HWY_INLINE hn::Vec<D> load(int64_t i, int vector) const {
    const T* from = reinterpret_cast<const T*>(row_at(i)) + place(vector) * column_stride_;
    if constexpr (kParts == 2) return load_even_or_odd(D(), from, vector % 2 == 1);
    return load_columns(D(), from);
  }
  /// A row's number rides in float lanes, as blending those costs least.
  static HWY_INLINE hn::Vec<D> label(int64_t row) {
    return hn::BitCast(D(), hn::Set(Winners(), static_cast<hn::TFromD<Winners>>(row)));
  }

  HWY_INLINE void prefetch_after(int64_t i) const {
    if (HWY_LIKELY(i < prefetch_end_))
      prefetch_panel<kVectors * kWidth * sizeof(T)>(row_at(i + fetch_.rows_ahead), fetch_);
  }

  HWY_INLINE void start(Sums& sums, Range own) const {
    const bool from_a_row = kIsMax && own.begin < own.end;
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      sums.pooled[v] = from_a_row ? load(own.begin, v) : hn::Zero(D());
      sums.winners[v] = label(from_a_row ? rows_[own.begin] : 0);
    }
  }

  HWY_INLINE void add(Sums& sums, int64_t i) const {
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const auto values = load(i, v);
      if constexpr (kIsMax) {
        const auto greatest = raise_to(sums.pooled[v], values);
        // Compared as integers, which serves NaN and runs on other ports than the maximum and the blend.
        const auto stays = hn::Eq(hn::BitCast(Winners(), greatest), hn::BitCast(Winners(), sums.pooled[v]));
        sums.winners[v] = hn::IfThenElse(hn::RebindMask(D(), stays), sums.winners[v], label(rows_[i]));
        sums.pooled[v] = greatest;
      } else if constexpr (kFold == Fold::kWeightedSum) {
        sums.pooled[v] = hn::MulAdd(hn::Set(D(), weights_[i]), values, sums.pooled[v]);
      } else {
        sums.pooled[v] = hn::Add(sums.pooled[v], values);
      }
    }
  }

  HWY_INLINE void store(const Sums& sums) {
    TENON_UNROLL
    for (int v = 0; v < kVectors; v += kParts) {
      if constexpr (kParts == 1) store_as(sums.pooled[v], D(), out_ + place(v));
      if constexpr (kParts == 2) store_even_and_odd(sums.pooled[v], sums.pooled[v + 1], D(), out_ + place(v));
    }
    out_ += out_stride_;
  }

  /// Bags must finish in their order.
  HWY_INLINE void finish(Sums& sums, int64_t bag, Range own) {
    if (kFold == Fold::kSum && HWY_UNLIKELY(is_mean_) && own.begin < own.end) {
      const auto count = hn::Set(D(), static_cast<Lane>(own.end - own.begin));
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) sums.pooled[v] = hn::Div(sums.pooled[v], count);
    }
    store(sums);
    if constexpr (kFold == Fold::kMaxAndWinner) {
      const auto store_winners = [&](auto* to) TENON_INLINE_LAMBDA {
        to += bag * plan_.table.width + column_;
        TENON_UNROLL
        for (int v = 0; v < kVectors; ++v)
          store_rows(hn::BitCast(Winners(), sums.winners[v]), Winners(), to + place(v));
      };
      plan_.wide_results ? store_winners(static_cast<int64_t*>(plan_.max_indices))
                         : store_winners(static_cast<std::int32_t*>(plan_.max_indices));
    }
  }

  const EmbeddingBagPlan& plan_;
  int64_t column_;
  int64_t column_stride_;
  int64_t row_bytes_;
  const char* table_;
  int64_t last_;
  const int64_t* rows_;
  const Lane* weights_;
  const int64_t* starts_;
  Fetch fetch_;
  int64_t prefetch_end_;
  int64_t out_stride_;
  T* out_;
  bool is_mean_;
};

template <class T, class D, Fold kFold, int kVectors, int kParts>
HWY_NOINLINE void pool_panel(const PoolJob& job, Range bags, const Panel& panel) {
  Pooler<T, D, kFold, kVectors, kParts> pooler(job, panel, bags.begin);
  const bool fetches = panel.fetch.rows_ahead < panel.fetch.rows_end;
  if constexpr (kVectors <= 2 && kFold == Fold::kSum) {
    if (job.are_singles) return pooler.pool_singles(bags);
  }
  // A narrow sum waits for each addition, which a second bag can fill; unless it waits for memory anyway.
  if constexpr (kVectors <= 3 && (kFold == Fold::kSum || kFold == Fold::kWeightedSum)) {
    const bool are_long = job.starts[bags.end] - job.starts[bags.begin] >= 16 * (bags.end - bags.begin);
    if (are_long && !fetches) {
      for (; bags.begin + 1 < bags.end; bags.begin += 2) pooler.pool_two(bags.begin);
    }
  }
  if constexpr (kVectors <= 4) {  // a loop for each case spares a narrow bag the test
    fetches ? pooler.pool(bags, true) : pooler.pool(bags, false);
  } else {
    pooler.pool(bags, fetches);
  }
}

using PoolPanel = void (*)(const PoolJob& job, Range bags, const Panel& panel);

/// The kernels for panels of 1 to `most_vectors` vectors.
struct Kernels {
  const PoolPanel* by_vectors;
  int64_t most_vectors;
  int64_t lanes;
};

template <class T, class D, Fold kFold, int kParts = 1, int... kLess>
Kernels kernels_up_to(std::integer_sequence<int, kLess...> /*counts*/) {
  static constexpr std::array<PoolPanel, sizeof...(kLess)> kAll = {
      &pool_panel<T, D, kFold, (kLess + 1) * kParts, kParts>...};
  return {kAll.data(), sizeof...(kLess), hn::MaxLanes(D()) * kParts};
}

/// In vectors. Wider panels fetch a row in fewer pieces, but cost registers and code.
template <class T>
constexpr int widest_panel(Fold fold) {
  if (HWY_TARGET == HWY_SSSE3) return 4;
  if (fold == Fold::kMaxAndWinner) return HWY_TARGET == HWY_AVX2 ? 6 : 8;
  if (std::is_same_v<T, double> || fold == Fold::kMax) return 8;
  if (HWY_MAX_BYTES == 64) return 24;
  return fold == Fold::kSum ? 16 : 14;
}

/// The widest vectors that fit in a row; single lanes serve the narrowest rows, and those with gaps.
template <class T, Fold kFold>
Kernels kernels_for(const RowTable& table) {
  using Lane = Accumulator<T>;
  constexpr int kMostVectors = widest_panel<T>(kFold);
  constexpr bool kHasPairs = std::is_same_v<T, BFloat16> && (kFold == Fold::kSum || kFold == Fold::kWeightedSum);
  if constexpr (kHasPairs) {
    if (table.column_stride == 1 && table.width >= 2 * kLanes<Lane>)
      return kernels_up_to<T, hn::ScalableTag<Lane>, kFold, 2>(std::make_integer_sequence<int, kMostVectors / 2>());
  }
  if (table.column_stride == 1 && table.width >= kLanes<Lane>) {
    return kernels_up_to<T, hn::ScalableTag<Lane>, kFold>(
        std::make_integer_sequence<int, kHasPairs ? 2 : kMostVectors>());
  }
  if constexpr (kBlocks > 2) {
    if (table.column_stride == 1 && table.width >= kLanes<Lane> / 2)
      return kernels_up_to<T, hn::Half<hn::ScalableTag<Lane>>, kFold>(std::make_integer_sequence<int, 2>());
  }
  if constexpr (kBlocks > 1) {
    if (table.column_stride == 1 && table.width >= kLanes<Lane> / kBlocks) {
      return kernels_up_to<T, hn::Full128<Lane>, kFold>(std::make_integer_sequence<int, 2>());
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

/// Far enough to hide a trip to the table, and near enough to stay in L1; past the last row for a table that fits in
/// L2. Rows that start a line take one prefetch less, so a smaller table gains.
Fetch choose_fetch(const PoolJob& job, Range bags, bool is_whole_row) {
  const RowTable& table = job.plan.table;
  const int64_t size = element_size(table.dtype);
  const int64_t row_bytes = table.width * size;
  const int64_t bytes = table.rows * row_bytes;
  const int64_t end = job.starts[bags.end];
  const bool start_lines = all_start_lines(table.data, table.row_stride * size);
  const bool is_in_memory = bytes >= 14 << 20;
  // Cores with AVX-512 keep more lines on their way.
  const int64_t to_memory = HWY_MAX_BYTES == 64 ? std::clamp<int64_t>(16384 / row_bytes, 12, 64)
                                                : std::clamp<int64_t>(6144 / row_bytes, 12, 32);
  const int64_t ahead = bytes <= (start_lines ? 192 : 512) << 10 ? end
                        : is_in_memory                           ? to_memory
                                                                 : std::clamp<int64_t>(8192 / row_bytes, 8, 24);
  const bool has_long_panels = is_whole_row || HWY_MAX_BYTES == 64;
  return {ahead, end, has_long_panels && !is_in_memory, is_whole_row && start_lines};
}

}  // namespace

void pool_rows(const PoolJob& job, Range bags) {
  constexpr int64_t kRowsInAGroup = 16;
  const RowTable& table = job.plan.table;
  if (table.width == 0) return;
  const Kernels kernels = choose_kernels(job.plan);
  const int64_t vectors = ceil_div(table.width, kernels.lanes);
  const bool is_whole_row = vectors <= kernels.most_vectors;
  const Fetch fetch = choose_fetch(job, bags, is_whole_row);
  if (is_whole_row) return kernels.by_vectors[vectors - 1](job, bags, {0, table.width, fetch});

  // A few bags at a time go through all the panels, while the cache still holds the lines that two panels share.
  const int64_t panel_vectors = ceil_div(vectors, ceil_div(vectors, kernels.most_vectors));
  for (Range group{bags.begin, bags.begin}; group.begin < bags.end; group.begin = group.end) {
    while (group.end < bags.end && job.starts[group.end] - job.starts[group.begin] < kRowsInAGroup) ++group.end;
    for (int64_t done = 0; done < vectors; done += panel_vectors) {
      const int64_t count = std::min(panel_vectors, vectors - done);
      const int64_t end = std::min(table.width, (done + count) * kernels.lanes);
      kernels.by_vectors[count - 1](job, group, {std::min(done * kernels.lanes, end - kernels.lanes), end, fetch});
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
