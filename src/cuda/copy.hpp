// Copies within one device.
#pragma once

#include <span>

#include "core/copy_plan.hpp"
#include "cuda/queue.hpp"

namespace tenon::cuda {

/// Runs a finished plan.
void copy_within(const Queue& queue, const CopyPlan& plan);

/// The same for a plan whose source is one element of the destination's dtype, on the host.
void fill(const Queue& queue, const CopyPlan& plan);

inline constexpr size_t kBytesByValue = 4000;  // in one launch
inline constexpr int64_t kWrittenTogether = 16;

/// Sends host bytes as the arguments of kernels, of which a graph keeps a copy. It writes whole words of
/// kWrittenTogether bytes.
void write_by_value(const Queue& queue, std::byte* to, std::span<const std::byte> bytes);

}  // namespace tenon::cuda
