// The forward pass against a plain loop.
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "ops/resize/plain_loop.hpp"
#include "support/budget.hpp"
#include "support/executors.hpp"
#include "tenon/core/threads.hpp"

namespace tenon::test {
namespace {

using InterpolateEachDType = testing::TestWithParam<DType>;

TEST_P(InterpolateEachDType, MatchesThePlainLoop) {
  Random random(1);
  for (int i = 0; i < 300 && !HasFailure(); ++i) expect_plain_loop(random, draw_resize(random), GetParam(), i % 3);
}

TEST_P(InterpolateEachDType, StaysInsideRowsOfEveryLength) {
  Random random(2);
  for (int64_t width = 1; width <= 70 && !HasFailure(); ++width) {
    for (const InterpolateMode mode : std::array<InterpolateMode, 3>{kNearest, kBilinear, kBicubic}) {
      const int64_t channels = draw(random, 1, 4);
      const int64_t other = draw(random, 1, 3 * width);
      const bool antialias = mode != kNearest && width % 2 == 0;
      expect_plain_loop(random, {{1, channels, 3, other}, mode, {.size = {5, width}, .antialias = antialias}},
                        GetParam(), 1);
      expect_plain_loop(random, {{1, 1, 5, width}, mode, {.size = {2, other}, .antialias = antialias}}, GetParam(), 0);
    }
  }
}

TEST_P(InterpolateEachDType, HandlesRowsOfSeveralStripsAndLongWindows) {
  Random random(3);
  for (const ResizeCase& resize : std::initializer_list<ResizeCase>{
           {{1, 3, 5, 300}, kBicubic, {.size = {7, 1501}}},
           {{1, 3, 9, 2200}, kBilinear, {.size = {2, 301}, .antialias = true}},
           {{3, 7, 401}, kLinear, {.size = 93}},
           {{1, 2, 2, 300}, kNearest, {.size = {5, 4100}}},
           {{1, 1, 700, 5}, kBilinear, {.size = {2, 3}, .antialias = true}},
           {{1, 2, 3, 1300}, kArea, {.size = {1, 2}}},
           {{1, 1, 600, 2, 3}, kArea, {.size = {1, 3, 2}}},
           {{1, 64, 5, 40}, kBilinear, {.size = {11, 90}}},
           {{1, 2, 2, 4, 3}, kTrilinear, {.size = {2, 2, 1}}},
       }) {
    for (int64_t layout = 0; layout < 3; ++layout) expect_plain_loop(random, resize, GetParam(), layout);
  }
}

TEST_P(InterpolateEachDType, StretchesLongSignals) {
  Random random(11);
  for (const ResizeCase& resize : std::initializer_list<ResizeCase>{
           {{1, 1, 37}, kLinear, {.size = 8'200}},
           {{2, 2, 1}, kLinear, {.size = 8'192}},
           {{1, 3, 11}, kLinear, {.size = 8'801, .align_corners = true}},
           {{1, 2, 26}, kNearest, {.size = 9'001}},
           {{1, 4, 19}, kLinear, {.size = 8'200}},
           {{1, 7, 23}, kLinear, {.size = 8'195}},
           {{1, 3, 31}, kNearest, {.size = 8'193}},
           {{1, 5, 17}, kNearest, {.size = 8'194}},
           {{2, 1, 29}, kNearestExact, {.size = 8'300}},
       }) {
    for (int64_t layout = 0; layout < 3; ++layout) expect_plain_loop(random, resize, GetParam(), layout);
  }
}

TEST(Interpolate, GathersSmallViewsInParts) {
  Random random(16);
  // Too many planes to gather at once; then too many samples, planar and interleaved.
  for (const Tensor& stored : {random_pixels(random, {2, 701, 7, 14}, DType::kFloat64),
                               random_pixels(random, {301, 3, 7, 14}, DType::kFloat64),
                               random_pixels(random, {301, 7, 14, 3}, DType::kFloat64).permute({0, 3, 1, 2})}) {
    for (const Tensor& view : {stored.slice(3, 0, 14, 2), stored.permute({0, 1, 3, 2})}) {
      const InterpolateOptions options{.size = {3, 5}};
      EXPECT_TRUE(near(interpolate(view, kBilinear, options), reference::interpolate(view, kBilinear, options), 1e-12))
          << view.sizes() << " at " << view.strides();
    }
  }
}

TEST(Interpolate, InterleavesPlanesInParts) {
  Random random(17);
  // Too many planes at once; too many samples; planes too large for a line of channels; and too large for any.
  for (const Dims& sizes : {Dims(2, 301, 14, 15), Dims(90, 3, 14, 15), Dims(1, 9, 300, 320), Dims(1, 4, 370, 360)}) {
    const Tensor input = random_pixels(random, {sizes[0], sizes[1], 5, 7}, DType::kFloat64);
    const InterpolateOptions options{.size = {sizes[2], sizes[3]}};
    const Tensor out = fenced_channels_last(Tensor::zeros(sizes, DType::kFloat64));
    interpolate_out(out, input, kBilinear, options);
    EXPECT_TRUE(near(out, reference::interpolate(input, kBilinear, options), 1e-12)) << sizes;
  }
}

TEST(Interpolate, GivesTheSameBitsWhenLongSignalsGoInParts) {
  const Tensor input = Tensor::of({30.0}).expand({3, 3, 6}).contiguous().slice(2, 0, 6, 2);
  const Tensor out = Tensor::zeros({3, 27'626, 3}, DType::kFloat64).permute({0, 2, 1});
  interpolate_out(out, input, kLinear, {.size = 27'626});
  EXPECT_TRUE(near(out, interpolate(input, kLinear, {.size = 27'626})));
}

TEST_P(InterpolateEachDType, KeepsManySmallVolumesApart) {
  Random random(12);
  for (const ResizeCase& resize : std::initializer_list<ResizeCase>{
           {{3, 29, 4, 5, 3}, kTrilinear, {.size = {7, 9, 8}}},
           {{5, 2, 9, 8, 7}, kTrilinear, {.size = {4, 3, 5}, .align_corners = true}},
           {{2, 3, 7, 6, 5}, kArea, {.size = {3, 6, 5}}},
           {{1, 1, 2, 1, 4}, kTrilinear, {.size = {3, 1, 8'192}}},
           {{9, 1, 2, 31, 33}, kTrilinear, {.size = {19, 2, 3}}},  // more than fit between the passes at once
       }) {
    for (int64_t layout = 0; layout < 3; ++layout) expect_plain_loop(random, resize, GetParam(), layout);
  }
}

TEST_P(InterpolateEachDType, StretchesPlanesOfEveryWidthByUpToFive) {
  Random random(13);
  for (int64_t width = 2; width <= 45; ++width) {
    const int64_t height = draw(random, 1, 24);
    const Dims size = {draw(random, height, 5 * height), draw(random, width, width % 2 == 0 ? 2 * width : 5 * width)};
    expect_plain_loop(random, {{1, 2, height, width}, kBilinear, {.size = size, .align_corners = width % 3 == 0}},
                      GetParam(), 0);
  }
}

TEST_P(InterpolateEachDType, ShrinksPlanesOfEveryWidthByUpToTwo) {
  Random random(14);
  for (int64_t width = 2; width <= 70; ++width) {
    const int64_t height = draw(random, 2, 50);
    const Dims size = {draw(random, height * 2 / 3, 2 * height), draw(random, (width + 1) / 2, width - 1)};
    expect_plain_loop(random, {{1, 2, height, width}, kBilinear, {.size = size, .align_corners = width % 3 == 0}},
                      GetParam(), width % 5 / 4 * 2);
  }
}

TEST(Interpolate, ShrinkingKeepsANaNToTheOutputsThatReadIt) {
  // Every other output lies on an input, and so reads no neighbour.
  const InterpolateOptions options{.size = {5, 21}, .align_corners = true};
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    for (size_t column = 0; column < 31; ++column) {
      std::vector<double> values(size_t{3} * 31, 1);
      values[31 + column] = kNaN;
      std::vector<double> expected(size_t{5} * 21, 1);
      const size_t reader = column / 3 * 2 + (column % 3 == 0 ? 0 : 1);
      for (size_t row = 1; row <= 3; ++row) expected[row * 21 + reader] = kNaN;
      EXPECT_TRUE(near(interpolate(tensor_of({1, 1, 3, 31}, values, dtype), kBilinear, options),
                       tensor_of({1, 1, 5, 21}, expected, dtype)))
          << column;
    }
  }
}

TEST_P(InterpolateEachDType, KeepsManyShortImagesApart) {
  Random random(8);
  for (const ResizeCase& resize : std::initializer_list<ResizeCase>{
           {{3, 29, 7, 5}, kBicubic, {.size = {9, 11}}},
           {{41, 3, 13, 9}, kBilinear, {.size = {5, 4}, .antialias = true}},
           {{2, 37, 7, 7}, kNearest, {.size = {14, 14}}},
           {{70, 2, 1, 6}, kBilinear, {.size = {4, 6}}},
           {{5, 9, 7, 7}, kBilinear, {.size = {7, 7}}},
           {{3, 100, 9}, kLinear, {.size = 20}},
       }) {
    for (int64_t layout = 0; layout < 3; ++layout) expect_plain_loop(random, resize, GetParam(), layout);
    const Tensor sliced = random_pixels(random, resize.sizes, GetParam()).slice(1, 1, resize.sizes[1]);
    EXPECT_TRUE(near(as_f64(interpolate(sliced, resize.mode, resize.options)),
                     reference::interpolate(sliced, resize.mode, resize.options), tolerance(GetParam(), resize.mode)));
  }
}

INSTANTIATE_TEST_SUITE_P(All, InterpolateEachDType,
                         testing::Values(DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kBFloat16,
                                         DType::kUInt8));

TEST(Interpolate, ShrinksColourPhotosByEveryRatio) {
  Random random(9);
  for (int64_t width = 4; width <= 160 && !HasFailure(); ++width) {
    const InterpolateMode mode = width % 3 == 0 ? InterpolateMode(kBicubic) : kBilinear;
    const Dims sizes = {1, draw(random, 3, 4), draw(random, 1, 19), width};
    const Dims size = {draw(random, 1, 9), draw(random, 1, width / 2)};
    expect_plain_loop(random, {sizes, mode, {.size = size, .antialias = true}}, DType::kUInt8, 1);
  }
}

TEST(Interpolate, ShrinksColourPhotosByFourOrFivePixelsAtATime) {
  Random random(14);
  for (int64_t width = 37; width <= 56; ++width)
    expect_plain_loop(random, {{1, 3, 11, width}, kBilinear, {.size = {3, 9}, .antialias = true}}, DType::kUInt8, 1);
}

void expect_like_images_alone(const Tensor& input, const ResizeCase& resize) {
  const Tensor result = interpolate(input, resize.mode, resize.options);
  for (int64_t i = 0; i < resize.sizes[0]; ++i) {
    const Tensor alone = interpolate(input.slice(0, i, i + 1), resize.mode, resize.options);
    ASSERT_EQ(std::memcmp(result.select(0, i).data_ptr(), alone.data_ptr(), static_cast<size_t>(alone.nbytes())), 0)
        << resize << ", image " << i;
  }
}

TEST(Interpolate, AResultBeyondTheCacheEqualsItsImagesResizedAlone) {
  Random random(10);
  // Rows of odd lengths start all over a cache line; the second ones take several strips. The next two are whole lines,
  // which a kernel streams itself: alone, or in groups of up to four. Then come doubling, nearest and shrinking.
  for (const ResizeCase& resize :
       std::initializer_list<ResizeCase>{{{160, 1, 40, 50}, kBilinear, {.size = {801, 101}}},
                                         {{6, 1, 30, 90}, kBicubic, {.size = {500, 4301}}},
                                         {{50, 1, 64, 64}, kBilinear, {.size = {512, 512}}},
                                         {{7, 1, 310, 288}, kBicubic, {.size = {1601, 1152}}},
                                         {{170, 1, 61, 255}, kBilinear, {.size = {122, 510}}},
                                         {{50, 1, 70, 90}, kNearest, {.size = {499, 523}}},
                                         {{14, 1, 500, 510}, kBilinear, {.size = {450, 449}}}}) {
    expect_like_images_alone(random_pixels(random, resize.sizes, DType::kFloat32), resize);
  }
}

TEST(Interpolate, StreamsNearestPixelsOfManyChannels) {
  Random random(15);
  for (const int64_t channels : {48, 50}) {
    const ResizeCase resize{{13, channels, 23, 31}, kNearest, {.size = {149, 143}}};
    const Tensor pixels = random_pixels(random, {13, 23, 31, channels}, DType::kFloat32);
    expect_like_images_alone(pixels.permute({0, 3, 1, 2}), resize);
  }
}

TEST(Interpolate, NearestTakesLabelsOfAnyDType) {
  const Tensor labels = Tensor::of<int64_t>({-5, int64_t{1} << 50}).reshape({1, 1, 2});
  EXPECT_EQ(values_of(interpolate(labels, kNearest, {.size = 4})), (std::vector<double>{-5, -5, 0x1p50, 0x1p50}));
}

TEST(Interpolate, KeepsNonFiniteValuesToTheOutputsThatReadThem) {
  Random random(4);
  for (int i = 0; i < 400 && !HasFailure(); ++i) {
    ResizeCase resize = draw_resize(random);
    resize.options.align_corners &= !resize.options.antialias;
    const DType dtype = i % 2 == 0 ? DType::kFloat32 : DType::kFloat64;
    const Tensor clean = random_pixels(random, resize.sizes, dtype);
    std::vector<double> values = values_of(clean);
    const size_t spot = random() % values.size();
    values[spot] = i % 4 < 2 ? kNaN : std::numeric_limits<double>::infinity();
    const Tensor input = in_layout(random, tensor_of(resize.sizes, values, dtype), i % 3);

    const std::vector<double> got = values_of(interpolate(input, resize.mode, resize.options));
    const std::vector<double> plain = values_of(reference::interpolate(input, resize.mode, resize.options));
    // Where a tap's weight is all but zero, rounding decides whether it is read; so only a large weight must spread.
    std::ranges::fill(values, 0);
    values[spot] = 1;
    const std::vector<double> weight =
        values_of(reference::interpolate(tensor_of(resize.sizes, values, dtype), resize.mode, resize.options));
    for (size_t j = 0; j < got.size(); ++j) {
      ASSERT_TRUE(std::abs(weight[j]) <= 1e-6 || !std::isfinite(got[j])) << resize << ", element " << j;
      ASSERT_TRUE(!std::isfinite(plain[j]) || std::abs(got[j] - plain[j]) <= 3e-6) << resize << ", element " << j;
    }
  }
}

TEST(Interpolate, ALongSignalKeepsNonFiniteValuesToTheOutputsThatReadThem) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::vector<double> samples(4'097, 1);
  samples[7] = kNaN;
  samples.back() = kInfinity;
  const Tensor doubled =
      interpolate(tensor_of({1, 1, 4'097}, samples), kLinear, {.size = 8'193, .align_corners = true});
  std::vector<double> expected(8'193, 1);
  expected[13] = expected[14] = expected[15] = kNaN;
  expected[8'191] = expected[8'192] = kInfinity;
  EXPECT_TRUE(near(doubled, tensor_of({1, 1, 8'193}, expected)));
}

TEST(Interpolate, ResamplesALongRampAtStepsNearOne) {
  constexpr int64_t kOutputs = 8'200;
  for (const double step : {0.75, 1.5, 2.0, 2.25}) {
    std::vector<double> samples(static_cast<size_t>(step * kOutputs));
    std::iota(samples.begin(), samples.end(), 0.0);
    std::vector<double> nearest;
    std::vector<double> linear;
    for (int i = 0; i < kOutputs; ++i) {
      nearest.push_back(std::floor(step * i));
      linear.push_back(std::clamp(step * (i + 0.5) - 0.5, 0.0, samples.back()));
    }
    for (const Fence fence : {Fence::kBefore, Fence::kAfter}) {
      const Tensor ramp = fenced(tensor_of({1, 1, std::ssize(samples)}, samples, DType::kFloat32), fence);
      EXPECT_EQ(values_of(interpolate(ramp, kNearest, {.size = kOutputs})), nearest) << step;
      EXPECT_EQ(values_of(interpolate(ramp, kLinear, {.size = kOutputs})), linear) << step;
    }
  }
}

TEST(Interpolate, AveragesAVeryLongSignal) {
  constexpr int64_t kInputs = 1'100'003;
  const Tensor ramp = Tensor::empty({1, 1, kInputs});
  std::ranges::generate(ramp.span<float>(), [next = 0.F]() mutable { return next++; });
  for (const int64_t outputs : {7, 300'001, 1'200'000}) {
    const Tensor result = interpolate(ramp, kArea, {.size = outputs});
    int64_t wrong = 0;
    for (int64_t i = 0; const float mean : result.span<float>()) {
      const int64_t first = i * kInputs / outputs;
      const int64_t last = (++i * kInputs - 1) / outputs;
      wrong += mean != static_cast<float>(first + last) / 2;
    }
    EXPECT_EQ(wrong, 0) << outputs;
  }
}

TEST(Interpolate, EnlargesInterleavedSignalsToAVeryLongOneByArea) {
  constexpr int64_t kInputs = 400'009;
  constexpr int64_t kOutputs = 1'048'583;
  const Tensor ramp = Tensor::empty({1, kInputs, 3});
  std::ranges::generate(ramp.span<float>(), [next = 0.F]() mutable { return next++; });
  const Tensor result = interpolate(ramp.permute({0, 2, 1}), kArea, {.size = kOutputs}).permute({0, 2, 1}).contiguous();
  int64_t wrong = 0;
  for (int64_t place = 0; const float mean : result.span<float>()) {
    const int64_t first = place / 3 * kInputs / kOutputs;
    const int64_t last = ((place / 3 + 1) * kInputs - 1) / kOutputs;
    wrong += mean != static_cast<float>(3 * (first + last) + 2 * (place++ % 3)) / 2;
  }
  EXPECT_EQ(wrong, 0);
}

TEST(Interpolate, TasksMayEndAtAWindowThatIsShorterThanAnEarlierOne) {
  Random random(14);
  const Tensor stored = random_pixels(random, {1, 2, 6, 8'192}, DType::kFloat64);
  const Tensor input = stored.slice(3, 0, 8'192, 2).permute({0, 3, 1, 2});
  const InterpolateOptions options{.size = {6, 2}};
  const Tensor expected = reference::interpolate(input, kBicubic, options);
  for (int workers = 1; workers <= 6; ++workers) {
    const ExecutorGuard guard(workers, run_backwards);
    EXPECT_TRUE(near(interpolate(input, kBicubic, options), expected, 1e-12)) << workers;
  }
}

TEST(Interpolate, KeepsTheChannelsLast) {
  const Tensor nhwc = Tensor::zeros({2, 4, 5, 3}).permute({0, 3, 1, 2});
  EXPECT_EQ(interpolate(nhwc, kBilinear, {.size = {6, 7}}).strides(), Dims(126, 1, 21, 3));
  EXPECT_TRUE(interpolate(nhwc.contiguous(), kBilinear, {.size = {6, 7}}).is_contiguous());
}

TEST(Interpolate, SpreadsGreyOverChannelsWithoutACopy) {
  Random random(5);
  const Tensor grey = random_pixels(random, {1, 1, 9, 40}, DType::kUInt8);
  const InterpolateOptions options{.size = {5, 33}};
  EXPECT_TRUE(near(as_f64(interpolate(grey.expand({1, 3, 9, 40}), kBicubic, options)),
                   reference::interpolate(grey, kBicubic, options).expand({1, 3, 5, 33})));
}

TEST(Interpolate, TakesAnEmptyBatchOrNoChannels) {
  EXPECT_EQ(interpolate(Tensor::empty({0, 3, 4, 4}), kBicubic, {.size = 8}).sizes(), Dims(0, 3, 8, 8));
  EXPECT_EQ(interpolate(Tensor::empty({2, 0, 4}), kLinear, {.scale_factor = 2}).sizes(), Dims(2, 0, 8));
}

TEST(Interpolate, OutMayOverlapTheInput) {
  Random random(6);
  const Tensor buffer = random_tensor(random, 400);
  const Tensor input = buffer.slice(0, 0, 100).reshape({1, 1, 10, 10});
  const Tensor expected = reference::interpolate(input, kBilinear, {.size = {20, 20}});
  const Tensor out = buffer.reshape({1, 1, 20, 20});
  interpolate_out(out, input, kBilinear, {.size = 20});
  EXPECT_TRUE(near(as_f64(out), expected, 3e-6));
}

TEST(Interpolate, GivesTheSameBitsHoweverTheWorkIsShared) {
  Random random(7);
  for (const DType dtype : {DType::kFloat32, DType::kUInt8}) {
    const Tensor input = fenced_channels_last(random_pixels(random, {2, 3, 90, 200}, dtype));
    for (const InterpolateOptions& options :
         {InterpolateOptions{.size = {211, 333}}, {.size = {37, 71}, .antialias = true}}) {
      const auto with_workers = [&](int workers) {
        const ExecutorGuard backwards(workers, run_backwards);
        return interpolate(input, kBicubic, options);
      };
      const Tensor alone = with_workers(1);
      for (const int workers : {2, 7}) EXPECT_TRUE(near(with_workers(workers), alone)) << workers;
    }
  }
}

TEST(Interpolate, NeedsOnlyAFewRowsBeyondItsResult) {
  const Tensor input = Tensor::zeros({1, 3, 1000, 1000}, DType::kUInt8);
  const Tensor out = Tensor::empty({1, 3, 1500, 1500}, DType::kUInt8);
  const ExecutorGuard alone(1, run_backwards);
  {
    const Budget budget(200'000);
    EXPECT_NO_THROW(interpolate_out(out, input, kBicubic, {.size = 1500}));
  }
  const Budget budget(500'000);  // a window of 1,000 rows, each already one pixel wide
  EXPECT_NO_THROW(interpolate(input, kArea, {.size = 1}));
}

}  // namespace
}  // namespace tenon::test
