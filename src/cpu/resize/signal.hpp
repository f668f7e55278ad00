// A few long signals, such as audio. Their table would take far longer to build than to use, and each clip has a length
// of its own; so their taps are worked out on the way.
#pragma once

#include "core/parallel.hpp"
#include "ops/resize/job.hpp"

namespace tenon::cpu {

bool suits_signal_kernel(const resize::Job& job);
void resize_signals(const resize::Job& job);

/// Writes this range of each signal of the result.
using SignalKernel = void (*)(const resize::Job& job, Range results);
SignalKernel signal_gradient_kernel();

}  // namespace tenon::cpu
