#include "reference/resize.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "support/tensors.hpp"

namespace tenon::reference {
namespace {

using std::int64_t;
using std::size_t;
using Row = std::vector<double>;  // the weight of every input in one output

double cubic(double distance, double a) {
  const double x = std::abs(distance);
  if (x < 1) return (a + 2) * x * x * x - (a + 3) * x * x + 1;
  return x < 2 ? a * (x * x * x - 5 * x * x + 8 * x - 4) : 0;
}

double lanczos(double x) {
  const double angle = std::numbers::pi * x;
  return x == 0 ? 1 : std::abs(x) < 3 ? 3 * std::sin(angle) * std::sin(angle / 3) / (angle * angle) : 0;
}

/// T is the type of the coordinates.
template <class T>
Row weights(int64_t n, int64_t m, int64_t i, InterpolateMode mode, const InterpolateOptions& options) {
  Row row(static_cast<size_t>(n));
  const auto at = [&](int64_t j) -> double& { return row[static_cast<size_t>(std::clamp<int64_t>(j, 0, n - 1))]; };
  const T step = options.align_corners ? (m > 1 ? T(n - 1) / T(m - 1) : 0) : T(n) / T(m);
  if (n == m) {
    at(i) = 1;
  } else if (mode == kNearest || mode == kNearestExact) {
    at(static_cast<int64_t>((float(i) + (mode == kNearest ? 0 : 0.5F)) * (float(n) / float(m)))) = 1;
  } else if (mode == kArea) {
    for (int64_t j = i * n / m; j * m < (i + 1) * n; ++j) at(j) = 1;
  } else if (options.antialias) {
    const T center = step * (T(i) + T{0.5});
    for (int64_t j = 0; j < n; ++j) {
      const double x = (double(j) - center + 0.5) / std::max<double>(step, 1);
      at(j) = mode == kLanczos ? lanczos(x) : mode == kBicubic ? cubic(x, -0.5) : std::max(0.0, 1 - std::abs(x));
      // PyTorch reads its whole window, so a NaN under a weight of 0 spreads there too.
      if (at(j) == 0 && std::abs(x) < (mode == kLanczos ? 3 : mode == kBicubic ? 2 : 1) + 1e-5) at(j) = 1e-300;
    }
  } else {
    const double x = options.align_corners ? step * T(i) : std::fma(step, T(i) + T{0.5}, T{-0.5});
    const auto k = static_cast<int64_t>(std::floor(x));
    for (int64_t j = k - 1; j <= k + 2; ++j) {
      at(j) += mode == kBicubic ? cubic(x - double(j), -0.75) : std::max(0.0, 1 - std::abs(x - double(j)));
    }
  }
  const double total = std::accumulate(row.begin(), row.end(), 0.0);
  for (double& weight : row) weight /= total;
  return row;
}

/// Makes the weights integers, and gives their unit.
double quantize(std::vector<Row>& matrix) {
  double largest = 0;
  for (const Row& row : matrix) largest = std::max(largest, std::ranges::max(row));
  double unit = 1 << 22;
  while (std::round(largest * unit) >= 1 << 15) unit /= 2;
  for (Row& row : matrix) {
    for (double& weight : row) weight = std::round(weight * unit);
  }
  return unit;
}

}  // namespace

Tensor interpolate(const Tensor& input, InterpolateMode mode, const InterpolateOptions& options) {
  const bool bytes = input.dtype() == DType::kUInt8;
  const bool fixed = bytes && (mode == kBilinear || mode == kBicubic || mode == kLanczos);
  std::vector<double> values = test::values_of(input);
  Dims sizes = input.sizes();
  int64_t inner = 1;
  for (size_t axis = sizes.size(); axis-- > 2; inner *= sizes[axis]) {
    const int64_t n = sizes[axis];
    const int64_t m = sizes[axis] = options.size[axis - 2];
    std::vector<Row> matrix;
    matrix.reserve(static_cast<size_t>(m));
    for (int64_t i = 0; i < m; ++i) {
      matrix.push_back(
          (bytes || input.dtype() == DType::kFloat64 ? weights<double> : weights<float>)(n, m, i, mode, options));
    }
    const double unit = fixed ? quantize(matrix) : 1;

    std::vector<double> resized;
    for (const double* block = values.data(); block != values.data() + values.size(); block += n * inner) {
      for (const Row& row : matrix) {
        for (int64_t element = 0; element < inner; ++element) {
          double sum = 0;
          for (int64_t j = 0; j < n; ++j) sum += row.data()[j] == 0 ? 0 : row.data()[j] * block[j * inner + element];
          resized.push_back(fixed ? std::clamp(std::floor(sum / unit + 0.5), 0.0, 255.0) : sum);
        }
      }
    }
    values = std::move(resized);
  }
  return test::tensor_of(sizes, values, DType::kFloat64);
}

}  // namespace tenon::reference
