// Each step is one product, and one kernel for the biases, the gates, the state and the output.
#include "cuda/cells.hpp"
#include "cuda/copy.hpp"
#include "cuda/divisor.hpp"
#include "cuda/launch.hpp"

namespace tenon::cuda {
namespace {

/// Between the caller's state, by place, and the running one, by slot.
struct MoveState {
  TENON_DEVICE void operator()(int64_t item) const {
    int64_t slot = item;
    const int64_t unit = size.peel(slot);
    const int64_t place = places != nullptr ? places[slot] : slot;
    if (final.data != nullptr) {
      final.at(index, place)[unit] = running[item];
    } else {
      running[item] = initial.data != nullptr ? initial.at(index, place)[unit] : 0;
    }
  }

  float* running;
  Divisor<int64_t> size;
  int64_t index;
  const int64_t* places;
  Rows<const float> initial;
  Rows<float> final;
};

template <Cell kCell>
struct Gates {
  static constexpr int kGates = gates_of(kCell);

  TENON_DEVICE void operator()(int64_t item) const {
    int64_t slot = item;
    const int64_t unit = units.peel(slot);
    float of_input[kGates];
    float of_state[kGates];
    TENON_UNROLL
    for (int gate = 0; gate < kGates; ++gate) {
      const int64_t column = gate * units.size() + unit;
      of_input[gate] = from_input[slot * kGates * units.size() + column];
      of_state[gate] = from_state[slot * kGates * units.size() + column] + state_bias[column];
    }
    const float next = step_cell<kCell>(of_input, of_state, (kCell == Cell::kLstm ? c : h)[item]);
    h[item] = next;
    if (out != nullptr) out[slot * out_stride + unit] = next;
  }

  Divisor<int64_t> units;
  const float* from_input;
  const float* from_state;
  const float* state_bias;
  float* h;
  float* c;
  float* out;  // null if a projection follows
  int64_t out_stride;
};

}  // namespace

void run_stepwise(const Queue& queue, const Multiplier& multiply, const RecurrentPlan& plan, const BatchTables& tables,
                  const Pass& pass) {
  const RecurrentShape& shape = plan.shape;
  const SequenceBatch& batch = plan.batch;
  const CellWeights& weights = pass.weights;
  const int64_t units = shape.hidden_size;
  const int64_t size = shape.output_size();
  const bool projects = shape.proj_size > 0;
  const auto rows_of = [&](int64_t width) { return Buffer(queue, batch.size * width * kFloatBytes); };
  const Buffer from_state = rows_of(shape.gates() * units);
  const Buffer h = rows_of(size);
  const Buffer c = rows_of(shape.cell == Cell::kLstm ? units : 0);
  const Buffer unprojected = rows_of(projects ? units : 0);
  const auto move_state = [&](const Buffer& running, int64_t width, Rows<const float> from, Rows<float> to) {
    if (running.get() == nullptr) return;
    launch(queue, batch.size * width,
           MoveState{running.get<float>(), Divisor<int64_t>(width), pass.index, tables.places, from, to});
  };

  move_state(h, size, plan.initial_h, {});
  move_state(c, units, plan.initial_c, {});
  // The slots that a step does not reach keep their state: the final one, or in reverse the initial one.
  for (int64_t i = 0; i < batch.steps; ++i) {
    const int64_t step = pass.reversed ? batch.steps - 1 - i : i;
    const int64_t first = first_token(batch.first_rows, batch.size, step);
    const int64_t live = first_token(batch.first_rows, batch.size, step + 1) - first;
    float* out = pass.output.at(step_position(batch.first_rows, step), 0);
    const int64_t out_stride = pass.output.batch_stride;
    multiply(from_state.get<float>(), {h.get<float>(), live, size}, weights.recurrent);
    const auto apply = [&]<Cell kCell>() {
      launch(queue, live * units,
             Gates<kCell>{Divisor<int64_t>(units), pass.from_input + first * shape.gates() * units,
                          from_state.get<float>(), weights.recurrent.bias, (projects ? unprojected : h).get<float>(),
                          c.get<float>(), projects ? nullptr : out, out_stride});
    };
    shape.cell == Cell::kLstm ? apply.operator()<Cell::kLstm>() : apply.operator()<Cell::kGru>();
    if (!projects) continue;
    multiply(h.get<float>(), {unprojected.get<float>(), live, units}, weights.projection);
    copy_within(queue, copy_of_floats(out, h.get<float>()).add({size, 1, 1}).add({live, out_stride, size}).finish());
  }
  move_state(h, size, {}, plan.final_h);
  move_state(c, units, {}, plan.final_c);
}

}  // namespace tenon::cuda
