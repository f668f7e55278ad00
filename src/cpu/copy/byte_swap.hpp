#pragma once

#include "core/math.hpp"

namespace tenon::cpu {

/// The kernel that reverses the bytes of each aligned element, in place; null for elements of one byte.
using SwapBytes = void (*)(void* data, int64_t bytes);
SwapBytes byte_swapper(int64_t element_size);

}  // namespace tenon::cpu
