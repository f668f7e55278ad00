#pragma once

#include "ops/packing/sequence_plan.hpp"

namespace tenon::cpu {

void copy_sequences(const SequenceCopyPlan& plan);

}  // namespace tenon::cpu
