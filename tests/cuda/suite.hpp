#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "support/devices.hpp"
#include "support/tensors.hpp"
#include "tenon/core/memory.hpp"

namespace tenon::test {

/// Skipped without a GPU. A test must leave no fault to be thrown, and no memory.
class Cuda : public testing::Test {
 protected:
  void SetUp() override {
    if (!gpu::is_available()) GTEST_SKIP() << kNoGpu;
  }
  void TearDown() override {
    if (!gpu::is_available()) return;
    gpu::synchronize();
    EXPECT_EQ(memory::totalBytes(), bytes_before_);
  }

  bool coin() { return draw(random, 0, 1) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[draw(random, 0, std::ssize(choices) - 1)];
  }
  DType pick_float() { return pick({DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kBFloat16}); }
  Tensor perhaps_scrambled(const Tensor& tensor) { return coin() ? scrambled(random, tensor) : tensor; }

  Random random{1};

 private:
  int64_t bytes_before_ = memory::totalBytes();
};

using Tensors = std::vector<Tensor>;

inline Tensors listed(const Tensor& tensor) { return {tensor}; }
inline Tensors listed(const Tensors& tensors) { return tensors; }

/// Calls `function` with these CPU tensors, and with their likes on the GPU, and compares the results.
template <class Function>
testing::AssertionResult agrees(const Function& function, const Tensors& inputs, double tolerance = 0) {
  Tensors moved;
  for (const Tensor& input : inputs) moved.push_back(mirrored(input));
  const Tensors actual = listed(function(moved));
  const Tensors expected = listed(function(inputs));
  if (actual.size() != expected.size() || actual[0].device() != kCUDA) {
    return testing::AssertionFailure() << actual.size() << " results, on " << actual[0].device();
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    if (auto verdict = near(on_host(actual[i]), expected[i], tolerance); !verdict) return verdict << " in result " << i;
  }
  return testing::AssertionSuccess();
}

}  // namespace tenon::test
