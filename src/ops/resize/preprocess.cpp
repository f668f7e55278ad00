#include "tenon/ops/preprocess.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/check.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "cpu/resize/resize.hpp"
#include "cuda/ops.hpp"
#include "ops/resize/placement.hpp"
#include "ops/resize/run.hpp"

namespace tenon {
namespace {

/// One entry of the list, checked.
struct Source {
  Tensor images;  // (N, C, H, W)
  Placement placement;
  resize::Spec spec;
};

Tensor channels_first(const Tensor& batch, UffInputOrder order) {
  return order == UffInputOrder::kNHWC ? batch.permute({0, 3, 1, 2}) : batch;
}

void keep_visible(resize::Axis& axis, int64_t start, int64_t out_size) {
  axis.kept_begin = std::max<int64_t>(-start, 0);
  axis.kept = std::min(axis.outputs, out_size);
}

Source check_source(std::string_view function, const Tensor& images, const PreprocessOptions& options) {
  check_dtype(function, "an image", images,
              {DType::kUInt8, DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kBFloat16});
  if (images.dim() != 3 && images.dim() != 4) {
    fail(function, "an image has sizes {}, but input_order {} needs 4 axes, or 3 without the batch{}", images.sizes(),
         options.input_order, images.dim() == 2 ? "; add a channel axis with unsqueeze" : "");
  }
  Tensor batch = channels_first(images.dim() == 3 ? images.unsqueeze(0) : images, options.input_order);
  const Placement placement = resize::place(function, batch.size(2), batch.size(3), options);
  const bool antialias =
      options.antialias.value_or(options.convention == Convention::kPyTorch && resize::has_antialias(options.mode));
  resize::Spec spec = resize::make_spec(
      function, batch.sizes(), batch.dtype(), options.mode,
      {.size = {placement.height, placement.width}, .antialias = antialias, .convention = options.convention});
  keep_visible(spec.axes[resize::kHeight], placement.top, placement.out_height);
  keep_visible(spec.axes[resize::kWidth], placement.left, placement.out_width);
  return {std::move(batch), placement, spec};
}

void check_normalization(std::string_view function, int64_t channels, const PreprocessOptions& options) {
  const auto is_finite = [](float entry) { return std::isfinite(entry); };
  const auto check_list = [&](std::string_view name, const List<float>& list) {
    if (list.size() > 1 && static_cast<int64_t>(list.size()) != channels) {
      fail(function, "{} is {}, but needs one entry, or one for each of the {} channels that input_order {} finds",
           name, list, channels, options.input_order);
    }
    if (!std::ranges::all_of(list, is_finite)) fail(function, "{} is {}, but must be finite", name, list);
  };
  check_list("mean", options.mean);
  check_list("stddev", options.stddev);
  if (std::ranges::count(options.stddev, 0) > 0) fail(function, "stddev is {}, but cannot hold 0", options.stddev);
  if (!is_finite(options.scale)) fail(function, "scale is {}, but must be finite", options.scale);
  if (options.swap_red_blue && channels < 3) {
    fail(function, "swap_red_blue needs 3 channels or more, but the images have {}", channels);
  }
  check_enum(function, "dtype", options.dtype);
  if (options.dtype == DType::kBool) fail(function, "dtype is kBool, but must be a number's");
}

/// Checks everything, and gives the result's sizes in kNCHW order.
Dims check_batch(std::string_view function, std::span<const Tensor> images, const Source& first,
                 const PreprocessOptions& options) {
  Dims sizes = {first.images.size(0), first.images.size(1), first.placement.out_height, first.placement.out_width};
  for (size_t i = 1; i < images.size(); ++i) {
    const Source source = check_source(function, images[i], options);
    common_device(function, {{"the first image", images[0]}, {"a later image", images[i]}});
    if (source.images.size(1) != sizes[1]) {
      fail(function, "images[{}] has {} channels, but images[0] has {}", i, source.images.size(1), sizes[1]);
    }
    if (source.placement.out_height != sizes[2] || source.placement.out_width != sizes[3]) {
      fail(function,
           "images[{}] becomes {}x{}, but images[0] becomes {}x{}; size, crop, or letterbox without pad_multiple "
           "brings them to one size",
           i, source.placement.out_height, source.placement.out_width, sizes[2], sizes[3]);
    }
    checked_numel(function, sizes, DType::kUInt8);  // so that the sum cannot wrap
    sizes[0] += source.images.size(0);
  }
  check_normalization(function, sizes[1], options);
  checked_numel(function, sizes, options.dtype);
  return sizes;
}

Source check_first(std::string_view function, std::span<const Tensor> images, const PreprocessOptions& options) {
  if (images.empty()) fail(function, "images is an empty list, which gives the result no size");
  check_enum(function, "input_order", options.input_order);
  check_enum(function, "output_order", options.output_order);
  if (options.input_order == UffInputOrder::kNC) {
    fail(function, "input_order is kNC, but an image has a height and a width");
  }
  common_device(function, {{"images", images[0]}});
  return check_source(function, images[0], options);
}

Dims in_output_order(const Dims& sizes, UffInputOrder order) {
  if (order == UffInputOrder::kNC) return {sizes[0], sizes[1] * sizes[2] * sizes[3]};
  return order == UffInputOrder::kNHWC ? Dims(sizes[0], sizes[2], sizes[3], sizes[1]) : sizes;
}

/// `out` as (N, C, H, W). Like reorder, kNC flattens each sample in the input's order.
Tensor view_result(const Tensor& out, const Dims& sizes, const PreprocessOptions& options) {
  if (options.output_order != UffInputOrder::kNC) return channels_first(out, options.output_order);
  return channels_first(out.reshape(in_output_order(sizes, options.input_order)), options.input_order);
}

resize::Normalization normalization_of(const PreprocessOptions& options) {
  return {options.scale, options.mean, options.stddev, options.swap_red_blue};
}

resize::Padding padding_of(const Tensor& area, float value, const resize::Normalization& normalization) {
  return {value,
          area.size(0),
          area.size(1),
          area.size(2),
          area.size(3),
          static_cast<std::byte*>(area.data_ptr()),
          resize::strides_of(area),
          area.dtype(),
          &normalization};
}

void write_source(std::string_view function, const Source& source, const Tensor& result,
                  const PreprocessOptions& options) {
  const resize::Normalization normalization = normalization_of(options);
  const Placement& place = source.placement;
  if (place.height >= place.out_height && place.width >= place.out_width) {
    return resize::run(function, source.spec, source.images, result, &normalization);
  }
  const int64_t top = std::max<int64_t>(place.top, 0);
  const int64_t left = std::max<int64_t>(place.left, 0);
  const int64_t bottom = top + source.spec.result_size(resize::kHeight);
  const int64_t right = left + source.spec.result_size(resize::kWidth);
  const Tensor rows = result.slice(2, top, bottom);
  resize::run(function, source.spec, source.images, rows.slice(3, left, right), &normalization);
  for (const Tensor& area : {result.slice(2, 0, top), result.slice(2, bottom, place.out_height), rows.slice(3, 0, left),
                             rows.slice(3, right, place.out_width)}) {
    if (area.numel() > 0) cpu::pad(padding_of(area, options.pad_value, normalization));
  }
}

/// A GPU takes the whole list, padding and all, in one launch.
void write_together(std::string_view function, std::span<const Tensor> images, const Tensor& result,
                    const PreprocessOptions& options) try {
  if (result.numel() == 0) return;
  const resize::Normalization normalization = normalization_of(options);
  std::vector<Tensor> sources;
  std::vector<resize::PlacedJob> jobs;
  for (const Tensor& image : images) {
    auto [source, place, spec] = check_source(function, image, options);
    if (source.numel() == 0) continue;
    resize::run_early_pass_on_gpu(function, spec, source);
    jobs.push_back({resize::make_job(spec, sources.emplace_back(std::move(source)), result, &normalization),
                    std::max<int64_t>(place.top, 0), std::max<int64_t>(place.left, 0)});
  }
  cuda::preprocess({function, result.device()}, jobs, padding_of(result, options.pad_value, normalization));
} catch (const std::bad_alloc&) {
  fail_without_heap(function);
}

void write_batch(std::string_view function, std::span<const Tensor> images, const Source& first, const Tensor& result,
                 const PreprocessOptions& options) {
  if (result.device() != kCPU) return write_together(function, images, result, options);
  if (images.size() == 1) return write_source(function, first, result, options);
  int64_t written = 0;
  for (const Tensor& image : images) {
    const Source source = check_source(function, image, options);
    const int64_t begin = std::exchange(written, written + source.images.size(0));
    write_source(function, source, result.slice(0, begin, written), options);
  }
}

}  // namespace

Tensor preprocess(std::span<const Tensor> images, const PreprocessOptions& options) {
  constexpr std::string_view kFunction = "preprocess";
  const Source first = check_first(kFunction, images, options);
  const Dims sizes = check_batch(kFunction, images, first, options);
  Tensor result = Tensor::empty(in_output_order(sizes, options.output_order), options.dtype, images[0].device());
  write_batch(kFunction, images, first, view_result(result, sizes, options), options);
  return result;
}

void preprocess_out(const Tensor& out, std::span<const Tensor> images, const PreprocessOptions& options) {
  constexpr std::string_view kFunction = "preprocess_out";
  const Source first = check_first(kFunction, images, options);
  const Dims sizes = check_batch(kFunction, images, first, options);
  check_out(kFunction, out, in_output_order(sizes, options.output_order), options.dtype, images[0].device());
  if (std::ranges::any_of(images, [&](const Tensor& image) { return may_overlap(image, out); })) {
    return out.copy_(preprocess(images, options));
  }
  write_batch(kFunction, images, first, view_result(out, sizes, options), options);
}

Tensor preprocess(const Tensor& images, const PreprocessOptions& options) {
  return preprocess(std::span(&images, 1), options);
}

void preprocess_out(const Tensor& out, const Tensor& images, const PreprocessOptions& options) {
  preprocess_out(out, std::span(&images, 1), options);
}

}  // namespace tenon
