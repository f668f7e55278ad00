// One direction of one layer, run over a few sequences.
#pragma once

#include <span>

#include "cpu/layers/gates.hpp"
#include "cpu/layers/lockstep.hpp"
#include "cpu/layers/product.hpp"
#include "ops/layers/recurrent_plan.hpp"

namespace tenon::cpu {

/// The most sequences that a pass takes.
inline constexpr int64_t kPassRows = kRowsPerProduct / 2;

/// How several threads can share one pass. At most one of the two is in use.
struct PassThreads {
  int unit_tasks = 1;     // split the hidden units of each step
  int64_t lookahead = 0;  // a second task multiplies this many inputs ahead: from the batch size to kPassRows
};

/// What the passes of one call share. Offsets and pitches count floats.
struct PassSetup {
  PassSetup(const RecurrentPlan& given, PassThreads sharing);

  const RecurrentPlan& plan;
  const ProductKernel& product;
  GateKernel gates;
  PassThreads threads;
  int64_t parity;  // whether step 0 sweeps the weights backwards

  int64_t rows;
  int64_t u_pitch;
  int64_t v_pitch;
  int64_t carry_pitch;
  int64_t projected_pitch;
  // The input products of the next few steps come first in a pass's working memory; then these.
  int64_t v_offset;  // for each task, the recurrent products that await their gates
  int64_t carry_offset;
  int64_t unprojected_offset;
  int64_t projected_offset;
  int64_t memory_size;
};

struct Pass {
  int64_t layer;
  int64_t direction;
  Range steps;                     // all of them in the reverse direction; a later part goes on from the final state
  std::span<const int64_t> slots;  // rising, so that their lengths fall
  Rows<const float> input;
  Rows<float> output;  // of the whole layer
  float* memory;
  Lockstep& lockstep;  // used only if threads share the pass
};

/// Call it with subnormals flushed.
void run_pass(const PassSetup& setup, const Pass& pass);

}  // namespace tenon::cpu
