// LSTM, GRU and Linear as plain loops in double.
#pragma once

#include <string>
#include <vector>

#include "support/tensors.hpp"
#include "tenon/io/state_dict.hpp"

namespace tenon::reference {

struct LayerSizes {
  bool lstm = true;
  std::int64_t input = 1;
  std::int64_t hidden = 1;
  std::int64_t projection = 0;
  std::int64_t layers = 1;
  std::int64_t directions = 1;
  bool bias = true;

  std::int64_t output() const { return projection > 0 ? projection : hidden; }
};

/// Named, shaped and scaled as PyTorch initialises them.
StateDict random_parameters(test::Random& random, const LayerSizes& sizes);

struct RecurrentResult {
  Tensor output;
  Tensor h;
  Tensor c;  // undefined for a GRU
};

/// One sequence (T, I), from h and c that have no batch axis, or are undefined for zero.
RecurrentResult recurrent(const LayerSizes& sizes, const StateDict& parameters, const Tensor& sequence,
                          const Tensor& h = {}, const Tensor& c = {});

/// `bias` may be undefined.
Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias);

}  // namespace tenon::reference
