#include "image.hpp"

#include <stb_easy_font.h>
#include <stb_image.h>
#include <stb_image_write.h>

#include <array>
#include <cmath>
#include <numbers>

namespace examples {
namespace {

using tenon::DType;
using tenon::Tensor;

void fill(const Tensor& area, std::uint8_t grey) { area.copy_(Tensor::of({grey})); }

void write_caption(const Tensor& area, std::string text) {
  constexpr float kScale = 2;
  struct Vertex {
    float x, y, z;
    std::uint32_t colour;
  };
  std::vector<std::array<Vertex, 4>> strokes(16 * text.size());
  const auto bytes = static_cast<int>(strokes.size() * sizeof(strokes[0]));
  strokes.resize(static_cast<std::size_t>(stb_easy_font_print(0, 2, text.data(), nullptr, strokes.data(), bytes)));
  for (const auto& corners : strokes) {
    const auto scaled = [](float coordinate) { return std::lround(coordinate * kScale); };
    fill(area.slice(0, scaled(corners[0].y), scaled(corners[2].y)).slice(1, scaled(corners[0].x), scaled(corners[2].x)),
         0);
  }
}

}  // namespace

Tensor load_image(const std::string& path) {
  int width = 0;
  int height = 0;
  void* pixels = stbi_load(path.c_str(), &width, &height, nullptr, 3);
  if (pixels == nullptr) throw tenon::FileError("cannot read " + path + " as an image: " + stbi_failure_reason());
  return Tensor::from_blob(pixels, {height, width, 3}, {}, DType::kUInt8, tenon::kCPU, stbi_image_free);
}

Tensor test_card() {
  constexpr int kHeight = 720;
  constexpr int kWidth = 1280;
  Tensor card = Tensor::empty({kHeight, kWidth, 3}, DType::kUInt8);
  auto byte = card.span<std::uint8_t>().begin();
  for (int y = 0; y < kHeight; ++y) {
    for (int x = 0; x < kWidth; ++x) {
      const double radius = std::hypot(x - kWidth / 2.0, y - kHeight / 2.0);
      const double rings = 0.5 + 0.5 * std::cos(std::numbers::pi * radius * radius / (3 * kWidth));
      const int bar = 7 - x * 8 / kWidth;
      for (const int bit : {2, 4, 1})
        *byte++ = static_cast<std::uint8_t>(255 * (y < kHeight / 6 ? (bar & bit) != 0 : rings));
    }
  }
  return card;
}

void save_panels(const std::string& path, const std::vector<Panel>& panels, int columns) {
  constexpr std::int64_t kMargin = 8;
  constexpr std::int64_t kCaption = 26;
  const std::int64_t height = panels.at(0).pixels.size(0) + kCaption + kMargin;
  const std::int64_t width = panels.at(0).pixels.size(1) + kMargin;
  const Tensor sheet = Tensor::empty(
      {(std::ssize(panels) + columns - 1) / columns * height, columns * width + kMargin, 3}, DType::kUInt8);
  fill(sheet, 255);
  for (int i = 0; const Panel& panel : panels) {
    const std::int64_t top = i / columns * height;
    const std::int64_t left = i % columns * width + kMargin;
    const Tensor cell = sheet.slice(0, top, top + height - kMargin).slice(1, left, left + width - kMargin);
    write_caption(cell, panel.caption);
    cell.slice(0, kCaption, height).copy_(panel.pixels);
    ++i;
  }
  if (stbi_write_png(path.c_str(), static_cast<int>(sheet.size(1)), static_cast<int>(sheet.size(0)), 3,
                     sheet.const_data_ptr(), 0) == 0) {
    throw tenon::FileError("cannot write " + path);
  }
}

}  // namespace examples
