#include <fmt/format.h>

#include <limits>

#include "support/tensors.hpp"
#include "tenon/fmt.hpp"
#include "tenon/ops/resize.hpp"

namespace tenon::test {
namespace {

struct Refusal {
  InterpolateMode mode;
  InterpolateOptions options;
  const char* message;
};

TEST(InterpolateArguments, NameWhatIsWrong) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Tensor image = Tensor::zeros({1, 3, 4, 4});
  for (const Refusal& refusal : std::initializer_list<Refusal>{
           {kBilinear, {}, "exactly one must be given"},
           {kBilinear, {.size = 2, .scale_factor = 2}, "exactly one must be given"},
           {kBilinear, {.size = {2, 2, 2}}, "size is [2, 2, 2], but needs one entry, or one for each of the input's 2"},
           {kBilinear, {.scale_factor = {2, 2, 2}}, "scale_factor is [2, 2, 2], but needs one entry"},
           {kLinear, {.size = 2}, "mode linear needs a 3-D input (N, C, W), got sizes [1, 3, 4, 4]"},
           {kTrilinear, {.size = 2}, "mode trilinear needs a 5-D input"},
           {kNearest, {.size = 2, .align_corners = true}, "align_corners is set, but mode nearest has none"},
           {kArea, {.size = 2, .align_corners = true}, "align_corners is set"},
           {kLanczos, {.size = 2, .align_corners = true, .antialias = true}, "align_corners is set"},
           {kArea, {.size = 2, .antialias = true}, "antialias is set, but mode area has none"},
           {kLanczos, {.size = 2}, "mode lanczos needs antialias"},
           {kBilinear, {.size = 2, .recompute_scale_factor = true}, "recompute_scale_factor is set"},
           {kBilinear, {.size = {2, 0}}, "size is [2, 0], but entries must be 1 to"},
           {kBilinear, {.size = int64_t{1} << 40}, "entries must be 1 to"},
           {kBilinear, {.scale_factor = 0.1}, "takes an axis of 4 to 0"},
           {kBilinear, {.scale_factor = 1e300}, "a spatial size must be 1 to"},
           {kBilinear, {.scale_factor = -1}, "must be finite and positive"},
           {kBilinear, {.scale_factor = kInfinity}, "must be finite and positive"},
           {kBilinear, {.size = 2, .align_corners = true, .convention = Convention::kPillow}, "in convention kPillow"},
           {kBilinear, {.size = 2, .antialias = true, .convention = Convention::kOpenCV}, "in convention kOpenCV"},
           {kLanczos, {.size = 2, .convention = Convention::kOpenCV}, "convention kOpenCV has no mode lanczos"},
           {kNearestExact, {.size = 2, .convention = Convention::kTensorFlowV1}, "has no mode nearest-exact"},
           {kBilinear, {.size = 2, .convention = static_cast<Convention>(9)}, "is no Convention"},
       }) {
    EXPECT_ERROR(interpolate(image, refusal.mode, refusal.options), InvalidArgument, refusal.message);
  }
}

TEST(InterpolateArguments, CheckTheInput) {
  EXPECT_ERROR(interpolate({}, kNearest, {.size = 2}), InvalidArgument, "interpolate: input is an undefined tensor");
  EXPECT_ERROR(interpolate(Tensor::zeros({3, 32, 32}), kBilinear, {.size = 2}), InvalidArgument,
               "got sizes [3, 32, 32]; add a batch axis with unsqueeze(0)");
  EXPECT_ERROR(interpolate(Tensor::zeros({3, 3}), kNearest, {.size = 2}), InvalidArgument, "needs a 3-D to 5-D input");
  EXPECT_ERROR(interpolate(Tensor::zeros({1, 1, 0}), kNearest, {.size = 2}), InvalidArgument,
               "a spatial size must be 1");
  EXPECT_ERROR(interpolate(Tensor::zeros({1, 1, 2}, DType::kInt32), kLinear, {.size = 2}), InvalidArgument,
               "dtype kInt32");
}

TEST(InterpolateArguments, CheckTheDestination) {
  const Tensor input = Tensor::zeros({1, 1, 2});
  const auto into = [&](const Tensor& out) { interpolate_out(out, input, kLinear, {.size = 4}); };
  const std::array<float, 4> constant{};
  EXPECT_ERROR(into(Tensor::empty({1, 1, 5})), InvalidArgument,
               "out has sizes [1, 1, 5], but the result has [1, 1, 4]");
  EXPECT_ERROR(into(Tensor::empty({1, 1, 4}, DType::kFloat64)), InvalidArgument, "out has dtype kFloat64");
  EXPECT_ERROR(into(Tensor::from_blob(constant.data(), {1, 1, 4})), InvalidArgument, "out is read-only");
  EXPECT_ERROR(into(Tensor::empty(1).expand({1, 1, 4})), InvalidArgument, "its elements overlap");
}

TEST(Upsample, RunsEachOfItsFiveModes) {
  const auto doubled = [](UpsampleMode mode, const Dims& sizes) {
    const std::vector<double> values =
        values_of(Upsample(mode, {.scale_factor = 2}).forward(tensor_of(sizes, {0, 256})));
    return std::vector(values.begin(), values.begin() + 4);
  };
  EXPECT_THAT(doubled(kNearest, {1, 1, 2}), testing::ElementsAre(0, 0, 256, 256));
  EXPECT_THAT(doubled(kLinear, {1, 1, 2}), testing::ElementsAre(0, 64, 192, 256));
  EXPECT_THAT(doubled(kBilinear, {1, 1, 1, 2}), testing::ElementsAre(0, 64, 192, 256));
  EXPECT_THAT(doubled(kBicubic, {1, 1, 1, 2}), testing::ElementsAre(-27, 58, 198, 283));
  EXPECT_THAT(doubled(kTrilinear, {1, 1, 1, 1, 2}), testing::ElementsAre(0, 64, 192, 256));
}

TEST(Upsample, KeepsItsModeAndRefusesBadOptionsAtOnce) {
  const Upsample upsample(kBicubic, {.size = {4, 6}});
  EXPECT_EQ(upsample.mode(), UpsampleMode(kBicubic));
  EXPECT_EQ(fmt::format("{}", upsample), "Upsample(size=[4, 6], mode=bicubic)");
  EXPECT_ERROR(Upsample(kNearest, {}), InvalidArgument, "Upsample: size is [] and scale_factor is []");
}

}  // namespace
}  // namespace tenon::test
