#pragma once

#include "tenon/containers/uff_input_order.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon {

/// A new contiguous tensor with `input`'s values, whose sizes are listed in `from` order, laid out in `to` order.
/// To kNC flattens each sample in its present order; from kNC gives height and width 1.
TENON_API Tensor reorder(const Tensor& input, UffInputOrder from, UffInputOrder to);
TENON_API void reorder_out(const Tensor& out, const Tensor& input, UffInputOrder from, UffInputOrder to);

}  // namespace tenon
