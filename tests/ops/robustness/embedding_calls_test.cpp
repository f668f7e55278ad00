#include <algorithm>
#include <limits>

#include "ops/robustness/calls.hpp"
#include "reference/embedding.hpp"

namespace tenon::test {
namespace {

constexpr int64_t kRows = 5;

DType index_dtype(Dice& dice) { return dice.pick({DType::kInt32, DType::kInt64}); }

Call draw_embedding(Dice& dice) {
  return {
      {dice.tensor({kRows, dice.width()}, dice.dtype()), dice.whole({2, dice.between(1, 6)}, kRows, index_dtype(dice))},
      [](const Tensors& in) -> Tensors { return {embedding(in[0], in[1])}; },
      [](const Tensors& in) -> Tensors {
        const Elements weight(in[0]);
        const Elements indices(in[1]);
        const int64_t rank = in[1].dim();
        Dims sizes = in[1].sizes();
        sizes.push_back(in[0].size(1));
        return {generate(sizes, [&](int64_t* i) { return weight({static_cast<int64_t>(indices.at(i)), i[rank]}); })};
      },
      [](const Tensor& out, const Tensors& in) { embedding_out(out, in[0], in[1]); }};
}

reference::BagInputs draw_bags(Dice& dice) {
  reference::BagInputs in{
      dice.tensor({kRows, dice.width()}, dice.pick(kFloats)), {}, {}, dice.pick<EmbeddingBagMode>({kSum, kMean, kMax})};
  const bool rectangular = dice.between(0, 2) == 0;
  in.indices = dice.whole(rectangular ? Dims(3, 4) : Dims(12), kRows, index_dtype(dice));
  if (!rectangular) {
    in.options.include_last_offset = dice.coin();
    std::vector<double> offsets = {0, static_cast<double>(dice.between(0, 5)),
                                   static_cast<double>(dice.between(5, 12))};
    if (in.options.include_last_offset) offsets.push_back(12);
    in.offsets = tensor_of(offsets.size(), offsets, index_dtype(dice));
  }
  if (in.mode == kSum && dice.coin())
    in.options.per_sample_weights = dice.tensor(in.indices.sizes(), in.weight.dtype());
  if (dice.coin()) in.options.padding_idx = dice.between(-kRows, kRows - 1);
  in.options.scale_grad_by_freq = in.mode != kMax && dice.coin();
  return in;
}

EmbeddingBagOptions perhaps_spoiled(Dice& dice, EmbeddingBagOptions options) {
  options.padding_idx = dice.option(options.padding_idx, {kRows, -kRows - 1, std::numeric_limits<int64_t>::min()});
  return options;
}

EmbeddingBagOptions weighted(EmbeddingBagOptions options, const Tensor& weights) {
  options.per_sample_weights = weights;
  return options;
}

Tensors listed(const T_TensorTensorTensorTensor_T& all) { return {all.get0(), all.get1(), all.get2(), all.get3()}; }

Call draw_bag(Dice& dice) {
  const reference::BagInputs bags = draw_bags(dice);
  const EmbeddingBagMode mode = bags.mode;
  const EmbeddingBagOptions options = perhaps_spoiled(dice, bags.options);
  return {{bags.weight, bags.indices, bags.offsets, options.per_sample_weights},
          [=](const Tensors& in) { return listed(embedding_bag(in[0], in[1], in[2], mode, weighted(options, in[3]))); },
          [=](const Tensors& in) {
            return listed(reference::embedding_bag({in[0], in[1], in[2], mode, weighted(options, in[3])}));
          },
          [=](const Tensor& out, const Tensors& in) {
            embedding_bag_out(out, in[0], in[1], in[2], mode, weighted(options, in[3]));
          },
          0};
}

/// From what the forward pass saved, whether or not that fits the indices.
Tensor plain_backward(const Tensors& in, EmbeddingBagMode mode, const EmbeddingBagOptions& options) {
  const Elements gradient(in[0]);
  const std::vector<double> indices = values_of(in[1]);
  const std::vector<double> weights = in[2].defined() ? values_of(in[2]) : std::vector<double>(indices.size(), 1);
  const std::vector<double> offset2bag = values_of(in[3]);
  const Elements bag_size(in[4]);
  const Elements winners(in[5]);
  const int64_t padding = options.padding_idx ? (*options.padding_idx + kRows) % kRows : -1;
  const bool is_max = mode == kMax;
  const bool is_mean = mode == kMean;
  const int64_t bags = in[0].size(0);
  return generate({kRows, in[0].size(1)}, [&](int64_t* at) {
    const auto row = static_cast<double>(at[0]);
    double sum = 0;
    double count = 0;
    for (int64_t bag = 0; is_max && bag < bags; ++bag) {
      if (bag_size({bag}) != 0 && winners({bag, at[1]}) == row) sum += gradient({bag, at[1]});
    }
    for (size_t i = 0; !is_max && at[0] != padding && i < indices.size(); ++i) {
      if (indices[i] != row) continue;
      const auto bag = static_cast<int64_t>(offset2bag[i]);
      sum += weights[i] * gradient({bag, at[1]}) / (is_mean ? bag_size({bag}) : 1);
      ++count;
    }
    return options.scale_grad_by_freq && count > 0 ? sum / count : sum;
  });
}

Call draw_bag_backward(Dice& dice) {
  const reference::BagInputs bags = draw_bags(dice);
  const T_TensorTensorTensorTensor_T saved = reference::embedding_bag(bags);
  const EmbeddingBagMode mode = bags.mode;
  const EmbeddingBagOptions options = perhaps_spoiled(dice, bags.options);
  const int64_t rows = dice.option(kRows, {-1, 0, kHuge, std::numeric_limits<int64_t>::max()});
  return {
      {dice.tensor(saved.get0().sizes(), bags.weight.dtype()), bags.indices, options.per_sample_weights, saved.get1(),
       saved.get2(), saved.get3()},
      [=](const Tensors& in) -> Tensors {
        return {embedding_bag_backward(in[0], {{}, in[3], in[4], in[5]}, in[1], rows, mode, weighted(options, in[2]))};
      },
      [=](const Tensors& in) -> Tensors { return {plain_backward(in, mode, options)}; },
      [=](const Tensor& out, const Tensors& in) {
        embedding_bag_backward_out(out, in[0], {{}, in[3], in[4], in[5]}, in[1], rows, mode, weighted(options, in[2]));
      },
      0};
}

TENON_TEST_FUNCTIONS(Embedding, Function{"rows", draw_embedding}, Function{"bag", draw_bag},
                     Function{"bag_backward", draw_bag_backward});

}  // namespace
}  // namespace tenon::test
