// Making and comparing tensors in tests, by plain loops that share nothing with the library's copy.
#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <random>
#include <vector>

#include "support/errors.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon::test {

using std::int64_t;
using std::size_t;
using Random = std::mt19937_64;

/// From `lowest` to `highest`, inclusive.
int64_t draw(Random& random, int64_t lowest, int64_t highest);

/// The elements in row-major order, whatever the strides.
std::vector<double> values_of(const Tensor& tensor);
void assign(const Tensor& tensor, const std::vector<double>& values);

Tensor tensor_of(const Dims& sizes, const std::vector<double>& values, DType dtype = DType::kFloat32);

/// Uniform on [lowest, highest); integer dtypes round down.
Tensor random_tensor(Random& random, const Dims& sizes, DType dtype = DType::kFloat32, double lowest = -1,
                     double highest = 1);

/// The same values in a view with shuffled axes, gaps and reversed axes.
Tensor scrambled(Random& random, const Tensor& tensor);

/// The same values, contiguous, right before (or right after) a page that faults when touched.
enum class Fence { kAfter, kBefore };
Tensor fenced(const Tensor& tensor, Fence fence = Fence::kAfter);
/// Zeros of uint8 in such a place, which take no memory until they are written.
Tensor fenced_bytes(int64_t count, Fence fence = Fence::kAfter);

/// Equal sizes and dtype, NaN in the same places, and every other element within `tolerance`.
testing::AssertionResult near(const Tensor& actual, const Tensor& expected, double tolerance = 0);

}  // namespace tenon::test
