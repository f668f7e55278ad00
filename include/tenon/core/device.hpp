#pragma once

#include <array>
#include <compare>
#include <ostream>
#include <string_view>

#include "tenon/containers/element.hpp"
#include "tenon/containers/enum.hpp"

namespace tenon {

enum class DeviceType { kCPU, kCUDA };

template <>
struct EnumNames<DeviceType> {
  static constexpr std::string_view kType = "DeviceType";
  static constexpr std::array<std::string_view, 2> kNames = {"kCPU", "kCUDA"};
};

struct Device {
  DeviceType type = DeviceType::kCPU;
  int index = 0;

  constexpr std::strong_ordering operator<=>(const Device&) const = default;

  friend std::ostream& operator<<(std::ostream& stream, Device device) {
    return device.type == DeviceType::kCPU ? stream << "cpu" : stream << "cuda:" << device.index;
  }
};

inline constexpr Device kCPU{};
inline constexpr Device kCUDA{DeviceType::kCUDA};

}  // namespace tenon

template <>
struct std::hash<tenon::Device> {
  std::size_t operator()(tenon::Device device) const {
    return tenon::detail::hash_with(static_cast<std::size_t>(device.type), device.index);
  }
};
