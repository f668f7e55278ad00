#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <ostream>
#include <span>
#include <type_traits>
#include <utility>

#include "tenon/containers/error.hpp"
#include "tenon/containers/list.hpp"
#include "tenon/containers/tuple.hpp"
#include "tenon/core/device.hpp"
#include "tenon/core/dtype.hpp"
#include "tenon/core/pointer.hpp"

namespace tenon {

/// A shared, strided view of storage. Copying the handle shares the data; `const` protects the handle, not the data.
class TENON_API Tensor {
 public:
  static constexpr std::size_t kMaxRank = 8;

  /// Undefined: it has no sizes and no elements, and every use of its data throws.
  Tensor() = default;

  static Tensor empty(const Dims& sizes, DType dtype = DType::kFloat32, Device device = kCPU);
  static Tensor zeros(const Dims& sizes, DType dtype = DType::kFloat32, Device device = kCPU);

  /// Rank 1.
  template <class T>
  static Tensor of(std::initializer_list<T> values) {
    return from_blob(values.begin(), values.size()).clone();
  }

  /// No copy. Strides count elements, and may be zero or negative; empty strides mean contiguous. Without a
  /// deallocator the memory is borrowed; with one, it runs exactly once, also when this throws.
  static Tensor from_blob(void* data, const Dims& sizes, const Dims& strides, DType dtype, Device device = kCPU,
                          Deallocator deallocator = {});
  /// Read-only.
  static Tensor from_blob(const void* data, const Dims& sizes, const Dims& strides, DType dtype, Device device = kCPU,
                          Deallocator deallocator = {});
  /// Contiguous, of T's dtype, and read-only if T is const.
  template <class T>
  static Tensor from_blob(T* data, const Dims& sizes) {
    return from_blob(data, sizes, {}, dtype_of<T>());
  }

  /// Shares the pointer's array. The first element lies at its position, and every element inside its window.
  template <class T>
  static Tensor from_pointer(const Pointer<T>& pointer, const Dims& sizes, const Dims& strides = {}) {
    return over(Pointer<void>(pointer), std::is_const_v<T>, sizes, strides, dtype_of<T>());
  }
  static Tensor from_pointer(const Pointer<std::byte>& bytes, const Dims& sizes, const Dims& strides, DType dtype) {
    return over(Pointer<void>(bytes), false, sizes, strides, dtype);
  }

  bool defined() const noexcept { return !storage_.isNull(); }
  const Dims& sizes() const& noexcept { return sizes_; }
  Dims sizes() const&& { return sizes_; }
  const Dims& strides() const& noexcept { return strides_; }
  Dims strides() const&& { return strides_; }
  /// A negative axis counts from the end.
  std::int64_t size(std::int64_t axis) const { return sizes_[wrap_axis("Tensor::size", axis)]; }
  std::int64_t stride(std::int64_t axis) const { return strides_[wrap_axis("Tensor::stride", axis)]; }
  std::int64_t dim() const noexcept { return static_cast<std::int64_t>(sizes_.size()); }
  std::int64_t numel() const noexcept {
    std::int64_t count = defined() ? 1 : 0;
    for (const std::int64_t size : sizes_) count *= size;
    return count;
  }
  std::int64_t nbytes() const { return numel() * element_size(dtype_); }
  DType dtype() const noexcept { return dtype_; }
  Device device() const noexcept { return device_; }
  bool is_contiguous() const noexcept;
  bool is_read_only() const noexcept { return read_only_; }

  const void* const_data_ptr() const noexcept { return defined() ? data_ : nullptr; }
  /// Throws on a read-only tensor.
  void* data_ptr() const;
  /// The bytes of a writable CPU tensor, with the position at its first element.
  Pointer<std::byte> storage() const;

  /// Checks the dtype, the device and contiguity. T may be const.
  template <class T>
  std::span<T> span() const& {
    return {static_cast<T*>(checked_span(dtype_of<T>(), !std::is_const_v<T>)), static_cast<std::size_t>(numel())};
  }
  template <class T>
  std::span<T> span() const&& = delete;  // the span would outlive this temporary handle

  /// One element. T is the dtype's own type or a wider one; double serves every dtype.
  template <class T>
  T at(const Dims& index) const {
    std::remove_const_t<T> element{};
    read_element(index, dtype_of<T>(), &element);
    return element;
  }

  Tensor permute(const Dims& axes) const;
  /// A view where the strides allow, else a copy. One size may be -1.
  Tensor reshape(const Dims& sizes) const;
  Tensor unsqueeze(std::int64_t axis) const;
  Tensor select(std::int64_t axis, std::int64_t index) const;
  /// As in Python: negative bounds count from the end, and bounds outside the axis are clamped.
  Tensor slice(std::int64_t axis, std::int64_t start, std::int64_t end, std::int64_t step = 1) const;
  /// Repeats axes of size 1, and adds leading axes, without a copy.
  Tensor expand(const Dims& sizes) const;

  /// This tensor if it is contiguous already.
  Tensor contiguous() const;
  /// Always a new, contiguous, writable tensor.
  Tensor clone() const;
  /// This tensor if nothing changes; else a dense copy that keeps the order of the axes in memory.
  /// Floats become integers by truncation, saturating, with NaN as 0.
  Tensor to(DType dtype) const;
  Tensor to(Device device) const;
  /// Converts, and broadcasts `source` to this tensor's sizes. The two may overlap.
  void copy_(const Tensor& source) const;

 private:
  Tensor(std::int64_t bytes, const Dims& sizes, DType dtype, Device device);
  static Tensor over(const Pointer<void>& bytes, bool read_only, const Dims& sizes, const Dims& strides, DType dtype);
  Tensor view(Dims sizes, Dims strides, std::int64_t offset = 0) const;
  Tensor converted(DType dtype, Device device) const;
  std::size_t wrap_axis(const char* function, std::int64_t axis, std::int64_t extra_axes = 0) const;
  void* checked_span(DType dtype, bool writable) const;
  void read_element(const Dims& index, DType dtype, void* element) const;

  Pointer<std::byte> storage_;  // never null in a defined tensor, even one without elements
  std::byte* data_ = nullptr;
  Dims sizes_;
  Dims strides_;
  Device device_;
  DType dtype_ = DType::kFloat32;
  bool read_only_ = false;
};

/// Whether |a - b| <= atol + rtol |b| everywhere. The sizes must be equal; the dtypes need not. NaN is close to
/// nothing.
TENON_API bool allclose(const Tensor& a, const Tensor& b, double rtol = 1e-5, double atol = 1e-8);

/// Prints like PyTorch, and elides the middle of a tensor with more than 1,000 elements.
TENON_API std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

using T_TensorTensor_T = Tuple<Tensor, Tensor>;
using T_TensorTensorTensor_T = Tuple<Tensor, Tensor, Tensor>;
using T_TensorTensorTensorTensor_T = Tuple<Tensor, Tensor, Tensor, Tensor>;
using T_TensorT_TensorTensor_T_T = Tuple<Tensor, T_TensorTensor_T>;

}  // namespace tenon
