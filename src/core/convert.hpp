// How one element changes its type, on both back ends.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "tenon/core/dtype.hpp"

#ifdef __CUDACC__
#define TENON_HOST_DEVICE __host__ __device__
#else
#define TENON_HOST_DEVICE
#endif

namespace tenon {

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

/// The bits of an f64 that lie more than two places below the last of an f16. If they are folded into the one above
/// them, the value still rounds to the same 16-bit float, and an f32 holds it exactly unless that is 0 or infinite.
inline constexpr std::uint64_t kStickyBits = (std::uint64_t{1} << 40U) - 1;

/// As in PyTorch, integers wrap, floats truncate, f64 is rounded once, and integers reach 16-bit floats by way of f32.
/// Where C++ leaves a float's conversion undefined, it saturates, and NaN gives 0.
template <class To, class From>
TENON_HOST_DEVICE constexpr To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (kIsHalf<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (kIsHalf<To> && std::is_same_v<From, double>) {
    const auto bits = std::bit_cast<std::uint64_t>(value);
    return To(static_cast<float>(std::bit_cast<double>((bits | ((bits & kStickyBits) + kStickyBits)) & ~kStickyBits)));
  } else if constexpr (kIsHalf<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    constexpr To kMax = std::numeric_limits<To>::max();
    constexpr auto kLowest = static_cast<From>(std::numeric_limits<To>::min());
    constexpr auto kHighest = static_cast<From>(kMax);     // may round up, to a value that does not convert
    const From number = value == value ? value : From{0};  // NOLINT(misc-redundant-expression): false for NaN
    const From raised = number > kLowest ? number : kLowest;
    if constexpr (std::numeric_limits<To>::digits < std::numeric_limits<From>::digits) {
      return static_cast<To>(static_cast<int>(raised < kHighest ? raised : kHighest));
    } else {
      return raised < kHighest ? static_cast<To>(raised) : kMax;
    }
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number here
  }
}

}  // namespace tenon
