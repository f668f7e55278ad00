// The shapes around pooling and sequences: sides of 1, tall windows, and pixels of many channels.
#include <cstring>

#include "ops/resize/plain_loop.hpp"
#include "tenon/ops/preprocess.hpp"

namespace tenon::test {
namespace {

using PoolingShapes = testing::TestWithParam<DType>;

void expect_in_each_layout(Random& random, std::initializer_list<ResizeCase> resizes, DType dtype) {
  for (const ResizeCase& resize : resizes) {
    for (int64_t layout = 0; layout < 3; ++layout) expect_plain_loop(random, resize, dtype, layout);
  }
}

TEST_P(PoolingShapes, WithSidesOfOne) {
  Random random(1);
  for (int i = 0; i < 200 && !HasFailure(); ++i) {
    ResizeCase resize = draw_resize(random, draw(random, 2, 3));
    for (size_t axis = 0; axis < resize.options.size.size(); ++axis) {
      const int64_t which = draw(random, 0, 4);
      if (which <= 1) resize.sizes[axis + 2] = 1;
      if (which == 1 || which == 2) resize.options.size[axis] = 1;
    }
    expect_plain_loop(random, resize, GetParam(), i % 3);
  }
}

TEST_P(PoolingShapes, MeansOfWholePlanes) {
  Random random(2);
  expect_in_each_layout(random,
                        {{{2, 9, 7, 7}, kArea, {.size = {1, 1}}},
                         {{1, 5, 16, 32}, kArea, {.size = {1, 1}}},
                         {{1, 5, 19, 27}, kArea, {.size = {1, 1}}},
                         {{2, 3, 4, 5, 6}, kArea, {.size = {1, 1, 1}}},
                         {{2, 3, 7, 5, 6}, kArea, {.size = {3, 1, 1}}}},
                        GetParam());
}

TEST_P(PoolingShapes, TallWindowsOverRowsOfEveryLength) {
  Random random(3);
  for (int64_t width = 1; width < 800 && !HasFailure(); width += width < 150 ? 1 : 37) {
    const int64_t height = width < 150 ? 11 : draw(random, 50, 62);
    expect_plain_loop(random, {{1, 1, height, width}, kArea, {.size = {2, width}}}, GetParam(), 0);
  }
}

TEST_P(PoolingShapes, PixelsOfManyChannels) {
  Random random(4);
  for (const int64_t channels : {8, 16, 33, 64, 131}) {
    expect_in_each_layout(random,
                          {{{2, channels, 9}, kLinear, {.size = 23}},
                           {{1, channels, 3, 5}, kBicubic, {.size = {7, 9}}},
                           {{1, channels, 2, 31}, kBilinear, {.size = {5, 4}, .antialias = true}},
                           {{1, channels, 9, 7}, kArea, {.size = {2, 3}}}},
                          GetParam());
  }
  expect_plain_loop(random, {{1, 530, 2, 57}, kArea, {.size = {2, 2}}}, GetParam(), 1);
}

TEST_P(PoolingShapes, ASignalOfWhichFewSamplesAreRead) {
  Random random(5);
  expect_in_each_layout(
      random, {{{2, 3, 1'500}, kLinear, {.size = 40}}, {{1, 9, 1'100}, kLinear, {.size = 33, .align_corners = true}}},
      GetParam());
}

INSTANTIATE_TEST_SUITE_P(All, PoolingShapes,
                         testing::Values(DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kBFloat16,
                                         DType::kUInt8));

TEST(OnePixel, IsRepeatedInEveryConvention) {
  const Tensor pixel = tensor_of({1, 2, 1, 1}, {7, 250}, DType::kUInt8);
  for (const Convention convention : values<Convention>()) {
    for (const InterpolateMode mode : std::array<InterpolateMode, 4>{kNearest, kBilinear, kBicubic, kArea}) {
      const Tensor result = interpolate(pixel, mode, {.size = {2, 3}, .convention = convention});
      EXPECT_THAT(values_of(result), testing::ElementsAre(7, 7, 7, 7, 7, 7, 250, 250, 250, 250, 250, 250))
          << convention << ", " << mode;
    }
  }
}

TEST(OneColumn, KeepsTheFactorThatChoosesOpenCVsFilter) {
  const Tensor column = tensor_of({1, 1, 8, 1}, {0, 1, 2, 3, 4, 5, 6, 7});
  const Tensor result = interpolate(column, kArea, {.scale_factor = {0.25, 1.25}, .convention = Convention::kOpenCV});
  EXPECT_THAT(values_of(result), testing::ElementsAre(0.75, 4.75));
}

/// Of one row, whose crop leaves an even excess.
void expect_bits_of_the_whole(const Tensor& image, PreprocessOptions options, int64_t kept) {
  options.output_order = UffInputOrder::kNHWC;
  const Tensor whole = preprocess(image, options);
  const int64_t left = (whole.size(2) - kept) / 2;
  options.crop = {1, kept};
  const Tensor crop = preprocess(image, options);
  const Tensor expected = whole.slice(2, left, left + kept);
  EXPECT_EQ(std::memcmp(crop.const_data_ptr(), expected.const_data_ptr(), static_cast<size_t>(crop.nbytes())), 0)
      << image.sizes();
}

TEST(OneRow, HasTheSameBitsInACrop) {
  Random random(6);
  expect_bits_of_the_whole(random_tensor(random, {1, 1'100'000, 1}), {.size = {1, 1'000}, .mode = kArea, .scale = 1},
                           800);
  expect_bits_of_the_whole(tensor_of({1, 5'000, 1}, std::vector<double>(5'000, 0.1)),
                           {.size = {1, 9'000}, .antialias = false, .scale = 1}, 8'000);
  expect_bits_of_the_whole(tensor_of({1, 18, 64}, std::vector<double>(size_t{18} * 64, -0.0)),
                           {.size = {1, 5}, .mode = kArea, .scale = 0.5}, 1);
}

}  // namespace
}  // namespace tenon::test
