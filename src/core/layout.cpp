#include "core/layout.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "core/fail.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon {
namespace {

// Far above any real tensor, and low enough that sums of a few offsets cannot overflow.
constexpr int64_t kMaxBytes = int64_t{1} << 60U;

}  // namespace

int64_t checked_numel(std::string_view function, const Dims& sizes, DType dtype) {
  if (sizes.size() > Tensor::kMaxRank) {
    fail(function, "sizes has {} entries, but a tensor has at most {} axes", sizes.size(), Tensor::kMaxRank);
  }
  int64_t count = 1;
  int64_t bytes = element_size(dtype);  // as if no size were 0, since the strides must fit even then
  for (const int64_t size : sizes) {
    if (size < 0) fail(function, "sizes {} has a negative entry", sizes);
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes) || bytes > kMaxBytes) {
      fail(function, "sizes {} overflow: a tensor spans at most 2^60 bytes", sizes);
    }
    count *= size;
  }
  return count;
}

Dims contiguous_strides(const Dims& sizes) {
  Dims strides = sizes;
  int64_t stride = 1;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(sizes[axis], 1);
  }
  return strides;
}

Extent checked_extent(std::string_view function, const Dims& sizes, const Dims& strides, DType dtype) {
  const int64_t farthest = kMaxBytes / element_size(dtype);
  const auto too_far = [&](int64_t offset) { return offset < -farthest || offset > farthest; };
  Extent extent{0, 0};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    int64_t reach = 0;
    int64_t& end = strides[axis] < 0 ? extent.lowest : extent.highest;
    if (too_far(strides[axis]) ||
        __builtin_mul_overflow(std::max<int64_t>(sizes[axis] - 1, 0), strides[axis], &reach) || too_far(reach) ||
        too_far(end + reach)) {
      fail(function, "sizes {} with strides {} overflow: a tensor spans at most 2^60 bytes", sizes, strides);
    }
    end += reach;
  }
  return extent;
}

std::optional<Dims> reshaped_strides(const Dims& sizes, const Dims& strides, const Dims& new_sizes) {
  Dims result = contiguous_strides(new_sizes);
  if (std::ranges::count(sizes, 0) > 0) return result;
  // From the innermost axis out, deal evenly spaced runs of old elements to the new axes.
  size_t unread = sizes.size();
  int64_t run = 1;
  int64_t step = 1;
  for (size_t axis = new_sizes.size(); axis-- > 0;) {
    while (run % new_sizes[axis] != 0) {
      --unread;
      if (sizes[unread] == 1) continue;
      if (run == 1) step = strides[unread];
      if (strides[unread] != step * run) return std::nullopt;
      run *= sizes[unread];
    }
    result[axis] = step;
    step *= new_sizes[axis];
    run /= new_sizes[axis];
  }
  return result;
}

Dims broadcast_strides(std::string_view function, const Dims& sizes, const Dims& strides, const Dims& new_sizes) {
  bool fits = sizes.size() <= new_sizes.size();
  Dims result = new_sizes;
  for (size_t back = 1; fits && back <= new_sizes.size(); ++back) {
    const int64_t size = back <= sizes.size() ? sizes[sizes.size() - back] : 1;
    fits = size == 1 || size == new_sizes[new_sizes.size() - back];
    result[new_sizes.size() - back] = size == 1 ? 0 : strides[sizes.size() - back];
  }
  if (!fits) fail(function, "sizes {} do not broadcast to {}", sizes, new_sizes);
  return result;
}

Dims axes_by_stride(const Dims& strides) {
  Dims axes;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    axes.push_back(static_cast<int64_t>(axis));
    for (size_t i = axis; i > 0 && std::abs(strides.data()[axes[i - 1]]) < std::abs(strides[axis]); --i) {
      std::swap(axes[i - 1], axes[i]);
    }
  }
  return axes;
}

bool may_alias_itself(const Dims& sizes, const Dims& strides) {
  if (std::ranges::count(sizes, 0) > 0) return false;
  const Dims axes = axes_by_stride(strides);
  int64_t inner_reach = 0;
  for (size_t i = axes.size(); i-- > 0;) {
    const auto axis = static_cast<size_t>(axes[i]);
    if (sizes[axis] > 1 && std::abs(strides[axis]) <= inner_reach) return true;
    inner_reach += (sizes[axis] - 1) * std::abs(strides[axis]);
  }
  return false;
}

}  // namespace tenon
