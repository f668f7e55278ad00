#pragma once

#include "core/recurrent_plan.hpp"

namespace tenon::cpu {

void recurrent(const RecurrentPlan& plan);

}  // namespace tenon::cpu
