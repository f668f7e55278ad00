#include <utility>

#include "core/check.hpp"
#include "core/layout.hpp"
#include "ops/resize/run.hpp"
#include "tenon/ops/resize.hpp"

namespace tenon {
namespace {

resize::Spec forward_spec(std::string_view function, const Tensor& input, InterpolateMode mode,
                          const InterpolateOptions& options) {
  common_device(function, {{"input", input}});
  return resize::make_spec(function, input.sizes(), input.dtype(), mode, options);
}

resize::Spec backward_spec(std::string_view function, const Tensor& grad_output, const Dims& input_sizes,
                           InterpolateMode mode, const InterpolateOptions& options) {
  common_device(function, {{"grad_output", grad_output}});
  check_floats(function, "grad_output", grad_output);
  checked_numel(function, input_sizes, grad_output.dtype());
  resize::Spec spec = resize::make_spec(function, input_sizes, grad_output.dtype(), mode, options);
  if (const Dims expected = resize::result_sizes(spec, input_sizes); grad_output.sizes() != expected) {
    fail(function, "grad_output has sizes {}, but the forward pass takes input_sizes {} to {}", grad_output.sizes(),
         input_sizes, expected);
  }
  spec.backward = true;
  return spec;
}

Tensor run_allocating(std::string_view function, const resize::Spec& spec, const Tensor& source) {
  Tensor result = resize::allocate_result(spec, source);
  resize::run(function, spec, source, result);
  return result;
}

void run_into(std::string_view function, const resize::Spec& spec, const Tensor& source, const Tensor& out) {
  check_out(function, out, resize::result_sizes(spec, source.sizes()), spec.result_dtype(), source.device());
  if (may_overlap(source, out)) return resize::run(function, spec, source.clone(), out);
  resize::run(function, spec, source, out);
}

}  // namespace

Tensor interpolate(const Tensor& input, InterpolateMode mode, const InterpolateOptions& options) {
  constexpr std::string_view kFunction = "interpolate";
  return run_allocating(kFunction, forward_spec(kFunction, input, mode, options), input);
}

void interpolate_out(const Tensor& out, const Tensor& input, InterpolateMode mode, const InterpolateOptions& options) {
  constexpr std::string_view kFunction = "interpolate_out";
  run_into(kFunction, forward_spec(kFunction, input, mode, options), input, out);
}

Tensor interpolate_backward(const Tensor& grad_output, const Dims& input_sizes, InterpolateMode mode,
                            const InterpolateOptions& options) {
  constexpr std::string_view kFunction = "interpolate_backward";
  return run_allocating(kFunction, backward_spec(kFunction, grad_output, input_sizes, mode, options), grad_output);
}

void interpolate_backward_out(const Tensor& out, const Tensor& grad_output, const Dims& input_sizes,
                              InterpolateMode mode, const InterpolateOptions& options) {
  constexpr std::string_view kFunction = "interpolate_backward_out";
  run_into(kFunction, backward_spec(kFunction, grad_output, input_sizes, mode, options), grad_output, out);
}

Upsample::Upsample(UpsampleMode mode, InterpolateOptions options) : mode_(mode), options_(std::move(options)) {
  resize::check_options("Upsample", mode_, options_);
}

std::ostream& operator<<(std::ostream& stream, const Upsample& upsample) {
  const InterpolateOptions options = upsample.options();
  const std::string target = options.size.empty() ? fmt::format("scale_factor={}", options.scale_factor)
                                                  : fmt::format("size={}", options.size);
  return stream << fmt::format("Upsample({}, mode={})", target, upsample.mode());
}

}  // namespace tenon
