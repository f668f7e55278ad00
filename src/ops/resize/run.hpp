#pragma once

#include <string_view>

#include "ops/resize/job.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon::resize {

/// Of a tensor (N, C, spatial...).
Strides strides_of(const Tensor& tensor);

/// Whether the channels of a pixel lie closer together than the pixels do.
bool is_channels_last(const Tensor& tensor);

/// A new tensor for the spec's result, in the layout of `source`.
Tensor allocate_result(const Spec& spec, const Tensor& source);
Dims result_sizes(const Spec& spec, const Dims& source_sizes);

/// For a `result` that is apart from `source`.
Job make_job(const Spec& spec, const Tensor& source, const Tensor& result, const Normalization* normalization);

/// Where the height goes first, a GPU takes that pass apart. The two arguments become those of the rest.
void run_early_pass_on_gpu(std::string_view function, Spec& spec, Tensor& source);

/// Resizes `source` into `result`, on their device. Both are (N, C, spatial...), and apart.
void run(std::string_view function, const Spec& spec, const Tensor& source, const Tensor& result,
         const Normalization* normalization = nullptr);

}  // namespace tenon::resize
