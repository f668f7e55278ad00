// TensorFlow's six fake-quant ops, bit for bit: each value is clamped to a range and rounded to one of its levels.
// Tensors are f32, with any strides. A result keeps the order of the axes of `inputs`, and `out` may be an input.
#pragma once

#include "tenon/containers/attrs.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon {

/// One range, from the attributes.
TENON_API Tensor fake_quant_with_min_max_args(const Tensor& inputs, const FakeQuantWithMinMaxArgs::Attrs& attrs = {});
TENON_API void fake_quant_with_min_max_args_out(const Tensor& out, const Tensor& inputs,
                                                const FakeQuantWithMinMaxArgs::Attrs& attrs = {});

/// One range, from two tensors of one element each.
TENON_API Tensor fake_quant_with_min_max_vars(const Tensor& inputs, const Tensor& min, const Tensor& max,
                                              const FakeQuantWithMinMaxVars::Attrs& attrs = {});
TENON_API void fake_quant_with_min_max_vars_out(const Tensor& out, const Tensor& inputs, const Tensor& min,
                                                const Tensor& max, const FakeQuantWithMinMaxVars::Attrs& attrs = {});

/// One range for each entry of the last axis.
TENON_API Tensor fake_quant_with_min_max_vars_per_channel(const Tensor& inputs, const Tensor& min, const Tensor& max,
                                                          const FakeQuantWithMinMaxVarsPerChannel::Attrs& attrs = {});
TENON_API void fake_quant_with_min_max_vars_per_channel_out(const Tensor& out, const Tensor& inputs, const Tensor& min,
                                                            const Tensor& max,
                                                            const FakeQuantWithMinMaxVarsPerChannel::Attrs& attrs = {});

/// `gradients` where the input lies within the range, else 0.
TENON_API Tensor fake_quant_with_min_max_args_gradient(const Tensor& gradients, const Tensor& inputs,
                                                       const FakeQuantWithMinMaxArgsGradient::Attrs& attrs = {});
TENON_API void fake_quant_with_min_max_args_gradient_out(const Tensor& out, const Tensor& gradients,
                                                         const Tensor& inputs,
                                                         const FakeQuantWithMinMaxArgsGradient::Attrs& attrs = {});

/// The gradients of (inputs, min, max). The last two sum `gradients` where the input lies below and above the range.
TENON_API T_TensorTensorTensor_T
fake_quant_with_min_max_vars_gradient(const Tensor& gradients, const Tensor& inputs, const Tensor& min,
                                      const Tensor& max, const FakeQuantWithMinMaxVarsGradient::Attrs& attrs = {});
TENON_API T_TensorTensorTensor_T fake_quant_with_min_max_vars_per_channel_gradient(
    const Tensor& gradients, const Tensor& inputs, const Tensor& min, const Tensor& max,
    const FakeQuantWithMinMaxVarsPerChannelGradient::Attrs& attrs = {});

}  // namespace tenon
