// The CUDA back end of a build without CUDA.
#include "core/fail.hpp"
#include "cuda/device.hpp"
#include "tenon/core/gpu.hpp"

namespace tenon {
namespace {

[[noreturn]] void refuse(std::string_view function) {
  fail<DeviceError>(function, "this build of tenon has no CUDA back end");
}

}  // namespace

void cuda::check_usable(std::string_view function, Device /*device*/) { refuse(function); }
Pointer<std::byte> cuda::allocate(Device /*device*/, int64_t /*bytes*/) { refuse("Tensor::empty"); }
void cuda::copy(const CopyPlan& /*plan*/, Device /*to*/, Device /*from*/) { refuse("Tensor::copy_"); }

bool gpu::is_available() { return false; }
void gpu::synchronize() { refuse("gpu::synchronize"); }
gpu::StreamGuard::StreamGuard(CUstream_st* stream) : previous_(stream) { refuse("gpu::StreamGuard"); }
gpu::StreamGuard::~StreamGuard() = default;

}  // namespace tenon
