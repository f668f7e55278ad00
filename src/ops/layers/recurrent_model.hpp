#pragma once

#include <vector>

#include "ops/layers/parts.hpp"
#include "ops/layers/recurrent_plan.hpp"
#include "tenon/ops/recurrent.hpp"

namespace tenon::detail {

/// All that a recurrent layer knows, read from a StateDict.
struct RecurrentModel {
  RecurrentModel(Cell cell, const StateDict& tensors, const RNNOptions& options);

  std::string_view name() const { return shape.cell == Cell::kLstm ? "LSTM" : "GRU"; }

  RecurrentShape shape;
  bool bias = false;
  bool from_cell = false;  // the names were an LSTMCell's or a GRUCell's
  bool batch_first;
  Device device;
  std::vector<CellWeights> weights;
  std::vector<AffineWeights> storage;
};

}  // namespace tenon::detail
