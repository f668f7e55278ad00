// The geometry of preprocess: the resized size, and where a crop or a letterbox puts it.
#include "ops/resize/placement.hpp"

#include <algorithm>
#include <cmath>

#include "core/check.hpp"
#include "core/float_mode.hpp"
#include "ops/resize/spec.hpp"

namespace tenon {
namespace {

struct Size {
  int64_t height;
  int64_t width;
};

/// A Placement along one axis.
struct Span {
  int64_t start;
  int64_t size;
  int64_t out_size;
};

// The taps cover a resized side before it is cropped, so a thin sliver of an image could otherwise take gigabytes.
constexpr int64_t kMaxResizedSide = int64_t{1} << 20U;

Size checked_size(std::string_view function, std::string_view name, const Dims& dims,
                  int64_t most = resize::kMaxAxisSize) {
  const auto is_valid = [&](int64_t size) { return size >= 1 && size <= most; };
  if (dims.empty() || dims.size() > 2 || !std::ranges::all_of(dims, is_valid)) {
    fail(function, "{} is {}, but must be a height and a width, or one entry for both, from 1 to {}", name, dims, most);
  }
  return {dims[0], dims[dims.size() - 1]};
}

void check_combination(std::string_view function, const PreprocessOptions& options) {
  const bool letterbox = !options.letterbox.empty();
  if (std::ranges::count(std::array{!options.size.empty(), options.shortest_edge != 0, letterbox}, true) > 1) {
    fail(function, "size is {}, shortest_edge {} and letterbox {}, but at most one may be given", options.size,
         options.shortest_edge, options.letterbox);
  }
  if (letterbox && !options.crop.empty()) {
    fail(function, "crop is {} and letterbox {}, but a letterbox replaces the crop", options.crop, options.letterbox);
  }
  if (options.pad_multiple < 0 || (options.pad_multiple > 0 && !letterbox)) {
    fail(function, "pad_multiple is {}, but must be positive, and goes with letterbox", options.pad_multiple);
  }
  check_enum(function, "crop_rounding", options.crop_rounding);
}

Size resized_size(std::string_view function, Size image, const PreprocessOptions& options) {
  if (!options.size.empty()) return checked_size(function, "size", options.size, kMaxResizedSide);
  if (options.shortest_edge == 0) return image;
  const int64_t edge = checked_size(function, "shortest_edge", options.shortest_edge).height;
  const int64_t shortest = std::min(image.height, image.width);
  return checked_size(function, "the size that shortest_edge gives",
                      {edge * image.height / shortest, edge * image.width / shortest}, kMaxResizedSide);
}

Span crop_span(int64_t size, int64_t crop, CropRounding rounding) {
  const int64_t excess = size - crop;
  if (excess < 0) return {(-excess + (rounding == CropRounding::kDown ? 1 : 0)) / 2, size, crop};
  const bool rounds_up = rounding == CropRounding::kHalfToEven && excess % 4 == 3;
  return {-(excess / 2 + (rounds_up ? 1 : 0)), size, crop};
}

Span letterbox_span(int64_t size, int64_t box, double ratio, const PreprocessOptions& options) {
  const auto scaled = std::max<int64_t>(1, std::llrint(static_cast<double>(size) * ratio));
  const int64_t padding = options.pad_multiple > 0 ? (box - scaled) % options.pad_multiple : box - scaled;
  return {options.pad_centered ? padding / 2 : 0, scaled, scaled + padding};
}

Placement from_spans(Span rows, Span columns) {
  return {rows.start, columns.start, rows.size, columns.size, rows.out_size, columns.out_size};
}

}  // namespace

Placement resize::place(std::string_view function, int64_t height, int64_t width, const PreprocessOptions& options) {
  check_combination(function, options);
  const Size image = checked_size(function, "the image's size", {height, width});
  if (!options.letterbox.empty()) {
    const FloatMode mode;
    const Size box = checked_size(function, "letterbox", options.letterbox);
    const double ratio = std::min(static_cast<double>(box.height) / static_cast<double>(height),
                                  static_cast<double>(box.width) / static_cast<double>(width));
    return from_spans(letterbox_span(height, box.height, ratio, options),
                      letterbox_span(width, box.width, ratio, options));
  }
  const Size resized = resized_size(function, image, options);
  const Size crop = options.crop.empty() ? resized : checked_size(function, "crop", options.crop);
  return from_spans(crop_span(resized.height, crop.height, options.crop_rounding),
                    crop_span(resized.width, crop.width, options.crop_rounding));
}

Placement placement(const Dims& image_size, const PreprocessOptions& options) {
  const Size image = checked_size("placement", "image_size", image_size);
  return resize::place("placement", image.height, image.width, options);
}

std::ostream& operator<<(std::ostream& stream, const Placement& placement) {
  return stream << fmt::format("Placement(top={}, left={}, height={}, width={}, out_height={}, out_width={})",
                               placement.top, placement.left, placement.height, placement.width, placement.out_height,
                               placement.out_width);
}

}  // namespace tenon
