#pragma once

#include "ops/resize/spec.hpp"
#include "ops/resize/taps.hpp"

namespace tenon::resize {

/// The forward taps of a whole axis, as the spec's library computes them.
Taps convention_taps(const Spec& spec, size_t axis);

}  // namespace tenon::resize
