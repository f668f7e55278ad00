// One call of an LSTM or a GRU, on packed, padded or streamed input. Both back ends run it.
#pragma once

#include "ops/layers/affine.hpp"
#include "ops/packing/sequence_plan.hpp"

namespace tenon {

enum class Cell { kLstm, kGru };

struct RecurrentShape {
  Cell cell;
  int64_t input_size = 0;
  int64_t hidden_size = 0;
  int64_t proj_size = 0;  // 0 for no projection
  int64_t layers = 0;
  int64_t directions = 1;

  constexpr int64_t gates() const { return cell == Cell::kLstm ? 4 : 3; }
  /// Of h, and so of each direction's output.
  constexpr int64_t output_size() const { return proj_size > 0 ? proj_size : hidden_size; }
};

/// One direction of one layer.
struct CellWeights {
  Affine input;
  Affine recurrent;
  Affine projection;
};

/// Rows of adjacent floats, at two strides that count floats.
template <class T>
struct Rows {
  T* data = nullptr;
  int64_t outer_stride = 0;
  int64_t batch_stride = 0;

  constexpr T* at(int64_t outer, int64_t batch) const { return data + outer * outer_stride + batch * batch_stride; }
  constexpr Rows<const T> as_const() const { return {data, outer_stride, batch_stride}; }
};

struct RecurrentPlan {
  RecurrentShape shape;
  const CellWeights* weights;  // [layer * directions + direction]
  SequenceBatch batch;         // not empty

  // At (step_position(batch.first_rows, step), slot). `output` is dense, and overlaps nothing else.
  Rows<const float> input;
  Rows<float> output;

  // At (layer * directions + direction, batch.place(slot)). An initial state without data is zero, and a GRU has no c.
  // A final state may be the very same rows as its initial one.
  Rows<const float> initial_h;
  Rows<const float> initial_c;
  Rows<float> final_h;
  Rows<float> final_c;
};

}  // namespace tenon
