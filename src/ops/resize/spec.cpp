#include "ops/resize/spec.hpp"

#include <cmath>

#include "core/check.hpp"
#include "core/float_mode.hpp"

namespace tenon::resize {
namespace {

struct ModeFacts {
  Filter filter;
  size_t rank;  // 0 for any from 3 to 5
};

// In the order of InterpolateMode's alternatives.
constexpr std::array<ModeFacts, 8> kModes = {{{Filter::kNearest, 0},
                                              {Filter::kLinear, 3},
                                              {Filter::kLinear, 4},
                                              {Filter::kCubic, 4},
                                              {Filter::kLinear, 5},
                                              {Filter::kArea, 0},
                                              {Filter::kNearestExact, 0},
                                              {Filter::kLanczos, 4}}};

bool library_has(Convention convention, InterpolateMode mode) {
  if (convention == Convention::kPyTorch) return true;
  if (mode == kLinear || mode == kTrilinear) return false;
  if (convention == Convention::kTensorFlowV1) return mode != kLanczos && mode != kNearestExact;
  return convention != Convention::kOpenCV || mode != kLanczos;
}

void check_mode(std::string_view function, InterpolateMode mode, const InterpolateOptions& options) {
  const Convention convention = options.convention;
  check_enum(function, "convention", convention);
  const Filter filter = kModes[mode.index()].filter;
  const bool pytorch = convention == Convention::kPyTorch;
  if (!library_has(convention, mode)) fail(function, "convention {} has no mode {}", convention, mode);

  const bool can_align =
      pytorch ? filter == Filter::kLinear || filter == Filter::kCubic : convention == Convention::kTensorFlowV1;
  if (options.align_corners && !can_align) {
    fail(function, "align_corners is set, but mode {} has none in convention {}", mode, convention);
  }
  const bool can_antialias =
      pytorch ? has_antialias(mode) : is_pillow(convention) || convention == Convention::kTensorFlow;
  if (options.antialias && !can_antialias) {
    fail(function, "antialias is set, but mode {} has none in convention {}", mode, convention);
  }
  if (pytorch && filter == Filter::kLanczos && !options.antialias) {
    fail(function, "mode lanczos needs antialias in convention {}", convention);
  }
}

void check_rank(std::string_view function, const Dims& sizes, InterpolateMode mode, Convention convention) {
  constexpr std::array<std::string_view, 3> kAxisNames = {"(N, C, W)", "(N, C, H, W)", "(N, C, D, H, W)"};
  const size_t rank = convention == Convention::kPyTorch ? kModes[mode.index()].rank : 4;
  if (rank == 0 && (sizes.size() < 3 || sizes.size() > 5)) {
    fail(function, "mode {} needs a 3-D to 5-D input (N, C, spatial...), got sizes {}", mode, sizes);
  }
  if (rank != 0 && sizes.size() != rank) {
    fail(function, "mode {} needs a {}-D input {}, got sizes {}{}", mode, rank, kAxisNames[rank - 3], sizes,
         sizes.size() + 1 == rank ? "; add a batch axis with unsqueeze(0)" : "");
  }
}

template <class T>
T entry_for_axis(std::string_view function, std::string_view name, const List<T>& list, size_t axis, size_t axes) {
  if (list.size() != 1 && list.size() != axes) {
    fail(function, "{} is {}, but needs one entry, or one for each of the input's {} spatial axes", name, list, axes);
  }
  return list[list.size() == 1 ? 0 : axis];
}

Axis scaled_axis(std::string_view function, int64_t inputs, double factor, Filter filter,
                 const InterpolateOptions& options) {
  const FloatMode mode;
  const bool opencv = options.convention == Convention::kOpenCV;
  const double exact = static_cast<double>(inputs) * factor;
  const double outputs = opencv ? std::nearbyint(exact) : std::trunc(exact);
  if (outputs < 1 || outputs > kMaxAxisSize) {
    fail(function, "scale_factor {} takes an axis of {} to {}, but a spatial size must be 1 to {}", factor, inputs,
         outputs, kMaxAxisSize);
  }
  const bool remembered = !options.recompute_scale_factor &&
                          (opencv || (options.convention == Convention::kPyTorch && filter != Filter::kArea));
  return {inputs, static_cast<int64_t>(outputs), remembered ? factor : 0};
}

}  // namespace

bool has_antialias(InterpolateMode mode) { return mode == kBilinear || mode == kBicubic || mode == kLanczos; }

void check_options(std::string_view function, InterpolateMode mode, const InterpolateOptions& options) {
  if (options.size.empty() == options.scale_factor.empty()) {
    fail(function, "size is {} and scale_factor is {}, but exactly one must be given", options.size,
         options.scale_factor);
  }
  if (options.recompute_scale_factor && !options.size.empty()) {
    fail(function, "recompute_scale_factor is set, but goes with scale_factor, not with size {}", options.size);
  }
  for (const int64_t size : options.size) {
    if (size < 1 || size > kMaxAxisSize)
      fail(function, "size is {}, but entries must be 1 to {}", options.size, kMaxAxisSize);
  }
  for (const double factor : options.scale_factor) {
    if (!std::isfinite(factor) || factor <= 0) {
      fail(function, "scale_factor is {}, but entries must be finite and positive", options.scale_factor);
    }
  }
  check_mode(function, mode, options);
}

Spec make_spec(std::string_view function, const Dims& sizes, DType dtype, InterpolateMode mode,
               const InterpolateOptions& options) {
  check_options(function, mode, options);
  check_rank(function, sizes, mode, options.convention);
  Spec spec{{}, kModes[mode.index()].filter, options.convention, dtype, options.align_corners, options.antialias};
  if (!spec.is_nearest() && !is_floating_point(dtype) && dtype != DType::kUInt8) {
    fail(function, "the input has dtype {}, but mode {} needs a float dtype or kUInt8", dtype, mode);
  }

  const size_t spatial = sizes.size() - 2;
  for (size_t i = 0; i < spatial; ++i) {
    const int64_t inputs = sizes[2 + i];
    if (inputs < 1 || inputs > kMaxAxisSize) {
      fail(function, "the input has sizes {}, but a spatial size must be 1 to {}", sizes, kMaxAxisSize);
    }
    Axis& axis = spec.axes[spec.axes.size() - spatial + i];
    if (options.size.empty()) {
      const double factor = entry_for_axis(function, "scale_factor", options.scale_factor, i, spatial);
      axis = scaled_axis(function, inputs, factor, spec.filter, options);
    } else {
      axis = {inputs, entry_for_axis(function, "size", options.size, i, spatial)};
    }
    axis.kept = axis.outputs;
  }
  return spec;
}

}  // namespace tenon::resize
