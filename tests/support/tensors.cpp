#include "support/tensors.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tenon::test {
namespace {

/// Each element's offset from the first, in row-major order.
std::vector<int64_t> offsets_of(const Tensor& tensor) {
  std::vector<int64_t> offsets(tensor.numel() > 0 ? 1 : 0);
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    const int64_t size = tensor.size(axis);
    const int64_t stride = tensor.stride(axis);
    std::vector<int64_t> finer;
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < size; ++i) finer.push_back(offset + i * stride);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

}  // namespace

int64_t draw(Random& random, int64_t lowest, int64_t highest) {
  return lowest + static_cast<int64_t>(random() % static_cast<std::uint64_t>(highest - lowest + 1));
}

std::vector<double> values_of(const Tensor& tensor) {
  std::vector<double> values;
  visit_dtype(tensor.dtype(), [&]<class T>(T) {
    const auto* data = static_cast<const T*>(tensor.const_data_ptr());
    for (const int64_t offset : offsets_of(tensor)) values.push_back(static_cast<double>(data[offset]));
  });
  return values;
}

void assign(const Tensor& tensor, const std::vector<double>& values) {
  ASSERT_EQ(static_cast<int64_t>(values.size()), tensor.numel());
  visit_dtype(tensor.dtype(), [&]<class T>(T) {
    using Through = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
    auto* data = static_cast<T*>(tensor.data_ptr());
    auto value = values.begin();
    for (const int64_t offset : offsets_of(tensor)) data[offset] = T(static_cast<Through>(*value++));
  });
}

Tensor tensor_of(const Dims& sizes, const std::vector<double>& values, DType dtype) {
  Tensor tensor = Tensor::empty(sizes, dtype);
  assign(tensor, values);
  return tensor;
}

Tensor random_tensor(Random& random, const Dims& sizes, DType dtype, double lowest, double highest) {
  const int64_t count = std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies<>());
  std::vector<double> values(static_cast<size_t>(count));
  for (double& value : values) {
    value = lowest + (highest - lowest) * static_cast<double>(random() >> 11U) * 0x1p-53;
    if (!is_floating_point(dtype)) value = std::floor(value);
  }
  return tensor_of(sizes, values, dtype);
}

Tensor scrambled(Random& random, const Tensor& tensor) {
  std::vector<size_t> axes(tensor.sizes().size());
  std::iota(axes.begin(), axes.end(), 0);
  std::shuffle(axes.begin(), axes.end(), random);
  Dims strides = tensor.sizes();
  int64_t length = 1;
  int64_t first = 0;
  for (const size_t axis : axes) {
    const int64_t size = std::max<int64_t>(tensor.sizes()[axis], 1);
    const int64_t stride = draw(random, 0, 3) == 0 ? length + draw(random, 1, 3) : length;
    const bool reversed = draw(random, 0, 5) == 0;
    strides[axis] = reversed ? -stride : stride;
    first += reversed ? (size - 1) * stride : 0;
    length += (size - 1) * stride;
  }
  const Tensor buffer = Tensor::empty(length, tensor.dtype());
  void* data = static_cast<std::byte*>(buffer.data_ptr()) + first * element_size(tensor.dtype());
  Tensor view = Tensor::from_blob(data, tensor.sizes(), strides, tensor.dtype(), kCPU, [buffer](void*) {});
  assign(view, values_of(tensor));
  return view;
}

Tensor fenced_bytes(int64_t count, Fence fence) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const auto bytes = static_cast<size_t>(count);
  const size_t open = (bytes + page - 1) / page * page;
  auto* mapping =
      static_cast<std::byte*>(mmap(nullptr, open + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(mapping + page, open, PROT_READ | PROT_WRITE);
  void* data = mapping + page + (fence == Fence::kAfter ? open - bytes : 0);
  return Tensor::from_blob(data, count, {}, DType::kUInt8, kCPU, [=](void*) { munmap(mapping, open + 2 * page); });
}

Tensor fenced(const Tensor& tensor, Fence fence) {
  const Tensor bytes = fenced_bytes(tensor.nbytes(), fence);
  Tensor result = Tensor::from_blob(bytes.data_ptr(), tensor.sizes(), {}, tensor.dtype(), kCPU, [bytes](void*) {});
  assign(result, values_of(tensor));
  return result;
}

testing::AssertionResult near(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.defined() != expected.defined() || actual.sizes() != expected.sizes() ||
      actual.dtype() != expected.dtype()) {
    return testing::AssertionFailure() << "got " << actual.sizes() << " of " << actual.dtype() << ", expected "
                                       << expected.sizes() << " of " << expected.dtype();
  }
  const std::vector<double> got = values_of(actual);
  const std::vector<double> wanted = values_of(expected);
  for (size_t i = 0; i < got.size(); ++i) {
    const bool same = got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]));
    if (!same && !(std::abs(got[i] - wanted[i]) <= tolerance)) {
      return testing::AssertionFailure() << "element " << i << " of " << actual.sizes() << " is " << got[i]
                                         << ", expected " << wanted[i] << " within " << tolerance;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace tenon::test
