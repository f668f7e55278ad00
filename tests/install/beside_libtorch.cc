// Both libraries in one program, with tenon called from libtorch's own threads.
#include <torch/torch.h>

#include <tenon/tenon.hpp>

int main() {
  const torch::Tensor images = torch::rand({4, 1, 300, 300, 3});
  const torch::Tensor planes = torch::empty({4, 1, 3, 300, 300});
  const auto view = [](const torch::Tensor& tensor) {
    return tenon::Tensor::from_blob(tensor.data_ptr<float>(), tensor.sizes());
  };
  at::parallel_for(0, 4, 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      tenon::reorder_out(view(planes[i]), view(images[i]), tenon::UffInputOrder::kNHWC, tenon::UffInputOrder::kNCHW);
    }
  });
  return planes.equal(images.permute({0, 1, 4, 2, 3})) ? 0 : 1;
}
