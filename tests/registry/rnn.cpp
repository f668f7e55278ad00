#include "registry/registry.hpp"
#include "tenon/ops/linear.hpp"
#include "tenon/ops/recurrent.hpp"

namespace tenon::registry {
namespace {

/// The last inputs, under the option "names".
StateDict parameters(const Tensors& inputs, const Options& options) {
  const std::vector<std::string> names = options.texts("names");
  StateDict weights;
  for (std::size_t i = 0; i < names.size(); ++i) weights[names[i]] = inputs[inputs.size() - names.size() + i];
  return weights;
}

void append(Tensors& results, const Tensor& tensor) { results.push_back(tensor); }
void append(Tensors& results, const PackedSequence& sequence) { results.push_back(sequence.data()); }
template <class A, class B>
void append(Tensors& results, const Tuple<A, B>& pair) {
  append(results, pair.get0());
  append(results, pair.get1());
}

Tensor copy_of(const Tensor& state) { return state.clone(); }
T_TensorTensor_T copy_of(const T_TensorTensor_T& state) { return {state.get0().clone(), state.get1().clone()}; }

/// The inputs are data, batch_sizes, sorted_indices, h, c and the parameters. The results are the output's data and
/// the final state. With "out", it streams (T, B, I) through step_out, and a repeated call goes on from its last state.
template <class Layer, class State>
Call recurrent(const Tensors& inputs, const Options& options, const State& state) {
  const Layer layer(
      parameters(inputs, options),
      {.prefix = options.text("prefix"), .batch_first = options.flag("batch_first"), .device = inputs[0].device()});
  const Tensor& input = inputs[0];
  if (inputs[1].defined()) {
    return [=, packed = PackedSequence(input, inputs[1], inputs[2])](Tensors& results) {
      append(results, layer.forward_with_packed_input(packed, state));
    };
  }
  if (!options.flag("out")) return [=](Tensors& results) { append(results, layer.forward(input, state)); };

  const Tensor output = layer.forward(input, state).get0();
  std::vector<T_TensorTensor_T> steps;
  steps.reserve(static_cast<std::size_t>(input.size(0)));
  for (std::int64_t t = 0; t < input.size(0); ++t) steps.emplace_back(output.select(0, t), input.select(0, t));
  output.copy_(Tensor::zeros({}));
  return [=, running = inputs[3].defined() ? copy_of(state) : layer.zero_state(input.size(1))](Tensors& results) {
    for (const T_TensorTensor_T& step : steps) layer.step_out(step.get0(), step.get1(), running);
    append(results, output);
    append(results, running);
  };
}

const Operator kLstm("lstm", [](const Tensors& inputs, const Options& options) {
  return recurrent<LSTM>(inputs, options, T_TensorTensor_T(inputs[3], inputs[4]));
});

const Operator kGru("gru", [](const Tensors& inputs, const Options& options) {
  return recurrent<GRU>(inputs, options, inputs[3]);
});

const Operator kLinear("linear", [](const Tensors& inputs, const Options& options) {
  const Linear layer(parameters(inputs, options), {}, inputs[0].device());
  return allocating_or_out(
      options, [=] { return layer.forward(inputs[0]); }, [=](const Tensor& out) { layer.forward_out(out, inputs[0]); });
});

PadOptions pad_options(const Options& options) {
  PadOptions pad{.batch_first = options.flag("batch_first"), .padding_value = options.number("padding_value")};
  if (options.has("total_length")) pad.total_length = options.integer("total_length");
  return pad;
}

void append_parts(Tensors& results, const PackedSequence& packed) {
  results.insert(results.end(), {packed.data(), packed.batch_sizes(), packed.sorted_indices()});
}

const Operator kPackPadded("pack_padded_sequence", [](const Tensors& inputs, const Options& options) -> Call {
  const PackOptions pack{options.flag("batch_first"), options.flag("enforce_sorted")};
  return [=, lengths = inputs[1].to(kCPU)](Tensors& results) {
    append_parts(results, pack_padded_sequence(inputs[0], lengths, pack));
  };
});

const Operator kPack("pack_sequence", [](const Tensors& inputs, const Options&) -> Call {
  return [=](Tensors& results) { append_parts(results, pack_sequence(inputs)); };
});

const Operator kPadPacked("pad_packed_sequence", [](const Tensors& inputs, const Options& options) -> Call {
  return [packed = PackedSequence(inputs[0], inputs[1], inputs[2]), pad = pad_options(options)](Tensors& results) {
    append(results, pad_packed_sequence(packed, pad));
  };
});

const Operator kPad("pad_sequence", [](const Tensors& inputs, const Options& options) -> Call {
  return [=, pad = pad_options(options)](Tensors& results) { results.push_back(pad_sequence(inputs, pad)); };
});

const Operator kUnpack("unpack_sequence", [](const Tensors& inputs, const Options&) -> Call {
  return [packed = PackedSequence(inputs[0], inputs[1], inputs[2])](Tensors& results) {
    for (Tensor& sequence : unpack_sequence(packed)) results.push_back(std::move(sequence));
  };
});

}  // namespace
}  // namespace tenon::registry
