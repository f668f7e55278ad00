// Fills the folders npy/ and safetensors/ of the working directory with the fuzzers' first inputs.
#include <iostream>
#include <string>

#include "tenon/io/npy.hpp"
#include "tenon/io/safetensors.hpp"

int main() try {
  using namespace tenon;
  const Tensor matrix = Tensor::of<float>({1, 0, 3, 4, 5, 6}).reshape({2, 3});
  StateDict all;
  for (const DType dtype : values<DType>()) {
    for (const Tensor& shaped : {matrix, matrix.permute({1, 0}), matrix.select(0, 1), matrix.slice(0, 0, 0),
                                 matrix.select(0, 0).select(0, 0), matrix.reshape({1, 1, 1, 2, 1, 1, 3, 1})}) {
      const std::string name = "seed" + std::to_string(all.size());
      const Tensor& tensor = all[name] = shaped.to(dtype);
      if (dtype != DType::kBFloat16) save_npy("npy/" + name, tensor);
      save_safetensors("safetensors/" + name, {{"a", tensor}, {"b", matrix.to(DType::kInt8)}});
    }
  }
  save_safetensors("safetensors/empty", {});
  save_safetensors("safetensors/texts", {{"\"é\\\n", matrix}}, {{"format", "pt"}, {"", "\t世"}});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
