// Seeded inputs for the benchmarks.
#pragma once

#include <algorithm>
#include <random>

#include "tenon/core/tensor.hpp"

namespace tenon {

/// Evenly spread from `lowest` up to `highest`, and then converted.
inline Tensor noise(const Dims& sizes, double lowest = -1, double highest = 1, DType dtype = DType::kFloat32,
                    unsigned seed = 1) {
  const Tensor numbers = Tensor::empty(sizes, is_floating_point(dtype) ? DType::kFloat32 : DType::kFloat64);
  std::minstd_rand random(seed);
  const auto next = [&] {
    return lowest + (highest - lowest) * static_cast<double>(random()) / std::minstd_rand::modulus;
  };
  if (is_floating_point(dtype)) {
    std::ranges::generate(numbers.span<float>(), [&] { return static_cast<float>(next()); });
  } else {
    std::ranges::generate(numbers.span<double>(), next);
  }
  return numbers.to(dtype);
}

inline Tensor noisy_bytes(const Dims& sizes) { return noise(sizes, 0, 256, DType::kUInt8); }

}  // namespace tenon
