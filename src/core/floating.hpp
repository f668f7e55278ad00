#pragma once

#include "tenon/core/dtype.hpp"
#include "tenon/core/half.hpp"

namespace tenon {

/// Calls `visitor` with a zero of a floating-point dtype's element type.
template <class Visitor>
decltype(auto) visit_floating(DType dtype, const Visitor& visitor) {
  if (dtype == DType::kFloat32) return visitor(float{});
  if (dtype == DType::kFloat64) return visitor(double{});
  return dtype == DType::kFloat16 ? visitor(Float16{}) : visitor(BFloat16{});
}

}  // namespace tenon
