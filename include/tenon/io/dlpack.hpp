// The library and the program may each have their own <dlpack/dlpack.h>. So the library knows only DLTensor, which is
// the same in all of them, and the managed structs are handled here, with the program's header.
#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>
#include <memory>
#include <new>
#include <string>
#include <utility>

#include "tenon/containers/error.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon {
namespace detail {

/// Runs `release` exactly once, also when this throws.
TENON_API Tensor import_dl_tensor(const DLTensor& source, bool read_only, Deallocator release);

/// Its shape and strides point into `tensor`.
TENON_API DLTensor describe_dl_tensor(const Tensor& tensor);

template <class Managed>
Deallocator releaser(Managed* managed) {
  if (managed == nullptr) throw InvalidArgument("from_dlpack: managed is null");
  return [managed](void* /*data*/) {
    if (managed->deleter != nullptr) managed->deleter(managed);
  };
}

template <class Managed>
Managed* export_managed(const Tensor& tensor) {
  struct Exported {
    Managed managed{};
    Tensor tensor;
  };
  std::unique_ptr<Exported> exported(new (std::nothrow) Exported);
  if (!exported) throw OutOfMemory("to_dlpack: the system refused the memory for a DLManagedTensor");
  exported->tensor = tensor;
  Managed* managed = &exported->managed;
  managed->dl_tensor = describe_dl_tensor(exported->tensor);
  managed->deleter = [](Managed* self) { delete static_cast<Exported*>(self->manager_ctx); };
  managed->manager_ctx = exported.release();
  return managed;
}

}  // namespace detail

/// Takes over `managed`, without a copy: its deleter runs once, when the last view goes or when this throws.
/// Elements that are not aligned to their own width come as a read-only copy.
inline Tensor from_dlpack(DLManagedTensor* managed) {
  Deallocator release = detail::releaser(managed);
  return detail::import_dl_tensor(managed->dl_tensor, /*read_only=*/false, std::move(release));
}

/// Shares the tensor's memory until the receiver calls the deleter. This struct cannot say "read-only", so such a
/// tensor is copied.
[[nodiscard]] inline DLManagedTensor* to_dlpack(const Tensor& tensor) {
  return detail::export_managed<DLManagedTensor>(tensor.is_read_only() ? tensor.clone() : tensor);
}

#ifdef DLPACK_MAJOR_VERSION

/// The same, and honours the read-only flag.
inline Tensor from_dlpack(DLManagedTensorVersioned* managed) {
  Deallocator release = detail::releaser(managed);
  if (const std::uint32_t major = managed->version.major; major != 1) {
    release(nullptr);
    throw InvalidArgument("from_dlpack: managed has major version " + std::to_string(major) + ", but tenon reads 1");
  }
  const bool read_only = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  return detail::import_dl_tensor(managed->dl_tensor, read_only, std::move(release));
}

/// Never copies: a read-only tensor sets the flag.
[[nodiscard]] inline DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& tensor) {
  auto* managed = detail::export_managed<DLManagedTensorVersioned>(tensor);
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed->flags = tensor.is_read_only() ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  return managed;
}

#endif

}  // namespace tenon
