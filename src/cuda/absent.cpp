// The CUDA back end of a build without CUDA.
#include "core/fail.hpp"
#include "cuda/device.hpp"
#include "cuda/ops.hpp"
#include "ops/resize/job.hpp"
#include "tenon/core/gpu.hpp"

namespace tenon {
namespace {

[[noreturn]] void refuse(std::string_view function) {
  fail<DeviceError>(function, "this build of tenon has no CUDA back end; configure it with -DTENON_CUDA=ON");
}

}  // namespace

void cuda::check_usable(std::string_view function, Device /*device*/) { refuse(function); }
Pointer<std::byte> cuda::allocate(Device /*device*/, int64_t /*bytes*/) { refuse("Tensor::empty"); }
void cuda::trim() noexcept {}
void cuda::copy(const CopyPlan& /*plan*/, Device /*to*/, Device /*from*/) { refuse("Tensor::copy_"); }

void cuda::embedding(Site site, const EmbeddingPlan& /*plan*/) { refuse(site.function); }
void cuda::embedding_bag(Site site, const EmbeddingBagPlan& /*plan*/) { refuse(site.function); }
void cuda::embedding_bag_backward(Site site, const EmbeddingBagBackwardPlan& /*plan*/) { refuse(site.function); }
std::optional<int64_t> cuda::fake_quant(Site site, const FakeQuantPlan& /*plan*/) { refuse(site.function); }
std::optional<int64_t> cuda::fake_quant_gradient(Site site, const FakeQuantGradientPlan& /*plan*/) {
  refuse(site.function);
}
void cuda::copy_sequences(Site site, const SequenceCopyPlan& /*plan*/) { refuse(site.function); }
void cuda::linear(Site site, const LinearPlan& /*plan*/) { refuse(site.function); }
void cuda::recurrent(Site site, const RecurrentPlan& /*plan*/) { refuse(site.function); }
void cuda::resize(Site site, const resize::Job& /*job*/) { refuse(site.function); }
void cuda::preprocess(Site site, std::span<const resize::PlacedJob> /*jobs*/, const resize::Padding& /*whole*/) {
  refuse(site.function);
}

bool gpu::is_available() { return false; }
int gpu::device_count() { return 0; }
void gpu::synchronize() { refuse("gpu::synchronize"); }
gpu::StreamGuard::StreamGuard(CUstream_st* stream) : previous_(stream) { refuse("gpu::StreamGuard"); }
gpu::StreamGuard::~StreamGuard() { (void)previous_; }

}  // namespace tenon
