#include "tenon/ops/embedding.hpp"

#include "registry/registry.hpp"

namespace tenon::registry {
namespace {

// The bags' inputs are (weight, indices, offsets, per_sample_weights); the backward pass adds grad_output.
EmbeddingBagOptions bag_options(const Tensors& inputs, const Options& options) {
  return {inputs[3], options.flag("include_last_offset"),
          options.has("padding_idx") ? std::optional(options.integer("padding_idx")) : std::nullopt,
          options.flag("scale_grad_by_freq")};
}

/// With the option "fresh", the first axis lists sets of indices, and each call takes the next.
class IndexSets {
 public:
  IndexSets(const Tensor& indices, const Options& options) {
    if (!options.flag("fresh")) sets_.push_back(indices);
    for (std::int64_t i = 0; options.flag("fresh") && i < indices.size(0); ++i) sets_.push_back(indices.select(0, i));
  }

  const Tensor& next() const {
    if (next_ == sets_.size()) next_ = 0;
    return sets_[next_++];
  }

 private:
  Tensors sets_;
  mutable std::size_t next_ = 0;
};

const Operator kEmbedding("embedding", [](const Tensors& inputs, const Options& options) {
  return allocating_or_out(
      options, [=] { return embedding(inputs[0], inputs[1]); },
      [=](const Tensor& out) { embedding_out(out, inputs[0], inputs[1]); });
});

const Operator kEmbeddingBag("embedding_bag", [](const Tensors& inputs, const Options& options) -> Call {
  const auto mode = EmbeddingBagMode::parse(options.text("mode"));
  const EmbeddingBagOptions bag = bag_options(inputs, options);
  const IndexSets sets(inputs[1], options);
  if (options.flag("out")) {
    return allocating_or_out(
        options, [=] { return embedding_bag(inputs[0], sets.next(), inputs[2], mode, bag).get0(); },
        [=](const Tensor& out) { embedding_bag_out(out, inputs[0], sets.next(), inputs[2], mode, bag); });
  }
  return [=](Tensors& results) {
    auto [output, offset2bag, bag_size, max_indices] = embedding_bag(inputs[0], sets.next(), inputs[2], mode, bag);
    for (Tensor* result : {&output, &offset2bag, &bag_size, &max_indices}) results.push_back(std::move(*result));
  };
});

const Operator kBackward("embedding_bag_backward", [](const Tensors& inputs, const Options& options) {
  const auto mode = EmbeddingBagMode::parse(options.text("mode"));
  const EmbeddingBagOptions bag = bag_options(inputs, options);
  const auto forward = embedding_bag(inputs[0], inputs[1], inputs[2], mode, bag);
  const std::int64_t rows = inputs[0].size(0);
  return allocating_or_out(
      options, [=] { return embedding_bag_backward(inputs[4], forward, inputs[1], rows, mode, bag); },
      [=](const Tensor& out) { embedding_bag_backward_out(out, inputs[4], forward, inputs[1], rows, mode, bag); });
});

}  // namespace
}  // namespace tenon::registry
