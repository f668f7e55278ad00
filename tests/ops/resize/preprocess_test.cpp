#include "tenon/ops/preprocess.hpp"

#include <cmath>

#include "ops/resize/cases.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;

/// The steps one by one, on (N, C, H, W) images: interpolate, and then a plain loop, whose result is not rounded.
Tensor step_by_step(const Tensor& images, const PreprocessOptions& options) {
  const Placement place = placement({images.size(2), images.size(3)}, options);
  const Tensor resized = interpolate(
      images, options.mode,
      {.size = {place.height, place.width}, .antialias = *options.antialias, .convention = options.convention});
  const std::vector<double> pixels = values_of(resized);
  const int64_t channels = images.size(1);
  std::vector<double> values;
  for (int64_t plane = 0; plane < images.size(0) * channels; ++plane) {
    const int64_t channel = plane % channels;
    const int64_t source = options.swap_red_blue && channel == 0   ? plane + 2
                           : options.swap_red_blue && channel == 2 ? plane - 2
                                                                   : plane;
    const auto entry = [&](const List<float>& list) {
      return list[list.size() == 1 ? 0 : static_cast<size_t>(channel)];
    };
    for (int64_t y = -place.top; y < place.out_height - place.top; ++y) {
      for (int64_t x = -place.left; x < place.out_width - place.left; ++x) {
        const bool inside = y >= 0 && y < place.height && x >= 0 && x < place.width;
        const double pixel = inside ? pixels.data()[(source * place.height + y) * place.width + x] : options.pad_value;
        values.push_back((pixel * options.scale - entry(options.mean)) / entry(options.stddev));
      }
    }
  }
  return tensor_of({images.size(0), channels, place.out_height, place.out_width}, values, DType::kFloat64);
}

PreprocessOptions draw_options(Random& random, const ResizeCase& resize) {
  constexpr std::array kOrders = {UffInputOrder::kNCHW, UffInputOrder::kNHWC};
  PreprocessOptions options{.input_order = pick(random, kOrders),
                            .output_order = pick(random, kOrders),
                            .pad_value = 0.5,
                            .mode = resize.mode,
                            .antialias = resize.options.antialias,
                            .scale = 0.25,
                            .mean = 0.5,
                            .stddev = 2};
  const int64_t geometry = draw(random, 0, 3);
  if (geometry == 0) options.size = resize.options.size;
  if (geometry == 1) options.shortest_edge = draw(random, 1, 9);
  if (geometry == 2) {
    options.letterbox = {draw(random, 1, 30), draw(random, 1, 30)};
    options.pad_multiple = pick(random, std::array{0, 4});
    options.pad_centered = random() % 2 == 0;
  } else if (random() % 3 != 0) {
    options.crop = {draw(random, 1, 16), draw(random, 1, 40)};
  }
  if (!resize.options.antialias && resize.mode != kNearestExact)
    options.convention = values<Convention>()[random() % values<Convention>().size()];
  options.swap_red_blue = resize.sizes[1] >= 3 && random() % 2 == 0;
  for (int64_t channel = 1; channel < resize.sizes[1]; ++channel) {
    options.mean.push_back(0.125F * static_cast<float>(channel));
    options.stddev.push_back(2 + 0.25F * static_cast<float>(channel));
  }
  options.dtype =
      pick(random, std::array{DType::kFloat32, DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kInt16});
  return options;
}

void keep_the_pixels(PreprocessOptions& options, DType dtype) {
  const bool is_tensorflow =
      options.convention == Convention::kTensorFlow || options.convention == Convention::kTensorFlowV1;
  options.dtype = is_tensorflow ? DType::kFloat64 : dtype;
  options.pad_value = 114;
  options.scale = 1;
  options.mean = 0;
  options.stddev = 1;
}

Tensor in_order(const Tensor& nchw, UffInputOrder order) {
  return order == UffInputOrder::kNHWC ? nchw.permute({0, 2, 3, 1}) : nchw;
}

TEST(Preprocess, EqualsItsStepsOneByOne) {
  Random random(1);
  for (int i = 0; i < 800 && !HasFailure(); ++i) {
    const ResizeCase resize = draw_resize(random, 2);
    PreprocessOptions options = draw_options(random, resize);
    const DType dtype =
        pick(random, std::array{DType::kUInt8, DType::kUInt8, DType::kFloat32, DType::kFloat64, DType::kBFloat16});
    if (i >= 600) keep_the_pixels(options, dtype);
    SCOPED_TRACE(testing::Message() << "case " << i << ": " << resize << ", " << dtype << " to " << options.dtype);
    const Tensor images = in_layout(random, random_pixels(random, resize.sizes, dtype), i % 3);

    const Tensor result = preprocess(in_order(images, options.input_order), options);
    const Tensor expected = in_order(step_by_step(images, options), options.output_order);
    double largest = 0.25;  // the size of the terms that may cancel
    for (const double value : values_of(expected)) largest = std::max(largest, std::abs(value));
    const double rounding = options.dtype == DType::kInt16     ? 0.5
                            : options.dtype == DType::kFloat16 ? largest * 0x1p-11
                                                               : 0;
    EXPECT_TRUE(result.is_contiguous());
    EXPECT_EQ(result.dtype(), options.dtype);
    EXPECT_TRUE(near(as_f64(result), expected, 1e-6 * largest + rounding));

    const Tensor out = in_layout(random, random_pixels(random, result.sizes(), result.dtype()), draw(random, 0, 2));
    preprocess_out(out, in_order(images, options.input_order), options);
    EXPECT_TRUE(near(out, result));
  }
}

TEST(Preprocess, ACropOfAShrunkImageHasTheBitsOfTheWhole) {
  Random random(21);
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kUInt8}) {
    for (const Dims& size : {Dims{12, 60}, Dims{20, 60}, Dims{20, 70}, Dims{22, 118}}) {
      for (const int64_t layout : {0, 1}) {
        const Tensor input = in_layout(random, random_pixels(random, {1, 3, 24, 120}, dtype), layout);
        const Tensor whole = interpolate(input, kBilinear, {.size = size});
        for (int64_t margin = 1; 2 * margin < size[1]; ++margin) {
          const Tensor crop = preprocess(input, {.input_order = UffInputOrder::kNCHW,
                                                 .size = size,
                                                 .crop = {size[0] - 2, size[1] - 2 * margin},
                                                 .antialias = false,
                                                 .scale = 1,
                                                 .dtype = dtype});
          EXPECT_TRUE(near(crop, whole.slice(2, 1, size[0] - 1).slice(3, margin, size[1] - margin)))
              << dtype << size << ", " << margin;
        }
      }
    }
  }
}

TEST(Preprocess, ACropKeepsTheSignOfEachZero) {
  Random random(9);
  for (int trial = 0; trial < 3000; ++trial) {
    const Dims sizes = {draw(random, 1, 9), draw(random, 2, 70), draw(random, 1, 5)};
    const Tensor zeros = Tensor::empty(sizes);
    std::ranges::fill(zeros.span<float>(), -0.F);
    PreprocessOptions options{.size = {draw(random, 1, 9), draw(random, 2, 40)},
                              .mode = trial % 3 == 0 ? InterpolateMode(kArea) : InterpolateMode(kBilinear),
                              .antialias = trial % 3 == 1};
    const Tensor whole = preprocess(zeros, options);
    options.crop = 1;
    const Placement place = placement({sizes[0], sizes[1]}, options);
    ASSERT_EQ(std::signbit(preprocess(zeros, options).at<float>({0, 0, 0, 0})),
              std::signbit(whole.at<float>({0, 0, -place.top, -place.left})))
        << sizes << " to " << options.size << ", trial " << trial;
  }
}

TEST(Preprocess, AntialiasesWhereTheConventionsOwnPipelineDoes) {
  Random random(2);
  const Tensor image = random_pixels(random, {40, 40, 3}, DType::kUInt8);
  for (const auto& [convention, antialias] :
       {std::pair{Convention::kPyTorch, true}, {Convention::kTensorFlow, false}}) {
    const Tensor unset = preprocess(image, {.size = 9, .convention = convention});
    EXPECT_TRUE(near(unset, preprocess(image, {.size = 9, .antialias = antialias, .convention = convention})));
    EXPECT_FALSE(near(unset, preprocess(image, {.size = 9, .antialias = !antialias, .convention = convention})));
  }
  EXPECT_EQ(preprocess(image, {.size = 9, .mode = kNearest}).sizes(), Dims(1, 3, 9, 9));
}

TEST(Preprocess, RoundsIntegersHalfToEvenAndSaturates) {
  const Tensor image = tensor_of({1, 6, 1}, {-300, -1.5, 0.5, 1.5, 2.5, 300});
  EXPECT_THAT(values_of(preprocess(image, {.scale = 1, .dtype = DType::kInt8})), ElementsAre(-128, -2, 0, 2, 2, 127));
}

TEST(Preprocess, BatchesImagesOfMixedSizes) {
  Random random(3);
  const Tensor wide = random_pixels(random, {10, 30, 3}, DType::kUInt8);
  const Tensor two_tall = random_pixels(random, {2, 25, 8, 3}, DType::kUInt8);
  const PreprocessOptions options{.letterbox = 16, .pad_value = 114};
  const Tensor batch = preprocess({wide, two_tall}, options);
  ASSERT_EQ(batch.sizes(), Dims(3, 3, 16, 16));
  EXPECT_TRUE(near(batch.slice(0, 0, 1), preprocess(wide, options)));
  EXPECT_TRUE(near(batch.slice(0, 1, 3), preprocess(two_tall, options)));
  EXPECT_ERROR(preprocess({wide, two_tall}, {.shortest_edge = 4}), InvalidArgument,
               "images[1] becomes 12x4, but images[0] becomes 4x12");
  EXPECT_ERROR(preprocess({wide, wide.slice(2, 0, 2)}, options), InvalidArgument, "images[1] has 2 channels");
}

TEST(Preprocess, FlattensInTheInputsOrder) {
  const Tensor image = tensor_of({1, 2, 3}, {1, 2, 3, 4, 5, 6}, DType::kUInt8);
  EXPECT_TRUE(
      near(preprocess(image, {.output_order = UffInputOrder::kNC, .scale = 1}), tensor_of({1, 6}, {1, 2, 3, 4, 5, 6})));
}

TEST(Preprocess, WorksInPlace) {
  const Tensor image = tensor_of({1, 1, 2, 3}, {1, 2, 3, 4, 5, 6});
  preprocess_out(image.reshape({1, 3, 1, 2}), image, {.scale = 2});
  EXPECT_THAT(values_of(image), ElementsAre(2, 8, 4, 10, 6, 12));
}

TEST(Placement, OfACrop) {
  EXPECT_EQ(placement({375, 500}, {.shortest_edge = 256, .crop = 224}), (Placement{-16, -58, 256, 341, 224, 224}));
  EXPECT_EQ(placement({335, 333}, {.crop = 224}), (Placement{-56, -54, 335, 333, 224, 224}));
  EXPECT_EQ(placement({335, 333}, {.crop = 224, .crop_rounding = CropRounding::kDown}),
            (Placement{-55, -54, 335, 333, 224, 224}));
  EXPECT_EQ(placement({5, 8}, {.crop = 8}), (Placement{1, 0, 5, 8, 8, 8}));
  EXPECT_EQ(placement({5, 8}, {.crop = 8, .crop_rounding = CropRounding::kDown}), (Placement{2, 0, 5, 8, 8, 8}));
}

TEST(Placement, OfALetterbox) {
  EXPECT_EQ(placement({1080, 1920}, {.letterbox = 640}), (Placement{140, 0, 360, 640, 640, 640}));
  EXPECT_EQ(placement({1080, 1920}, {.letterbox = 640, .pad_multiple = 32}), (Placement{12, 0, 360, 640, 384, 640}));
  EXPECT_EQ(placement({1, 9000}, {.letterbox = 640, .pad_centered = false}), (Placement{0, 0, 1, 640, 640, 640}));
}

TEST(Preprocess, NamesWhatIsWrong) {
  const Tensor image = Tensor::zeros({4, 4, 2}, DType::kUInt8);
  for (const auto& refusal : std::initializer_list<std::pair<PreprocessOptions, const char*>>{
           {{.size = 2, .shortest_edge = 2}, "at most one may be given"},
           {{.letterbox = 2, .crop = 2}, "a letterbox replaces the crop"},
           {{.size = {1, 2, 3}}, "size is [1, 2, 3]"},
           {{.shortest_edge = -1}, "shortest_edge is [-1]"},
           {{.crop = 0}, "crop is [0]"},
           {{.pad_multiple = 32}, "goes with letterbox"},
           {{.input_order = UffInputOrder::kNC}, "input_order is kNC"},
           {{.mode = kTrilinear}, "mode trilinear"},
           {{.swap_red_blue = true}, "swap_red_blue needs 3 channels"},
           {{.mean = {1, 2, 3}}, "mean is [1, 2, 3], but needs one entry, or one for each of the 2 channels"},
           {{.stddev = {1, 0}}, "stddev is [1, 0], but cannot hold 0"},
           {{.dtype = DType::kBool}, "dtype is kBool"},
       }) {
    EXPECT_ERROR(preprocess(image, refusal.first), InvalidArgument, refusal.second);
  }
  const Tensor sliver = Tensor::zeros({1, 500'000, 1}, DType::kUInt8);
  EXPECT_ERROR(preprocess(sliver, {.shortest_edge = 256, .crop = 224}), InvalidArgument, "from 1 to 1048576");
  EXPECT_ERROR(preprocess(Tensor::zeros({4, 4}), {}), InvalidArgument, "add a channel axis");
  EXPECT_ERROR(preprocess(image.to(DType::kInt32), {}), InvalidArgument, "dtype kInt32");
  EXPECT_ERROR(preprocess(std::vector<Tensor>{}, {}), InvalidArgument, "images is an empty list");
}

}  // namespace
}  // namespace tenon::test
