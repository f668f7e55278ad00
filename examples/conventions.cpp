// Shrinks one image as each library's "bilinear" would, and draws the results above their distance from PyTorch's.
//
// usage: example_conventions sheet.png [image]
#include <fmt/format.h>

#include <algorithm>
#include <tenon/tenon.hpp>

#include "support/image.hpp"

int main(int argc, char** argv) try {
  using tenon::Convention;
  using tenon::Tensor;
  constexpr int kGain = 4;
  if (argc < 2) throw tenon::InvalidArgument("usage: example_conventions sheet.png [image]");
  const Tensor photo = argc > 2 ? examples::load_image(argv[2]) : examples::test_card();
  const auto shrink = [&](Convention convention) {
    return tenon::preprocess(photo, {.output_order = tenon::UffInputOrder::kNHWC,
                                     .shortest_edge = 150,
                                     .convention = convention,
                                     .scale = 1,
                                     .dtype = tenon::DType::kUInt8})
        .select(0, 0);
  };

  const Tensor pytorch = shrink(Convention::kPyTorch);
  std::vector<examples::Panel> results;
  std::vector<examples::Panel> distances;
  for (const Convention convention : tenon::values<Convention>()) {
    const Tensor result = shrink(convention);
    const Tensor distance = result.clone();
    int worst = 0;
    for (auto other = pytorch.span<std::uint8_t>().begin(); std::uint8_t& level : distance.span<std::uint8_t>()) {
      const int difference = std::abs(level - *other++);
      worst = std::max(worst, difference);
      level = static_cast<std::uint8_t>(std::min(kGain * difference, 255));
    }
    results.push_back({std::string(tenon::name(convention)), result});
    distances.push_back({fmt::format("differs by up to {}", worst), distance});
  }
  const auto columns = static_cast<int>(results.size());
  results.append_range(distances);
  examples::save_panels(argv[1], results, columns);
} catch (const tenon::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
