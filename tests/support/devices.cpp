#include "support/devices.hpp"

namespace tenon::test {

Tensor mirrored(const Tensor& tensor, Device device) {
  if (!tensor.defined() || device == kCPU) return tensor;
  if (tensor.numel() == 0) return Tensor::empty(tensor.sizes(), tensor.dtype(), device);
  std::int64_t below = 0;
  std::int64_t length = 1;
  for (std::int64_t axis = 0; axis < tensor.dim(); ++axis) {
    const std::int64_t reach = (tensor.size(axis) - 1) * tensor.stride(axis);
    below += reach < 0 ? -reach : 0;
    length += reach < 0 ? -reach : reach;
  }
  const std::int64_t skipped = below * element_size(tensor.dtype());
  const void* lowest = static_cast<const std::byte*>(tensor.const_data_ptr()) - skipped;
  const Tensor buffer = Tensor::from_blob(lowest, length, {}, tensor.dtype()).to(device);
  return Tensor::from_blob(static_cast<void*>(static_cast<std::byte*>(buffer.data_ptr()) + skipped), tensor.sizes(),
                           tensor.strides(), tensor.dtype(), device, [buffer](void* /*data*/) {});
}

}  // namespace tenon::test
