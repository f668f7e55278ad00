// Embedding bags as plain loops, in f64, rounded once to the table's dtype.
#pragma once

#include "tenon/ops/embedding.hpp"

namespace tenon::reference {

struct BagInputs {
  Tensor weight;
  Tensor indices;
  Tensor offsets;
  EmbeddingBagMode mode;
  EmbeddingBagOptions options = {};
};

T_TensorTensorTensorTensor_T embedding_bag(const BagInputs& inputs);
Tensor embedding_bag_backward(const Tensor& grad_output, const BagInputs& inputs);

}  // namespace tenon::reference
