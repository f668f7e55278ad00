#include "tenon/io/dlpack.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "core/check.hpp"
#include "core/layout.hpp"

namespace tenon {
namespace {

constexpr std::string_view kImport = "from_dlpack";
constexpr std::uint8_t kBoolCode = 6;  // kDLBool, which DLPack 0.6 lacks

DLDataType dl_dtype(DType dtype) {
  std::uint8_t code = is_floating_point(dtype) ? kDLFloat : kDLInt;
  if (dtype == DType::kBFloat16) code = kDLBfloat;
  if (dtype == DType::kUInt8) code = kDLUInt;
  if (dtype == DType::kBool) code = kBoolCode;
  return {code, static_cast<std::uint8_t>(element_size(dtype) * 8), 1};
}

DType dtype_from(DLDataType source) {
  for (const DType dtype : values<DType>()) {
    const DLDataType candidate = dl_dtype(dtype);
    if (candidate.code == source.code && candidate.bits == source.bits && source.lanes == 1) return dtype;
  }
  fail(kImport, "dtype has code {}, {} bits and {} lanes, which is none of tenon's", source.code, source.bits,
       source.lanes);
}

Device device_from(const DLDevice& source) {
  // A newer producer may hold a value that this header's enum cannot.
  switch (const auto type = std::bit_cast<std::int32_t>(source.device_type)) {
    case kDLCPU:
    case kDLCUDAHost:
      return kCPU;
    case kDLCUDA:
    case kDLCUDAManaged:
      return {DeviceType::kCUDA, source.device_id};
    default:
      fail<DeviceError>(kImport, "device_type is {}, but tenon takes only CPU and CUDA memory", type);
  }
}

/// A DLTensor in tenon's terms.
struct View {
  std::byte* first = nullptr;
  Dims sizes;
  Dims strides;
  Extent extent{};
  DType dtype{};
  Device device;
};

View checked_view(const DLTensor& source) {
  const auto rank = static_cast<size_t>(source.ndim);
  if (rank > Tensor::kMaxRank) fail(kImport, "ndim is {}, but must be 0 to {}", source.ndim, Tensor::kMaxRank);
  if (rank > 0 && source.shape == nullptr) fail(kImport, "shape is null, but ndim is {}", rank);
  View view;
  view.dtype = dtype_from(source.dtype);
  view.device = device_from(source.device);
  view.sizes = std::span(source.shape, rank);
  const int64_t count = checked_numel(kImport, view.sizes, view.dtype);
  view.strides = source.strides != nullptr ? Dims(std::span(source.strides, rank)) : contiguous_strides(view.sizes);
  view.extent = checked_extent(kImport, view.sizes, view.strides, view.dtype);
  if (count == 0) return view;
  if (source.data == nullptr) fail(kImport, "data is null, but shape {} has elements", view.sizes);
  if (source.byte_offset > PTRDIFF_MAX) fail(kImport, "byte_offset {} leaves the address space", source.byte_offset);
  view.first = static_cast<std::byte*>(source.data) + source.byte_offset;
  return view;
}

/// Read-only, since the owner would never see what was written to it.
Tensor aligned_copy(const View& view) {
  const int64_t width = element_size(view.dtype);
  const int64_t below = -view.extent.lowest * width;
  const auto bytes = Pointer<std::byte>::allocateUninitialized(below + (view.extent.highest + 1) * width);
  std::memcpy(bytes.address(), view.first - below, static_cast<size_t>(bytes.capacity()));
  const void* first = bytes.address() + below;
  return Tensor::from_blob(first, view.sizes, view.strides, view.dtype, kCPU, [bytes](void* /*data*/) {});
}

}  // namespace

Tensor detail::import_dl_tensor(const DLTensor& source, bool read_only, Deallocator release) {
  // Holds the deleter until a tensor takes it over.
  const auto run = [](Deallocator* deallocator) { (*deallocator)(nullptr); };
  std::unique_ptr<Deallocator, decltype(run)> pending(&release, run);

  const View view = checked_view(source);
  const bool aligned =
      reinterpret_cast<std::uintptr_t>(view.first) % static_cast<size_t>(element_size(view.dtype)) == 0;
  if (!aligned && view.device == kCPU) return aligned_copy(view);
  const auto adopt = [&](auto* first) {
    return Tensor::from_blob(first, view.sizes, view.strides, view.dtype, view.device, std::move(*pending.release()));
  };
  return read_only ? adopt(static_cast<const void*>(view.first)) : adopt(static_cast<void*>(view.first));
}

DLTensor detail::describe_dl_tensor(const Tensor& tensor) {
  check_defined("to_dlpack", "tensor", tensor);
  return {.data = tensor.numel() > 0 ? const_cast<void*>(tensor.const_data_ptr()) : nullptr,
          .device = {tensor.device() == kCPU ? kDLCPU : kDLCUDA, tensor.device().index},
          .ndim = static_cast<int>(tensor.dim()),
          .dtype = dl_dtype(tensor.dtype()),
          .shape = const_cast<int64_t*>(tensor.sizes().data()),
          .strides = const_cast<int64_t*>(tensor.strides().data()),
          .byte_offset = 0};
}

}  // namespace tenon
