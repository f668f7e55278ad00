// Packing, and the layers.
#include <algorithm>
#include <memory>
#include <numeric>

#include "ops/rnn/layers.hpp"
#include "ops/robustness/calls.hpp"
#include "tenon/ops/linear.hpp"

namespace tenon::test {
namespace {

/// (steps, sequences, ...), from sequences of (length, ...).
Tensor plain_pad(const Tensors& sequences, double padding, int64_t steps = 0) {
  std::vector<Elements> elements;
  std::vector<int64_t> lengths;
  for (const Tensor& sequence : sequences) {
    elements.emplace_back(sequence);
    steps = std::max(steps, lengths.emplace_back(sequence.size(0)));
  }
  Dims sizes = {steps, sequences.size()};
  for (int64_t axis = 1; axis < sequences[0].dim(); ++axis) sizes.push_back(sequences[0].size(axis));
  return generate(sizes, [&](int64_t* i) {
    const int64_t place = std::exchange(i[1], i[0]);
    return i[0] < lengths.data()[place] ? elements.data()[place].at(i + 1) : padding;
  });
}

Tensors draw_sequences(Dice& dice) {
  const DType dtype = dice.dtype();
  Tensors sequences;
  for (int64_t count = dice.between(1, 3); count > 0; --count)
    sequences.push_back(dice.tensor({dice.between(1, 3), dice.width()}, dtype));
  return sequences;
}

Call draw_pad(Dice& dice) {
  const PadOptions options{.padding_value = 1, .total_length = dice.option<int64_t>(4, {-1, 0, kHuge, kHuge << 22U})};
  return {draw_sequences(dice), [=](const Tensors& in) -> Tensors { return {pad_sequence(in, options)}; },
          [](const Tensors& in) -> Tensors { return {plain_pad(in, 1, 4)}; }};
}

Call draw_pack_and_unpack(Dice& dice) {
  return {draw_sequences(dice), [](const Tensors& in) { return Tensors(unpack_sequence(pack_sequence(in))); },
          [](const Tensors& in) { return in; }};
}

Call draw_pack_and_pad(Dice& dice) {
  return {{dice.tensor({3, 3, dice.width()}, dice.dtype()), random_tensor(dice.random(), 3, DType::kInt32, 1, 4)},
          [](const Tensors& in) -> Tensors {
            const auto [padded, lengths] = pad_packed_sequence(pack_padded_sequence(in[0], in[1]));
            return {padded, lengths};
          },
          [](const Tensors& in) -> Tensors {
            Tensors sequences;
            for (int64_t place = 0; const double length : values_of(in[1])) {
              sequences.push_back(in[0].select(1, place++).slice(0, 0, static_cast<int64_t>(length)));
            }
            return {plain_pad(sequences, 0), in[1]};
          }};
}

Call draw_packed_parts(Dice& dice) {
  const Tensor order = tensor_of(3, {2, 0, 1}, DType::kInt64);
  return {
      {dice.tensor({6, dice.width()}, dice.dtype()), tensor_of(3, {3, 2, 1}, DType::kInt64), order},
      [](const Tensors& in) -> Tensors { return {pad_packed_sequence(PackedSequence(in[0], in[1], in[2])).get0()}; },
      [](const Tensors& in) -> Tensors {
        const std::vector<double> counts = values_of(in[1]);
        const std::vector<double> places = values_of(in[2]);
        const Elements data(in[0]);
        Dims sizes = {counts.size(), static_cast<int64_t>(counts[0])};
        for (int64_t axis = 1; axis < in[0].dim(); ++axis) sizes.push_back(in[0].size(axis));
        return {generate(sizes, [&](int64_t* i) {
          const int64_t slot =
              places.empty() ? i[1] : std::ranges::find(places, static_cast<double>(i[1])) - places.begin();
          i[1] = slot + static_cast<int64_t>(std::accumulate(counts.begin(), counts.begin() + i[0], 0.0));
          return slot < static_cast<int64_t>(counts.data()[i[0]]) ? data.at(i + 1) : 0;
        })};
      }};
}

Call draw_linear(Dice& dice) {
  const bool wide_input = dice.between(0, 2) == 0;
  const Tensor weight = dice.tensor(wide_input ? Dims(3, dice.width()) : Dims(dice.width(), 3));
  const Tensor bias = dice.tensor(weight.size(0));
  const Linear layer({{"weight", weight}, {"bias", bias}});
  return {{dice.tensor({dice.between(1, 7), weight.size(1)})},
          [=](const Tensors& in) -> Tensors { return {layer.forward(in[0])}; },
          [=](const Tensors& in) -> Tensors { return {reference::linear(in[0], weight, bias)}; },
          [=](const Tensor& out, const Tensors& in) { layer.forward_out(out, in[0]); },
          0};
}

/// Puts tensors in the place of a layer's parameters, without the heap.
const StateDict& replaced(StateDict& parameters, const Tensors& tensors) {
  for (size_t i = 0; auto& entry : parameters) entry.second = tensors[i++];
  return parameters;
}

/// The layer is built from the call's inputs, which then leave `parameters` again.
template <class Layer>
Layer built_from(StateDict& parameters, const Tensors& tensors) {
  const auto clear = [](StateDict* all) { replaced(*all, {}); };
  const std::unique_ptr<StateDict, decltype(clear)> until_built(&parameters, clear);
  return Layer(replaced(parameters, tensors));
}

Call draw_linear_loading(Dice& dice) {
  const auto parameters = std::make_shared<StateDict>(StateDict{{"bias", {}}, {"weight", {}}});
  const Tensor input = dice.tensor({2, dice.width()});
  const int64_t units = dice.pick({1, 2, 3, 4, 19});
  return {{dice.tensor(units), dice.tensor({units, dice.width()})},
          [=](const Tensors& in) -> Tensors { return {built_from<Linear>(*parameters, in).forward(input)}; },
          [=](const Tensors& in) -> Tensors { return {reference::linear(input, in[1], in[0])}; },
          {},
          0};
}

Call draw_recurrent_loading(Dice& dice) {
  const LayerSizes sizes{.lstm = dice.coin(), .input = dice.width(), .hidden = dice.between(1, 3)};
  const auto parameters = std::make_shared<StateDict>(random_parameters(dice.random(), sizes));
  Tensors tensors;
  for (const auto& entry : *parameters) tensors.push_back(entry.second);
  const Tensor input = dice.tensor({2, sizes.input});
  return {tensors,
          [=](const Tensors& in) -> Tensors {
            return {sizes.lstm ? built_from<LSTM>(*parameters, in).forward(input).get0()
                               : built_from<GRU>(*parameters, in).forward(input).get0()};
          },
          [=](const Tensors& in) -> Tensors {
            StateDict given = *parameters;
            return {reference::recurrent(sizes, replaced(given, in), input).output};
          },
          {},
          0};
}

/// The dice's width is that of the output.
LayerSizes draw_sizes(Dice& dice, int64_t directions) {
  const int64_t width = 1 + (dice.width() - 1) % 36;  // past two of the widest vectors of floats
  LayerSizes sizes{dice.coin(), dice.between(1, 5), width, 0, width < 10 ? dice.between(1, 2) : 1, directions};
  if (sizes.lstm && dice.between(0, 2) == 0) sizes.hidden += 1 + (sizes.projection = width) % 3;
  return sizes;
}

Call draw_forward(Dice& dice) {
  const LayerSizes sizes = draw_sizes(dice, dice.between(1, 2));
  const StateDict parameters = random_parameters(dice.random(), sizes);
  const AnyLayer layer(sizes, parameters);
  const bool packed = dice.coin();
  const int64_t batch = dice.between(1, 3);
  const int64_t count = sizes.layers * sizes.directions;
  Tensors inputs = {dice.tensor({2, batch, sizes.input}), dice.tensor({count, batch, sizes.output()})};
  if (sizes.lstm) inputs.push_back(dice.tensor({count, batch, sizes.hidden}));
  return {inputs,
          [=](const Tensors& in) -> Tensors {
            if (!packed) {
              const Result result = layer.forward(in[0], in[1], in[2]);
              return {result.output, result.h};
            }
            const PackedSequence input = pack_padded_sequence(in[0], Tensor::of({in[0].size(0)}).expand(batch));
            const Result result = layer.forward(input, in[1], in[2]);
            return {result.output.reshape({in[0].size(0), batch, -1}), result.h};
          },
          [=](const Tensors& in) -> Tensors {
            const auto of = [](const Tensor& all, int64_t place) { return all.defined() ? all.select(1, place) : all; };
            if (in[0].dim() == 2) {
              const Result result = reference::recurrent(sizes, parameters, in[0], in[1], in[2]);
              return {result.output, result.h};
            }
            const int64_t sequences = in[0].size(1);
            const Tensor output = Tensor::empty({in[0].size(0), sequences, sizes.directions * sizes.output()});
            const Tensor h = Tensor::empty({count, sequences, sizes.output()});
            for (int64_t i = 0; i < sequences; ++i) {
              const Result result = reference::recurrent(sizes, parameters, of(in[0], i), of(in[1], i), of(in[2], i));
              assign(of(output, i), values_of(result.output));
              assign(of(h, i), values_of(result.h));
            }
            return {output, h};
          },
          {},
          0};
}

Call draw_step(Dice& dice) {
  const LayerSizes sizes = draw_sizes(dice, 1);
  const StateDict parameters = random_parameters(dice.random(), sizes);
  const AnyLayer layer(sizes, parameters);
  const int64_t batch = dice.between(1, 3);
  const Tensor h = fenced(Tensor::zeros({sizes.layers, batch, sizes.output()}));
  const Tensor c = fenced(Tensor::zeros({sizes.layers, batch, sizes.hidden}), Fence::kBefore);
  const Tensor zero = Tensor::zeros({});
  const auto step = [=](const Tensor& out, const Tensors& in) {
    h.copy_(zero);
    c.copy_(zero);
    layer.step_out(out, in[0], h, c);
  };
  return {{dice.tensor({batch, sizes.input})},
          [=](const Tensors& in) -> Tensors {
            const Tensor out = Tensor::empty({batch, sizes.output()});
            step(out, in);
            return {out};
          },
          [=](const Tensors& in) -> Tensors {
            const Tensor out = Tensor::empty({batch, sizes.output()});
            for (int64_t i = 0; i < batch; ++i) {
              assign(out.select(0, i),
                     values_of(reference::recurrent(sizes, parameters, in[0].slice(0, i, i + 1)).output));
            }
            return {out};
          },
          step,
          0};
}

TENON_TEST_FUNCTIONS(Sequences, Function{"pad", draw_pad}, Function{"pack_and_unpack", draw_pack_and_unpack},
                     Function{"pack_and_pad", draw_pack_and_pad}, Function{"packed_parts", draw_packed_parts},
                     Function{"linear", draw_linear}, Function{"linear_loading", draw_linear_loading},
                     Function{"recurrent_loading", draw_recurrent_loading}, Function{"forward", draw_forward},
                     Function{"step", draw_step});

}  // namespace
}  // namespace tenon::test
