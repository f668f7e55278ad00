// Takes a photo to a model's input, as three well-known training pipelines would.
//
// usage: example_photo_to_input [image]
#include <fmt/format.h>

#include <tenon/fmt.hpp>
#include <tenon/tenon.hpp>

#include "support/image.hpp"

int main(int argc, char** argv) try {
  using tenon::Convention;
  const tenon::Tensor photo = argc > 1 ? examples::load_image(argv[1]) : examples::test_card();

  const tenon::PreprocessOptions imagenet{
      .shortest_edge = 256, .crop = 224, .mean = {0.485, 0.456, 0.406}, .stddev = {0.229, 0.224, 0.225}};
  const tenon::PreprocessOptions clip{.shortest_edge = 224,
                                      .crop = 224,
                                      .crop_rounding = tenon::CropRounding::kDown,
                                      .mode = tenon::kBicubic,
                                      .mean = {0.48145466, 0.4578275, 0.40821073},
                                      .stddev = {0.26862954, 0.26130258, 0.27577711}};
  const tenon::PreprocessOptions yolo{
      .letterbox = 640, .pad_multiple = 32, .pad_value = 114, .convention = Convention::kOpenCV};

  for (const auto& [name, options] : {std::pair{"torchvision's ImageNet", imagenet}, {"CLIP", clip}, {"YOLO", yolo}}) {
    const tenon::Tensor input = tenon::preprocess(photo, options);
    const tenon::Placement where = tenon::placement({photo.size(0), photo.size(1)}, options);
    fmt::print("{}: {} to {}\n  {}\n", name, photo.sizes(), input.sizes(), where);
    fmt::print("  its middle pixel: {}\n", input.select(3, input.size(3) / 2).select(2, input.size(2) / 2));
    // The same arithmetic takes a detector's boxes back to the photo.
    fmt::print("  its top left corner is the photo's row {}, column {}\n", -where.top * photo.size(0) / where.height,
               -where.left * photo.size(1) / where.width);
  }
} catch (const tenon::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
