// The fake-quant ops as plain loops.
#pragma once

#include "tenon/core/tensor.hpp"

namespace tenon::reference {

struct Quantisation {
  Tensor min;  // one element, or one for each entry of the last axis
  Tensor max;
  int bits = 8;
  bool narrow = false;
};

Tensor fake_quant(const Tensor& inputs, const Quantisation& how, bool divides);

/// The gradients of (inputs, min, max); the sums are taken in f64.
T_TensorTensorTensor_T fake_quant_gradient(const Tensor& gradients, const Tensor& inputs, const Quantisation& how);

}  // namespace tenon::reference
