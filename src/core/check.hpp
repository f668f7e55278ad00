// The checks that every operator makes of its tensors.
#pragma once

#include <initializer_list>
#include <string_view>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "tenon/core/tensor.hpp"
#include "tenon/fmt.hpp"

namespace tenon {

inline void check_defined(std::string_view function, std::string_view name, const Tensor& tensor) {
  if (!tensor.defined()) fail(function, "{} is an undefined tensor", name);
}

/// A cast can put any number in an enum.
template <NamedEnum Enum>
void check_enum(std::string_view function, std::string_view name, Enum constant) {
  if (static_cast<size_t>(value(constant)) >= values<Enum>().size()) {
    fail(function, "{} is {}, which is no {}", name, value(constant), EnumNames<Enum>::kType);
  }
}

/// Defined, and of one of these dtypes.
void check_dtype(std::string_view function, std::string_view name, const Tensor& tensor,
                 std::initializer_list<DType> allowed);

inline void check_floats(std::string_view function, std::string_view name, const Tensor& tensor) {
  check_dtype(function, name, tensor, {DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kBFloat16});
}

struct NamedTensor {
  std::string_view name;
  const Tensor& tensor;
};

/// The one device of the tensors that are defined; the first must be. Throws DeviceError if they differ, or if this
/// build cannot run there.
Device common_device(std::string_view function, std::initializer_list<NamedTensor> tensors);

/// Defined, not read-only, and with a place of its own for each element.
void check_writable(std::string_view function, std::string_view name, const Tensor& tensor);

/// Writable, and of the result's sizes, dtype and device.
void check_out(std::string_view function, const Tensor& out, const Dims& sizes, DType dtype, Device device);

/// Whether the address ranges of the two meet.
bool may_overlap(const Tensor& a, const Tensor& b);

/// Whether the two have the same elements in the same places.
bool is_same_view(const Tensor& a, const Tensor& b);

}  // namespace tenon
