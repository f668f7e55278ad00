#include "tenon/ops/resize.hpp"

#include "cuda/suite.hpp"
#include "tenon/ops/preprocess.hpp"

namespace tenon::test {
namespace {

/// For values below 256: a few roundings of a sum, or one step of a 16-bit result.
double tolerance_of(DType dtype) {
  if (!is_floating_point(dtype)) return 0;
  if (dtype == DType::kFloat64) return 1e-11;
  return dtype == DType::kFloat32 ? 2e-4 : dtype == DType::kFloat16 ? 0.25 : 2;
}

class CudaResize : public Cuda {
 protected:
  InterpolateMode pick_mode(size_t axes) {
    const char* linear = axes == 1 ? "linear" : axes == 2 ? "bilinear" : "trilinear";
    return InterpolateMode::parse(pick(
        {"nearest", "nearest-exact", "area", linear, axes == 2 ? "bicubic" : linear, axes == 2 ? "lanczos" : linear}));
  }
  Convention pick_convention() { return intern<Convention>(static_cast<int>(draw(random, 0, 5))); }

  /// Whether the CPU takes these arguments: not every mode has every option.
  template <class Function>
  static bool is_valid(const Function& function, const Tensors& inputs) {
    try {
      function(inputs);
      return true;
    } catch (const InvalidArgument&) {
      return false;
    }
  }
};

TEST_F(CudaResize, EveryModeAndConventionForwardAndBackward) {
  int compared = 0;
  for (int round = 0; round < 1200; ++round) {
    const auto axes = pick<size_t>({1, 2, 2, 2, 3});
    Dims sizes = {draw(random, 1, 2), pick<int64_t>({1, 3, 4, 6})};
    InterpolateOptions options{.align_corners = coin() && coin(), .antialias = axes == 2 && coin()};
    if (axes == 2) options.convention = pick_convention();
    for (size_t axis = 0; axis < axes; ++axis) {
      sizes.push_back(draw(random, 1, axes == 3 ? 5 : 14));
      options.size.push_back(draw(random, 1, axes == 3 ? 5 : 14));
    }
    const InterpolateMode mode = pick_mode(axes);
    const DType dtype = coin() ? pick_float() : pick({DType::kUInt8, DType::kUInt8, DType::kInt64});
    const Tensor input = perhaps_scrambled(random_tensor(random, sizes, dtype, 0, 256));
    const auto forward = [&](const Tensors& in) { return interpolate(in[0], mode, options); };
    if (!is_valid(forward, {input})) continue;
    ++compared;
    SCOPED_TRACE(testing::Message() << "round " << round << ": " << mode << " " << options.convention << " " << dtype);
    const Tensor output = forward({input});
    // A uint8 volume is summed in floats, whose last bit can decide a tie.
    ASSERT_TRUE(agrees(forward, {input}, dtype == DType::kUInt8 && axes == 3 ? 1 : tolerance_of(output.dtype())));
    if (!is_floating_point(dtype)) continue;
    const auto backward = [&](const Tensors& in) { return interpolate_backward(in[0], sizes, mode, options); };
    ASSERT_TRUE(
        agrees(backward, {perhaps_scrambled(random_tensor(random, output.sizes(), dtype))}, tolerance_of(dtype)));
  }
  EXPECT_GT(compared, 400);
}

TEST_F(CudaResize, LongSumsAreMadeInDoubles) {
  const auto mean = [](const Tensors& in) { return interpolate(in[0], InterpolateMode::parse("area"), {.size = 2}); };
  EXPECT_TRUE(agrees(mean, {random_tensor(random, {1, 2, 9000}, DType::kFloat32, 0.5, 1)}, 6e-8));
}

TEST_F(CudaResize, OutMayBeStridedOrItsOwnInput) {
  const auto in_place = [](const Tensors& in) {
    Tensor canvas = in[0].clone();
    interpolate_out(canvas.slice(2, 0, 9, 2).slice(3, 1, 8), canvas, kBilinear, {.size = {5, 7}});
    return canvas;
  };
  EXPECT_TRUE(agrees(in_place, {random_tensor(random, {2, 5, 9, 9})}, 1e-6));
}

TEST_F(CudaResize, PreprocessOfMixedLists) {
  int compared = 0;
  for (int round = 0; round < 400; ++round) {
    const auto channels = pick<int64_t>({1, 3, 3, 4, 7});
    PreprocessOptions options{
        .input_order = pick({UffInputOrder::kNHWC, UffInputOrder::kNCHW}),
        .output_order = pick({UffInputOrder::kNHWC, UffInputOrder::kNCHW, UffInputOrder::kNC}),
        .pad_centered = coin(),
        .pad_value = 114,
        .mode = pick_mode(2),
        .convention = pick_convention(),
        .swap_red_blue = channels >= 3 && coin(),
        .dtype = coin() ? DType::kFloat32 : pick({DType::kFloat64, DType::kFloat16, DType::kInt8})};
    const int64_t geometry = draw(random, 0, 3);
    (geometry == 0 ? options.size : geometry == 1 ? options.letterbox : options.crop) = {9, 12};
    if (geometry == 3) options.shortest_edge = 10;
    for (int64_t i = pick<int64_t>({0, 1, channels}); i > 0; --i) options.mean.push_back(0.1F * static_cast<float>(i));
    for (int64_t i = pick<int64_t>({0, 1, channels}); i > 0; --i) options.stddev.push_back(static_cast<float>(i) / 4);

    Tensors images;
    bool exact = true;
    for (int64_t count = draw(random, 1, 4); count > 0; --count) {
      const DType dtype = round % 2 == 0 ? DType::kUInt8 : pick({DType::kUInt8, DType::kFloat32, DType::kFloat64});
      exact = exact && dtype == DType::kUInt8;
      const Tensor planes = random_tensor(
          random, {draw(random, 0, 2), channels, draw(random, 3, 20), draw(random, 3, 20)}, dtype, 0, 256);
      images.push_back(options.input_order == UffInputOrder::kNCHW ? planes
                                                                   : planes.permute({0, 2, 3, 1}).contiguous());
    }
    exact = exact && options.convention != Convention::kTensorFlow && options.convention != Convention::kTensorFlowV1;
    const auto run = [&](const Tensors& in) { return preprocess(in, options); };
    if (!is_valid(run, images)) continue;
    ++compared;
    const double step = options.dtype == DType::kInt8 ? 1 : options.dtype == DType::kFloat16 ? 4e-3 : 4e-6;
    ASSERT_TRUE(agrees(run, images, exact ? 0 : step)) << "round " << round;
  }
  EXPECT_GT(compared, 200);
}

TEST_F(CudaResize, PillowShrinksANarrowImageHeightFirst) {
  const auto run = [](const Tensors& in) {
    return preprocess(in, {.size = {7, 5}, .convention = Convention::kPillow});
  };
  EXPECT_TRUE(agrees(run, {random_tensor(random, {8, 8, 3}, DType::kUInt8, 0, 256),
                           random_tensor(random, {400, 3, 3}, DType::kUInt8, 0, 256)}));
}

TEST_F(CudaResize, AListMayNeedMorePlansThanTheCacheHolds) {
  Tensors images;
  for (int64_t i = 0; i < 400; ++i)
    images.push_back(random_tensor(random, {1 + i / 20, 1 + i % 20, 1}, DType::kUInt8, 0, 256));
  EXPECT_TRUE(agrees([](const Tensors& in) { return preprocess(in, {.size = 2}); }, images));
}

}  // namespace
}  // namespace tenon::test
