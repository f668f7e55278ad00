// The steps of one recurrent layer, once its inputs have been multiplied. There are two ways to run them.
#pragma once

#include <array>
#include <cmath>
#include <optional>

#include "cuda/block.hpp"
#include "cuda/product.hpp"

namespace tenon::cuda {

/// One direction of one layer.
struct Pass {
  CellWeights weights;
  const float* from_input;  // a row of gates for each token
  Rows<float> output;       // its own columns
  int64_t index;            // among the states
  bool reversed;
};

/// A batch's tables, on the device.
struct BatchTables {
  const int64_t* first_rows;
  const int64_t* places;
};

/// The token at which a step starts. `first_rows` is the batch's, or a copy.
constexpr int64_t first_token(const int64_t* first_rows, int64_t batch_size, int64_t step) {
  return first_rows != nullptr ? first_rows[step] : step * batch_size;
}

/// A product by cuBLAS and a kernel for each step. It takes any layer.
void run_stepwise(const Queue& queue, const Multiplier& multiply, const RecurrentPlan& plan, const BatchTables& tables,
                  const Pass& pass);

/// How the blocks of one launch, which keep the weights in shared memory, share a layer.
struct Residence {
  int units;   // of each block
  int groups;  // of sequences, each with blocks of its own
  int passes;  // in one launch
};

/// None if the weights do not fit, or if the batch is so large that running stepwise is faster.
std::optional<Residence> plan_residence(const RecurrentPlan& plan, const runtime::Capacity& capacity);

/// The output must hold kUnwritten, if there are several steps. No final h may be its own initial one.
void run_resident(const Queue& queue, const RecurrentPlan& plan, const BatchTables& tables, const Residence& residence,
                  std::span<const Pass> passes);

/// The bits of a NaN that no step writes.
inline constexpr std::uint32_t kUnwritten = 0xffffffffU;

constexpr int gates_of(Cell cell) { return static_cast<int>(RecurrentShape{cell}.gates()); }

TENON_DEVICE float sigmoid(float x) {
#ifdef __CUDACC__
  return __fdividef(1, 1 + std::exp(-x));  // within 2 ulp, and without the branch that would keep the gates apart
#else
  return 1 / (1 + std::exp(-x));
#endif
}

/// One unit's step, from each gate's two affine parts. `kept` is an LSTM's c or a GRU's h. Gives the new h.
template <Cell kCell>
TENON_DEVICE float step_cell(const float (&of_input)[gates_of(kCell)], const float (&of_state)[gates_of(kCell)],
                             float& kept) {
  const auto opening = [&](int gate) { return sigmoid(of_input[gate] + of_state[gate]); };
  if constexpr (kCell == Cell::kLstm) {
    kept = opening(1) * kept + opening(0) * std::tanh(of_input[2] + of_state[2]);
    return opening(3) * std::tanh(kept);
  } else {
    const float candidate = std::tanh(of_input[2] + opening(0) * of_state[2]);
    return kept = candidate + opening(1) * (kept - candidate);
  }
}

}  // namespace tenon::cuda
