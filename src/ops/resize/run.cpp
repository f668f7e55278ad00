// From tensors to a back end's job.
#include "ops/resize/run.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/check.hpp"
#include "cpu/resize/resize.hpp"
#include "cuda/ops.hpp"
#include "ops/resize/passes.hpp"

namespace tenon::resize {

Strides strides_of(const Tensor& tensor) {
  const Dims& strides = tensor.strides();
  const size_t rank = strides.size();
  return {strides[0], strides[1], rank > 4 ? strides[2] : 0, rank > 3 ? strides[rank - 2] : 0, strides[rank - 1]};
}

bool is_channels_last(const Tensor& tensor) {
  const Dims& sizes = tensor.sizes();
  size_t innermost = sizes.size() - 1;
  while (innermost > 2 && sizes[innermost] == 1) --innermost;
  const int64_t channel_stride = std::abs(tensor.strides()[1]);
  return sizes[1] > 1 && channel_stride < std::abs(tensor.strides()[innermost]);
}

Dims result_sizes(const Spec& spec, const Dims& source_sizes) {
  Dims sizes = source_sizes;
  for (size_t axis = 2; axis < sizes.size(); ++axis)
    sizes[axis] = spec.result_size(axis + spec.axes.size() - sizes.size());
  return sizes;
}

Tensor allocate_result(const Spec& spec, const Tensor& source) {
  Dims sizes = result_sizes(spec, source.sizes());
  if (!is_channels_last(source)) return Tensor::empty(sizes, spec.result_dtype(), source.device());
  std::rotate(sizes.data() + 1, sizes.data() + 2, sizes.data() + sizes.size());
  Dims axes = {0, source.dim() - 1};
  for (int64_t axis = 1; axis < source.dim() - 1; ++axis) axes.push_back(axis);
  return Tensor::empty(sizes, spec.result_dtype(), source.device()).permute(axes);
}

Job make_job(const Spec& spec, const Tensor& source, const Tensor& result, const Normalization* normalization) {
  return {spec,
          source.sizes()[0],
          source.sizes()[1],
          static_cast<const std::byte*>(source.const_data_ptr()),
          strides_of(source),
          static_cast<std::byte*>(result.data_ptr()),
          strides_of(result),
          result.dtype(),
          normalization};
}

void run_early_pass_on_gpu(std::string_view function, Spec& spec, Tensor& source) {
  if (!goes_height_first(spec)) return;
  const Tensor shortened = allocate_result(early_pass(spec), source);
  run(function, early_pass(spec), source, shortened);
  spec = late_pass(spec);
  source = shortened;
}

void run(std::string_view function, const Spec& spec, const Tensor& source, const Tensor& result,
         const Normalization* normalization) {
  if (result.numel() == 0) return;
  if (source.device() == kCPU) return cpu::resize(function, make_job(spec, source, result, normalization));
  Spec rest = spec;
  Tensor shortened = source;
  run_early_pass_on_gpu(function, rest, shortened);
  cuda::resize({function, source.device()}, make_job(rest, shortened, result, normalization));
}

}  // namespace tenon::resize
