#include <cmath>

#include "ops/robustness/calls.hpp"
#include "reference/fake_quant.hpp"
#include "tenon/ops/fake_quant.hpp"

namespace tenon::test {
namespace {

template <class Op>
typename Op::Attrs draw_attrs(Dice& dice) {
  return Op::NumBits(dice.option(dice.between(2, 16), {1, 17, -8, kHuge + 8})).NarrowRange(dice.coin());
}

template <class Op>
typename Op::Attrs draw_range(Dice& dice) {
  return draw_attrs<Op>(dice).Min(dice.option(-0.6F, {0.8F, 2.0F, std::nanf(""), -HUGE_VALF})).Max(0.8F);
}

template <class Attrs>
reference::Quantisation how(const Attrs& attrs, const Tensor& min, const Tensor& max) {
  return {min, max, static_cast<int>(attrs.num_bits_), attrs.narrow_range_};
}

/// Inputs, min, max, and perhaps gradients.
Tensors draw_tensors(Dice& dice, bool per_channel, bool gradients) {
  const Dims sizes = {dice.pick({1, 2, 9}), dice.width()};
  const Dims bounds = per_channel ? Dims(dice.width()) : Dims();
  const double highest_min = dice.option(-0.1, {1e30});
  Tensors tensors = {dice.tensor(sizes), random_tensor(dice.random(), bounds, DType::kFloat32, -0.9, highest_min),
                     random_tensor(dice.random(), bounds, DType::kFloat32, 0.1, 0.9)};
  if (gradients) tensors.push_back(dice.tensor(sizes));
  return tensors;
}

Tensors listed(const T_TensorTensorTensor_T& results) { return {results.get0(), results.get1(), results.get2()}; }

Call draw_args(Dice& dice) {
  const auto attrs = draw_range<FakeQuantWithMinMaxArgs>(dice);
  return {
      {dice.tensor({dice.pick({1, 9}), dice.width()})},
      [=](const Tensors& in) -> Tensors { return {fake_quant_with_min_max_args(in[0], attrs)}; },
      [=](const Tensors& in) -> Tensors {
        return {reference::fake_quant(in[0], how(attrs, Tensor::of({attrs.min_}), Tensor::of({attrs.max_})), false)};
      },
      [=](const Tensor& out, const Tensors& in) { fake_quant_with_min_max_args_out(out, in[0], attrs); }};
}

Call draw_args_gradient(Dice& dice) {
  const auto attrs = draw_range<FakeQuantWithMinMaxArgsGradient>(dice);
  const Dims sizes = {dice.pick({1, 9}), dice.width()};
  return {{dice.tensor(sizes), dice.tensor(sizes)},
          [=](const Tensors& in) -> Tensors { return {fake_quant_with_min_max_args_gradient(in[0], in[1], attrs)}; },
          [=](const Tensors& in) -> Tensors {
            const auto range = how(attrs, Tensor::of({attrs.min_}), Tensor::of({attrs.max_}));
            return {reference::fake_quant_gradient(in[0], in[1], range).get0()};
          },
          [=](const Tensor& out, const Tensors& in) {
            fake_quant_with_min_max_args_gradient_out(out, in[0], in[1], attrs);
          }};
}

template <class Op, auto kRun, auto kRunOut>
Call draw_forward(Dice& dice) {
  constexpr bool kPerChannel = std::is_same_v<Op, FakeQuantWithMinMaxVarsPerChannel>;
  const auto attrs = draw_attrs<Op>(dice);
  return {draw_tensors(dice, kPerChannel, false),
          [=](const Tensors& in) -> Tensors { return {kRun(in[0], in[1], in[2], attrs)}; },
          [=](const Tensors& in) -> Tensors {
            return {reference::fake_quant(in[0], how(attrs, in[1], in[2]), !kPerChannel)};
          },
          [=](const Tensor& out, const Tensors& in) { kRunOut(out, in[0], in[1], in[2], attrs); }};
}

template <class Op, auto kRun>
Call draw_gradient(Dice& dice) {
  const auto attrs = draw_attrs<Op>(dice);
  return {
      draw_tensors(dice, std::is_same_v<Op, FakeQuantWithMinMaxVarsPerChannelGradient>, true),
      [=](const Tensors& in) { return listed(kRun(in[3], in[0], in[1], in[2], attrs)); },
      [=](const Tensors& in) { return listed(reference::fake_quant_gradient(in[3], in[0], how(attrs, in[1], in[2]))); },
      {},
      0};
}

TENON_TEST_FUNCTIONS(
    FakeQuant, Function{"args", draw_args}, Function{"args_gradient", draw_args_gradient},
    Function{"vars",
             draw_forward<FakeQuantWithMinMaxVars, fake_quant_with_min_max_vars, fake_quant_with_min_max_vars_out>},
    Function{"per_channel", draw_forward<FakeQuantWithMinMaxVarsPerChannel, fake_quant_with_min_max_vars_per_channel,
                                         fake_quant_with_min_max_vars_per_channel_out>},
    Function{"vars_gradient", draw_gradient<FakeQuantWithMinMaxVarsGradient, fake_quant_with_min_max_vars_gradient>},
    Function{
        "per_channel_gradient",
        draw_gradient<FakeQuantWithMinMaxVarsPerChannelGradient, fake_quant_with_min_max_vars_per_channel_gradient>});

}  // namespace
}  // namespace tenon::test
