// The lists of integers that go with bags: where each starts, `offset2bag` and `bag_size`.
#pragma once

#include "core/parallel.hpp"
#include "ops/embedding_plan.hpp"

namespace tenon::cpu {

enum class BagShape {
  kBadOffsets,
  kSingles,  // each is one row, as those of a one-hot feature are
  kAny
};

struct BagLists {
  /// Lists where each bag starts, and where the last one ends.
  BagShape (*list_starts)(const EmbeddingBagPlan& plan, int64_t* starts);
  /// Writes these bags' part of `offset2bag` and `bag_size`. `kept_starts` leaves out the padding row.
  void (*describe)(const EmbeddingBagPlan& plan, BagShape shape, const int64_t* starts, const int64_t* kept_starts,
                   Range bags);
};

const BagLists& bag_lists();

}  // namespace tenon::cpu
