// Linear, LSTM and GRU. cuBLAS makes the products. A recurrent layer multiplies all its inputs at once; then each step
// is one product and one kernel for the biases, the gates, the state and the output.
#include <cmath>

#include "cuda/copy.hpp"
#include "cuda/launch.hpp"
#include "cuda/memory.hpp"
#include "cuda/ops.hpp"
#include "ops/layers/recurrent_plan.hpp"

namespace tenon::cuda {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

CopyPlan copy_of_floats(float* to, const float* from) {
  return {reinterpret_cast<std::byte*>(to), reinterpret_cast<const std::byte*>(from), DType::kFloat32, DType::kFloat32};
}

struct Matrix {
  const float* data;
  int64_t rows;
  int64_t stride;
};

/// `outer` times `inner` rows at one stride that cuBLAS takes: where they lie, or else in a copy.
class EvenRows {
 public:
  EvenRows(const Queue& queue, Rows<const float> rows, int64_t outer, int64_t inner, int64_t depth)
      : matrix_{rows.data, outer * inner, even_stride(rows, outer, inner, depth)},
        copy_(queue, matrix_.stride < depth ? matrix_.rows * depth * kFloatBytes : 0) {
    if (copy_.get() == nullptr) return;
    CopyPlan plan = copy_of_floats(copy_.get<float>(), rows.data);
    plan.add({depth, 1, 1}).add({inner, depth, rows.batch_stride}).add({outer, inner * depth, rows.outer_stride});
    copy_within(queue, plan.finish());
    matrix_ = {copy_.get<float>(), matrix_.rows, depth};
  }

  const Matrix& matrix() const { return matrix_; }

 private:
  /// 0 if there is none.
  static int64_t even_stride(Rows<const float> rows, int64_t outer, int64_t inner, int64_t depth) {
    if (inner == 1) return outer == 1 ? depth : rows.outer_stride;
    return outer == 1 || rows.outer_stride == inner * rows.batch_stride ? rows.batch_stride : 0;
  }

  Matrix matrix_;
  Buffer copy_;
};

class Multiplier {
 public:
  explicit Multiplier(const Queue& queue) : queue_(queue), workspace_(queue, runtime::kProductWorkspaceBytes) {}

  /// Leaves the bias out.
  void operator()(float* out, const Matrix& input, const Affine& affine, bool adds = false) const {
    const runtime::Product product{
        out, input.data, input.stride, affine.weights, input.rows, affine.gates * affine.units, affine.depth, adds};
    queue_.check(runtime::multiply(queue_.stream(), product, workspace_.get()));
  }

 private:
  const Queue& queue_;
  Buffer workspace_;
};

/// Between the caller's state, by place, and the running one, by slot.
struct MoveState {
  TENON_DEVICE void operator()(int64_t item) const {
    int64_t slot = item;
    const int64_t unit = peel(slot, size);
    const int64_t place = places != nullptr ? places[slot] : slot;
    if (final.data != nullptr) {
      final.at(index, place)[unit] = running[item];
    } else {
      running[item] = initial.data != nullptr ? initial.at(index, place)[unit] : 0;
    }
  }

  float* running;
  int64_t size;
  int64_t index;
  const int64_t* places;
  Rows<const float> initial;
  Rows<float> final;
};

TENON_DEVICE float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

template <Cell kCell>
struct Gates {
  TENON_DEVICE void operator()(int64_t item) const {
    int64_t slot = item;
    const int64_t unit = peel(slot, units);
    const int64_t row = slot * units * (kCell == Cell::kLstm ? 4 : 3);
    const auto u = [&](int gate) { return from_input[row + gate * units + unit] + input_bias[gate * units + unit]; };
    const auto v = [&](int gate) { return from_state[row + gate * units + unit] + state_bias[gate * units + unit]; };
    float next = 0;
    if constexpr (kCell == Cell::kLstm) {
      const float cell = sigmoid(u(1) + v(1)) * c[item] + sigmoid(u(0) + v(0)) * std::tanh(u(2) + v(2));
      next = sigmoid(u(3) + v(3)) * std::tanh(cell);
      c[item] = cell;
    } else {
      const float candidate = std::tanh(u(2) + sigmoid(u(0) + v(0)) * v(2));
      next = candidate + sigmoid(u(1) + v(1)) * (h[item] - candidate);
    }
    h[item] = next;
    if (out != nullptr) out[slot * out_stride + unit] = next;
  }

  int64_t units;
  const float* from_input;
  const float* from_state;
  const float* input_bias;
  const float* state_bias;
  float* h;
  float* c;
  float* out;  // null if a projection follows
  int64_t out_stride;
};

/// The working memory of one call, and the directions that run in it one after another.
class Recurrence {
 public:
  Recurrence(const Queue& queue, const RecurrentPlan& plan)
      : queue_(queue),
        plan_(plan),
        shape_(plan.shape),
        batch_(plan.batch),
        gate_columns_(shape_.gates() * shape_.hidden_size),
        multiply_(queue),
        places_(queue, std::as_bytes(std::span(batch_.places, batch_.places != nullptr ? slots() : 0))),
        from_input_(queue, batch_.tokens * gate_columns_ * kFloatBytes),
        from_state_(queue, batch_.size * gate_columns_ * kFloatBytes),
        h_(queue, batch_.size * shape_.output_size() * kFloatBytes),
        c_(queue, shape_.cell == Cell::kLstm ? batch_.size * shape_.hidden_size * kFloatBytes : 0),
        unprojected_(queue, shape_.proj_size > 0 ? batch_.size * shape_.hidden_size * kFloatBytes : 0) {}

  /// `input` has a row for each token, step by step.
  void run(int64_t layer, int64_t direction, const Matrix& input, Rows<float> output) const {
    const int64_t index = layer * shape_.directions + direction;
    const CellWeights& weights = plan_.weights[index];
    multiply_(from_input_.get<float>(), input, weights.input);
    move_state(h_, shape_.output_size(), index, plan_.initial_h, {});
    move_state(c_, shape_.hidden_size, index, plan_.initial_c, {});
    for (int64_t i = 0; i < batch_.steps; ++i) {
      const int64_t step = direction == 0 ? i : batch_.steps - 1 - i;
      float* out = output.at(step_position(batch_.first_rows, step), 0) + direction * shape_.output_size();
      run_step(weights, step, out, output.batch_stride);
    }
    move_state(h_, shape_.output_size(), index, {}, plan_.final_h);
    move_state(c_, shape_.hidden_size, index, {}, plan_.final_c);
  }

 private:
  size_t slots() const { return static_cast<size_t>(batch_.size); }
  int64_t first_token(int64_t step) const {
    return batch_.first_rows != nullptr ? batch_.first_rows[step] : step * batch_.size;
  }

  void move_state(const Buffer& running, int64_t size, int64_t index, Rows<const float> from, Rows<float> to) const {
    if (running.get() == nullptr) return;
    launch(queue_, batch_.size * size, MoveState{running.get<float>(), size, index, places_.get<int64_t>(), from, to});
  }

  /// The slots that this step does not reach keep their state: the final one, or in reverse the initial one.
  void run_step(const CellWeights& weights, int64_t step, float* out, int64_t out_stride) const {
    const int64_t live = first_token(step + 1) - first_token(step);
    const int64_t units = shape_.hidden_size;
    const int64_t size = shape_.output_size();
    const bool projects = shape_.proj_size > 0;
    multiply_(from_state_.get<float>(), {h_.get<float>(), live, size}, weights.recurrent);
    const auto apply = [&]<Cell kCell>() {
      launch(queue_, live * units,
             Gates<kCell>{units, from_input_.get<float>() + first_token(step) * gate_columns_, from_state_.get<float>(),
                          weights.input.bias, weights.recurrent.bias, (projects ? unprojected_ : h_).get<float>(),
                          c_.get<float>(), projects ? nullptr : out, out_stride});
    };
    shape_.cell == Cell::kLstm ? apply.operator()<Cell::kLstm>() : apply.operator()<Cell::kGru>();
    if (!projects) return;
    multiply_(h_.get<float>(), {unprojected_.get<float>(), live, units}, weights.projection);
    copy_within(queue_, copy_of_floats(out, h_.get<float>()).add({size, 1, 1}).add({live, out_stride, size}).finish());
  }

  const Queue& queue_;
  const RecurrentPlan& plan_;
  const RecurrentShape& shape_;
  const SequenceBatch& batch_;
  int64_t gate_columns_;
  Multiplier multiply_;
  Buffer places_;
  Buffer from_input_;
  Buffer from_state_;
  Buffer h_;
  Buffer c_;
  Buffer unprojected_;
};

}  // namespace

void linear(Site site, const LinearPlan& plan) {
  const Queue queue(site);
  const Affine& affine = plan.affine;
  const Multiplier multiply(queue);
  const EvenRows input(queue, {plan.input, plan.input_stride, 0}, plan.rows, 1, affine.depth);
  CopyPlan biases = copy_of_floats(plan.output, affine.bias);
  copy_within(queue, biases.add({affine.units, 1, 1}).add({plan.rows, affine.units, 0}).finish());
  multiply(plan.output, input.matrix(), affine, true);
}

void recurrent(Site site, const RecurrentPlan& plan) {
  const Queue queue(site);
  const RecurrentShape& shape = plan.shape;
  const SequenceBatch& batch = plan.batch;
  const bool packed = batch.first_rows != nullptr;
  const EvenRows first_input(queue, plan.input, packed ? batch.tokens : batch.steps, packed ? 1 : batch.size,
                             shape.input_size);
  const Recurrence recurrence(queue, plan);
  // Two layers' outputs, as a layer's second direction still reads the one before.
  const int64_t width = shape.directions * shape.output_size();
  const Buffer between(queue, std::min<int64_t>(shape.layers - 1, 2) * batch.tokens * width * kFloatBytes);

  Matrix input = first_input.matrix();
  for (int64_t layer = 0; layer < shape.layers; ++layer) {
    Rows<float> output = plan.output;
    if (layer + 1 < shape.layers) {
      output = {between.get<float>() + layer % 2 * batch.tokens * width, packed ? width : batch.size * width, width};
    }
    for (int64_t direction = 0; direction < shape.directions; ++direction)
      recurrence.run(layer, direction, input, output);
    input = {output.data, batch.tokens, width};
  }
}

}  // namespace tenon::cuda
