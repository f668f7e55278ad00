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

TEST_F(CudaResize, ResultsOfManyTiles) {
  for (int round = 0; round < 120; ++round) {
    const auto axes = pick<size_t>({1, 2, 2, 2, 3});
    const auto channels = pick<int64_t>({1, 3, 4, 8, 20});
    const int64_t longest = (axes == 1 ? 3000 : axes == 2 ? 300 : 40) / (channels > 4 ? 3 : 1);
    const auto draw_size = [&] { return pick<int64_t>({1, 4}) * draw(random, 1, longest / pick<int64_t>({4, 12})); };
    Dims sizes = {draw(random, 1, 3), channels};
    InterpolateOptions options{.antialias = axes == 2 && coin()};
    for (size_t axis = 0; axis < axes; ++axis) {
      sizes.push_back(draw_size());
      options.size.push_back(draw_size());
    }
    const InterpolateMode mode = pick_mode(axes);
    const DType dtype = axes == 2 && coin() ? DType::kUInt8 : pick_float();
    Tensor input = random_tensor(random, sizes, dtype, 0, 256);
    if (axes == 2 && coin()) input = input.permute({0, 2, 3, 1}).contiguous().permute({0, 3, 1, 2});
    const auto forward = [&](const Tensors& in) { return interpolate(in[0], mode, options); };
    if (!is_valid(forward, {input})) options.antialias = !options.antialias;
    SCOPED_TRACE(testing::Message() << "round " << round << ": " << mode << " " << dtype << " " << sizes);
    // A wide area of uint8 is summed in floats, whose last bit can decide a tie.
    const bool may_tie = dtype == DType::kUInt8 && mode.holds<enumtype::kArea>();
    ASSERT_TRUE(agrees(forward, {input}, may_tie ? 1 : tolerance_of(dtype)));
    if (dtype != DType::kFloat64 && dtype != DType::kFloat32) continue;
    const auto backward = [&](const Tensors& in) { return interpolate_backward(in[0], sizes, mode, options); };
    ASSERT_TRUE(agrees(backward, {random_tensor(random, forward({input}).sizes(), dtype)}, tolerance_of(dtype)));
  }
}

TEST_F(CudaResize, AnOutputMayReadMoreRowsThanABlockHolds) {
  const auto shrink = [](const Tensors& in) {
    return interpolate(in[0], kBilinear, {.size = {3, 40}, .antialias = true});
  };
  EXPECT_TRUE(agrees(shrink, {random_tensor(random, {1, 2, 700, 50}, DType::kUInt8, 0, 256)}));
  EXPECT_TRUE(agrees(shrink, {random_tensor(random, {1, 2, 700, 50})}, 1e-6));
  const auto pool = [](const Tensors& in) { return interpolate(in[0], InterpolateMode::parse("area"), {.size = 2}); };
  EXPECT_TRUE(agrees(pool, {random_tensor(random, {2, 1, 61, 45, 3})}, 1e-6));
}

TEST_F(CudaResize, ANanReachesOnlyTheOutputsThatReadIt) {
  const Tensor input = random_tensor(random, {1, 4, 9, 9});
  input.select(2, 4).select(2, 4).copy_(Tensor::of({NAN}));
  for (const Tensor& laid_out : {input, input.permute({0, 2, 3, 1}).contiguous().permute({0, 3, 1, 2})}) {
    const auto run = [](const Tensors& in) {
      return interpolate(in[0], kBicubic, {.size = 17, .align_corners = true});
    };
    EXPECT_TRUE(agrees(run, {laid_out}, 1e-5));
  }
}

TEST_F(CudaResize, LargeLetterboxesOfAList) {
  const auto run = [](const Tensors& in) { return preprocess(in, {.letterbox = {150, 170}, .swap_red_blue = true}); };
  Tensors images;
  for (const Dims& sizes : {Dims(30, 400, 3), Dims(410, 25, 3), Dims(150, 170, 3), Dims(7, 9, 3)})
    images.push_back(random_tensor(random, sizes, DType::kUInt8, 0, 256));
  EXPECT_TRUE(agrees(run, images));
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
