#include "core/check.hpp"

#include <algorithm>

#include "core/layout.hpp"
#include "cuda/device.hpp"

namespace tenon {
namespace {

struct Addresses {
  std::intptr_t begin;
  std::intptr_t end;
};

Addresses addresses(const Tensor& tensor) {
  const int64_t size = element_size(tensor.dtype());
  const auto first = reinterpret_cast<std::intptr_t>(tensor.const_data_ptr());
  Addresses range{first, first + size};
  for (size_t axis = 0; axis < tensor.sizes().size(); ++axis) {
    const int64_t reach = (tensor.sizes()[axis] - 1) * tensor.strides()[axis] * size;
    (reach < 0 ? range.begin : range.end) += reach;
  }
  return range;
}

}  // namespace

void check_dtype(std::string_view function, std::string_view name, const Tensor& tensor,
                 std::initializer_list<DType> allowed) {
  check_defined(function, name, tensor);
  if (!std::ranges::contains(allowed, tensor.dtype())) {
    fail(function, "{} has dtype {}, but must be {}", name, tensor.dtype(),
         fmt::format("{}", fmt::join(allowed.begin(), allowed.end(), " or ")));
  }
}

Device common_device(std::string_view function, std::initializer_list<NamedTensor> tensors) {
  const NamedTensor& first = *tensors.begin();
  check_defined(function, first.name, first.tensor);
  const Device device = first.tensor.device();
  for (const auto& [name, tensor] : tensors) {
    if (tensor.defined() && tensor.device() != device) {
      fail<DeviceError>(function, "{} is on {}, but {} is on {}; move one with to(device)", first.name, device, name,
                        tensor.device());
    }
  }
  if (device != kCPU) cuda::check_usable(function, device);
  return device;
}

void check_writable(std::string_view function, std::string_view name, const Tensor& tensor) {
  check_defined(function, name, tensor);
  if (tensor.is_read_only()) fail(function, "{} is read-only; clone() gives a writable copy", name);
  if (!tensor.is_contiguous() && may_alias_itself(tensor.sizes(), tensor.strides())) {
    fail(function, "{} has sizes {} and strides {}, so that its elements overlap", name, tensor.sizes(),
         tensor.strides());
  }
}

void check_out(std::string_view function, const Tensor& out, const Dims& sizes, DType dtype, Device device) {
  check_writable(function, "out", out);
  if (out.sizes() != sizes) fail(function, "out has sizes {}, but the result has {}", out.sizes(), sizes);
  if (out.dtype() != dtype) fail(function, "out has dtype {}, but the result has {}", out.dtype(), dtype);
  if (out.device() != device)
    fail<DeviceError>(function, "out is on {}, but the inputs are on {}", out.device(), device);
}

bool may_overlap(const Tensor& a, const Tensor& b) {
  if (a.numel() == 0 || b.numel() == 0 || a.device() != b.device()) return false;
  const Addresses first = addresses(a);
  const Addresses second = addresses(b);
  return first.begin < second.end && second.begin < first.end;
}

bool is_same_view(const Tensor& a, const Tensor& b) {
  return a.const_data_ptr() == b.const_data_ptr() && a.dtype() == b.dtype() && a.device() == b.device() &&
         a.sizes() == b.sizes() && a.strides() == b.strides();
}

}  // namespace tenon
