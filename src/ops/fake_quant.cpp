#include "tenon/ops/fake_quant.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "core/check.hpp"
#include "cpu/fake_quant/fake_quant.hpp"
#include "cuda/ops.hpp"
#include "ops/dense.hpp"

namespace tenon {
namespace {

enum class Form { kArgs, kVars, kPerChannel };

float* floats(const Tensor& tensor) { return static_cast<float*>(tensor.data_ptr()); }

/// `input` if it lies like the fresh `result`; else `result`, filled from it, which spares a buffer.
const Tensor& by_way_of(const Tensor& result, const Tensor& input) {
  if (lie_alike(input, result)) return input;
  result.copy_(input);
  return result;
}

/// One call of any of the six ops, with its inputs and ranges checked.
class Call {
 public:
  template <class Attrs>
  Call(std::string_view function, const Tensor& inputs, const Attrs& attrs)
      : Call(function, Form::kArgs, inputs, attrs.num_bits_, attrs.narrow_range_) {
    common_device(function, {{"inputs", inputs}});
    ranges_.min = &attrs.min_;
    ranges_.max = &attrs.max_;
    // Subnormal bounds count as 0, and only the other ops take [0, 0].
    if (attrs.min_ >= attrs.max_ || std::max(std::abs(attrs.min_), std::abs(attrs.max_)) < FLT_MIN) refuse_range(0);
  }

  template <class Attrs>
  Call(std::string_view function, Form form, const Tensor& inputs, const Tensor& min, const Tensor& max,
       const Attrs& attrs)
      : Call(function, form, inputs, attrs.num_bits_, attrs.narrow_range_) {
    take_bounds(min, max);
  }

  Tensor forward() const {
    Tensor result = empty_like(inputs_);
    quantise(result, static_cast<const float*>(by_way_of(result, inputs_).const_data_ptr()));
    return result;
  }

  void forward_out(const Tensor& out) const {
    check_out(function_, out, inputs_.sizes(), DType::kFloat32, inputs_.device());
    write_to(out, can_write(out), [&](const Tensor& to) { quantise(to, Dense(inputs_, to).data<float>()); });
  }

  Tensor gradient(const Tensor& gradients, float* min_out = nullptr, float* max_out = nullptr) const {
    check_gradients(gradients);
    Tensor result = empty_like(inputs_);
    gate(result, by_way_of(result, gradients), min_out, max_out);
    return result;
  }

  void gradient_out(const Tensor& out, const Tensor& gradients) const {
    check_gradients(gradients);
    check_out(function_, out, inputs_.sizes(), DType::kFloat32, inputs_.device());
    write_to(out, can_write(out), [&](const Tensor& to) { gate(to, gradients, nullptr, nullptr); });
  }

  T_TensorTensorTensor_T all_gradients(const Tensor& gradients) const {
    Tensor of_min = empty_like(*min_);
    Tensor of_max = empty_like(*max_);
    Tensor of_inputs = gradient(gradients, floats(of_min), floats(of_max));
    return {std::move(of_inputs), std::move(of_min), std::move(of_max)};
  }

 private:
  Call(std::string_view function, Form form, const Tensor& inputs, int64_t num_bits, bool narrow_range)
      : function_(function), form_(form), inputs_(inputs) {
    check_dtype(function, "inputs", inputs, {DType::kFloat32});
    if (num_bits < 2 || num_bits > 16) fail(function, "num_bits is {}, but must be 2 to 16", num_bits);
    ranges_.channels = 1;
    ranges_.levels = {narrow_range ? 1.0F : 0.0F, static_cast<float>((1 << num_bits) - 1)};
    ranges_.from_attrs = form == Form::kArgs;
  }

  void take_bounds(const Tensor& min, const Tensor& max) {
    common_device(function_, {{"inputs", inputs_}, {"min", min}, {"max", max}});
    if (form_ == Form::kPerChannel) {
      if (inputs_.dim() == 0) fail(function_, "inputs has rank 0, but needs a last axis of channels");
      ranges_.channels = inputs_.size(-1);
    }
    for (const auto& [name, bound] : {NamedTensor{"min", min}, NamedTensor{"max", max}}) {
      check_dtype(function_, name, bound, {DType::kFloat32});
      if (form_ == Form::kVars && bound.numel() != 1) {
        fail(function_, "{} has sizes {}, but must have one element", name, bound.sizes());
      }
      if (form_ == Form::kPerChannel && (bound.dim() != 1 || bound.numel() != ranges_.channels)) {
        fail(function_, "{} has sizes {}, but must have [{}], the last axis of inputs {}", name, bound.sizes(),
             ranges_.channels, inputs_.sizes());
      }
    }
    min_ = &min;
    max_ = &max;
    ranges_.min = dense_min_.emplace(min).data<float>();
    ranges_.max = dense_max_.emplace(max).data<float>();
  }

  void check_gradients(const Tensor& gradients) const {
    check_dtype(function_, "gradients", gradients, {DType::kFloat32});
    common_device(function_, {{"inputs", inputs_}, {"gradients", gradients}});
    if (gradients.sizes() != inputs_.sizes()) {
      fail(function_, "gradients has sizes {}, but inputs has {}", gradients.sizes(), inputs_.sizes());
    }
  }

  bool can_write(const Tensor& out) const {
    return is_dense(out) && (form_ == Form::kArgs || !(may_overlap(out, *min_) || may_overlap(out, *max_)));
  }

  QuantRanges ranges_along(const Tensor& out) const {
    QuantRanges ranges = ranges_;
    ranges.run = ranges.channels > 1 && out.numel() > 0 ? out.stride(-1) : 1;
    return ranges;
  }

  void quantise(const Tensor& out, const float* inputs) const {
    const FakeQuantPlan plan{floats(out), inputs, inputs_.numel(), ranges_along(out), form_ == Form::kVars};
    const auto channel =
        out.device() == kCPU ? cpu::fake_quant(plan) : cuda::fake_quant({function_, out.device()}, plan);
    if (channel) refuse_range(*channel);
  }

  void gate(const Tensor& out, const Tensor& incoming, float* min_out, float* max_out) const {
    const Dense gradients(incoming, out);
    const Dense inputs(inputs_, out);
    const FakeQuantGradientPlan plan{floats(out),          min_out,         max_out,          gradients.data<float>(),
                                     inputs.data<float>(), inputs_.numel(), ranges_along(out)};
    const auto channel = out.device() == kCPU ? cpu::fake_quant_gradient(plan)
                                              : cuda::fake_quant_gradient({function_, out.device()}, plan);
    if (channel) refuse_range(*channel);
  }

  [[noreturn]] void refuse_range(int64_t channel) const {
    const float min = form_ == Form::kArgs ? *ranges_.min : min_->reshape({-1}).at<float>({channel});
    const float max = form_ == Form::kArgs ? *ranges_.max : max_->reshape({-1}).at<float>({channel});
    std::string_view rule = "the step between levels must be a normal f32";
    if (min >= max) rule = form_ == Form::kArgs ? "min must be below max" : "min must be below max, or both 0";
    if (!std::isfinite(min) || !std::isfinite(max)) rule = "both must be finite";
    const std::string where = form_ == Form::kPerChannel ? fmt::format(" in channel {}", channel) : "";
    fail(function_, "min is {} and max is {}{}, but {}", min, max, where, rule);
  }

  std::string_view function_;
  Form form_;
  const Tensor& inputs_;
  const Tensor* min_ = nullptr;
  const Tensor* max_ = nullptr;
  std::optional<Dense> dense_min_;
  std::optional<Dense> dense_max_;
  QuantRanges ranges_{};
};

}  // namespace

Tensor fake_quant_with_min_max_args(const Tensor& inputs, const FakeQuantWithMinMaxArgs::Attrs& attrs) {
  return Call("fake_quant_with_min_max_args", inputs, attrs).forward();
}

void fake_quant_with_min_max_args_out(const Tensor& out, const Tensor& inputs,
                                      const FakeQuantWithMinMaxArgs::Attrs& attrs) {
  Call("fake_quant_with_min_max_args_out", inputs, attrs).forward_out(out);
}

Tensor fake_quant_with_min_max_vars(const Tensor& inputs, const Tensor& min, const Tensor& max,
                                    const FakeQuantWithMinMaxVars::Attrs& attrs) {
  return Call("fake_quant_with_min_max_vars", Form::kVars, inputs, min, max, attrs).forward();
}

void fake_quant_with_min_max_vars_out(const Tensor& out, const Tensor& inputs, const Tensor& min, const Tensor& max,
                                      const FakeQuantWithMinMaxVars::Attrs& attrs) {
  Call("fake_quant_with_min_max_vars_out", Form::kVars, inputs, min, max, attrs).forward_out(out);
}

Tensor fake_quant_with_min_max_vars_per_channel(const Tensor& inputs, const Tensor& min, const Tensor& max,
                                                const FakeQuantWithMinMaxVarsPerChannel::Attrs& attrs) {
  return Call("fake_quant_with_min_max_vars_per_channel", Form::kPerChannel, inputs, min, max, attrs).forward();
}

void fake_quant_with_min_max_vars_per_channel_out(const Tensor& out, const Tensor& inputs, const Tensor& min,
                                                  const Tensor& max,
                                                  const FakeQuantWithMinMaxVarsPerChannel::Attrs& attrs) {
  Call("fake_quant_with_min_max_vars_per_channel_out", Form::kPerChannel, inputs, min, max, attrs).forward_out(out);
}

Tensor fake_quant_with_min_max_args_gradient(const Tensor& gradients, const Tensor& inputs,
                                             const FakeQuantWithMinMaxArgsGradient::Attrs& attrs) {
  return Call("fake_quant_with_min_max_args_gradient", inputs, attrs).gradient(gradients);
}

void fake_quant_with_min_max_args_gradient_out(const Tensor& out, const Tensor& gradients, const Tensor& inputs,
                                               const FakeQuantWithMinMaxArgsGradient::Attrs& attrs) {
  Call("fake_quant_with_min_max_args_gradient_out", inputs, attrs).gradient_out(out, gradients);
}

T_TensorTensorTensor_T fake_quant_with_min_max_vars_gradient(const Tensor& gradients, const Tensor& inputs,
                                                             const Tensor& min, const Tensor& max,
                                                             const FakeQuantWithMinMaxVarsGradient::Attrs& attrs) {
  return Call("fake_quant_with_min_max_vars_gradient", Form::kVars, inputs, min, max, attrs).all_gradients(gradients);
}

T_TensorTensorTensor_T fake_quant_with_min_max_vars_per_channel_gradient(
    const Tensor& gradients, const Tensor& inputs, const Tensor& min, const Tensor& max,
    const FakeQuantWithMinMaxVarsPerChannelGradient::Attrs& attrs) {
  return Call("fake_quant_with_min_max_vars_per_channel_gradient", Form::kPerChannel, inputs, min, max, attrs)
      .all_gradients(gradients);
}

}  // namespace tenon
