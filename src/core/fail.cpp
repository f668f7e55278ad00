#include "core/fail.hpp"

namespace tenon {

std::string error_message(std::string_view function, fmt::string_view format, fmt::format_args arguments) {
  return fmt::format("{}: {}", function, fmt::vformat(format, arguments));
}

}  // namespace tenon
