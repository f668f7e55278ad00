// fmt formatters for tenon's types. They print what operator<< prints, and take a string's width and alignment.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sstream>
#include <type_traits>

#include "tenon/containers/enum.hpp"
#include "tenon/containers/list.hpp"
#include "tenon/containers/tuple.hpp"
#include "tenon/containers/variant.hpp"
#include "tenon/core/device.hpp"
#include "tenon/core/half.hpp"
#include "tenon/core/pointer.hpp"
#include "tenon/core/tensor.hpp"

namespace tenon::detail {

/// A class joins the formatters by declaring `using FormatAsStreamed = void;`, and so need not be included here.
template <class T>
concept FormatsAsStreamed = NamedEnum<T> || NamedTag<T> || std::same_as<T, Tensor> || std::same_as<T, Device> ||
                            requires { typename T::FormatAsStreamed; };

/// A user's element prints through its formatter if it has one, else through its operator<<.
struct FormatElement {
  template <class T>
  void operator()(std::ostream& stream, const T& element) const {
    if constexpr (fmt::is_formattable<T>::value) {
      stream << fmt::format("{}", element);
    } else {
      stream << element;
    }
  }
};

struct FormatContainer {
  template <class... Ts>
  void operator()(std::ostream& stream, const Tuple<Ts...>& tuple) const {
    print_tuple(stream, tuple, FormatElement{});
  }
  template <class... Ts>
  void operator()(std::ostream& stream, const Variant<Ts...>& variant) const {
    variant.visit([&](const auto& held) { FormatElement{}(stream, held); });
  }
};

template <class Print>
struct TextFormatter : fmt::formatter<fmt::string_view> {
  template <class T, class Context>
  auto format(const T& value, Context& context) const {
    std::ostringstream stream;
    stream.imbue(std::locale::classic());
    Print{}(stream, value);
    return fmt::formatter<fmt::string_view>::format(stream.str(), context);
  }
};

}  // namespace tenon::detail

template <tenon::detail::FormatsAsStreamed T>
struct fmt::formatter<T, char> : tenon::detail::TextFormatter<tenon::detail::StreamElement> {};

template <class T>
struct fmt::formatter<tenon::Pointer<T>> : tenon::detail::TextFormatter<tenon::detail::StreamElement> {};

template <class... Ts>
struct fmt::formatter<tenon::Variant<Ts...>> : tenon::detail::TextFormatter<tenon::detail::FormatContainer> {};

// fmt's own formatter for tuples would be ambiguous with ours. Its formatter for ranges serves List.
template <class... Ts>
struct fmt::is_tuple_like<tenon::Tuple<Ts...>> : std::false_type {};

template <class... Ts>
struct fmt::formatter<tenon::Tuple<Ts...>> : tenon::detail::TextFormatter<tenon::detail::FormatContainer> {};

template <>
struct fmt::formatter<tenon::Float16> : fmt::formatter<float> {};

template <>
struct fmt::formatter<tenon::BFloat16> : fmt::formatter<float> {};
