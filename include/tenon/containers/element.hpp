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

#define TENON_NUMBERED_GETTER(N)                                                                          \
  constexpr decltype(auto) get##N() & requires getter_is_not_past_the_last_slot<N, Count> {               \
    return static_cast<Self&>(*this).template get<N>();                                                   \
  }                                                                                                       \
  constexpr decltype(auto) get##N() const& requires getter_is_not_past_the_last_slot<N, Count> {          \
    return static_cast<const Self&>(*this).template get<N>();                                             \
  }                                                                                                       \
  constexpr auto get##N() && requires getter_is_not_past_the_last_slot<N, Count> {                        \
    return static_cast<Self&&>(*this).template get<N>();                                                  \
  }                                                                                                       \
  constexpr auto get##N() const&& requires getter_is_not_past_the_last_slot<N, Count> {                   \
    return static_cast<const Self&>(*this).template get<N>();                                             \
  }                                                                                                       \
  template <class Container>                                                                              \
  requires getter_is_not_past_the_last_slot<N, Count> && std::derived_from<std::decay_t<Container>, Self> \
  static constexpr decltype(auto) get##N(Container&& container) {                                         \
    return std::forward<Container>(container).template get<N>();                                          \
  }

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

template <class T>
concept Hashable = std::is_empty_v<T> || std::is_invocable_r_v < std::size_t,
        std::hash<T>,
const T& > ;

template <Hashable T>
std::size_t hash_with(std::size_t seed, const T& element) {
  std::size_t hash = 0;
  if constexpr (!std::is_empty_v<T>) hash = std::hash<T>{}(element);
  return seed ^ (hash + 0x9e3779b97f4a7c15U + (seed << 6U) + (seed >> 2U));
}

template <class T>
concept Streamable = requires(std::ostream& stream, const T& element) {
  stream << element;
};

struct StreamElement {
  template <Streamable T>
  void operator()(std::ostream& stream, const T& element) const {
    stream << element;
  }
};

}  // namespace tenon::detail
