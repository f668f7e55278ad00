#include "tenon/ops/resize.hpp"

#include "registry/registry.hpp"
#include "tenon/ops/preprocess.hpp"

namespace tenon::registry {
namespace {

Convention convention_in(const Options& options) { return valueOf<Convention>(options.text("convention", "kPyTorch")); }
InterpolateMode mode_in(const Options& options) { return InterpolateMode::parse(options.text("mode", "bilinear")); }

InterpolateOptions interpolate_options(const Options& options) {
  return {options.integers("size"),      options.numbers("scale_factor"),
          options.flag("align_corners"), options.flag("recompute_scale_factor"),
          options.flag("antialias"),     convention_in(options)};
}

PreprocessOptions preprocess_options(const Options& options) {
  return {.input_order = valueOf<UffInputOrder>(options.text("input_order", "kNHWC")),
          .output_order = valueOf<UffInputOrder>(options.text("output_order", "kNCHW")),
          .size = options.integers("size"),
          .shortest_edge = options.integer("shortest_edge"),
          .letterbox = options.integers("letterbox"),
          .crop = options.integers("crop"),
          .crop_rounding = valueOf<CropRounding>(options.text("crop_rounding", "kHalfToEven")),
          .pad_multiple = options.integer("pad_multiple"),
          .pad_centered = options.flag("pad_centered", true),
          .pad_value = static_cast<float>(options.number("pad_value")),
          .mode = mode_in(options),
          .antialias = options.has("antialias") ? std::optional(options.flag("antialias")) : std::nullopt,
          .convention = convention_in(options),
          .swap_red_blue = options.flag("swap_red_blue"),
          .scale = static_cast<float>(options.number("scale", 1.0 / 255)),
          .mean = options.numbers("mean"),
          .stddev = options.numbers("stddev"),
          .dtype = valueOf<DType>(options.text("dtype", "kFloat32"))};
}

const Operator kInterpolate("interpolate", [](const Tensors& inputs, const Options& options) {
  const InterpolateMode mode = mode_in(options);
  const InterpolateOptions how = interpolate_options(options);
  return allocating_or_out(
      options, [=] { return interpolate(inputs[0], mode, how); },
      [=](const Tensor& out) { interpolate_out(out, inputs[0], mode, how); });
});

const Operator kBackward("interpolate_backward", [](const Tensors& inputs, const Options& options) {
  const InterpolateMode mode = mode_in(options);
  const InterpolateOptions how = interpolate_options(options);
  const Dims sizes = options.integers("input_sizes");
  return allocating_or_out(
      options, [=] { return interpolate_backward(inputs[0], sizes, mode, how); },
      [=](const Tensor& out) { interpolate_backward_out(out, inputs[0], sizes, mode, how); });
});

const Operator kPreprocess("preprocess", [](const Tensors& inputs, const Options& options) {
  const PreprocessOptions how = preprocess_options(options);
  return allocating_or_out(
      options, [=] { return preprocess(inputs, how); }, [=](const Tensor& out) { preprocess_out(out, inputs, how); });
});

}  // namespace
}  // namespace tenon::registry
