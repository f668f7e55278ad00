#include "cuda/product.hpp"

#include "cuda/copy.hpp"
#include "cuda/ops.hpp"

namespace tenon::cuda {
namespace {

/// 0 if there is none.
int64_t even_stride(Rows<const float> rows, int64_t outer, int64_t inner, int64_t depth) {
  if (inner == 1) return outer == 1 ? depth : rows.outer_stride;
  return outer == 1 || rows.outer_stride == inner * rows.batch_stride ? rows.batch_stride : 0;
}

}  // namespace

EvenRows::EvenRows(const Queue& queue, Rows<const float> rows, int64_t outer, int64_t inner, int64_t depth)
    : matrix_{rows.data, outer * inner, even_stride(rows, outer, inner, depth)},
      copy_(queue, matrix_.stride < depth ? matrix_.rows * depth * kFloatBytes : 0) {
  if (copy_.get() == nullptr) return;
  CopyPlan plan = copy_of_floats(copy_.get<float>(), rows.data);
  plan.add({depth, 1, 1}).add({inner, depth, rows.batch_stride}).add({outer, inner * depth, rows.outer_stride});
  copy_within(queue, plan.finish());
  matrix_ = {copy_.get<float>(), matrix_.rows, depth};
}

void Multiplier::operator()(float* out, const Matrix& input, const Affine& affine, const float* bias) const {
  const runtime::Product product{
      out, input.data, input.stride, affine.weights, bias, input.rows, affine.gates * affine.units, affine.depth};
  queue_.check(runtime::multiply(queue_.stream(), product, workspace_.get()));
}

void linear(Site site, const LinearPlan& plan) {
  const Queue queue(site);
  const EvenRows input(queue, {plan.input, plan.input_stride, 0}, plan.rows, 1, plan.affine.depth);
  const Multiplier multiply(queue);
  multiply(plan.output, input.matrix(), plan.affine, plan.affine.bias);
}

}  // namespace tenon::cuda
