#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "tenon/containers/enum.hpp"

namespace tenon {

/// TensorRT's names for the order of a tensor's axes.
enum class UffInputOrder : std::int32_t { kNCHW = 0, kNHWC = 1, kNC = 2 };

template <>
struct EnumNames<UffInputOrder> {
  static constexpr std::string_view kType = "UffInputOrder";
  static constexpr std::array<std::string_view, 3> kNames = {"kNCHW", "kNHWC", "kNC"};
};

}  // namespace tenon
