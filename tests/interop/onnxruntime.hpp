#pragma once

#include <array>

#include "expect.hpp"

inline void run_example() {
  const Ort::Env environment;
  Ort::Session negate(environment, "negate.onnx", Ort::SessionOptions());
  const std::array inputs = {"x"};
  const std::array outputs = {"y"};

  const tenon::Tensor x = tenon::Tensor::of<float>({1, 2, 3, 4, 5, 6}).reshape({2, 3});
  const Ort::Value input = as_value(x);
  EXPECT(input.GetTensorRawData() == x.data_ptr());
  auto results = negate.Run(Ort::RunOptions(), inputs.data(), &input, 1, outputs.data(), 1);
  const void* address = results[0].GetTensorRawData();
  const tenon::Tensor y = from_value(std::move(results[0]));
  EXPECT(y.data_ptr() == address);
  EXPECT(y.at<float>({1, 2}) == -6);

  const tenon::Tensor bound = tenon::Tensor::zeros({2, 3});
  Ort::Value output = as_value(bound);
  negate.Run(Ort::RunOptions(), inputs.data(), &input, 1, outputs.data(), &output, 1);
  EXPECT(bound.at<float>({1, 0}) == -4);
}
