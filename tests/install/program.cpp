// A user's program, for each way of installing. It reaches every dependency: Boost, fmt, DLPack, JSON, SIMD, threads.
#include <tenon/fmt.hpp>
#include <tenon/tenon.hpp>

int main() {
  using enum tenon::UffInputOrder;
  const tenon::Tensor image = tenon::Tensor::of({1, 2, 3}).expand({1, 500, 500, 3}).to(tenon::DType::kFloat32);
  const tenon::Tensor planes = tenon::from_dlpack(tenon::to_dlpack(tenon::reorder(image, kNHWC, kNCHW)));
  const std::string text = fmt::format("{} {}", tenon::Tuple(tenon::UpsampleMode(tenon::kBicubic), planes.sizes()),
                                       planes.at<float>({0, 2, 499, 499}));
  try {
    tenon::load_safetensors("no such file");
  } catch (const tenon::FileError&) {
    fmt::print("{} on {}\n", text, tenon::cpu_target());
    return text == "(bicubic, [1, 3, 500, 500]) 3" ? 0 : 1;
  }
  return 1;
}
