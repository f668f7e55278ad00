#include "tenon/ops/embedding.hpp"

#include <algorithm>
#include <limits>

#include "core/check.hpp"
#include "core/layout.hpp"
#include "cpu/embedding/embedding.hpp"
#include "cuda/ops.hpp"
#include "ops/dense.hpp"

namespace tenon {
namespace {

constexpr int64_t kLargestInt32 = std::numeric_limits<std::int32_t>::max();

void check_integers(std::string_view function, std::string_view name, const Tensor& tensor) {
  check_dtype(function, name, tensor, {DType::kInt64, DType::kInt32});
}

/// Integers as a kernel reads them; none for an undefined tensor.
class DenseIndices {
 public:
  explicit DenseIndices(const Tensor& tensor)
      : dense_(tensor), list_{dense_.data(), tensor.numel(), tensor.dtype() != DType::kInt32} {}
  IndexList list() const { return list_; }

 private:
  Dense dense_;
  IndexList list_;
};

RowTable table_of(std::string_view function, const Tensor& weight) {
  if (weight.dim() != 2) fail(function, "weight has sizes {}, but must be 2-D: (rows, width)", weight.sizes());
  const Dims& sizes = weight.sizes();
  const Dims& strides = weight.strides();
  return {weight.const_data_ptr(), weight.dtype(), sizes[0], sizes[1], strides[0], sizes[1] > 1 ? strides[1] : 1};
}

bool overlaps_any(const Tensor& out, std::initializer_list<const Tensor*> inputs) {
  return std::ranges::any_of(inputs, [&](const Tensor* input) { return may_overlap(out, *input); });
}

/// `position` counts in row-major order.
[[noreturn]] void refuse_entry(std::string_view function, std::string_view name, const Tensor& tensor, int64_t position,
                               int64_t limit, std::string_view of_what) {
  Dims place = tensor.sizes();
  for (size_t axis = place.size(); axis-- > 0; position /= tensor.sizes()[axis]) place[axis] = position % place[axis];
  fail<OutOfRange>(function, "{}{} is {}, outside the {} {}", name, place, tensor.at<int64_t>(place), limit, of_what);
}

[[noreturn]] void refuse_index(std::string_view function, const Tensor& indices, int64_t position, int64_t rows) {
  refuse_entry(function, "indices", indices, position, rows, "rows of the table");
}

Dims embedding_sizes(std::string_view function, const Tensor& weight, const Tensor& indices) {
  common_device(function, {{"weight", weight}, {"indices", indices}});
  check_integers(function, "indices", indices);
  Dims sizes = indices.sizes();
  sizes.push_back(table_of(function, weight).width);
  checked_numel(function, sizes, weight.dtype());
  return sizes;
}

void gather(std::string_view function, const Tensor& dense_out, const Tensor& weight, const Tensor& indices) {
  const RowTable table = table_of(function, weight);
  const DenseIndices rows(indices);
  const EmbeddingPlan plan{{dense_out.data_ptr(), table.width}, table, rows.list()};
  if (weight.device() != kCPU) return cuda::embedding({function, weight.device()}, plan);
  if (const auto fault = cpu::embedding(plan)) refuse_index(function, indices, fault->position, table.rows);
}

/// Checks what the forward and the backward pass share, and leaves the bags' count and their data to be filled in.
Bags check_bags(std::string_view function, const Tensor& indices, int64_t rows, DType dtype, EmbeddingBagMode mode,
                const EmbeddingBagOptions& options) {
  check_integers(function, "indices", indices);
  if (indices.dim() != 1 && indices.dim() != 2) {
    fail(function, "indices has sizes {}, but must be 1-D or 2-D", indices.sizes());
  }
  Bags bags{0, {}, Pooling::kSum, nullptr, kNoPadding};
  if (mode.holds<enumtype::kMean>()) bags.pooling = Pooling::kMean;
  if (mode.holds<enumtype::kMax>()) bags.pooling = Pooling::kMax;
  if (const Tensor& weights = options.per_sample_weights; weights.defined()) {
    if (bags.pooling != Pooling::kSum) fail(function, "per_sample_weights needs mode sum, got {}", mode.name());
    check_dtype(function, "per_sample_weights", weights, {dtype});
    if (weights.sizes() != indices.sizes()) {
      fail(function, "per_sample_weights has sizes {}, but indices has {}", weights.sizes(), indices.sizes());
    }
  }
  if (options.scale_grad_by_freq && bags.pooling == Pooling::kMax) {
    fail(function, "scale_grad_by_freq needs mode sum or mean, got max");
  }
  if (const std::optional<int64_t> padding = options.padding_idx) {
    if (*padding < -rows || *padding >= rows) {
      fail<OutOfRange>(function, "padding_idx is {}, outside the {} rows of the table", *padding, rows);
    }
    bags.padding_row = *padding < 0 ? *padding + rows : *padding;
  }
  return bags;
}

class BagCall {
 public:
  BagCall(std::string_view function, const Tensor& weight, const Tensor& indices, const Tensor& offsets,
          EmbeddingBagMode mode, const EmbeddingBagOptions& options)
      : function_(function), weight_(weight), indices_(indices), offsets_(offsets), options_(options) {
    common_device(
        function,
        {{"weight", weight}, {"indices", indices}, {"offsets", offsets}, {"per_sample_weights", sample_weights()}});
    check_floats(function, "weight", weight);
    plan_.table = table_of(function, weight);
    plan_.bags = check_bags(function, indices, plan_.table.rows, weight.dtype(), mode, options);
    plan_.bags.count = count_bags();
  }

  T_TensorTensorTensorTensor_T all_results() {
    const bool is_max = plan_.bags.pooling == Pooling::kMax;
    if (is_max && plan_.table.rows > kLargestInt32) {
      fail(function_, "weight has {} rows, but max_indices serves at most {}; use embedding_bag_out", plan_.table.rows,
           kLargestInt32);
    }
    plan_.wide_results = indices_.dtype() == DType::kInt64 || (offsets_.defined() && offsets_.dtype() == DType::kInt64);
    if (!plan_.wide_results && std::max(indices_.numel(), plan_.bags.count) > kLargestInt32) {
      fail(function_, "{} indices in {} bags are too many for int32; use int64", indices_.numel(), plan_.bags.count);
    }
    const DType integer = plan_.wide_results ? DType::kInt64 : DType::kInt32;
    const Device device = weight_.device();
    T_TensorTensorTensorTensor_T results(
        Tensor::empty(out_sizes(), weight_.dtype(), device), Tensor::empty(indices_.numel(), integer, device),
        Tensor::empty(plan_.bags.count, integer, device), Tensor::empty(is_max ? out_sizes() : 0, integer, device));
    plan_.offset2bag = results.get1().data_ptr();
    plan_.bag_size = results.get2().data_ptr();
    plan_.max_indices = is_max ? results.get3().data_ptr() : nullptr;
    pool(results.get0());
    return results;
  }

  void output_to(const Tensor& out) {
    check_out(function_, out, out_sizes(), weight_.dtype(), weight_.device());
    const bool directly =
        out.strides()[1] == 1 && !overlaps_any(out, {&weight_, &indices_, &offsets_, &sample_weights()});
    write_to(out, directly, [&](const Tensor& to) { pool(to); });
  }

 private:
  const Tensor& sample_weights() const { return options_.per_sample_weights; }
  Dims out_sizes() const { return {plan_.bags.count, plan_.table.width}; }

  int64_t count_bags() const {
    if (indices_.dim() == 2) {
      if (offsets_.defined()) fail(function_, "offsets must be undefined, as each row of 2-D indices is a bag");
      return indices_.sizes()[0];
    }
    if (!offsets_.defined()) fail(function_, "offsets is an undefined tensor, but 1-D indices need it");
    check_integers(function_, "offsets", offsets_);
    if (offsets_.dim() != 1) fail(function_, "offsets has sizes {}, but must be 1-D", offsets_.sizes());
    if (offsets_.numel() == 0 && (indices_.numel() > 0 || options_.include_last_offset)) {
      fail(function_, "offsets is empty, but must start with 0 (there are {} indices)", indices_.numel());
    }
    return offsets_.numel() - (options_.include_last_offset ? 1 : 0);
  }

  void pool(const Tensor& out) {
    const DenseIndices indices(indices_);
    const DenseIndices offsets(offsets_);
    const Dense weights(sample_weights());
    plan_.out = {out.data_ptr(), out.strides()[0]};
    plan_.bags.indices = indices.list();
    plan_.bags.sample_weights = weights.data();
    plan_.offsets = offsets.list();
    if (out.device() != kCPU) return cuda::embedding_bag({function_, out.device()}, plan_);
    const auto fault = cpu::embedding_bag(plan_);
    if (!fault) return;
    if (fault->list == IndexFault::kOffsets) refuse_offset(fault->position);
    refuse_index(function_, indices_, fault->position, plan_.table.rows);
  }

  [[noreturn]] void refuse_offset(int64_t position) const {
    const auto offset = offsets_.at<int64_t>(position);
    const int64_t count = indices_.numel();
    if (position == 0 && offset != 0) fail(function_, "offsets[0] is {}, but must be 0", offset);
    if (position == plan_.bags.count) {
      fail(function_, "offsets[{}] is {}, but with include_last_offset the last must be the number of indices, {}",
           position, offset, count);
    }
    if (offset > count) fail(function_, "offsets[{}] is {}, past the {} indices", position, offset, count);
    fail(function_, "offsets[{}] is {}, but cannot be less than the one before, {}", position, offset,
         offsets_.at<int64_t>(position - 1));
  }

  std::string_view function_;
  const Tensor& weight_;
  const Tensor& indices_;
  const Tensor& offsets_;
  const EmbeddingBagOptions& options_;
  EmbeddingBagPlan plan_{};
};

class BackwardCall {
 public:
  BackwardCall(std::string_view function, const Tensor& grad_output, const T_TensorTensorTensorTensor_T& forward,
               const Tensor& indices, int64_t num_weights, EmbeddingBagMode mode, const EmbeddingBagOptions& options)
      : function_(function),
        grad_output_(grad_output),
        forward_(forward),
        indices_(indices),
        sample_weights_(options.per_sample_weights) {
    common_device(function, {{"grad_output", grad_output},
                             {"indices", indices},
                             {"offset2bag", forward.get1()},
                             {"bag_size", forward.get2()},
                             {"max_indices", forward.get3()},
                             {"per_sample_weights", sample_weights_}});
    check_floats(function, "grad_output", grad_output);
    if (grad_output.dim() != 2) fail(function, "grad_output has sizes {}, but must be 2-D", grad_output.sizes());
    if (const Tensor& output = forward.get0(); output.defined()) {
      check_dtype(function, "grad_output", grad_output, {output.dtype()});
      if (output.sizes() != grad_output.sizes()) {
        fail(function, "grad_output has sizes {}, but the output has {}", grad_output.sizes(), output.sizes());
      }
    }
    if (num_weights < 0) fail(function, "num_weights is {}, but cannot be negative", num_weights);
    plan_.dtype = grad_output.dtype();
    plan_.rows = num_weights;
    plan_.width = grad_output.size(1);
    plan_.bags = check_bags(function, indices, num_weights, plan_.dtype, mode, options);
    plan_.bags.count = grad_output.size(0);
    plan_.scale_by_frequency = options.scale_grad_by_freq;
    check_saved("offset2bag", forward.get1(), indices.numel());
    check_saved("bag_size", forward.get2(), plan_.bags.count);
    check_saved("max_indices", forward.get3(), plan_.bags.pooling == Pooling::kMax ? grad_output.sizes() : 0);
  }

  Tensor result() {
    Tensor out = Tensor::empty({plan_.rows, plan_.width}, plan_.dtype, grad_output_.device());
    scatter(out);
    return out;
  }

  void result_to(const Tensor& out) {
    check_out(function_, out, {plan_.rows, plan_.width}, plan_.dtype, grad_output_.device());
    const bool overlaps = overlaps_any(
        out, {&grad_output_, &indices_, &sample_weights_, &forward_.get1(), &forward_.get2(), &forward_.get3()});
    write_to(out, out.is_contiguous() && !overlaps, [&](const Tensor& to) { scatter(to); });
  }

 private:
  void check_saved(std::string_view name, const Tensor& saved, const Dims& sizes) const {
    check_integers(function_, name, saved);
    if (saved.sizes() != sizes) {
      fail(function_, "{} has sizes {}, but must have {}; pass what embedding_bag gave for these indices and this mode",
           name, saved.sizes(), sizes);
    }
  }

  void scatter(const Tensor& dense_out) {
    const Dense grad_output(grad_output_);
    const Dense sample_weights(sample_weights_);
    const DenseIndices indices(indices_);
    const DenseIndices offset2bag(forward_.get1());
    const DenseIndices bag_size(forward_.get2());
    const DenseIndices max_indices(forward_.get3());
    plan_.out = dense_out.data_ptr();
    plan_.grad_output = grad_output.data();
    plan_.bags.sample_weights = sample_weights.data();
    plan_.bags.indices = indices.list();
    plan_.offset2bag = offset2bag.list();
    plan_.bag_size = bag_size.list();
    plan_.max_indices = max_indices.list();
    if (dense_out.device() != kCPU) return cuda::embedding_bag_backward({function_, dense_out.device()}, plan_);
    const auto fault = cpu::embedding_bag_backward(plan_);
    if (!fault) return;
    if (fault->list == IndexFault::kIndices) refuse_index(function_, indices_, fault->position, plan_.rows);
    if (fault->list == IndexFault::kOffset2Bag) {
      refuse_entry(function_, "offset2bag", forward_.get1(), fault->position, plan_.bags.count, "bags");
    }
    refuse_entry(function_, "max_indices", forward_.get3(), fault->position, plan_.rows, "rows of the table");
  }

  std::string_view function_;
  const Tensor& grad_output_;
  const T_TensorTensorTensorTensor_T& forward_;
  const Tensor& indices_;
  const Tensor& sample_weights_;
  EmbeddingBagBackwardPlan plan_{};
};

}  // namespace

Tensor embedding(const Tensor& weight, const Tensor& indices) {
  Tensor result = Tensor::empty(embedding_sizes("embedding", weight, indices), weight.dtype(), weight.device());
  gather("embedding", result, weight, indices);
  return result;
}

void embedding_out(const Tensor& out, const Tensor& weight, const Tensor& indices) {
  constexpr std::string_view kFunction = "embedding_out";
  check_out(kFunction, out, embedding_sizes(kFunction, weight, indices), weight.dtype(), weight.device());
  write_to(out, out.is_contiguous() && !overlaps_any(out, {&weight, &indices}),
           [&](const Tensor& to) { gather(kFunction, to, weight, indices); });
}

T_TensorTensorTensorTensor_T embedding_bag(const Tensor& weight, const Tensor& indices, const Tensor& offsets,
                                           EmbeddingBagMode mode, const EmbeddingBagOptions& options) {
  return BagCall("embedding_bag", weight, indices, offsets, mode, options).all_results();
}

void embedding_bag_out(const Tensor& out, const Tensor& weight, const Tensor& indices, const Tensor& offsets,
                       EmbeddingBagMode mode, const EmbeddingBagOptions& options) {
  BagCall("embedding_bag_out", weight, indices, offsets, mode, options).output_to(out);
}

Tensor embedding_bag_backward(const Tensor& grad_output, const T_TensorTensorTensorTensor_T& forward,
                              const Tensor& indices, int64_t num_weights, EmbeddingBagMode mode,
                              const EmbeddingBagOptions& options) {
  return BackwardCall("embedding_bag_backward", grad_output, forward, indices, num_weights, mode, options).result();
}

void embedding_bag_backward_out(const Tensor& out, const Tensor& grad_output,
                                const T_TensorTensorTensorTensor_T& forward, const Tensor& indices, int64_t num_weights,
                                EmbeddingBagMode mode, const EmbeddingBagOptions& options) {
  BackwardCall("embedding_bag_backward_out", grad_output, forward, indices, num_weights, mode, options).result_to(out);
}

}  // namespace tenon
