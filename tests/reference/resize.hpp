// PyTorch's resize, one axis at a time, as a dense matrix in double.
#pragma once

#include "tenon/ops/resize.hpp"

namespace tenon::reference {

/// `options.size` has an entry for each spatial axis. The result is f64, unrounded; but for uint8 in the modes that
/// PyTorch filters in fixed point, it is those very integers.
Tensor interpolate(const Tensor& input, InterpolateMode mode, const InterpolateOptions& options);

}  // namespace tenon::reference
