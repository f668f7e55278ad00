#include "tenon/ops/fake_quant.hpp"

#include "registry/registry.hpp"

namespace tenon::registry {
namespace {

template <class Op>
typename Op::Attrs attrs_of(const Options& options) {
  auto attrs = Op::NumBits(options.integer("num_bits", 8)).NarrowRange(options.flag("narrow_range"));
  if constexpr (requires { attrs.min_; }) {
    attrs.min_ = static_cast<float>(options.number("min", attrs.min_));
    attrs.max_ = static_cast<float>(options.number("max", attrs.max_));
  }
  return attrs;
}

/// The inputs are the function's tensors, in its order.
template <class Op, auto kAllocating, auto kInto, std::size_t... kInputs>
Call one_result(const Tensors& inputs, const Options& options) {
  const auto attrs = attrs_of<Op>(options);
  return allocating_or_out(
      options, [=] { return kAllocating(inputs[kInputs]..., attrs); },
      [=](const Tensor& out) { kInto(out, inputs[kInputs]..., attrs); });
}

template <class Op, auto kFunction>
Call three_results(const Tensors& inputs, const Options& options) {
  return [=, attrs = attrs_of<Op>(options)](Tensors& results) {
    auto [of_inputs, of_min, of_max] = kFunction(inputs[0], inputs[1], inputs[2], inputs[3], attrs);
    for (Tensor* gradient : {&of_inputs, &of_min, &of_max}) results.push_back(std::move(*gradient));
  };
}

const Operator kArgs(
    "FakeQuantWithMinMaxArgs",
    one_result<FakeQuantWithMinMaxArgs, fake_quant_with_min_max_args, fake_quant_with_min_max_args_out, 0>);
const Operator kVars(
    "FakeQuantWithMinMaxVars",
    one_result<FakeQuantWithMinMaxVars, fake_quant_with_min_max_vars, fake_quant_with_min_max_vars_out, 0, 1, 2>);
const Operator kPerChannel("FakeQuantWithMinMaxVarsPerChannel",
                           one_result<FakeQuantWithMinMaxVarsPerChannel, fake_quant_with_min_max_vars_per_channel,
                                      fake_quant_with_min_max_vars_per_channel_out, 0, 1, 2>);
const Operator kArgsGradient("FakeQuantWithMinMaxArgsGradient",
                             one_result<FakeQuantWithMinMaxArgsGradient, fake_quant_with_min_max_args_gradient,
                                        fake_quant_with_min_max_args_gradient_out, 0, 1>);
const Operator kVarsGradient("FakeQuantWithMinMaxVarsGradient",
                             three_results<FakeQuantWithMinMaxVarsGradient, fake_quant_with_min_max_vars_gradient>);
const Operator kPerChannelGradient(
    "FakeQuantWithMinMaxVarsPerChannelGradient",
    three_results<FakeQuantWithMinMaxVarsPerChannelGradient, fake_quant_with_min_max_vars_per_channel_gradient>);

}  // namespace
}  // namespace tenon::registry
