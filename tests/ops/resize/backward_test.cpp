#include <cmath>
#include <numeric>

#include "ops/resize/cases.hpp"
#include "support/executors.hpp"
#include "tenon/core/threads.hpp"

namespace tenon::test {
namespace {

double dot(const Tensor& a, const Tensor& b) {
  const std::vector<double> first = values_of(a);
  return std::inner_product(first.begin(), first.end(), values_of(b).begin(), 0.0);
}

/// <forward(x), g> = <x, backward(g)>.
void expect_adjoint(Random& random, const ResizeCase& resize, DType dtype, double tolerance) {
  const Tensor x = random_tensor(random, resize.sizes, dtype);
  const Tensor y = interpolate(x, resize.mode, resize.options);
  const Tensor g = in_layout(random, random_tensor(random, y.sizes(), y.dtype()), draw(random, 0, 2));
  const Tensor gradient = interpolate_backward(g, resize.sizes, resize.mode, resize.options);
  ASSERT_EQ(gradient.sizes(), resize.sizes);
  EXPECT_NEAR(dot(y, g), dot(x, gradient), tolerance) << resize;

  const Tensor out = in_layout(random, random_tensor(random, resize.sizes, y.dtype()), draw(random, 0, 2));
  interpolate_backward_out(out, g, resize.sizes, resize.mode, resize.options);
  EXPECT_TRUE(near(out, gradient)) << resize;
}

TEST(InterpolateBackward, IsTheAdjointOfTheForwardPass) {
  Random random(1);
  for (int i = 0; i < 300 && !HasFailure(); ++i) {
    expect_adjoint(random, draw_resize(random), DType::kFloat64, 1e-11);
    expect_adjoint(random, draw_resize(random), DType::kFloat32, 1e-4);
  }
}

TEST(InterpolateBackward, IsTheAdjointInEveryConvention) {
  Random random(2);
  for (const Convention convention : values<Convention>()) {
    for (const InterpolateMode mode : std::array<InterpolateMode, 4>{kNearest, kBilinear, kBicubic, kArea}) {
      for (int i = 0; i < 5; ++i) {
        const ResizeCase drawn = draw_resize(random, 2);
        expect_adjoint(random, {drawn.sizes, mode, {.size = drawn.options.size, .convention = convention}},
                       DType::kFloat32, 1e-4);
      }
    }
  }
}

TEST(InterpolateBackward, IsTheAdjointWhereAFactorKeepsTheSize) {
  Random random(3);
  expect_adjoint(random, {{1, 2, 9, 30}, kBicubic, {.scale_factor = {0.7, 1.02}, .antialias = true}}, DType::kFloat64,
                 1e-12);
}

/// PyTorch's taps, one output at a time. At a step that is a power of two, every position is exact in f32.
std::vector<double> scattered(const std::vector<double>& gradient, int64_t inputs, bool is_nearest) {
  std::vector<double> sums(static_cast<size_t>(inputs));
  const double step = static_cast<double>(inputs) / static_cast<double>(gradient.size());
  for (size_t output = 0; output < gradient.size(); ++output) {
    const auto at = static_cast<double>(output);
    const double x = is_nearest ? std::floor(at * step) : std::max((at + 0.5) * step - 0.5, 0.0);
    const auto left = static_cast<size_t>(x);
    const double fraction = x - std::floor(x);
    sums[left] += gradient[output] * (1 - fraction);
    if (fraction > 0) sums[std::min(left + 1, sums.size() - 1)] += gradient[output] * fraction;
  }
  return sums;
}

TEST(InterpolateBackward, OfAVeryLongSignal) {
  constexpr int64_t kLong = 4'194'560;
  Random random(4);
  const ExecutorGuard backwards(3, run_backwards);
  for (const auto& [inputs, outputs] : {std::pair(kLong, kLong / 4), {kLong / 128, kLong}}) {
    // Sums of whole numbers times these weights are exact too.
    const Tensor gradient = random_tensor(random, {1, 1, outputs}, DType::kInt8, -9, 9).to(DType::kFloat32);
    const std::vector<double> values = values_of(gradient);
    for (const bool is_nearest : {false, true}) {
      const InterpolateMode mode = is_nearest ? InterpolateMode(kNearest) : kLinear;
      const Tensor result = interpolate_backward(gradient, {1, 1, inputs}, mode, {.size = outputs});
      EXPECT_TRUE(values_of(result) == scattered(values, inputs, is_nearest)) << inputs << " to " << outputs << mode;
    }
  }
  const Tensor tenths = Tensor::of({0.1}).expand({1, 1, kLong});
  const Tensor pairs = interpolate_backward(tenths, {1, 1, kLong / 2}, kNearest, {.size = kLong});
  EXPECT_EQ(std::ranges::count(pairs.span<double>(), 0.1 + 0.1), kLong / 2);
  expect_adjoint(random, {{1, 2, 70'001}, kLinear, {.size = 1'050'001, .align_corners = true}}, DType::kFloat64, 1e-8);
}

TEST(InterpolateBackward, OfAVeryLongSignalsMeans) {
  Random random(5);
  const ExecutorGuard backwards(3, run_backwards);
  for (const auto& [inputs, outputs] :
       {std::pair<int64_t, int64_t>(1'050'001, 333'337), {333'337, 1'050'001}, {1'050'001, 7}, {3, 1'050'001}}) {
    const Tensor gradient = random_tensor(random, {1, 1, outputs}, DType::kFloat16);
    std::vector<double> expected(static_cast<size_t>(inputs));
    for (int64_t output = 0; const double value : values_of(gradient)) {
      const int64_t begin = output * inputs / outputs;
      const int64_t end = (++output * inputs + outputs - 1) / outputs;
      for (int64_t i = begin; i < end; ++i)
        expected[static_cast<size_t>(i)] += value / static_cast<double>(end - begin);
    }
    for (const DType dtype : {DType::kFloat64, DType::kFloat16}) {
      const Tensor result = interpolate_backward(gradient.to(dtype), {1, 1, inputs}, kArea, {.size = outputs});
      EXPECT_TRUE(near(result, tensor_of({1, 1, inputs}, expected, dtype))) << inputs << " to " << outputs;
    }
  }
}

TEST(InterpolateBackward, GivesZeroToInputsThatNothingRead) {
  const Tensor gradient = interpolate_backward(tensor_of({1, 1, 2}, {3, 4}), {1, 1, 6}, kNearest, {.size = 2});
  EXPECT_EQ(values_of(gradient), (std::vector<double>{3, 0, 0, 4, 0, 0}));
}

TEST(InterpolateBackward, GivesZeroToDepthsThatNothingRead) {
  const Tensor values = Tensor::of({4.F, 3.F});
  const Tensor mirrored =
      Tensor::from_blob(values.select(0, 1).data_ptr(), {1, 1, 1, 1, 2}, {2, 2, 2, 2, -1}, DType::kFloat32);
  const Tensor gradient = interpolate_backward(mirrored, {1, 1, 2, 1, 3}, kNearest, {.size = {1, 1, 2}});
  EXPECT_EQ(values_of(gradient), (std::vector<double>{3, 4, 0, 0, 0, 0}));
}

TEST(InterpolateBackward, SumsHalvesInF32) {
  const Tensor ones = tensor_of({1, 1, 1000}, std::vector<double>(1000, 1), DType::kBFloat16);
  EXPECT_EQ(values_of(interpolate_backward(ones, {1, 1, 1}, kLinear, {.size = 1000})), std::vector<double>{1000});
}

TEST(InterpolateBackward, RefusesAGradientThatTheForwardPassCouldNotGive) {
  EXPECT_ERROR(interpolate_backward(Tensor::zeros({1, 1, 5}), {1, 1, 3}, kLinear, {.size = 6}), InvalidArgument,
               "grad_output has sizes [1, 1, 5], but the forward pass takes input_sizes [1, 1, 3] to [1, 1, 6]");
  EXPECT_ERROR(interpolate_backward(Tensor::zeros({1, 1, 6}, DType::kUInt8), {1, 1, 3}, kLinear, {.size = 6}),
               InvalidArgument, "grad_output has dtype kUInt8");
}

}  // namespace
}  // namespace tenon::test
