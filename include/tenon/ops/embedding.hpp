// Lookups in a table, as in PyTorch. The table, `weight`, is (rows, D) at any strides, and is read where it lies.
// Indices and offsets are int32 or int64.
#pragma once

#include <cstdint>
#include <optional>

#include "tenon/containers/modes.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon {

/// The rows themselves, of any dtype: (indices' sizes..., D).
TENON_API Tensor embedding(const Tensor& weight, const Tensor& indices);
TENON_API void embedding_out(const Tensor& out, const Tensor& weight, const Tensor& indices);

struct EmbeddingBagOptions {
  /// A factor for each index, of the indices' sizes and the table's dtype. Sum mode only.
  Tensor per_sample_weights = {};
  /// Whether `offsets` ends with one more entry, the number of indices.
  bool include_last_offset = false;
  /// A row that stays out of results, counts and gradients. A negative one counts from the end.
  std::optional<std::int64_t> padding_idx = {};
  /// Whether a row's gradient is divided by how often the indices name it. Not in max mode.
  bool scale_grad_by_freq = false;
};

/// The sum, mean or maximum of each bag's rows; 0 for an empty bag. `offsets` says where each bag starts in `indices`;
/// or it is undefined, and each row of 2-D `indices` is a bag. Gives (output, offset2bag, bag_size, max_indices).
TENON_API T_TensorTensorTensorTensor_T embedding_bag(const Tensor& weight, const Tensor& indices, const Tensor& offsets,
                                                     EmbeddingBagMode mode, const EmbeddingBagOptions& options = {});
/// The first result alone, for inference.
TENON_API void embedding_bag_out(const Tensor& out, const Tensor& weight, const Tensor& indices, const Tensor& offsets,
                                 EmbeddingBagMode mode, const EmbeddingBagOptions& options = {});

/// The dense gradient of `weight`, (num_weights, D). `forward` is what embedding_bag gave for the same arguments.
TENON_API Tensor embedding_bag_backward(const Tensor& grad_output, const T_TensorTensorTensorTensor_T& forward,
                                        const Tensor& indices, std::int64_t num_weights, EmbeddingBagMode mode,
                                        const EmbeddingBagOptions& options = {});
TENON_API void embedding_bag_backward_out(const Tensor& out, const Tensor& grad_output,
                                          const T_TensorTensorTensorTensor_T& forward, const Tensor& indices,
                                          std::int64_t num_weights, EmbeddingBagMode mode,
                                          const EmbeddingBagOptions& options = {});

}  // namespace tenon
