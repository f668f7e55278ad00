// What the containers share: numbered getters, and the hashing and printing of an element.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <ostream>
#include <type_traits>
#include <utility>

namespace tenon::detail {

// The name of this concept is the compiler's message.
template <std::size_t Slot, std::size_t Count>
concept getter_is_not_past_the_last_slot = (Slot < Count);

// One member and its static form. `Result` is a reference on an lvalue, and a value on a temporary.
// NOLINTBEGIN(bugprone-macro-parentheses): qualifiers take none
#define TENON_GETTER(N, Result, qualifiers)                           \
  constexpr Result get##N() qualifiers                                \
    requires getter_is_not_past_the_last_slot<N, Count>               \
  {                                                                   \
    return static_cast<Self qualifiers>(*this).template get<N>();     \
  }                                                                   \
  static constexpr Result get##N(Self qualifiers container)           \
    requires getter_is_not_past_the_last_slot<N, Count>               \
  {                                                                   \
    return static_cast<Self qualifiers>(container).template get<N>(); \
  }
// NOLINTEND(bugprone-macro-parentheses)

#define TENON_NUMBERED_GETTER(N)          \
  TENON_GETTER(N, decltype(auto), &)      \
  TENON_GETTER(N, decltype(auto), const&) \
  TENON_GETTER(N, auto, &&)               \
  TENON_GETTER(N, auto, const&&)

/// get0() to get7() and their static forms, over `Self::get<N>()`. A temporary gives a value, never a reference.
template <class Self, std::size_t Count>
struct NumberedGetters {
  TENON_NUMBERED_GETTER(0)
  TENON_NUMBERED_GETTER(1)
  TENON_NUMBERED_GETTER(2)
  TENON_NUMBERED_GETTER(3)
  TENON_NUMBERED_GETTER(4)
  TENON_NUMBERED_GETTER(5)
  TENON_NUMBERED_GETTER(6)
  TENON_NUMBERED_GETTER(7)
};

#undef TENON_NUMBERED_GETTER
#undef TENON_GETTER

template <class T>
concept Hashable = std::is_empty_v<T> || requires(const T& element) {
  { std::hash<T>{}(element) } -> std::convertible_to<std::size_t>;
};

template <Hashable T>
std::size_t hash_with(std::size_t seed, const T& element) {
  std::size_t hash = 0;
  if constexpr (!std::is_empty_v<T>) hash = std::hash<T>{}(element);
  return seed ^ (hash + 0x9e3779b97f4a7c15U + (seed << 6U) + (seed >> 2U));
}

template <class T>
concept Streamable = requires(std::ostream& stream, const T& element) { stream << element; };

struct StreamElement {
  template <Streamable T>
  void operator()(std::ostream& stream, const T& element) const {
    stream << element;
  }
};

}  // namespace tenon::detail
