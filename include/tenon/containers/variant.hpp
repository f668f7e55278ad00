#pragma once

#include <boost/mp11/algorithm.hpp>
#include <boost/variant2/variant.hpp>

#include <array>
#include <compare>
#include <concepts>
#include <cstddef>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>

#include "tenon/containers/element.hpp"
#include "tenon/containers/enum.hpp"
#include "tenon/containers/error.hpp"

namespace tenon {

/// An alternative that stands for a name, such as `enumtype::kBilinear`.
template <class T>
concept NamedTag = std::is_empty_v<T> && std::convertible_to<decltype(T::kName), std::string_view>;

namespace detail {

// The name of this concept is the compiler's message.
template <class T, class... Ts>
concept type_is_one_of_the_alternatives = (std::same_as<T, Ts> || ...);

template <class T>
std::string describe_alternative(std::size_t index) {
  std::string text = "alternative " + std::to_string(index);
  if constexpr (NamedTag<T>) text.append(" (").append(T::kName).append(")");
  return text;
}

}  // namespace detail

/// A sum type. It is never empty, and as small and as trivial as the bare boost::variant2::variant.
template <class... Ts>
class Variant : public detail::NumberedGetters<Variant<Ts...>, sizeof...(Ts)> {
  using Storage = boost::variant2::variant<Ts...>;
  template <std::size_t I>
  using Alternative = boost::mp11::mp_at_c<Storage, I>;

 public:
  /// Holds the first alternative.
  constexpr Variant() = default;

  template <detail::type_is_one_of_the_alternatives<Ts...> T>
  constexpr Variant(T value) : storage_(boost::variant2::in_place_type<T>, std::move(value)) {}

  template <detail::type_is_one_of_the_alternatives<Ts...>... Us>
  constexpr Variant(const Variant<Us...>& subset)
      : Variant(subset.visit([](const auto& held) { return Variant(held); })) {}

  template <detail::type_is_one_of_the_alternatives<Ts...> T>
  constexpr Variant& put(T value) & {
    return *this = Variant(std::move(value));
  }
  constexpr Variant& put(Variant other) & { return *this = std::move(other); }
  constexpr Variant put(Variant other) && { return std::move(put(std::move(other))); }

  /// Throws BadAlternative unless alternative I is held.
  template <std::size_t I>
    requires detail::getter_is_not_past_the_last_slot<I, sizeof...(Ts)>
  constexpr const Alternative<I>& get() const& {
    if (index() != I) throw_not_held<I>();
    return boost::variant2::get<I>(storage_);
  }
  template <std::size_t I>
    requires detail::getter_is_not_past_the_last_slot<I, sizeof...(Ts)>
  constexpr Alternative<I> get() && {
    if (index() != I) throw_not_held<I>();
    return boost::variant2::get<I>(std::move(storage_));
  }
  template <std::size_t I>
    requires detail::getter_is_not_past_the_last_slot<I, sizeof...(Ts)>
  constexpr Alternative<I> get() const&& {
    return get<I>();
  }

  constexpr std::size_t index() const noexcept { return storage_.index(); }

  template <detail::type_is_one_of_the_alternatives<Ts...> T>
  constexpr bool holds() const noexcept {
    return boost::variant2::holds_alternative<T>(storage_);
  }

  template <class Visitor>
  constexpr decltype(auto) visit(Visitor&& visitor) const {
    return with_index([&](auto held) -> decltype(auto) {
      return std::forward<Visitor>(visitor)(boost::variant2::get<decltype(held)::value>(storage_));
    });
  }

  /// PyTorch's name for the alternative held, such as "nearest-exact".
  constexpr std::string_view name() const noexcept
    requires(NamedTag<Ts> && ...)
  {
    return names()[index()];
  }

  static constexpr Variant parse(std::string_view name)
    requires(NamedTag<Ts> && ...)
  {
    return std::array<Variant, sizeof...(Ts)>{Ts{}...}[detail::index_of_name("parse", name, names())];
  }

  friend constexpr bool operator==(const Variant& a, const Variant& b)
    requires(std::equality_comparable<Ts> && ...)
  {
    return a.storage_ == b.storage_;
  }

  /// By index, then by value.
  friend constexpr auto operator<=>(const Variant& a, const Variant& b)
    requires(std::three_way_comparable<Ts> && ...)
  {
    using Ordering = std::common_comparison_category_t<std::compare_three_way_result_t<Ts>...>;
    if (a.index() != b.index()) return Ordering(a.index() <=> b.index());
    return a.with_index([&](auto held) -> Ordering {
      return a.template get<decltype(held)::value>() <=> b.template get<decltype(held)::value>();
    });
  }

 private:
  // Boost 1.74's own visit is not constexpr.
  template <class Function>
  constexpr decltype(auto) with_index(Function&& function) const {
    return boost::mp11::mp_with_index<sizeof...(Ts)>(index(), std::forward<Function>(function));
  }

  static constexpr std::array<std::string_view, sizeof...(Ts)> names() { return {Ts::kName...}; }

  template <std::size_t I>
  [[noreturn, gnu::cold, gnu::noinline]] void throw_not_held() const {
    const std::string held = visit([this]<class T>(const T&) { return detail::describe_alternative<T>(index()); });
    throw BadAlternative("Variant::get: asked for " + detail::describe_alternative<Alternative<I>>(I) + ", but " +
                         held + " is held");
  }

  Storage storage_;
};

// Not one pack, which `<< std::endl` would deduce as empty, and Variant<> does not compile.
template <detail::Streamable First, detail::Streamable... Rest>
std::ostream& operator<<(std::ostream& stream, const Variant<First, Rest...>& variant) {
  variant.visit([&](const auto& held) { stream << held; });
  return stream;
}

}  // namespace tenon

template <tenon::detail::Hashable... Ts>
struct std::hash<tenon::Variant<Ts...>> {
  std::size_t operator()(const tenon::Variant<Ts...>& variant) const {
    return variant.visit([&](const auto& held) { return tenon::detail::hash_with(variant.index(), held); });
  }
};
