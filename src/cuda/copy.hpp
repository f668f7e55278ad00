// Copies within one device.
#pragma once

#include <span>

#include "core/copy_plan.hpp"
#include "cuda/queue.hpp"

namespace tenon::cuda {

/// Whether a finished plan only moves adjacent bytes.
inline bool is_plain(const CopyPlan& plan) {
  return plan.rank == 1 && plan.axes[0].to_stride == 1 && plan.axes[0].from_stride == 1 &&
         plan.to_dtype == plan.from_dtype;
}

/// Runs a finished plan.
void copy_within(const Queue& queue, const CopyPlan& plan);

/// The same for a plan whose source is one element of the destination's dtype, on the host.
void fill(const Queue& queue, const CopyPlan& plan);

/// Sends host bytes as the arguments of kernels, of which a graph keeps a copy.
void write_by_value(const Queue& queue, std::byte* to, std::span<const std::byte> bytes);

}  // namespace tenon::cuda
