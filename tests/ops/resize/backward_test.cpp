#include <numeric>

#include "ops/resize/cases.hpp"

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
