#include "reference/embedding.hpp"

#include <algorithm>

#include "support/tensors.hpp"

namespace tenon::reference {
namespace {

using std::int64_t;
using test::tensor_of;
using test::values_of;

struct Member {
  size_t row;
  double factor;
};

struct Grouped {
  std::vector<std::vector<Member>> bags;
  std::vector<double> bag_of_each_index;
};

Grouped group(const BagInputs& inputs) {
  const std::vector<double> indices = values_of(inputs.indices);
  std::vector<double> starts;
  if (inputs.offsets.defined()) {
    starts = values_of(inputs.offsets);
    if (inputs.options.include_last_offset) starts.pop_back();
  } else {
    for (int64_t bag = 0; bag < inputs.indices.size(0); ++bag) {
      starts.push_back(static_cast<double>(bag * inputs.indices.size(1)));
    }
  }
  const Tensor& weights = inputs.options.per_sample_weights;
  const std::vector<double> factors = weights.defined() ? values_of(weights) : std::vector<double>(indices.size(), 1);
  Grouped grouped{std::vector<std::vector<Member>>(starts.size()), {}};
  for (size_t i = 0; i < indices.size(); ++i) {
    const auto bag = static_cast<size_t>(std::ranges::upper_bound(starts, static_cast<double>(i)) - starts.begin() - 1);
    grouped.bag_of_each_index.push_back(static_cast<double>(bag));
    const auto row = static_cast<int64_t>(indices[i]);
    if (inputs.options.padding_idx == row || inputs.options.padding_idx == row - inputs.weight.size(0)) continue;
    grouped.bags[bag].push_back({static_cast<size_t>(row), factors[i]});
  }
  return grouped;
}

}  // namespace

T_TensorTensorTensorTensor_T embedding_bag(const BagInputs& inputs) {
  const auto [bags, bag_of_each_index] = group(inputs);
  const std::vector<double> table = values_of(inputs.weight);
  const auto width = static_cast<size_t>(inputs.weight.size(1));
  const bool is_max = inputs.mode == kMax;
  std::vector<double> output;
  std::vector<double> winners;
  std::vector<double> sizes;
  for (const std::vector<Member>& bag : bags) {
    sizes.push_back(static_cast<double>(bag.size()));
    for (size_t column = 0; column < width; ++column) {
      double sum = 0;
      size_t winner = bag.empty() ? 0 : bag.front().row;
      for (const auto [row, factor] : bag) {
        sum += factor * table[row * width + column];
        if (table[row * width + column] > table[winner * width + column]) winner = row;
      }
      if (inputs.mode == kMean) sum /= std::max(sizes.back(), 1.0);
      output.push_back(is_max && !bag.empty() ? table[winner * width + column] : sum);
      if (is_max) winners.push_back(static_cast<double>(winner));
    }
  }
  const bool wide_offsets = inputs.offsets.defined() && inputs.offsets.dtype() == DType::kInt64;
  const DType integer = wide_offsets ? DType::kInt64 : inputs.indices.dtype();
  const Dims out_sizes = {bags.size(), width};
  return {tensor_of(out_sizes, output, inputs.weight.dtype()),
          tensor_of(bag_of_each_index.size(), bag_of_each_index, integer), tensor_of(bags.size(), sizes, integer),
          tensor_of(is_max ? out_sizes : Dims(0), winners, integer)};
}

Tensor embedding_bag_backward(const Tensor& grad_output, const BagInputs& inputs) {
  const std::vector<std::vector<Member>> bags = group(inputs).bags;
  const std::vector<double> gradients = values_of(grad_output);
  const std::vector<double> winners = values_of(reference::embedding_bag(inputs).get3());
  const auto width = static_cast<size_t>(inputs.weight.size(1));
  std::vector<double> frequency(static_cast<size_t>(inputs.weight.size(0)));
  for (const double row : values_of(inputs.indices)) ++frequency[static_cast<size_t>(row)];
  std::vector<double> result(frequency.size() * width);
  for (size_t at = 0; at < gradients.size(); ++at) {
    const std::vector<Member>& bag = bags[at / width];
    if (inputs.mode == kMax) {
      if (!bag.empty()) result[static_cast<size_t>(winners[at]) * width + at % width] += gradients[at];
      continue;
    }
    for (const auto [row, factor] : bag) {
      result[row * width + at % width] += gradients[at] * factor /
                                          (inputs.mode == kMean ? static_cast<double>(bag.size()) : 1) /
                                          (inputs.options.scale_grad_by_freq ? frequency[row] : 1);
    }
  }
  return tensor_of(inputs.weight.sizes(), result, inputs.weight.dtype());
}

}  // namespace tenon::reference
