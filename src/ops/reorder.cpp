#include "tenon/ops/reorder.hpp"

#include "core/check.hpp"

namespace tenon {
namespace {

/// A view of `input` whose elements, read in row-major order, are the result's.
Tensor in_result_order(std::string_view function, const Tensor& input, UffInputOrder from, UffInputOrder to) {
  common_device(function, {{"input", input}});
  check_enum(function, "from", from);
  check_enum(function, "to", to);
  if (const int64_t rank = from == UffInputOrder::kNC ? 2 : 4; input.dim() != rank) {
    fail(function, "order {} needs a {}-D input, got sizes {}{}", from, rank, input.sizes(),
         input.dim() + 1 == rank ? "; add a batch axis with unsqueeze(0)" : "");
  }
  if (from == to || to == UffInputOrder::kNC) return input;
  if (from == UffInputOrder::kNC) {
    const int64_t axis = to == UffInputOrder::kNCHW ? 2 : 1;
    return input.unsqueeze(axis).unsqueeze(axis);
  }
  return to == UffInputOrder::kNHWC ? input.permute({0, 2, 3, 1}) : input.permute({0, 3, 1, 2});
}

Dims result_sizes(const Tensor& view, UffInputOrder to) {
  if (to != UffInputOrder::kNC || view.dim() == 2) return view.sizes();
  return {view.size(0), view.size(1) * view.size(2) * view.size(3)};
}

}  // namespace

Tensor reorder(const Tensor& input, UffInputOrder from, UffInputOrder to) {
  const Tensor view = in_result_order("reorder", input, from, to);
  return to == UffInputOrder::kNC ? view.clone().reshape(result_sizes(view, to)) : view.clone();
}

void reorder_out(const Tensor& out, const Tensor& input, UffInputOrder from, UffInputOrder to) {
  const Tensor view = in_result_order("reorder_out", input, from, to);
  check_out("reorder_out", out, result_sizes(view, to), input.dtype(), input.device());
  if (out.dim() == view.dim()) return out.copy_(view);
  out.reshape(view.sizes()).copy_(view);  // splitting an axis always gives a view
}

}  // namespace tenon
