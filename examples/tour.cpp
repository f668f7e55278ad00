// Each of tenon's five containers at work on one photo, with the time that each step takes.
//
// usage: example_tour [image [sheet.png]]
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <tenon/fmt.hpp>
#include <tenon/tenon.hpp>

#include "support/image.hpp"

namespace {

using tenon::DType;
using tenon::Tensor;
using tenon::UffInputOrder;
using Panels = std::vector<examples::Panel>;

constexpr std::int64_t kPanel = 384;
constexpr std::int64_t kThumbnail = 48;

/// Runs a step a few times, and prints its best time beside the sizes of what it gave.
template <class Step>
auto timed(const std::string& label, const Step& step) {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double, std::micro> best = std::chrono::hours(1);
  for (int round = 0; round < 20; ++round) {
    const auto start = Clock::now();
    step();
    best = std::min<decltype(best)>(best, Clock::now() - start);
  }
  fmt::print("  {:<44}{:>8.1f} µs", label, best.count());
  auto result = step();
  if constexpr (std::same_as<decltype(result), Tensor>) fmt::print("  {} {}", result.sizes(), result.dtype());
  fmt::print("\n");
  return result;
}

/// From (1, 3, H, W) floats in [0, 1] to pixels.
Tensor to_pixels(const Tensor& planes) {
  return tenon::preprocess(planes, {.input_order = UffInputOrder::kNCHW,
                                    .output_order = UffInputOrder::kNHWC,
                                    .scale = 255,
                                    .dtype = DType::kUInt8})
      .select(0, 0);
}

void upsample(const Tensor& planes, Panels& panels) {
  fmt::print("\nUpsampleMode selects the filter.\n");
  const Tensor small = timed("interpolate, antialiased", [&] {
    return tenon::interpolate(planes, tenon::kBicubic, {.size = kThumbnail, .antialias = true});
  });
  const auto show = [&](tenon::UpsampleMode mode, const Tensor& input, const tenon::Dims& size,
                        const std::string& note) {
    const tenon::Upsample layer(mode, {.size = size});
    const Tensor large =
        timed(fmt::format("{}", layer), [&] { return layer.forward(input); }).reshape({1, 3, -1, kPanel});
    panels.push_back(
        {fmt::format("{}{}", mode, note), to_pixels(tenon::interpolate(large, tenon::kNearest, {.size = kPanel}))});
  };
  show(tenon::kNearest, small, kPanel, "");
  show(tenon::kLinear, small.reshape({1, -1, kThumbnail}), kPanel, ", along rows");
  show(tenon::kBilinear, small, kPanel, "");
  show(tenon::kBicubic, small, kPanel, "");
  show(tenon::kTrilinear, small.unsqueeze(2), {1, kPanel, kPanel}, ", one slice deep");
}

void quantise(const Tensor& nhwc, Panels& panels) {
  fmt::print("\nAttrs sets the number of levels.\n");
  const Tensor min = Tensor::zeros(3);
  const Tensor max = Tensor::of({1.0F, 1.0F, 1.0F});
  for (const int bits : {4, 2}) {
    const auto attrs = tenon::FakeQuantWithMinMaxVarsPerChannel::NumBits(bits);
    const Tensor coarse = timed(fmt::format("fake-quant per channel, NumBits({})", attrs.num_bits_),
                                [&] { return tenon::fake_quant_with_min_max_vars_per_channel(nhwc, min, max, attrs); });
    panels.push_back({fmt::format("fake-quant, {} bits", bits), to_pixels(coarse.permute({0, 3, 1, 2}))});
  }
}

void pool_colours(const Tensor& nhwc) {
  fmt::print("\nT_TensorTensorTensorTensor_T is what an embedding bag returns; here the pixels are its table.\n");
  const Tensor indices = Tensor::of<std::int64_t>({0, 1, 2, kPanel * kPanel - 2, kPanel * kPanel - 1});
  const Tensor offsets = Tensor::of<std::int64_t>({0, 3});
  const auto [means, offset2bag, bag_size, max_indices] = timed("embedding_bag, mean", [&] {
    return tenon::embedding_bag(nhwc.reshape({-1, 3}), indices, offsets, tenon::kMean);
  });
  fmt::print("  bag_size: {}\n  the top left corner's colour: {}\n", bag_size, means.select(0, 0));
}

void read_rows(const Tensor& nhwc) {
  fmt::print("\nT_PackedSequenceT_TensorTensor_T_T is what an LSTM returns; here, untrained, it reads three rows.\n");
  constexpr std::int64_t kHidden = 16;
  const tenon::StateDict weights = {{"weight_ih_l0", Tensor::empty({4 * kHidden, 3})},
                                    {"weight_hh_l0", Tensor::empty({4 * kHidden, kHidden})}};
  std::minstd_rand random(1);
  for (const auto& [name, weight] : weights) {
    for (float& value : weight.span<float>()) value = std::uniform_real_distribution(-0.25F, 0.25F)(random);
  }
  const tenon::LSTM lstm(weights);
  const auto row = [&](int y, int length) { return nhwc.select(0, 0).select(0, y).slice(0, 0, length); };
  const tenon::PackedSequence rows = tenon::pack_sequence({row(0, 40), row(100, 200), row(200, 90)});
  const auto [output, state] =
      timed("LSTM::forward_with_packed_input", [&] { return lstm.forward_with_packed_input(rows); });
  fmt::print("  output: {}, h: {}, c: {}\n", output.data().sizes(), state.get0().sizes(), state.get1().sizes());
}

}  // namespace

int main(int argc, char** argv) try {
  const bool has_image = argc > 1 && *argv[1] != '\0';
  const Tensor photo = has_image ? examples::load_image(argv[1]) : examples::test_card();
  fmt::print("{}: {} {}; {}, {} threads\n", has_image ? argv[1] : "test card", photo.sizes(), photo.dtype(),
             tenon::cpu_target(), tenon::get_num_threads());

  fmt::print("\nUffInputOrder names the layout.\n");
  const Tensor nhwc = timed("preprocess: resize, crop and scale, as kNHWC", [&] {
    return tenon::preprocess(photo, {.output_order = UffInputOrder::kNHWC, .shortest_edge = kPanel, .crop = kPanel});
  });
  const Tensor planes = timed("reorder from kNHWC to kNCHW",
                              [&] { return tenon::reorder(nhwc, UffInputOrder::kNHWC, UffInputOrder::kNCHW); });

  Panels panels = {{"preprocess", to_pixels(planes)}};
  upsample(planes, panels);
  quantise(nhwc, panels);
  pool_colours(nhwc);
  read_rows(nhwc);

  const std::string sheet = argc > 2 ? argv[2] : "tour.png";
  examples::save_panels(sheet, panels, 4);
  fmt::print("\nThe modes stand side by side in {}\n", sheet);
} catch (const tenon::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
