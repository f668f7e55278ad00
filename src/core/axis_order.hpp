// Tensors that keep the order of another's axes in memory, so that work on their elements needs no transpose.
#pragma once

#include "tenon/core/tensor.hpp"

namespace tenon {

/// A dense tensor with the sizes and axis order of `like`; contiguous if `like` repeats elements.
Tensor empty_like(const Tensor& like, DType dtype, Device device);

inline Tensor empty_like(const Tensor& like) { return empty_like(like, like.dtype(), like.device()); }

/// Whether it is contiguous under some order of its axes.
bool is_dense(const Tensor& tensor);

/// Whether two tensors of equal sizes have each element at the same offset.
bool lie_alike(const Tensor& a, const Tensor& b);

}  // namespace tenon
