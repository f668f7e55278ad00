// The calls of LSTM and GRU. Here a GRU's state is a pair too, whose c is undefined.
#include "tenon/ops/recurrent.hpp"

#include <array>

#include "core/check.hpp"
#include "core/fail.hpp"
#include "cpu/layers/recurrent.hpp"
#include "cuda/ops.hpp"
#include "ops/layers/recurrent_model.hpp"
#include "ops/packing/packed_layout.hpp"

namespace tenon {
namespace {

using detail::RecurrentModel;

struct State {
  const Tensor& h;
  const Tensor& c;
};

/// Which axes of a tensor are a Rows' two. Input without a batch axis, and one streamed step, each lack one.
struct Axes {
  static constexpr int64_t kNone = -1;
  int64_t outer;
  int64_t batch;
};
constexpr Axes kPacked{0, 0};
constexpr Axes kUnbatched{0, Axes::kNone};
constexpr Axes kOneStep{Axes::kNone, 0};
constexpr Axes kBatchSecond{0, 1};
constexpr Axes kBatchFirst{1, 0};

template <class T>
Rows<T> rows_of(const Tensor& tensor, Axes axes) {
  if (!tensor.defined()) return {};
  const auto stride = [&](int64_t axis) { return axis == Axes::kNone ? 0 : tensor.strides().data()[axis]; };
  if constexpr (std::is_const_v<T>) {
    return {static_cast<T*>(tensor.const_data_ptr()), stride(axes.outer), stride(axes.batch)};
  } else {
    return {static_cast<T*>(tensor.data_ptr()), stride(axes.outer), stride(axes.batch)};
  }
}

/// `tensor`, or a copy in `holder` if the kernels cannot use it as it lies.
const Tensor& staged(const Tensor& tensor, Tensor& holder) {
  if (!tensor.defined() || has_dense_rows(tensor)) return tensor;
  return holder = tensor.clone();
}

/// One call on one batch.
class Call {
 public:
  Call(std::string_view function, const RecurrentModel& model, const SequenceBatch& batch, Axes axes)
      : function_(function), model_(model), shape_(model.shape), batch_(batch), axes_(axes) {}

  Dims output_sizes(const Tensor& input) const {
    Dims sizes = input.sizes();
    sizes[sizes.size() - 1] = shape_.directions * shape_.output_size();
    return sizes;
  }

  void check_state(State state) const {
    check_state("h", state.h, shape_.output_size());
    if (shape_.cell == Cell::kLstm) check_state("c", state.c, shape_.hidden_size);
  }

  template <class Make>
  T_TensorTensor_T new_state(Make make) const {
    const auto part = [&](int64_t size) { return make(state_sizes(size), DType::kFloat32, model_.device); };
    return {part(shape_.output_size()), shape_.cell == Cell::kLstm ? part(shape_.hidden_size) : Tensor()};
  }

  T_TensorT_TensorTensor_T_T forward(const Tensor& input, State initial) const {
    if (initial.h.defined() || initial.c.defined()) check_state(initial);
    T_TensorT_TensorTensor_T_T result(Tensor::empty(output_sizes(input), DType::kFloat32, model_.device),
                                      new_state(Tensor::empty));
    std::array<Tensor, 3> holders;
    run(result.get0(), staged(input, holders[0]), {staged(initial.h, holders[1]), staged(initial.c, holders[2])},
        {result.get1().get0(), result.get1().get1()});
    return result;
  }

  /// The tensors keep the rules of a RecurrentPlan.
  void run(const Tensor& output, const Tensor& input, State initial, State final) const {
    if (batch_.size == 0) return;
    const Axes state_axes = is_batched() ? kBatchSecond : kUnbatched;
    const RecurrentPlan plan{shape_,
                             model_.weights.data(),
                             batch_,
                             rows_of<const float>(input, axes_),
                             rows_of<float>(output, axes_),
                             rows_of<const float>(initial.h, state_axes),
                             rows_of<const float>(initial.c, state_axes),
                             rows_of<float>(final.h, state_axes),
                             rows_of<float>(final.c, state_axes)};
    model_.device == kCPU ? cpu::recurrent(plan) : cuda::recurrent({function_, model_.device}, plan);
  }

 private:
  bool is_batched() const { return axes_.batch != Axes::kNone; }

  Dims state_sizes(int64_t size) const {
    const int64_t count = shape_.layers * shape_.directions;
    return is_batched() ? Dims(count, batch_.size, size) : Dims(count, size);
  }

  void check_state(std::string_view name, const Tensor& part, int64_t size) const {
    check_operand(function_, name, part, model_.device);
    if (part.sizes() != state_sizes(size)) {
      fail(function_, "{} has sizes {}, but this layer and input need {}: layers times directions, {}features", name,
           part.sizes(), state_sizes(size), is_batched() ? "batch, " : "");
    }
  }

  std::string_view function_;
  const RecurrentModel& model_;
  const RecurrentShape& shape_;
  SequenceBatch batch_;
  Axes axes_;
};

void check_input(std::string_view function, const RecurrentModel& model, const Tensor& input, int64_t highest_rank,
                 std::string_view expected) {
  check_operand(function, "input", input, model.device);
  if (input.dim() < 2 || input.dim() > highest_rank || input.size(-1) != model.shape.input_size) {
    fail(function, "input has sizes {}, but must be {}, with {} features", input.sizes(), expected,
         model.shape.input_size);
  }
}

T_TensorT_TensorTensor_T_T forward_padded(std::string_view function, const RecurrentModel& model, const Tensor& input,
                                          State state) {
  check_input(function, model, input, 3,
              model.batch_first ? "(batch, steps, features) or (steps, features)"
                                : "(steps, batch, features) or (steps, features)");
  if (input.dim() == 2 && model.from_cell) {
    fail(function,
         "input has sizes {}, which for a cell's weights could be a batch or a sequence; call step_out for one step "
         "of a batch, or add a batch axis",
         input.sizes());
  }
  const Axes axes = input.dim() == 2 ? kUnbatched : model.batch_first ? kBatchFirst : kBatchSecond;
  const int64_t steps = input.size(axes.outer);
  const int64_t batch = input.dim() == 2 ? 1 : input.size(axes.batch);
  if (steps == 0) fail(function, "input has sizes {}, but needs at least one step", input.sizes());
  return Call(function, model, {steps, batch, steps * batch}, axes).forward(input, state);
}

T_PackedSequenceT_TensorTensor_T_T forward_packed(std::string_view function, const RecurrentModel& model,
                                                  const PackedSequence& input, State state) {
  check_input(function, model, input.data(), 2, "(tokens, features)");
  const PackedLayout layout(function, input);
  auto [output, final] = Call(function, model, layout.batch(), kPacked).forward(input.data(), state);
  return {input.with_data(std::move(output)), std::move(final)};
}

T_TensorTensor_T zeros(std::string_view function, const RecurrentModel& model, int64_t batch) {
  if (batch < 0) fail(function, "batch is {}, but must not be negative", batch);
  return Call(function, model, {1, batch, batch}, kOneStep).new_state(Tensor::zeros);
}

void step(std::string_view function, const RecurrentModel& model, const Tensor& out, const Tensor& input, State state) {
  if (model.shape.directions == 2) {
    fail(function, "the layer is bidirectional, and so needs the whole sequence; call forward");
  }
  check_input(function, model, input, 2, "(batch, features)");
  const Call call(function, model, {1, input.size(0), input.size(0)}, kOneStep);
  call.check_state(state);
  check_out(function, out, call.output_sizes(input), DType::kFloat32, model.device);
  check_writable(function, "h", state.h);
  if (state.c.defined()) check_writable(function, "c", state.c);
  if (state.h.numel() > 0 && is_same_view(state.h, state.c)) fail(function, "h and c are one tensor, but must be two");

  const auto meets_state = [&](const Tensor& tensor) {
    return may_overlap(tensor, state.h) || may_overlap(tensor, state.c);
  };
  if (out.is_contiguous() && has_dense_rows(input) && has_dense_rows(state.h) &&
      (!state.c.defined() || has_dense_rows(state.c)) && !may_overlap(state.h, state.c) && !meets_state(out) &&
      !meets_state(input) && !may_overlap(out, input)) {
    return call.run(out, input, state, state);
  }
  const auto [output, final] = call.forward(input, state);
  state.h.copy_(final.get0());
  if (state.c.defined()) state.c.copy_(final.get1());
  out.copy_(output);
}

std::shared_ptr<const RecurrentModel> make_model(std::string_view function, Cell cell, const StateDict& weights,
                                                 const RNNOptions& options) try {
  return std::make_shared<RecurrentModel>(cell, weights, options);
} catch (const std::bad_alloc&) {
  fail_without_heap(function);
}

}  // namespace

LSTM::LSTM(const StateDict& weights, const RNNOptions& options)
    : RecurrentLayer(make_model("LSTM", Cell::kLstm, weights, options)) {}

T_PackedSequenceT_TensorTensor_T_T LSTM::forward_with_packed_input(const PackedSequence& input,
                                                                   const T_TensorTensor_T& state) const {
  return forward_packed("LSTM::forward_with_packed_input", model(), input, {state.get0(), state.get1()});
}

T_TensorT_TensorTensor_T_T LSTM::forward(const Tensor& input, const T_TensorTensor_T& state) const {
  return forward_padded("LSTM::forward", model(), input, {state.get0(), state.get1()});
}

T_TensorTensor_T LSTM::zero_state(int64_t batch) const { return zeros("LSTM::zero_state", model(), batch); }

void LSTM::step_out(const Tensor& out, const Tensor& input, const T_TensorTensor_T& state) const {
  step("LSTM::step_out", model(), out, input, {state.get0(), state.get1()});
}

GRU::GRU(const StateDict& weights, const RNNOptions& options)
    : RecurrentLayer(make_model("GRU", Cell::kGru, weights, options)) {}

T_PackedSequenceTensor_T GRU::forward_with_packed_input(const PackedSequence& input, const Tensor& state) const {
  auto [output, final] = forward_packed("GRU::forward_with_packed_input", model(), input, {state, Tensor()});
  return {std::move(output), std::move(final).get0()};
}

T_TensorTensor_T GRU::forward(const Tensor& input, const Tensor& state) const {
  auto [output, final] = forward_padded("GRU::forward", model(), input, {state, Tensor()});
  return {std::move(output), std::move(final).get0()};
}

Tensor GRU::zero_state(int64_t batch) const { return zeros("GRU::zero_state", model(), batch).get0(); }

void GRU::step_out(const Tensor& out, const Tensor& input, const Tensor& state) const {
  step("GRU::step_out", model(), out, input, {state, Tensor()});
}

}  // namespace tenon
