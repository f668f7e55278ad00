// The two 16-bit floats. They store and convert; arithmetic happens in float.
#pragma once

#include <bit>
#include <cstdint>

namespace tenon {

/// IEEE binary16.
struct Float16 {
  using PlainBitsTag = void;

  Float16() = default;
  /// Rounds to nearest, ties to even.
  constexpr explicit Float16(float value) noexcept : bits(round(std::bit_cast<std::uint32_t>(value))) {}

  constexpr operator float() const noexcept {
    const std::uint32_t sign = (bits & 0x8000U) << 16U;
    const std::uint32_t magnitude = bits & 0x7fffU;
    std::uint32_t wide = (magnitude << 13U) + (magnitude >= 0x7c00U ? 0x70000000U : 0x38000000U);
    if (magnitude < 0x400U) wide = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    return std::bit_cast<float>(sign | wide);
  }

  std::uint16_t bits;

 private:
  static constexpr std::uint16_t round(std::uint32_t wide) noexcept {
    const std::uint32_t magnitude = wide & 0x7fffffffU;
    std::uint32_t narrow = (magnitude - 0x38000000U + 0xfffU + ((magnitude >> 13U) & 1U)) >> 13U;
    // A subnormal result counts units of 2^-24, which is the last place of a float near 0.5.
    if (magnitude < 0x38800000U) narrow = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0x7ffU;
    if (magnitude >= 0x47800000U) narrow = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
    return static_cast<std::uint16_t>(((wide >> 16U) & 0x8000U) | narrow);
  }
};

/// The upper half of a float.
struct BFloat16 {
  using PlainBitsTag = void;

  BFloat16() = default;
  /// Rounds to nearest, ties to even.
  constexpr explicit BFloat16(float value) noexcept : bits(round(std::bit_cast<std::uint32_t>(value))) {}

  constexpr operator float() const noexcept { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }

  std::uint16_t bits;

 private:
  static constexpr std::uint16_t round(std::uint32_t wide) noexcept {
    const bool is_nan = (wide & 0x7fffffffU) > 0x7f800000U;
    return static_cast<std::uint16_t>(is_nan ? 0x7fc0U : (wide + 0x7fffU + ((wide >> 16U) & 1U)) >> 16U);
  }
};

}  // namespace tenon
