// What the core needs of the CUDA back end.
#pragma once

#include <string_view>

#include "core/copy_plan.hpp"
#include "tenon/core/device.hpp"
#include "tenon/core/pointer.hpp"

namespace tenon::cuda {

/// Throws DeviceError unless work can run on this CUDA device.
void check_usable(std::string_view function, Device device);

Pointer<std::byte> allocate(Device device, int64_t bytes);

/// Gives the memory that the pools hold idle back to the driver.
void trim() noexcept;

/// At least one side is a CUDA device.
void copy(const CopyPlan& plan, Device to, Device from);

}  // namespace tenon::cuda
