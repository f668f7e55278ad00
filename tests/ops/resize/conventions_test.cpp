// Values that tell the libraries apart, and those on which PyTorch itself goes wrong.
#include "ops/resize/cases.hpp"
#include "support/executors.hpp"
#include "tenon/core/threads.hpp"

namespace tenon::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::Pointwise;
using Values = std::vector<double>;

Values ramp(size_t count, double step = 1) {
  Values values(count);
  for (size_t i = 0; i < count; ++i) values[i] = static_cast<double>(i) * step;
  return values;
}

Values resize_row(const Values& row, int64_t width, InterpolateMode mode, Convention convention) {
  return values_of(
      interpolate(tensor_of({1, 1, 1, row.size()}, row), mode, {.size = {1, width}, .convention = convention}));
}

TEST(Conventions, DifferOnOneRow) {
  EXPECT_THAT(resize_row({0, 30, 60}, 2, kArea, Convention::kPyTorch), ElementsAre(15, 45));
  EXPECT_THAT(resize_row({0, 30, 60}, 2, kArea, Convention::kPillow), ElementsAre(15, 60));
  EXPECT_THAT(resize_row({0, 3, 6}, 2, kArea, Convention::kOpenCV), Pointwise(DoubleNear(1e-6), Values{1, 5}));
  EXPECT_THAT(resize_row({0, 1}, 4, kBilinear, Convention::kTensorFlow), ElementsAre(0, 0.25, 0.75, 1));
  EXPECT_THAT(resize_row({0, 1}, 4, kBilinear, Convention::kTensorFlowV1), ElementsAre(0, 0.5, 1, 1));
}

TEST(Conventions, PyTorchFindsTheNearestInFloat) {
  EXPECT_EQ(resize_row(ramp(26), 22, kNearest, Convention::kPyTorch)[11], 12);  // integers would say 13
}

TEST(Conventions, OpenCVRoundsAFactorsSizeHalfToEven) {
  const Tensor image = Tensor::zeros({1, 1, 5, 7});
  EXPECT_EQ(interpolate(image, kBilinear, {.scale_factor = 0.5, .convention = Convention::kOpenCV}).sizes(),
            Dims(1, 1, 2, 4));
  EXPECT_EQ(interpolate(image, kBilinear, {.scale_factor = 0.5}).sizes(), Dims(1, 1, 2, 3));
}

TEST(Conventions, TensorFlowFiltersToF32) {
  const Tensor bytes = tensor_of({1, 1, 1, 2}, {0, 255}, DType::kUInt8);
  for (const int64_t width : {2, 4}) {
    const InterpolateOptions options{.size = {1, width}, .convention = Convention::kTensorFlow};
    EXPECT_EQ(interpolate(bytes, kBicubic, options).dtype(), DType::kFloat32);
    EXPECT_EQ(interpolate(bytes, kNearest, options).dtype(), DType::kUInt8);
  }
}

TEST(Conventions, TensorFlowReadsTheInputAtAWindowsVeryStart) {
  const Tensor stripes = Tensor::zeros({1, 1, 1, 40'009});
  stripes.slice(3, 0, 40'009, 3).copy_(Tensor::of({1.F}));
  const Tensor result =
      interpolate(stripes, kBilinear, {.size = {1, 33'013}, .antialias = true, .convention = Convention::kTensorFlow});
  EXPECT_NEAR(result.at<float>({0, 0, 0, 27'181}), 0.00068716763, 1e-7);  // from TensorFlow 2.22
}

TEST(Conventions, EachPillowHasItsOwnOrderOfPasses) {
  struct Case {
    Convention convention;
    Dims before;
    Dims after;
    bool height_first;
  };
  using enum Convention;
  Random random(1);
  for (const auto& [convention, before, after, height_first] : {
           Case{kPillow, {71, 40}, {50, 30}, true},
           Case{kPillow, {70, 40}, {50, 30}, false},
           Case{kPillow, {51, 30}, {50, 40}, true},
           Case{kPillow, {50, 30}, {51, 40}, false},
           Case{kPillow12, {401, 4}, {90, 7}, true},
           Case{kPillow12, {400, 4}, {90, 7}, false},
       }) {
    const auto resized = [&](const Tensor& input, const Dims& size) {
      return interpolate(input, kBicubic, {.size = size, .convention = convention});
    };
    const Tensor image = random_pixels(random, {1, 3, before[0], before[1]}, DType::kUInt8);
    const Tensor halfway = resized(image, height_first ? Dims{after[0], before[1]} : Dims{before[0], after[1]});
    EXPECT_TRUE(near(resized(image, after), resized(halfway, after))) << before[0] << " by " << before[1];
  }
}

TEST(Conventions, PillowTakesTheHeightFirstInAnyLayout) {
  Random random(2);
  const ExecutorGuard last_first(3, run_backwards);
  for (int round = 0; round < 120; ++round) {
    const int64_t width = draw(random, 1, round % 10 == 0 ? 1500 : 40);
    const Dims size = {draw(random, 1, 40), std::max<int64_t>(width + draw(random, -20, 20), 1)};
    const Dims sizes = {draw(random, 1, 3), draw(random, 1, 5), size[0] + draw(random, 41, 120), width};
    const auto mode = std::array<InterpolateMode, 4>{kBilinear, kBicubic, kLanczos, kArea}.at(random() % 4);
    const auto resized = [&](const Tensor& input, const Dims& to) {
      return interpolate(input, mode, {.size = to, .convention = Convention::kPillow});
    };
    const Tensor image = in_layout(random, random_pixels(random, sizes, DType::kUInt8), draw(random, 0, 2));
    ASSERT_TRUE(near(resized(image, size), resized(resized(image, {size[0], width}), size))) << sizes << size << mode;
  }
}

TEST(PyTorchFaults, AntialiasingAColumn) {
  const Tensor result =
      interpolate(tensor_of({1, 1, 8, 1}, ramp(8, 10)), kBilinear, {.size = {4, 1}, .antialias = true});
  EXPECT_THAT(values_of(result), Pointwise(DoubleNear(1e-5), Values{50.0 / 7, 25, 45, 440.0 / 7}));
}

TEST(PyTorchFaults, BytesToOnePixel) {
  const Tensor result = interpolate(tensor_of({1, 3, 4, 4}, ramp(48, 2), DType::kUInt8), kBilinear, {.size = 1});
  EXPECT_THAT(values_of(result), ElementsAre(15, 47, 79));  // the mean of each plane's middle four
}

TEST(PyTorchFaults, NearestWithAFactorThatKeepsTheSize) {
  for (const Dims& sizes : {Dims(1, 1, 2), Dims(1, 1, 1, 2), Dims(1, 1, 1, 1, 2)}) {
    EXPECT_THAT(values_of(interpolate(tensor_of(sizes, {1, 2}), kNearest, {.scale_factor = 1.00001})),
                ElementsAre(1, 2));
  }
}

TEST(PyTorchFaults, NearestReadsTheSameRowsInEveryLayoutAndSize) {
  for (const int64_t width : {1, 200}) {
    const Tensor rows = tensor_of({1, 1, 4, 1}, ramp(4)).expand({1, 4, 4, width});
    for (const Tensor& input : {fenced(rows), fenced_channels_last(rows)}) {
      const Tensor result = interpolate(input, kNearest, {.scale_factor = 2.05});
      EXPECT_THAT(values_of(result.select(3, -1).select(1, 3)), ElementsAre(0, 0, 0, 1, 1, 2, 2, 3));
    }
  }
}

TEST(PyTorchFaults, NearestReadsTheSamePixelsInF64) {
  // What PyTorch reads in f32, and in f64 too on small images. Its other f64 kernel reads 13.
  const Tensor row = tensor_of({1, 1, 26}, ramp(26), DType::kFloat64);
  EXPECT_EQ(values_of(interpolate(row, kNearest, {.size = 44}))[22], 12);
  EXPECT_EQ(values_of(interpolate(row.reshape({1, 1, 1, 26}), kNearest, {.size = {1, 44}}))[22], 12);
  EXPECT_EQ(values_of(interpolate(row.reshape({1, 1, 1, 1, 26}), kNearest, {.size = {1, 1, 44}}))[22], 12);
}

TEST(PyTorchFaults, NearestGradientReachesThePixelThatWasRead) {
  Values one_output(22);
  one_output[11] = 1;
  Values one_input(26);
  one_input[12] = 1;
  const Tensor gradient = tensor_of({1, 1, 22}, one_output, DType::kFloat64);
  EXPECT_EQ(values_of(interpolate_backward(gradient, {1, 1, 26}, kNearest, {.size = 22})), one_input);
}

TEST(PyTorchFaults, AreaOfBFloat16Ones) {
  const Tensor ones = tensor_of({1, 1, 16, 16, 16}, Values(4096, 1), DType::kBFloat16);
  EXPECT_THAT(values_of(interpolate(ones, kArea, {.size = 2})), Each(1));
}

TEST(Area, OfManyEqualValuesDoesNotDrift) {
  const Tensor ones = tensor_of({1, 1, 1, 1}, {1}).expand({1, 1, 3840, 9});
  EXPECT_THAT(values_of(interpolate(ones, kArea, {.size = 1})), Each(DoubleNear(1, 1e-6)));
}

}  // namespace
}  // namespace tenon::test
