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
#if FMT_VERSION >= 100000
  const fmt::string_view text = format.get();
#else
  const fmt::string_view text = format;
#endif
  throw E(error_message(function, text, fmt::make_format_args(arguments...)));
}

/// What a function that uses the standard containers makes of a std::bad_alloc, once they are unwound.
[[noreturn]] inline void fail_without_heap(std::string_view function) {
  fail<OutOfMemory>(function, "the system refused working memory");
}

}  // namespace tenon
