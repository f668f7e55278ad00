// A strided copy-and-convert, reduced to its fewest axes. Both back ends run it.
#pragma once

#include <array>

#include "core/math.hpp"
#include "tenon/core/dtype.hpp"

namespace tenon {

struct CopyAxis {
  int64_t size;
  int64_t to_stride;  // strides count elements
  int64_t from_stride;
};

struct CopyPlan {
  std::byte* to;
  const std::byte* from;  // shares no element with `to`
  DType to_dtype;
  DType from_dtype;
  size_t rank = 0;
  std::array<CopyAxis, 8> axes{};

  /// Axes may come in any order. None may be empty.
  constexpr CopyPlan& add(CopyAxis axis) {
    if (axis.size == 1) return *this;
    if (axis.to_stride < 0) {
      to += (axis.size - 1) * axis.to_stride * element_size(to_dtype);
      from += (axis.size - 1) * axis.from_stride * element_size(from_dtype);
      axis = {axis.size, -axis.to_stride, -axis.from_stride};
    }
    size_t place = rank++;
    for (; place > 0 && axes[place - 1].to_stride > axis.to_stride; --place) axes[place] = axes[place - 1];
    axes[place] = axis;
    return *this;
  }

  /// Leaves at least one axis, innermost first in the destination, with neighbours merged where both sides allow.
  constexpr CopyPlan& finish() {
    if (rank == 0) axes[rank++] = {1, 1, 1};
    size_t last = 0;
    for (size_t next = 1; next < rank; ++next) {
      CopyAxis& inner = axes[last];
      if (axes[next].to_stride == inner.to_stride * inner.size &&
          axes[next].from_stride == inner.from_stride * inner.size) {
        inner.size *= axes[next].size;
      } else {
        axes[++last] = axes[next];
      }
    }
    rank = last + 1;
    return *this;
  }
};

}  // namespace tenon
