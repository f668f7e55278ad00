// The axes of a copy as its kernels read them, in 32 bits.
#pragma once

#include <algorithm>

#include "core/copy_plan.hpp"
#include "cuda/divisor.hpp"

namespace tenon::cuda {

struct Offsets {
  int to = 0;
  int from = 0;
};

inline int64_t count_items(const CopyPlan& plan, size_t first_axis = 0) {
  int64_t count = 1;
  for (size_t i = first_axis; i < plan.rank; ++i) count *= plan.axes[i].size;
  return count;
}

class CopyAxes {
 public:
  explicit CopyAxes(const CopyPlan& plan, size_t first_axis = 0) {
    for (size_t i = first_axis; i < plan.rank; ++i) {
      const CopyAxis& axis = plan.axes[i];
      if (axis.size > 1)
        axes_[rank_++] = {Divisor<int>(axis.size), static_cast<int>(axis.to_stride),
                          static_cast<int>(axis.from_stride)};
    }
  }

  /// Adds each item's offsets, and uses the items up.
  template <int kCount>
  TENON_DEVICE void locate(int (&items)[kCount], Offsets (&offsets)[kCount]) const {
    TENON_KEEP_ROLLED
    for (int a = 0; a + 1 < rank_; ++a) {
      const Axis axis = axes_[a];
      TENON_UNROLL
      for (int i = 0; i < kCount; ++i) axis.advance(offsets[i], axis.size.peel(items[i]));
    }
    const Axis last = axes_[std::max(rank_ - 1, 0)];
    TENON_UNROLL
    for (int i = 0; i < kCount; ++i) last.advance(offsets[i], items[i]);
  }

 private:
  struct Axis {
    TENON_DEVICE void advance(Offsets& offsets, int steps) const {
      offsets.to += steps * to_stride;
      offsets.from += steps * from_stride;
    }

    Divisor<int> size;
    int to_stride = 0;
    int from_stride = 0;
  };

  int rank_ = 0;
  Axis axes_[std::tuple_size_v<decltype(CopyPlan::axes)>];
};

}  // namespace tenon::cuda
