// Tensors that show the same storage in another way.
#include <algorithm>

#include "core/check.hpp"
#include "core/layout.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon {
namespace {

Dims without(const Dims& dims, size_t axis) {
  Dims result;
  for (size_t i = 0; i < dims.size(); ++i) {
    if (i != axis) result.push_back(dims[i]);
  }
  return result;
}

Dims with(Dims dims, size_t axis, int64_t entry) {
  dims.push_back(entry);
  std::rotate(dims.data() + axis, dims.data() + dims.size() - 1, dims.data() + dims.size());
  return dims;
}

}  // namespace

Tensor Tensor::view(Dims sizes, Dims strides, int64_t offset) const {
  Tensor result = *this;
  result.sizes_ = std::move(sizes);
  result.strides_ = std::move(strides);
  if (result.numel() > 0) result.data_ += offset * element_size(dtype_);
  return result;
}

size_t Tensor::wrap_axis(const char* function, int64_t axis, int64_t extra_axes) const {
  check_defined(function, "this", *this);
  const int64_t rank = dim() + extra_axes;
  if (axis < -rank || axis >= rank) fail<OutOfRange>(function, "axis {} is out of range for sizes {}", axis, sizes_);
  return static_cast<size_t>(axis < 0 ? axis + rank : axis);
}

Tensor Tensor::permute(const Dims& axes) const {
  constexpr const char* kFunction = "Tensor::permute";
  check_defined(kFunction, "this", *this);
  if (axes.size() != sizes_.size()) fail(kFunction, "axes {} needs one entry for each of sizes {}", axes, sizes_);
  Tensor result = *this;
  unsigned seen = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = wrap_axis(kFunction, axes[i]);
    if ((seen >> axis & 1U) != 0) fail(kFunction, "axes {} names axis {} twice", axes, axis);
    seen |= 1U << axis;
    result.sizes_[i] = sizes_[axis];
    result.strides_[i] = strides_[axis];
  }
  return result;
}

Tensor Tensor::reshape(const Dims& sizes) const {
  constexpr const char* kFunction = "Tensor::reshape";
  check_defined(kFunction, "this", *this);
  if (std::ranges::count(sizes, -1) > 1) fail(kFunction, "sizes {} has more than one -1", sizes);
  Dims resolved = sizes;
  if (const auto open = static_cast<size_t>(std::ranges::find(sizes, -1) - sizes.begin()); open < sizes.size()) {
    resolved[open] = 1;
    const int64_t others = checked_numel(kFunction, resolved, dtype_);
    if (others == 0) fail(kFunction, "sizes {} has a 0, so its -1 could be anything", sizes);
    resolved[open] = numel() / others;
  }
  if (checked_numel(kFunction, resolved, dtype_) != numel()) {
    fail(kFunction, "sizes {} cannot hold the {} elements of sizes {}", sizes, numel(), sizes_);
  }
  if (auto strides = reshaped_strides(sizes_, strides_, resolved)) return view(resolved, std::move(*strides));
  return clone().view(resolved, contiguous_strides(resolved));
}

Tensor Tensor::unsqueeze(int64_t axis) const {
  const size_t at = wrap_axis("Tensor::unsqueeze", axis, 1);
  if (sizes_.size() == kMaxRank) fail("Tensor::unsqueeze", "sizes {} has the most axes that a tensor can have", sizes_);
  return view(with(sizes_, at, 1), with(strides_, at, at < sizes_.size() ? sizes_[at] * strides_[at] : 1));
}

Tensor Tensor::select(int64_t axis, int64_t index) const {
  const size_t at = wrap_axis("Tensor::select", axis);
  const int64_t size = sizes_[at];
  if (index < -size || index >= size) {
    fail<OutOfRange>("Tensor::select", "index {} is outside axis {} of sizes {}", index, axis, sizes_);
  }
  return view(without(sizes_, at), without(strides_, at), (index < 0 ? index + size : index) * strides_[at]);
}

Tensor Tensor::slice(int64_t axis, int64_t start, int64_t end, int64_t step) const {
  const size_t at = wrap_axis("Tensor::slice", axis);
  if (step < 1) fail("Tensor::slice", "step is {}, but must be positive", step);
  const auto bound = [&](int64_t i) { return std::clamp<int64_t>(i < 0 ? i + sizes_[at] : i, 0, sizes_[at]); };
  const int64_t length = bound(end) - bound(start);
  Dims sizes = sizes_;
  Dims strides = strides_;
  sizes[at] = length > 0 ? (length - 1) / step + 1 : 0;
  if (sizes[at] > 1) strides[at] *= step;
  return view(std::move(sizes), std::move(strides), bound(start) * strides_[at]);
}

Tensor Tensor::expand(const Dims& sizes) const {
  check_defined("Tensor::expand", "this", *this);
  checked_numel("Tensor::expand", sizes, dtype_);
  return view(sizes, broadcast_strides("Tensor::expand", sizes_, strides_, sizes));
}

}  // namespace tenon
