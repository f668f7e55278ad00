#include <benchmark/benchmark.h>

#include "noise.hpp"
#include "tenon/ops/preprocess.hpp"
#include "tenon/ops/resize.hpp"

namespace tenon {
namespace {

Tensor interleaved(const Dims& nhwc, DType dtype = DType::kUInt8) {
  return noisy_bytes(nhwc).to(dtype).permute({0, 3, 1, 2});
}

void resize(benchmark::State& state, const Tensor& input, InterpolateMode mode, const InterpolateOptions& options) {
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(interpolate(input, mode, options));
}

BENCHMARK_CAPTURE(resize, fpn_nearest, noise({1, 256, 40, 40}), kNearest, {.size = 80});
BENCHMARK_CAPTURE(resize, unet_bilinear, noise({1, 64, 64, 64}), kBilinear, {.size = 128});
BENCHMARK_CAPTURE(resize, unet_bilinear_nhwc, interleaved({1, 64, 64, 64}, DType::kFloat32), kBilinear, {.size = 128});
BENCHMARK_CAPTURE(resize, logits_bilinear, noise({1, 21, 65, 65}), kBilinear, {.size = 513, .align_corners = true});
BENCHMARK_CAPTURE(resize, posembed_bicubic, noise({1, 384, 37, 37}), kBicubic, {.size = 16});
BENCHMARK_CAPTURE(resize, sr_bicubic, noise({1, 3, 270, 480}), kBicubic, {.size = {1080, 1920}});
BENCHMARK_CAPTURE(resize, audio_linear, noise({1, 80, 1000}), kLinear, {.size = 4000});
BENCHMARK_CAPTURE(resize, volume_trilinear, noise({1, 16, 32, 32, 32}), kTrilinear, {.size = 64});
BENCHMARK_CAPTURE(resize, tiny_bilinear, noise({1, 3, 32, 32}), kBilinear, {.size = 64});
BENCHMARK_CAPTURE(resize, smallest, noise({1, 1, 2, 2}), kBilinear, {.size = 4});
BENCHMARK_CAPTURE(resize, photo_bilinear_aa, interleaved({1, 1080, 1920, 3}), kBilinear,
                  {.size = {256, 455}, .antialias = true});
BENCHMARK_CAPTURE(resize, photo_bicubic_aa, interleaved({1, 375, 500, 3}), kBicubic,
                  {.size = {224, 298}, .antialias = true});
BENCHMARK_CAPTURE(resize, photo_pillow, interleaved({1, 375, 500, 3}), kBicubic,
                  {.size = {224, 298}, .convention = Convention::kPillow});
BENCHMARK_CAPTURE(resize, video_bilinear, interleaved({1, 1080, 1920, 3}), kBilinear, {.size = {384, 640}});
BENCHMARK_CAPTURE(resize, video_bicubic, interleaved({1, 720, 1280, 3}), kBicubic, {.size = {1080, 1920}});

void resize_unet_backward(benchmark::State& state) {
  const Tensor gradient = noise({1, 64, 128, 128});
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(interpolate_backward(gradient, {1, 64, 64, 64}, kBilinear, {.size = 128}));
  }
}
BENCHMARK(resize_unet_backward);

// Each call meets a size whose plan is not cached, as in a stream of users' photos.
void resize_unseen_photos(benchmark::State& state) {
  const Tensor photo = interleaved({1, 400, 520, 3});
  static std::int64_t i = 0;  // goes on from one run to the next
  for ([[maybe_unused]] auto iteration : state) {
    const Tensor part = photo.slice(2, i % 37, 400).slice(3, i % 41, 520);
    benchmark::DoNotOptimize(interpolate(part, kBicubic, {.size = {224, 298}, .antialias = true}));
    ++i;
  }
}
BENCHMARK(resize_unseen_photos);

void preprocess_imagenet(benchmark::State& state) {
  const Tensor photo = noisy_bytes({1080, 1920, 3});
  const PreprocessOptions options{
      .shortest_edge = 256, .crop = 224, .mean = {0.485, 0.456, 0.406}, .stddev = {0.229, 0.224, 0.225}};
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(preprocess(photo, options));
}
BENCHMARK(preprocess_imagenet);

}  // namespace
}  // namespace tenon
