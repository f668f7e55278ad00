#pragma once

#include <compare>
#include <concepts>
#include <cstddef>
#include <ostream>
#include <tuple>
#include <utility>

#include "tenon/containers/element.hpp"

namespace tenon {
namespace detail {

template <std::size_t I, class T>
struct Slot {
  [[no_unique_address]] T element = T();
};

// Unlike std::tuple, this lays its elements out in order and is trivially copyable when they are.
template <class Indices, class... Ts>
struct Slots;
template <std::size_t... Is, class... Ts>
struct Slots<std::index_sequence<Is...>, Ts...> : Slot<Is, Ts>... {
  constexpr std::tuple<Ts&...> tie() { return {Slot<Is, Ts>::element...}; }
  constexpr std::tuple<const Ts&...> tie() const { return {Slot<Is, Ts>::element...}; }
};

}  // namespace detail

/// A product type. It works with structured bindings, and converts to and from std::tuple.
template <class... Ts>
class Tuple : public detail::NumberedGetters<Tuple<Ts...>, sizeof...(Ts)> {
  template <std::size_t I>
  using Element = std::tuple_element_t<I, std::tuple<Ts...>>;

 public:
  constexpr Tuple()
    requires(std::is_default_constructible_v<Ts> && ...)
  = default;
  constexpr Tuple(Ts... values)
    requires(sizeof...(Ts) > 0)
      : slots_{{std::forward<Ts>(values)}...} {}
  constexpr Tuple(std::tuple<Ts...> values)
    requires(sizeof...(Ts) > 0)
      : Tuple(std::make_from_tuple<Tuple>(std::move(values))) {}

  constexpr operator std::tuple<Ts...>() const& { return slots_.tie(); }
  constexpr operator std::tuple<Ts...>() && {
    return std::apply([](Ts&... elements) { return std::tuple<Ts...>(std::forward<Ts>(elements)...); }, slots_.tie());
  }

  constexpr Tuple& put(Tuple other) & { return *this = std::move(other); }
  constexpr Tuple put(Tuple other) && { return std::move(put(std::move(other))); }

  template <std::size_t I>
    requires detail::getter_is_not_past_the_last_slot<I, sizeof...(Ts)>
  constexpr Element<I>& get() & noexcept {
    return static_cast<detail::Slot<I, Element<I>>&>(slots_).element;
  }
  template <std::size_t I>
    requires detail::getter_is_not_past_the_last_slot<I, sizeof...(Ts)>
  constexpr const Element<I>& get() const& noexcept {
    return static_cast<const detail::Slot<I, Element<I>>&>(slots_).element;
  }
  template <std::size_t I>
    requires detail::getter_is_not_past_the_last_slot<I, sizeof...(Ts)>
  constexpr Element<I> get() && {
    return std::forward<Element<I>>(get<I>());
  }
  template <std::size_t I>
    requires detail::getter_is_not_past_the_last_slot<I, sizeof...(Ts)>
  constexpr Element<I> get() const&& {
    return get<I>();
  }

  /// Calls `function` with every element as its arguments.
  template <class Function>
  constexpr decltype(auto) apply(Function&& function) const {
    return std::apply(std::forward<Function>(function), slots_.tie());
  }

  friend constexpr bool operator==(const Tuple& a, const Tuple& b)
    requires(std::equality_comparable<Ts> && ...)
  {
    return a.slots_.tie() == b.slots_.tie();
  }
  friend constexpr auto operator<=>(const Tuple& a, const Tuple& b)
    requires(std::three_way_comparable<Ts> && ...)
  {
    return a.slots_.tie() <=> b.slots_.tie();
  }

 private:
  [[no_unique_address]] detail::Slots<std::index_sequence_for<Ts...>, Ts...> slots_;
};

template <class... Ts>
Tuple(Ts...) -> Tuple<Ts...>;
template <class... Ts>
Tuple(std::tuple<Ts...>) -> Tuple<Ts...>;

namespace detail {
template <class... Ts, class PrintElement>
void print_tuple(std::ostream& stream, const Tuple<Ts...>& tuple, PrintElement print) {
  stream << '(';
  tuple.apply([&](const Ts&... elements) {
    [[maybe_unused]] const char* separator = "";
    (print(stream << std::exchange(separator, ", "), elements), ...);
  });
  stream << ')';
}
}  // namespace detail

template <detail::Streamable... Ts>
std::ostream& operator<<(std::ostream& stream, const Tuple<Ts...>& tuple) {
  detail::print_tuple(stream, tuple, detail::StreamElement{});
  return stream;
}

}  // namespace tenon

template <class... Ts>
struct std::tuple_size<tenon::Tuple<Ts...>> : std::integral_constant<std::size_t, sizeof...(Ts)> {};

template <std::size_t I, class... Ts>
struct std::tuple_element<I, tenon::Tuple<Ts...>> : std::tuple_element<I, std::tuple<Ts...>> {};

template <tenon::detail::Hashable... Ts>
struct std::hash<tenon::Tuple<Ts...>> {
  std::size_t operator()(const tenon::Tuple<Ts...>& tuple) const {
    return tuple.apply([](const Ts&... elements) {
      std::size_t seed = 0;
      ((seed = tenon::detail::hash_with(seed, elements)), ...);
      return seed;
    });
  }
};
