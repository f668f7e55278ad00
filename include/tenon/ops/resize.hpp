#pragma once

#include <array>
#include <string_view>

#include "tenon/containers/enum.hpp"
#include "tenon/containers/list.hpp"
#include "tenon/containers/modes.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon {

/// Whose pixels to reproduce. kPillow is Pillow 13, which changed the order of its passes.
enum class Convention { kPyTorch, kPillow, kOpenCV, kTensorFlow, kTensorFlowV1, kPillow12 };

template <>
struct EnumNames<Convention> {
  static constexpr std::string_view kType = "Convention";
  static constexpr std::array<std::string_view, 6> kNames = {"kPyTorch",    "kPillow",       "kOpenCV",
                                                             "kTensorFlow", "kTensorFlowV1", "kPillow12"};
};

struct InterpolateOptions {
  /// Give this or scale_factor. One entry serves every spatial axis.
  Dims size = {};
  List<double> scale_factor = {};
  bool align_corners = false;
  bool recompute_scale_factor = false;
  bool antialias = false;
  Convention convention = Convention::kPyTorch;

  bool operator==(const InterpolateOptions&) const = default;
};

/// torch.nn.functional.interpolate. `input` is (N, C, spatial...) with any strides; a channels-last input gives a
/// channels-last result. The result has the input's dtype, except that TensorFlow's filters give f32.
TENON_API Tensor interpolate(const Tensor& input, InterpolateMode mode, const InterpolateOptions& options);
TENON_API void interpolate_out(const Tensor& out, const Tensor& input, InterpolateMode mode,
                               const InterpolateOptions& options);

/// The gradient of interpolate's input: the transpose of the forward pass, with the same `mode` and `options`.
TENON_API Tensor interpolate_backward(const Tensor& grad_output, const Dims& input_sizes, InterpolateMode mode,
                                      const InterpolateOptions& options);
TENON_API void interpolate_backward_out(const Tensor& out, const Tensor& grad_output, const Dims& input_sizes,
                                        InterpolateMode mode, const InterpolateOptions& options);

/// torch::nn::Upsample.
class TENON_API Upsample {
 public:
  using FormatAsStreamed = void;

  /// Throws for options that could suit no input.
  Upsample(UpsampleMode mode, InterpolateOptions options);

  UpsampleMode mode() const noexcept { return mode_; }
  InterpolateOptions options() const { return options_; }

  Tensor forward(const Tensor& input) const { return interpolate(input, mode_, options_); }
  void forward_out(const Tensor& out, const Tensor& input) const { interpolate_out(out, input, mode_, options_); }
  Tensor operator()(const Tensor& input) const { return forward(input); }

 private:
  UpsampleMode mode_;
  InterpolateOptions options_;
};

TENON_API std::ostream& operator<<(std::ostream& stream, const Upsample& upsample);

}  // namespace tenon
