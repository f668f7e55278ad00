#include "registry/registry.hpp"
#include "tenon/ops/reorder.hpp"

namespace tenon::registry {
namespace {

const Operator kReorder("reorder", [](const Tensors& inputs, const Options& options) {
  const auto from = valueOf<UffInputOrder>(options.text("source"));
  const auto to = valueOf<UffInputOrder>(options.text("target"));
  return allocating_or_out(
      options, [=] { return reorder(inputs[0], from, to); },
      [=](const Tensor& out) { reorder_out(out, inputs[0], from, to); });
});

const Operator kTo("to", [](const Tensors& inputs, const Options& options) {
  const auto dtype = valueOf<DType>(options.text("dtype"));
  return allocating_or_out(
      options, [=] { return inputs[0].to(dtype); }, [=](const Tensor& out) { out.copy_(inputs[0]); });
});

const Operator kClone("clone", [](const Tensors& inputs, const Options& options) {
  return allocating_or_out(
      options, [=] { return inputs[0].clone(); }, [=](const Tensor& out) { out.copy_(inputs[0]); });
});

}  // namespace
}  // namespace tenon::registry
