#include "tenon/ops/linear.hpp"

#include "core/check.hpp"
#include "core/fail.hpp"
#include "cpu/layers/affine.hpp"
#include "cuda/ops.hpp"
#include "ops/layers/parts.hpp"

namespace tenon {
namespace {

Dims result_sizes(std::string_view function, const Linear& layer, const Tensor& input) {
  check_operand(function, "input", input, layer.device());
  if (input.dim() == 0 || input.size(-1) != layer.in_features()) {
    fail(function, "input has sizes {}, but its last axis must have the layer's {} features", input.sizes(),
         layer.in_features());
  }
  Dims sizes = input.sizes();
  sizes[sizes.size() - 1] = layer.out_features();
  return sizes;
}

/// `out` is contiguous, and apart from `input`.
void run(std::string_view function, const Affine& affine, const Tensor& out, const Tensor& input) {
  if (out.numel() == 0) return;
  const int64_t count = out.numel() / affine.units;
  const auto multiply = [&](const Tensor& rows, int64_t stride) {
    const LinearPlan plan{affine, count, static_cast<const float*>(rows.const_data_ptr()), stride,
                          static_cast<float*>(out.data_ptr())};
    out.device() == kCPU ? cpu::linear(plan) : cuda::linear({function, out.device()}, plan);
  };
  if (input.is_contiguous()) return multiply(input, affine.depth);
  const Tensor rows = (has_dense_rows(input) ? input : input.contiguous()).reshape({count, affine.depth});
  multiply(rows, rows.stride(0));
}

}  // namespace

Linear::Linear(const StateDict& weights, std::string_view prefix, Device device) try {
  const Parameters parameters{"Linear", weights, prefix};
  parameters.check_prefix({"weight"});
  const Tensor& weight = parameters.matrix("weight");
  if (weight.numel() == 0) fail("Linear", "weight has sizes {}, but needs at least one element", weight.sizes());
  bias_ = parameters.find("bias") != nullptr;
  weights_ = std::make_shared<detail::AffineWeights>(
      "Linear", weight, bias_ ? parameters.sized("bias", weight.size(0)) : Tensor(), 1, device, detail::Layer::kLinear);
} catch (const std::bad_alloc&) {
  fail_without_heap("Linear");
}

Tensor Linear::forward(const Tensor& input) const {
  constexpr std::string_view kFunction = "Linear::forward";
  Tensor out = Tensor::empty(result_sizes(kFunction, *this, input), DType::kFloat32, device());
  run(kFunction, weights_->affine(), out, input);
  return out;
}

void Linear::forward_out(const Tensor& out, const Tensor& input) const {
  constexpr std::string_view kFunction = "Linear::forward_out";
  check_out(kFunction, out, result_sizes(kFunction, *this, input), DType::kFloat32, device());
  if (out.is_contiguous() && !may_overlap(out, input)) return run(kFunction, weights_->affine(), out, input);
  out.copy_(forward(input));
}

int64_t Linear::in_features() const noexcept { return weights_->affine().depth; }
int64_t Linear::out_features() const noexcept { return weights_->affine().units; }
Device Linear::device() const noexcept { return weights_->storage().device(); }

std::ostream& operator<<(std::ostream& stream, const Linear& layer) {
  return stream << fmt::format("Linear(in_features={}, out_features={}, bias={})", layer.in_features(),
                               layer.out_features(), layer.bias() ? "True" : "False");
}

}  // namespace tenon
