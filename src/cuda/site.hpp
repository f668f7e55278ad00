#pragma once

#include <string_view>

#include "tenon/core/device.hpp"

namespace tenon::cuda {

/// Who asks for work, and where.
struct Site {
  std::string_view function;  // a literal: a fault names it long after the call
  Device device;
};

}  // namespace tenon::cuda
