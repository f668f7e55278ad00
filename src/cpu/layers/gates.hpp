// All that tells an LSTM from a GRU on the CPU.
#pragma once

#include "ops/layers/recurrent_plan.hpp"

namespace tenon::cpu {

/// One step of some units of some sequences. `u`, `v` and `carry` start at the first of these units. `u` and `v` are in
/// the product's order of columns, with a vector to spare after the layer's last; `carry` holds whole, aligned vectors.
struct GateBlock {
  int64_t rows;
  int64_t first_unit;
  int64_t units;
  float* u;  // W_ih x + b_ih; overwritten
  int64_t u_pitch;
  const float* v;  // W_hh h + b_hh
  int64_t v_pitch;
  float* carry;  // an LSTM's c or a GRU's h; updated
  int64_t carry_pitch;
  float* const* hidden;  // for each row, where unit 0 of the new h goes
};

using GateKernel = void (*)(const GateBlock& block);
GateKernel gate_kernel(Cell cell);

}  // namespace tenon::cpu
