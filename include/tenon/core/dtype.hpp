#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "tenon/containers/enum.hpp"
#include "tenon/core/half.hpp"

namespace tenon {

enum class DType { kFloat32, kFloat64, kFloat16, kBFloat16, kUInt8, kInt8, kInt16, kInt32, kInt64, kBool };

template <>
struct EnumNames<DType> {
  static constexpr std::string_view kType = "DType";
  static constexpr std::array<std::string_view, 10> kNames = {"kFloat32", "kFloat64", "kFloat16", "kBFloat16", "kUInt8",
                                                              "kInt8",    "kInt16",   "kInt32",   "kInt64",    "kBool"};
};

namespace detail {
inline constexpr std::array<std::int8_t, 10> kElementSizes = {4, 8, 2, 2, 1, 1, 2, 4, 8, 1};
}

/// In bytes.
constexpr std::int64_t element_size(DType dtype) { return detail::kElementSizes[ordinal(dtype)]; }

constexpr bool is_floating_point(DType dtype) noexcept { return dtype <= DType::kBFloat16; }

/// The dtype whose elements are T.
template <class T>
constexpr DType dtype_of() noexcept {
  using U = std::remove_cv_t<T>;
  if constexpr (std::same_as<U, float>) {
    return DType::kFloat32;
  } else if constexpr (std::same_as<U, double>) {
    return DType::kFloat64;
  } else if constexpr (std::same_as<U, Float16>) {
    return DType::kFloat16;
  } else if constexpr (std::same_as<U, BFloat16>) {
    return DType::kBFloat16;
  } else if constexpr (std::same_as<U, std::uint8_t>) {
    return DType::kUInt8;
  } else if constexpr (std::same_as<U, bool>) {
    return DType::kBool;
  } else {
    static_assert(std::signed_integral<U> && !std::same_as<U, char>,
                  "a tensor holds float, double, Float16, BFloat16, uint8_t, int8_t to int64_t, or bool");
    return sizeof(U) == 1   ? DType::kInt8
           : sizeof(U) == 2 ? DType::kInt16
           : sizeof(U) == 4 ? DType::kInt32
                            : DType::kInt64;
  }
}

namespace detail {

// Apart from the check, as a GPU's kernel cannot throw.
template <class Visitor>
constexpr decltype(auto) visit_valid_dtype(DType dtype, Visitor&& visitor) {
  // clang-format off
  switch (dtype) {
    case DType::kFloat32: return visitor(float{});
    case DType::kFloat64: return visitor(double{});
    case DType::kFloat16: return visitor(Float16{});
    case DType::kBFloat16: return visitor(BFloat16{});
    case DType::kUInt8: return visitor(std::uint8_t{});
    case DType::kInt8: return visitor(std::int8_t{});
    case DType::kInt16: return visitor(std::int16_t{});
    case DType::kInt32: return visitor(std::int32_t{});
    case DType::kInt64: return visitor(std::int64_t{});
    default: return visitor(bool{});
  }
  // clang-format on
}

}  // namespace detail

/// Calls `visitor` with a zero of the dtype's element type.
template <class Visitor>
constexpr decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
  return detail::visit_valid_dtype(intern<DType>(value(dtype)), visitor);
}

}  // namespace tenon
