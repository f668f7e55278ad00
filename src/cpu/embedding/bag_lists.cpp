#include "cpu/dispatch.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "cpu/embedding/bag_lists.hpp"
#include "cpu/stride.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/embedding/bag_lists.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

/// For at least one offset.
template <class Index>
BagShape copy_offsets(const Index* offsets, int64_t count, int64_t end, int64_t* HWY_RESTRICT starts) {
  using Bits = std::make_unsigned_t<Index>;
  Bits signs = 0;  // of each start, and of its step from the one before
  Bits differences = 0;
  starts[0] = 0;
  for (int64_t bag = 1; bag < count; ++bag) {
    const Bits length = static_cast<Bits>(offsets[bag]) - static_cast<Bits>(offsets[bag - 1]);
    starts[bag] = offsets[bag];
    signs |= static_cast<Bits>(offsets[bag]) | length;
    differences |= length ^ 1U;
  }
  if (static_cast<Index>(signs) < 0 || offsets[0] != 0 || offsets[count - 1] > end) return BagShape::kBadOffsets;
  return differences == 0 ? BagShape::kSingles : BagShape::kAny;
}

BagShape list_starts(const EmbeddingBagPlan& plan, int64_t* starts) {
  const IndexList offsets = plan.offsets;
  const int64_t bags = plan.bags.count;
  const int64_t end = plan.bags.indices.count;
  if (offsets.count == 0) {
    const int64_t length = bags > 0 ? plan.start(1) : 0;
    for (int64_t bag = 0, start = 0; bag <= bags; ++bag, start += length) starts[bag] = start;
    return length == 1 ? BagShape::kSingles : BagShape::kAny;
  }
  starts[bags] = end;
  const BagShape shape = offsets.wide
                             ? copy_offsets(static_cast<const int64_t*>(offsets.data), offsets.count, end, starts)
                             : copy_offsets(static_cast<const std::int32_t*>(offsets.data), offsets.count, end, starts);
  if (starts[bags] != end) return BagShape::kBadOffsets;
  return shape == BagShape::kSingles && end != bags ? BagShape::kAny : shape;
}

/// Whole blocks spare each bag a loop over its remainder. The next bag overwrites the excess.
template <int64_t kBlockBytes, class Index>
void label_in_blocks(Index* offset2bag, const int64_t* starts, Range bags) {
  constexpr int64_t kBlock = kBlockBytes / sizeof(Index);
  const hn::CappedTag<Index, kBlock> d;
  const int64_t last_block = starts[bags.end] - kBlock;
  int64_t bag = bags.begin;
  auto label = hn::Set(d, static_cast<Index>(bag));
  const auto fill_block = [&](int64_t first) TENON_INLINE_LAMBDA {
    TENON_UNROLL
    for (size_t lane = 0; lane < kBlock; lane += hn::MaxLanes(d)) hn::StoreU(label, d, offset2bag + first + lane);
  };
  // The last bag ends past the last block.
  for (int64_t end = starts[bag]; starts[bag + 1] <= last_block; ++bag, label = hn::Add(label, hn::Set(d, 1))) {
    const int64_t begin = std::exchange(end, starts[bag + 1]);
    fill_block(begin);
    if (HWY_LIKELY(end - begin <= kBlock)) continue;
    for (int64_t i = begin + kBlock; i < end; i = opaque(i + kBlock)) fill_block(i);
  }
  for (; bag < bags.end; ++bag)
    std::fill(offset2bag + starts[bag], offset2bag + starts[bag + 1], static_cast<Index>(bag));
}

template <class Index>
void describe_as(const EmbeddingBagPlan& plan, BagShape shape, const int64_t* starts, const int64_t* kept_starts,
                 Range bags) {
  auto* offset2bag = static_cast<Index*>(plan.offset2bag);
  auto* HWY_RESTRICT bag_size = static_cast<Index*>(plan.bag_size);
  for (int64_t bag = bags.begin; bag < bags.end; ++bag)
    bag_size[bag] = static_cast<Index>(kept_starts[bag + 1] - kept_starts[bag]);
  if (shape == BagShape::kSingles)
    return std::iota(offset2bag + bags.begin, offset2bag + bags.end, static_cast<Index>(bags.begin));
  const bool are_short = plan.bags.indices.count * int64_t{sizeof(Index)} <= 32 * plan.bags.count;
  (are_short ? label_in_blocks<32, Index> : label_in_blocks<64, Index>)(offset2bag, starts, bags);
}

void describe(const EmbeddingBagPlan& plan, BagShape shape, const int64_t* starts, const int64_t* kept_starts,
              Range bags) {
  if (bags.begin == bags.end) return;
  (plan.wide_results ? describe_as<int64_t> : describe_as<std::int32_t>)(plan, shape, starts, kept_starts, bags);
}

}  // namespace

constexpr BagLists kBagLists{&list_starts, &describe};

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

const BagLists& bag_lists() { return *TENON_DISPATCH(kBagLists); }

}  // namespace tenon::cpu
#endif
