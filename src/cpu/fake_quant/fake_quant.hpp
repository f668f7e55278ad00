#pragma once

#include <optional>

#include "ops/fake_quant_plan.hpp"

namespace tenon::cpu {

/// Each gives the first channel whose range is not usable, if there is one, and then has written nothing.
[[nodiscard]] std::optional<int64_t> fake_quant(const FakeQuantPlan& plan);
[[nodiscard]] std::optional<int64_t> fake_quant_gradient(const FakeQuantGradientPlan& plan);

}  // namespace tenon::cpu
