#pragma once

#include "ops/layers/recurrent_plan.hpp"

namespace tenon::cpu {

void recurrent(const RecurrentPlan& plan);

}  // namespace tenon::cpu
