// Everything that copies a tensor, through the one strided copy-and-convert.
#include "core/axis_order.hpp"
#include "core/check.hpp"
#include "core/copy_plan.hpp"
#include "core/layout.hpp"
#include "cpu/copy/copy.hpp"
#include "cuda/device.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon {
namespace {

void copy_apart(const Tensor& to, const Tensor& from, const Dims& from_strides) {
  if (to.numel() == 0) return;
  CopyPlan plan{static_cast<std::byte*>(to.data_ptr()), static_cast<const std::byte*>(from.const_data_ptr()),
                to.dtype(), from.dtype()};
  for (size_t axis = to.sizes().size(); axis-- > 0;)
    plan.add({to.sizes()[axis], to.strides()[axis], from_strides[axis]});
  plan.finish();
  if (to.device() == kCPU && from.device() == kCPU) {
    cpu::copy(plan);
  } else {
    cuda::copy(plan, to.device(), from.device());
  }
}

}  // namespace

void Tensor::copy_(const Tensor& source) const {
  constexpr std::string_view kFunction = "Tensor::copy_";
  check_writable(kFunction, "the destination", *this);
  check_defined(kFunction, "source", source);
  const Dims strides = broadcast_strides(kFunction, source.sizes_, source.strides_, sizes_);
  if (!may_overlap(*this, source)) {
    copy_apart(*this, source, strides);
  } else if (!is_same_view(*this, source)) {
    const Tensor staged = source.clone().expand(sizes_);
    copy_apart(*this, staged, staged.strides_);
  }
}

Tensor Tensor::clone() const {
  check_defined("Tensor::clone", "this", *this);
  Tensor result = empty(sizes_, dtype_, device_);
  copy_apart(result, *this, strides_);
  return result;
}

Tensor Tensor::contiguous() const {
  check_defined("Tensor::contiguous", "this", *this);
  return is_contiguous() ? *this : clone();
}

Tensor Tensor::converted(DType dtype, Device device) const {
  check_defined("Tensor::to", "this", *this);
  if (dtype == dtype_ && device == device_) return *this;
  Tensor result = empty_like(*this, dtype, device);
  copy_apart(result, *this, strides_);
  return result;
}

Tensor Tensor::to(DType dtype) const { return converted(dtype, device_); }

Tensor Tensor::to(Device device) const { return converted(dtype_, device); }

}  // namespace tenon
