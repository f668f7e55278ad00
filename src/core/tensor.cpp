// Making a tensor, and reaching its data.
#include "tenon/core/tensor.hpp"

#include <cstring>

#include "core/check.hpp"
#include "core/layout.hpp"
#include "cuda/device.hpp"

namespace tenon {
namespace {

// Stands in for the null address of a blob without elements.
alignas(detail::kAlignment) constinit std::byte no_elements{};

void check_device(std::string_view function, Device device) {
  if (device != kCPU && (device.type != DeviceType::kCUDA || device.index < 0)) {
    fail<DeviceError>(function, "device has type {} and index {}, which names no device", value(device.type),
                      device.index);
  }
}

Dims strides_or_contiguous(std::string_view function, const Dims& sizes, const Dims& strides) {
  if (strides.empty()) return contiguous_strides(sizes);
  if (strides.size() != sizes.size()) fail(function, "strides {} needs one entry for each of sizes {}", strides, sizes);
  return strides;
}

void check_aligned(std::string_view function, const void* data, DType dtype) {
  if (reinterpret_cast<std::uintptr_t>(data) % static_cast<size_t>(element_size(dtype)) != 0) {
    fail(function, "address {} is not aligned to the {} bytes of {}", data, element_size(dtype), dtype);
  }
}

bool holds_every_value(DType wide, DType narrow) {
  if (wide == narrow || wide == DType::kFloat64 || narrow == DType::kBool) return true;
  return element_size(wide) > element_size(narrow) && (is_floating_point(wide) || !is_floating_point(narrow));
}

}  // namespace

// Each member is made where it stays: moving one that was just written would stall a tiny call.
Tensor::Tensor(int64_t bytes, const Dims& sizes, DType dtype, Device device)
    : storage_(device == kCPU ? Pointer<std::byte>::allocateUninitialized(bytes) : cuda::allocate(device, bytes)),
      data_(storage_.address()),
      sizes_(sizes),
      strides_(contiguous_strides(sizes)),
      device_(device),
      dtype_(dtype) {}

Tensor Tensor::empty(const Dims& sizes, DType dtype, Device device) {
  constexpr std::string_view kFunction = "Tensor::empty";
  const int64_t bytes = checked_numel(kFunction, sizes, dtype) * element_size(dtype);
  check_device(kFunction, device);
  return {bytes, sizes, dtype, device};
}

Tensor Tensor::zeros(const Dims& sizes, DType dtype, Device device) {
  static constexpr int64_t kZeroOfEveryDType = 0;
  Tensor tensor = empty(sizes, dtype, device);
  tensor.copy_(from_blob(&kZeroOfEveryDType, {}, {}, dtype));
  return tensor;
}

Tensor Tensor::from_blob(void* data, const Dims& sizes, const Dims& strides, DType dtype, Device device,
                         Deallocator deallocator) {
  constexpr std::string_view kFunction = "Tensor::from_blob";
  // Adopt first, so that the deallocator runs if a check throws.
  detail::BlockHandle owner(deallocator ? detail::adopt_block(data, std::move(deallocator)) : nullptr);
  const int64_t count = checked_numel(kFunction, sizes, dtype);
  if (data == nullptr && count > 0) fail(kFunction, "data is null, but sizes {} has elements", sizes);
  check_aligned(kFunction, count > 0 ? data : nullptr, dtype);
  check_device(kFunction, device);

  Tensor tensor;
  tensor.sizes_ = sizes;
  tensor.strides_ = strides_or_contiguous(kFunction, sizes, strides);
  tensor.device_ = device;
  tensor.dtype_ = dtype;
  tensor.data_ = count > 0 ? static_cast<std::byte*>(data) : &no_elements;
  const Extent extent = checked_extent(kFunction, sizes, tensor.strides_, dtype);
  const int64_t unit = count > 0 ? element_size(dtype) : 0;
  tensor.storage_ =
      Pointer<std::byte>::borrow(tensor.data_ + extent.lowest * unit, (extent.highest - extent.lowest + 1) * unit);
  tensor.storage_.owner_ = std::move(owner);
  return tensor;
}

Tensor Tensor::from_blob(const void* data, const Dims& sizes, const Dims& strides, DType dtype, Device device,
                         Deallocator deallocator) {
  Tensor tensor = from_blob(const_cast<void*>(data), sizes, strides, dtype, device, std::move(deallocator));
  tensor.read_only_ = true;
  return tensor;
}

Tensor Tensor::over(const Pointer<void>& bytes, bool read_only, const Dims& sizes, const Dims& strides, DType dtype) {
  constexpr std::string_view kFunction = "Tensor::from_pointer";
  if (checked_numel(kFunction, sizes, dtype) > 0) {
    const Extent extent = checked_extent(kFunction, sizes, strides_or_contiguous(kFunction, sizes, strides), dtype);
    if (extent.lowest < 0 || (extent.highest + 1) * element_size(dtype) > bytes.remaining()) {
      fail<OutOfRange>(kFunction, "sizes {} and strides {} of {} leave the pointer's window of {} bytes", sizes,
                       strides, dtype, bytes.remaining());
    }
  }
  void* first = bytes.current();
  Tensor tensor = from_blob(first, sizes, strides, dtype);
  tensor.storage_.owner_ = bytes.owner_;
  tensor.read_only_ = read_only;
  return tensor;
}

bool Tensor::is_contiguous() const noexcept {
  int64_t expected = 1;
  for (size_t axis = sizes_.size(); axis-- > 0;) {
    if (sizes_.data()[axis] != 1 && strides_.data()[axis] != expected) return numel() == 0;
    expected *= sizes_.data()[axis];
  }
  return true;
}

void* Tensor::data_ptr() const {
  check_defined("Tensor::data_ptr", "this", *this);
  if (read_only_) fail("Tensor::data_ptr", "the tensor is read-only; use const_data_ptr(), a const span, or clone()");
  return data_;
}

Pointer<std::byte> Tensor::storage() const {
  if (device_ != kCPU) fail<DeviceError>("Tensor::storage", "the tensor is on {}; call to(kCPU) first", device_);
  const int64_t offset = static_cast<std::byte*>(data_ptr()) - storage_.address();
  return storage_.getPointer(offset);
}

void* Tensor::checked_span(DType dtype, bool writable) const {
  constexpr std::string_view kFunction = "Tensor::span";
  check_defined(kFunction, "this", *this);
  if (dtype != dtype_)
    fail(kFunction, "asked for {}, but the tensor has dtype {}; call to(dtype) first", dtype, dtype_);
  if (device_ != kCPU) fail<DeviceError>(kFunction, "the tensor is on {}; call to(kCPU) first", device_);
  if (!is_contiguous()) {
    fail(kFunction, "sizes {} with strides {} are not contiguous; call contiguous() first", sizes_, strides_);
  }
  if (writable && read_only_) fail(kFunction, "the tensor is read-only; ask for a span of const, or clone() it");
  return data_;
}

void Tensor::read_element(const Dims& index, DType dtype, void* element) const {
  constexpr std::string_view kFunction = "Tensor::at";
  check_defined(kFunction, "this", *this);
  if (!holds_every_value(dtype, dtype_)) fail(kFunction, "asked for {}, which cannot hold dtype {}", dtype, dtype_);
  if (index.size() != sizes_.size()) fail(kFunction, "index {} needs one entry for each of sizes {}", index, sizes_);
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    const int64_t i = index[axis];
    if (i < -sizes_[axis] || i >= sizes_[axis])
      fail<OutOfRange>(kFunction, "index {} is outside sizes {}", index, sizes_);
    offset += (i < 0 ? i + sizes_[axis] : i) * strides_[axis];
  }
  if (dtype == DType::kBool) {
    // A file or a foreign buffer may hold any byte, and only 0 and 1 are bools.
    *static_cast<bool*>(element) = at<std::uint8_t>(index) != 0;
  } else if (dtype == dtype_ && device_ == kCPU) {
    std::memcpy(element, data_ + offset * element_size(dtype), static_cast<size_t>(element_size(dtype)));
  } else {
    from_blob(element, {}, {}, dtype).copy_(view({}, {}, offset));
  }
}

}  // namespace tenon
