#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "tenon/containers/uff_input_order.hpp"
#include "tenon/core/tensor.hpp"
#include "tenon/ops/resize.hpp"

namespace tenon {

/// Where a centred crop starts when the excess is odd: as in torchvision, or as in Hugging Face.
enum class CropRounding { kHalfToEven, kDown };

template <>
struct EnumNames<CropRounding> {
  static constexpr std::string_view kType = "CropRounding";
  static constexpr std::array<std::string_view, 2> kNames = {"kHalfToEven", "kDown"};
};

/// Each Dims here is {height, width}, or one entry for both.
struct PreprocessOptions {
  UffInputOrder input_order = UffInputOrder::kNHWC;
  UffInputOrder output_order = UffInputOrder::kNCHW;

  // At most one of these three.
  Dims size = {};
  /// Keeps the aspect ratio.
  std::int64_t shortest_edge = 0;
  /// Keeps the aspect ratio, fits inside, and pads the rest.
  Dims letterbox = {};

  /// Centred, and padded where the image is smaller. Not with letterbox.
  Dims crop = {};
  CropRounding crop_rounding = CropRounding::kHalfToEven;
  /// Pads a letterbox only as far as the next multiple.
  std::int64_t pad_multiple = 0;
  /// Otherwise a letterboxed image sits top left.
  bool pad_centered = true;
  /// In the input's units.
  float pad_value = 0;

  InterpolateMode mode = kBilinear;
  /// Unset: on for PyTorch and Pillow where the mode has it, else off.
  std::optional<bool> antialias = {};
  Convention convention = Convention::kPyTorch;

  // The result is (pixel * scale - mean) / stddev. The lists hold one entry, or one for each output channel.
  bool swap_red_blue = false;
  float scale = 1.0F / 255;
  List<float> mean = {};
  List<float> stddev = {};
  DType dtype = DType::kFloat32;

  bool operator==(const PreprocessOptions&) const = default;
};

/// Resizes, crops, scales, normalises and reorders in one pass: decoded pixels in, a model's input out.
/// `images` is uint8 or float, with any strides, with or without the batch axis. The result is a contiguous batch.
TENON_API Tensor preprocess(const Tensor& images, const PreprocessOptions& options);
TENON_API void preprocess_out(const Tensor& out, const Tensor& images, const PreprocessOptions& options);

/// One batch from images of mixed sizes, which `options` must bring to one size.
TENON_API Tensor preprocess(std::span<const Tensor> images, const PreprocessOptions& options);
TENON_API void preprocess_out(const Tensor& out, std::span<const Tensor> images, const PreprocessOptions& options);

inline Tensor preprocess(std::initializer_list<Tensor> images, const PreprocessOptions& options) {
  return preprocess(std::span(images), options);
}
inline void preprocess_out(const Tensor& out, std::initializer_list<Tensor> images, const PreprocessOptions& options) {
  preprocess_out(out, std::span(images), options);
}

/// Where the resized image lies in the result, to map boxes and masks back. A crop makes top and left negative.
struct Placement {
  using FormatAsStreamed = void;

  std::int64_t top, left, height, width, out_height, out_width;

  bool operator==(const Placement&) const = default;
};

/// `image_size` is {height, width}.
TENON_API Placement placement(const Dims& image_size, const PreprocessOptions& options);

TENON_API std::ostream& operator<<(std::ostream& stream, const Placement& placement);

}  // namespace tenon
