#include <cmath>
#include <limits>

#include "ops/resize/cases.hpp"
#include "ops/robustness/calls.hpp"
#include "reference/resize.hpp"
#include "tenon/ops/preprocess.hpp"

namespace tenon::test {
namespace {

DType pixel_dtype(Dice& dice) { return dice.coin() ? dice.pick(kFloats) : dice.pick({DType::kUInt8, DType::kFloat32}); }

/// The dice's width is that of the input or of the result; the other axes are short.
ResizeCase draw_case(Dice& dice, int64_t axes = 0) {
  ResizeCase resize = draw_resize(dice.random(), axes);
  const size_t last = resize.options.size.size() - 1;
  if (dice.width() > 40) resize.sizes[1] = std::min<int64_t>(resize.sizes[1], 4);
  if (resize.sizes[1] > 1) resize.sizes[0] = 1;
  for (size_t axis = 0; axis < last; ++axis) {
    resize.sizes[2 + axis] = dice.between(1, last == 1 ? 5 : 2);
    resize.options.size[axis] = dice.between(1, last == 1 ? 5 : 3);
  }
  (dice.coin() ? resize.sizes[2 + last] : resize.options.size[last]) = dice.width();
  return resize;
}

InterpolateOptions perhaps_spoiled(Dice& dice, InterpolateOptions options) {
  options.size = dice.option(options.size, {{}, 0, -1, kHuge, {1, 1, 1, 1}});
  if (options.size.empty()) options.scale_factor = dice.pick<List<double>>({{}, 0, -1, 1e-30, 1e300, std::nan("")});
  options.convention = dice.option(options.convention, {static_cast<Convention>(6), static_cast<Convention>(-1)});
  options.recompute_scale_factor = dice.option(false, {true});
  return options;
}

Call draw_interpolate(Dice& dice) {
  const ResizeCase resize = draw_case(dice);
  const InterpolateOptions options = perhaps_spoiled(dice, resize.options);
  return {{dice.tensor(resize.sizes, pixel_dtype(dice))},
          [=](const Tensors& in) -> Tensors { return {interpolate(in[0], resize.mode, options)}; },
          [=](const Tensors& in) -> Tensors {
            InterpolateOptions for_each_axis = options;
            while (std::ssize(for_each_axis.size) < in[0].dim() - 2) for_each_axis.size.push_back(options.size[0]);
            return {reference::interpolate(in[0], resize.mode, for_each_axis)};
          },
          [=](const Tensor& out, const Tensors& in) { interpolate_out(out, in[0], resize.mode, options); },
          0};
}

/// Every library's weights sum to 1, so a plane of one value keeps it.
Call draw_other_conventions(Dice& dice) {
  using enum Convention;
  const ResizeCase resize = draw_case(dice, 2);
  const Convention convention = dice.pick({kPillow, kOpenCV, kTensorFlow, kTensorFlowV1, kPillow12});
  const bool lanczos = (convention == kPillow || convention == kTensorFlow) && dice.between(0, 4) == 0;
  const auto mode = lanczos ? kLanczos : dice.pick<InterpolateMode>({kNearest, kBilinear, kBicubic, kArea});
  const InterpolateOptions options = perhaps_spoiled(dice, {.size = resize.options.size,
                                                            .align_corners = convention == kTensorFlowV1 && dice.coin(),
                                                            .antialias = convention == kTensorFlow && dice.coin(),
                                                            .convention = convention});
  return {{dice.tensor({resize.sizes[0], resize.sizes[1], 1, 1}, pixel_dtype(dice)).expand(resize.sizes).clone()},
          [=](const Tensors& in) -> Tensors { return {interpolate(in[0], mode, options)}; },
          [=](const Tensors& in) -> Tensors {
            const Elements x(in[0]);
            return {generate({in[0].size(0), in[0].size(1), options.size[0], options.size[1]},
                             [&](int64_t* i) { return x({i[0], i[1], 0, 0}); })};
          },
          [=](const Tensor& out, const Tensors& in) { interpolate_out(out, in[0], mode, options); },
          1e-3};
}

/// Along each axis in turn, by the matrix that the plain forward pass makes of an identity.
Tensor transposed_resize(Tensor gradient, const ResizeCase& resize) {
  const DType coordinates = gradient.dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  for (size_t axis = 2; axis < resize.sizes.size(); ++axis) {
    const int64_t inputs = resize.sizes[axis];
    const int64_t outputs = resize.options.size[axis - 2];
    InterpolateOptions options = resize.options;
    options.size = outputs;
    const Tensor identity = Tensor::zeros({1, inputs, inputs}, coordinates);
    assign(identity.reshape(-1).slice(0, 0, kHuge, inputs + 1), std::vector<double>(static_cast<size_t>(inputs), 1));
    const std::vector<double> matrix = values_of(reference::interpolate(identity, resize.mode, options));
    const Elements terms(gradient);
    Dims sizes = gradient.sizes();
    sizes[axis] = inputs;
    gradient = generate(sizes, [&](int64_t* i) {
      const double* weights = matrix.data() + i[axis] * outputs;
      double sum = 0;
      for (i[axis] = 0; i[axis] < outputs; ++i[axis]) sum += weights[i[axis]] == 0 ? 0 : weights[i[axis]] * terms.at(i);
      return sum;
    });
  }
  return gradient;
}

Call draw_backward(Dice& dice) {
  const ResizeCase resize = draw_case(dice);
  const InterpolateOptions options = perhaps_spoiled(dice, resize.options);
  const Dims sizes = dice.option(resize.sizes, {{}, {1, 1, -1, 1}, {1, 1, 0, 1}, {kHuge, kHuge, 1, 1}, {1, 1, kHuge}});
  return {
      {dice.tensor(resize.result_sizes(), dice.pick(kFloats))},
      [=](const Tensors& in) -> Tensors { return {interpolate_backward(in[0], sizes, resize.mode, options)}; },
      [=](const Tensors& in) -> Tensors { return {transposed_resize(in[0], resize)}; },
      [=](const Tensor& out, const Tensors& in) { interpolate_backward_out(out, in[0], sizes, resize.mode, options); },
      1e-4};
}

Tensor plain_preprocess(const Tensor& given, const PreprocessOptions& options) {
  const Tensor images = (given.dim() == 3 ? given.unsqueeze(0) : given).permute({0, 3, 1, 2});
  const Placement place = placement({images.size(2), images.size(3)}, options);
  const Elements resized(reference::interpolate(
      images, options.mode, {.size = {place.height, place.width}, .antialias = *options.antialias}));
  const double mean = options.mean[0];
  const double stddev = options.stddev[0];
  const Tensor result = generate({images.size(0), images.size(1), place.out_height, place.out_width}, [&](int64_t* i) {
    const int64_t channel = options.swap_red_blue && i[1] < 3 ? 2 - i[1] : i[1];
    const int64_t y = i[2] - place.top;
    const int64_t x = i[3] - place.left;
    const bool inside = y >= 0 && y < place.height && x >= 0 && x < place.width;
    return ((inside ? resized({i[0], channel, y, x}) : options.pad_value) * options.scale - mean) / stddev;
  });
  return options.output_order == UffInputOrder::kNHWC ? result.permute({0, 2, 3, 1}) : result;
}

Call draw_preprocess(Dice& dice) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const int64_t channels = dice.pick({1, 3, 3, 4});
  const DType dtype = pixel_dtype(dice);
  PreprocessOptions options;
  options.output_order = dice.option(dice.pick({UffInputOrder::kNCHW, UffInputOrder::kNHWC}), {UffInputOrder{7}});
  const Dims box = dice.option<Dims>({dice.between(1, 5), dice.width()}, {0, -1, kHuge, {1, 1, 1}});
  if (dice.between(0, 2) == 0) {
    options.letterbox = box;
  } else {
    options.size = {dice.between(1, 6), dice.between(1, dice.width() + 9)};
    options.crop = box;
  }
  options.mode = dice.pick<InterpolateMode>({kNearest, kBilinear, kBicubic});
  options.antialias = options.mode != kNearest && dice.coin();
  options.swap_red_blue = channels > 1 && dice.coin();
  options.pad_value = 7;
  options.scale = dice.option(0.125F, {kInfinity});
  options.mean = dice.option<List<float>>(0.5F, {kInfinity, {1, 2}});
  options.stddev = dice.option<List<float>>(2, {0, std::nanf("")});
  options.dtype = dice.option(dice.pick(kFloats), {DType::kBool, static_cast<DType>(99)});
  options.shortest_edge = dice.option<int64_t>(0, {-1, kHuge});
  options.pad_multiple = dice.option<int64_t>(0, {-1});
  return {{dice.tensor({dice.between(1, 2), dice.between(1, 5), dice.between(1, 40), channels}, dtype)},
          [=](const Tensors& in) -> Tensors { return {preprocess(in[0], options)}; },
          [=](const Tensors& in) -> Tensors { return {plain_preprocess(in[0], options)}; },
          [=](const Tensor& out, const Tensors& in) { preprocess_out(out, in[0], options); },
          1e-3};  // the resized pixels are rounded to the input's dtype
}

TENON_TEST_FUNCTIONS(Resize, Function{"interpolate", draw_interpolate}, Function{"conventions", draw_other_conventions},
                     Function{"backward", draw_backward}, Function{"preprocess", draw_preprocess});

TEST(Preprocess, RefusesAListWhoseBatchOverflows) {
  const std::vector<Tensor> images(16, Tensor::zeros({1, 1, 1, 1}, DType::kUInt8).expand({int64_t{1} << 60U, 1, 1, 1}));
  EXPECT_ERROR(preprocess(images, {.dtype = DType::kUInt8}), InvalidArgument, "overflow");
}

}  // namespace
}  // namespace tenon::test
