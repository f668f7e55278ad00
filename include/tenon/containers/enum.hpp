// Java's enum vocabulary, as free functions.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <ostream>
#include <span>
#include <string>
#include <string_view>

#include "tenon/containers/error.hpp"

namespace tenon {

/// Specialise with `kType` and the array `kNames` for an enum whose values count up from 0.
template <class Enum>
struct EnumNames;

template <class Enum>
concept NamedEnum = requires { EnumNames<Enum>::kNames; };

namespace detail {

[[noreturn]] inline void throw_unknown_name(std::string_view function, std::string_view name,
                                            std::span<const std::string_view> names) {
  std::string message = std::string(function) + ": name " + quote(name) + " is not one of ";
  for (const std::string_view& known : names) message.append(&known == names.data() ? "" : ", ").append(known);
  throw InvalidArgument(message);
}

constexpr std::size_t index_of_name(std::string_view function, std::string_view name,
                                    std::span<const std::string_view> names) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) return i;
  }
  throw_unknown_name(function, name, names);
}

[[noreturn]] inline void throw_unknown_value(std::string_view type, std::int32_t value, std::size_t count) {
  throw InvalidArgument("intern: value " + std::to_string(value) + " is no " + std::string(type) +
                        ", whose values are 0 to " + std::to_string(count - 1));
}

template <class Enum>
inline constexpr auto kEnumValues = [] {
  std::array<Enum, EnumNames<Enum>::kNames.size()> all{};
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = static_cast<Enum>(i);
  return all;
}();

}  // namespace detail

/// Every constant, in declaration order.
template <NamedEnum Enum>
constexpr std::span<const Enum> values() noexcept {
  return detail::kEnumValues<Enum>;
}

/// The constant with exactly this name, such as "kNHWC".
template <NamedEnum Enum>
constexpr Enum valueOf(std::string_view name) {
  return static_cast<Enum>(detail::index_of_name("valueOf", name, EnumNames<Enum>::kNames));
}

/// The checked way from a native integer.
template <NamedEnum Enum>
constexpr Enum intern(std::int32_t value) {
  constexpr std::size_t kCount = EnumNames<Enum>::kNames.size();
  if (static_cast<std::size_t>(value) >= kCount) detail::throw_unknown_value(EnumNames<Enum>::kType, value, kCount);
  return static_cast<Enum>(value);
}

template <NamedEnum Enum>
constexpr std::int32_t value(Enum constant) noexcept {
  return static_cast<std::int32_t>(constant);
}

template <NamedEnum Enum>
constexpr std::size_t ordinal(Enum constant) {
  return static_cast<std::size_t>(intern<Enum>(value(constant)));
}

template <NamedEnum Enum>
constexpr std::string_view name(Enum constant) {
  return EnumNames<Enum>::kNames[ordinal(constant)];
}

template <NamedEnum Enum>
constexpr std::string_view toString(Enum constant) {
  return name(constant);
}

template <NamedEnum Enum>
std::ostream& operator<<(std::ostream& stream, Enum constant) {
  return stream << name(constant);
}

}  // namespace tenon
