#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "tenon/containers/error.hpp"

namespace tenon {

std::string error_message(std::string_view function, fmt::string_view format, fmt::format_args arguments);

/// Throws an E that reads "function: ...". Pass a user's text through detail::quote.
template <class E = InvalidArgument, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view function, fmt::format_string<const Args&...> format,
                                                 const Args&... arguments) {
  throw E(error_message(function, format, fmt::make_format_args(arguments...)));
}

}  // namespace tenon
