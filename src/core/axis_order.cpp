#include "core/axis_order.hpp"

#include "core/layout.hpp"

namespace tenon {

Tensor empty_like(const Tensor& like, DType dtype, Device device) {
  if (like.is_contiguous() || may_alias_itself(like.sizes(), like.strides())) {
    return Tensor::empty(like.sizes(), dtype, device);
  }
  const Dims axes = axes_by_stride(like.strides());
  Dims sizes = axes;
  Dims places = axes;
  for (size_t place = 0; place < axes.size(); ++place) {
    sizes[place] = like.sizes().data()[axes[place]];
    places.data()[axes[place]] = static_cast<int64_t>(place);
  }
  return Tensor::empty(sizes, dtype, device).permute(places);
}

bool is_dense(const Tensor& tensor) {
  return tensor.is_contiguous() || tensor.permute(axes_by_stride(tensor.strides())).is_contiguous();
}

bool lie_alike(const Tensor& a, const Tensor& b) {
  for (size_t axis = 0; axis < a.sizes().size(); ++axis) {
    if (a.sizes()[axis] > 1 && a.strides()[axis] != b.strides()[axis]) return false;
  }
  return true;
}

}  // namespace tenon
