// Factors whose taps repeat, and which have kernels of their own.
#include <cmath>
#include <ranges>

#include "ops/resize/plain_loop.hpp"
#include "support/executors.hpp"
#include "tenon/core/threads.hpp"
#include "tenon/ops/preprocess.hpp"

namespace tenon::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::array kFloats = {DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kBFloat16};

ResizeCase doubling(int64_t planes, int64_t height, int64_t width) {
  return {{1, planes, height, width}, kBilinear, {.size = {2 * height, 2 * width}}};
}

/// Each output hands its gradient back to the four pixels that made it.
Tensor plain_gradient(const Tensor& grad_output) {
  const int64_t height = grad_output.size(2) / 2;
  const int64_t width = grad_output.size(3) / 2;
  const std::vector<double> values = values_of(grad_output);
  std::vector<double> sums(values.size() / 4);
  const auto source = [](int64_t output, int64_t is_far, int64_t size) {
    return std::clamp<int64_t>(output / 2 + is_far * (output % 2 == 0 ? -1 : 1), 0, size - 1);
  };
  for (int64_t i = 0; const double value : values) {
    for (const int64_t far_row : {0, 1}) {
      for (const int64_t far_column : {0, 1}) {
        const int64_t row = i / (4 * height * width) * height + source(i / (2 * width) % (2 * height), far_row, height);
        sums.data()[row * width + source(i % (2 * width), far_column, width)] +=
            value * (far_row == 1 ? 0.25 : 0.75) * (far_column == 1 ? 0.25 : 0.75);
      }
    }
    ++i;
  }
  return tensor_of({1, grad_output.size(1), height, width}, sums, DType::kFloat64);
}

TEST(Doubling, MatchesThePlainLoopAtEveryWidth) {
  Random random(1);
  for (int64_t width = 1; width <= 50 && !HasFailure(); ++width) {
    for (const DType dtype : kFloats)
      expect_plain_loop(random, doubling(draw(random, 1, 3), draw(random, 1, 35), width), dtype, width % 5 / 4 * 2);
  }
  for (const DType dtype : kFloats) {
    expect_plain_loop(random, doubling(1, 21, 300), dtype, 0);
    expect_plain_loop(random, doubling(45, 3, 17), dtype, 0);
    expect_plain_loop(random, {{1, 2, 3, 9, 19}, kTrilinear, {.size = {6, 18, 38}}}, dtype, 0);
  }
}

TEST(Doubling, HasThePlainLoopsGradientAtEveryWidth) {
  Random random(2);
  for (int64_t width = 1; width <= 50 && !HasFailure(); ++width) {
    for (const DType dtype : kFloats) {
      const ResizeCase resize = doubling(draw(random, 1, 3), draw(random, 1, 45), width);
      const Tensor grad_output =
          in_layout(random, random_tensor(random, resize.result_sizes(), dtype), width % 5 / 4 * 2);
      const Tensor gradient = interpolate_backward(grad_output, resize.sizes, kBilinear, resize.options);
      EXPECT_TRUE(near(as_f64(gradient), plain_gradient(grad_output), 4 * tolerance(dtype, kBilinear))) << resize;
      const Tensor out = in_layout(random, random_tensor(random, resize.sizes, dtype), 2);
      interpolate_backward_out(out, grad_output, resize.sizes, kBilinear, resize.options);
      EXPECT_TRUE(near(out, gradient)) << resize;
    }
  }
}

TEST(Doubling, KeepsAnInfinityToTheOutputsThatReadIt) {
  const ResizeCase resize = doubling(2, 3, 21);
  const auto with_infinity = [](const Dims& sizes, int64_t spot) {
    Tensor tensor = Tensor::zeros(sizes);
    tensor.span<float>().data()[spot] = static_cast<float>(kInfinity);
    return tensor;
  };
  for (int64_t spot = 0; spot < int64_t{2} * 3 * 21; ++spot) {
    const Tensor grad_output = with_infinity(resize.result_sizes(), 4 * spot + spot % 4);
    ASSERT_TRUE(near(as_f64(interpolate_backward(grad_output, resize.sizes, kBilinear, resize.options)),
                     plain_gradient(grad_output)))
        << spot;

    // Outputs 2i - 1 to 2i + 2 read input i.
    const Tensor expected = Tensor::zeros(resize.result_sizes());
    const auto readers = [](const Tensor& tensor, int64_t axis, int64_t i) {
      return tensor.slice(axis, std::max<int64_t>(2 * i - 1, 0), std::min(2 * i + 3, tensor.size(axis)));
    };
    const Tensor reached = readers(readers(expected, 2, spot / 21 % 3), 3, spot % 21).select(1, spot / 63);
    reached.copy_(tensor_of(reached.sizes(), std::vector(static_cast<size_t>(reached.numel()), kInfinity)));
    ASSERT_TRUE(near(interpolate(with_infinity(resize.sizes, spot), kBilinear, resize.options), expected)) << spot;
  }
}

TEST(Doubling, HasAFiniteGradientWhereTheSumIs) {
  const ResizeCase resize = doubling(1, 4, 19);
  std::vector<double> values(size_t{8} * 38);
  values[3 * 38 + 9] = values[4 * 38 + 9] = 0x1p127;
  for (size_t row = 0; row < 8; ++row) {
    values[row * 38 + 20] = 0x1p127;
    values[row * 38 + 21] = -0x1p127;
  }
  const Tensor grad_output = tensor_of(resize.result_sizes(), values);
  EXPECT_TRUE(near(as_f64(interpolate_backward(grad_output, resize.sizes, kBilinear, resize.options)),
                   plain_gradient(grad_output)));
}

TEST(Doubling, GivesTheSameBitsHoweverTheWorkIsShared) {
  Random random(3);
  for (const DType dtype : {DType::kFloat32, DType::kFloat16}) {
    for (const ResizeCase& resize : {doubling(1, 157, 403), doubling(101, 19, 33)}) {
      const Tensor input = random_pixels(random, resize.sizes, dtype);
      const auto with_workers = [&](int workers) {
        const ExecutorGuard backwards(workers, run_backwards);
        const Tensor doubled = interpolate(input, kBilinear, resize.options);
        return std::pair(doubled, interpolate_backward(doubled, resize.sizes, kBilinear, resize.options));
      };
      const auto alone = with_workers(1);
      for (const int workers : {2, 3, 7}) {
        const auto shared = with_workers(workers);
        EXPECT_TRUE(near(shared.first, alone.first)) << resize << ", " << workers;
        EXPECT_TRUE(near(shared.second, alone.second)) << resize << ", " << workers;
      }
    }
  }
}

TEST(Doubling, GivesACropTheBitsOfTheWhole) {
  Random random(4);
  for (const DType dtype : kFloats) {
    const Tensor input = random_pixels(random, {1, 2, 9, 37}, dtype);
    const Tensor crop = preprocess(input, {.input_order = UffInputOrder::kNCHW,
                                           .size = {18, 74},
                                           .crop = {16, 72},
                                           .antialias = false,
                                           .scale = 1,
                                           .dtype = dtype});
    EXPECT_TRUE(near(crop, interpolate(input, kBilinear, {.size = {18, 74}}).slice(2, 1, 17).slice(3, 1, 73))) << dtype;
  }
}

TEST(Halving, MatchesThePlainLoopAtEveryWidth) {
  Random random(6);
  for (int64_t width = 1; width <= 50 && !HasFailure(); ++width) {
    for (const DType dtype : kFloats) {
      const int64_t height = draw(random, 1, 20);
      const Dims sizes = {1, draw(random, 1, 3), 2 * height, 2 * width};
      const int64_t layout = width % 5 / 4 * 2;
      expect_plain_loop(random, {sizes, kBilinear, {.size = {draw(random, 1, 50), width}}}, dtype, layout);
      expect_plain_loop(random, {sizes, kArea, {.size = {height, width}}}, dtype, layout);
      const Tensor odd = random_pixels(random, {1, 2, height + 1, 2 * width + 1}, dtype);
      EXPECT_TRUE(near(as_f64(interpolate(odd, kBilinear, {.scale_factor = 0.5})),
                       reference::interpolate(odd.slice(2, 0, (height + 1) / 2 * 2).slice(3, 0, 2 * width), kBilinear,
                                              {.size = {(height + 1) / 2, width}}),
                       tolerance(dtype, kBilinear)));
    }
  }
  for (const DType dtype : kFloats) {
    expect_plain_loop(random, {{1, 2, 6, 18, 38}, kTrilinear, {.size = {3, 9, 19}}}, dtype, 0);
  }
}

TEST(Halving, OfInterleavedPixelsMatchesThePlainLoop) {
  Random random(7);
  for (int64_t channels = 1; channels <= 17 && !HasFailure(); ++channels) {
    for (int64_t width = 1; width * channels <= 130; ++width) {
      const int64_t height = draw(random, 1, 4);
      const Dims sizes = {draw(random, 1, 2), channels, 2 * height, 2 * width};
      expect_plain_loop(random, {sizes, kBilinear, {.size = {height, width}}}, DType::kUInt8, width % 7 == 0 ? 2 : 1);
      if (channels > 5) continue;
      expect_plain_loop(random, {sizes, kBilinear, {.size = {draw(random, 1, 9), width}}}, pick(random, kFloats), 1);
    }
  }
}

TEST(Halving, UndoesARepeatOfRowsOfSeveralStrips) {
  Random random(9);
  for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kUInt8}) {
    for (const int64_t layout : {0, 1}) {
      const Tensor image = in_layout(random, random_pixels(random, {1, 3, 2, 35'001}, dtype), layout);
      const Tensor repeated = in_layout(random, interpolate(image, kNearest, {.scale_factor = 2}), layout);
      EXPECT_TRUE(near(interpolate(repeated, kBilinear, {.scale_factor = 0.5}), image)) << dtype << layout;
    }
  }
}

TEST(Halving, RoundsBytesOnceInOpenCVAndAfterEachAxisInPillow) {
  Random random(8);
  for (const int64_t channels : {1, 3, 4}) {
    const Tensor input = in_layout(random, random_pixels(random, {1, channels, 6, 202}, DType::kUInt8), 1);
    const auto corner = [&](int64_t row, int64_t column) {
      return values_of(input.slice(2, row, 6, 2).slice(3, column, 202, 2));
    };
    std::vector<double> once;
    std::vector<double> twice;
    const auto mean = [](double a, double b) { return std::floor((a + b + 1) / 2); };
    for (const auto [a, b, c, d] : std::views::zip(corner(0, 0), corner(0, 1), corner(1, 0), corner(1, 1))) {
      once.push_back(std::floor((a + b + c + d + 2) / 4));
      twice.push_back(mean(mean(a, b), mean(c, d)));
    }
    const auto halved = [&](InterpolateMode mode, Convention convention) {
      return values_of(interpolate(input, mode, {.size = {3, 101}, .convention = convention}));
    };
    EXPECT_EQ(halved(kBilinear, Convention::kOpenCV), once);
    EXPECT_EQ(halved(kArea, Convention::kOpenCV), once);
    EXPECT_EQ(halved(kArea, Convention::kPillow), twice);
  }
}

TEST(PowersOfTwo, MatchThePlainLoop) {
  Random random(5);
  for (int i = 0; i < 240 && !HasFailure(); ++i) {
    const InterpolateMode mode = pick(random, std::array<InterpolateMode, 3>{kNearest, kBilinear, kBicubic});
    const int64_t factor = int64_t{2} << (i % 4);
    const int64_t width = draw(random, 2, (i % 10 == 0 ? 2400 : 600) / factor);
    const bool align_corners = mode != kNearest && random() % 3 == 0;
    const Dims size = {draw(random, 1, 11), align_corners ? (width - 1) * factor + 1 : width * factor};
    const DType dtype =
        pick(random, std::array{DType::kFloat32, DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kUInt8});
    expect_plain_loop(
        random,
        {{1, draw(random, 1, 2), draw(random, 1, 6), width}, mode, {.size = size, .align_corners = align_corners}},
        dtype, i % 3);
  }
}

}  // namespace
}  // namespace tenon::test
