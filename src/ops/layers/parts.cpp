#include "ops/layers/parts.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "core/check.hpp"
#include "cpu/layers/affine.hpp"
#include "cuda/device.hpp"

namespace tenon {
namespace {

std::string full_name(const Parameters& parameters, std::string_view name) {
  return std::string(parameters.prefix).append(name);
}

const Tensor& floats(const Parameters& parameters, std::string_view name) {
  const Tensor* tensor = parameters.find(name);
  const std::string quoted = detail::quote(full_name(parameters, name));
  if (tensor == nullptr) fail(parameters.function, "the parameter {} is missing", quoted);
  check_floats(parameters.function, quoted, *tensor);
  return *tensor;
}

Tensor on_host(const Tensor& tensor) {
  return tensor.defined() ? tensor.to(kCPU).to(DType::kFloat32).contiguous() : tensor;
}

}  // namespace

const Tensor* Parameters::find(std::string_view name) const {
  const auto found = tensors.find(full_name(*this, name));
  return found != tensors.end() ? &found->second : nullptr;
}

void Parameters::check_prefix(std::initializer_list<std::string_view> names) const {
  if (std::ranges::any_of(names, [&](std::string_view name) { return find(name) != nullptr; })) return;
  constexpr size_t kMostListed = 12;
  std::vector<std::string> prefixes;
  for (const auto& entry : tensors) {
    const std::string_view key = entry.first;
    for (const std::string_view name : names) {
      if (!key.ends_with(name) || prefixes.size() > kMostListed) continue;
      prefixes.push_back(prefixes.size() < kMostListed ? detail::quote(key.substr(0, key.size() - name.size()))
                                                       : "...");
    }
  }
  const std::string missing = detail::quote(full_name(*this, *names.begin()));
  if (prefixes.empty()) fail(function, "the parameter {} is missing, and no other prefix has one", missing);
  fail(function, "the parameter {} is missing; these prefixes have one: {}", missing,
       fmt::format("{}", fmt::join(prefixes, ", ")));
}

const Tensor& Parameters::matrix(std::string_view name) const {
  const Tensor& tensor = floats(*this, name);
  if (tensor.dim() != 2) {
    fail(function, "{} has sizes {}, but must be 2-D", detail::quote(full_name(*this, name)), tensor.sizes());
  }
  return tensor;
}

const Tensor& Parameters::sized(std::string_view name, const Dims& sizes) const {
  const Tensor& tensor = floats(*this, name);
  if (tensor.sizes() != sizes) {
    fail(function, "{} has sizes {}, but the layer needs {}", detail::quote(full_name(*this, name)), tensor.sizes(),
         sizes);
  }
  return tensor;
}

detail::AffineWeights::AffineWeights(std::string_view function, const Tensor& weight, const Tensor& bias, int64_t gates,
                                     Device device, Layer layer) {
  if (device != kCPU) cuda::check_usable(function, device);
  const Tensor host_weight = on_host(weight);
  const Tensor host_bias = on_host(bias);
  Affine row_major{gates, weight.size(0) / gates, weight.size(1),
                   static_cast<const float*>(host_weight.const_data_ptr()),
                   static_cast<const float*>(host_bias.const_data_ptr())};
  if (device == kCPU) {
    if (layer == Layer::kLinear) row_major.dotted = cpu::dotted_units(row_major);
    storage_ = Tensor::empty(cpu::packed_size(row_major));
    affine_ = cpu::pack(row_major, storage_.span<float>().data());
    return;
  }
  // cuBLAS takes the weights as they are. The bias follows them.
  const Tensor joined = Tensor::zeros(weight.numel() + weight.size(0));
  joined.slice(0, 0, weight.numel()).copy_(host_weight.reshape(-1));
  if (bias.defined()) joined.slice(0, weight.numel(), joined.numel()).copy_(host_bias);
  storage_ = joined.to(device);
  affine_ = row_major;
  affine_.weights = static_cast<const float*>(storage_.const_data_ptr());
  affine_.bias = affine_.weights + weight.numel();
}

void check_operand(std::string_view function, std::string_view name, const Tensor& tensor, Device device) {
  check_defined(function, name, tensor);
  if (tensor.dtype() != DType::kFloat32) {
    fail(function, "{} has dtype {}, but layers compute in kFloat32; convert it with to()", name, tensor.dtype());
  }
  if (tensor.device() != device) {
    fail<DeviceError>(function, "{} is on {}, but the layer is on {}; move it with to()", name, tensor.device(),
                      device);
  }
}

}  // namespace tenon
