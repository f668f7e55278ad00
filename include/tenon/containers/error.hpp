#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

// Marks what the shared library exports.
#define TENON_API __attribute__((visibility("default")))

namespace tenon {

/// The base of all that tenon throws. A message names the function, the argument, its value and the rule it breaks.
class TENON_API Error : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

class TENON_API InvalidArgument : public Error {
 public:
  using Error::Error;
};

class TENON_API OutOfRange : public Error {
 public:
  using Error::Error;
};

/// A Variant was asked for an alternative that it does not hold.
class TENON_API BadAlternative : public Error {
 public:
  using Error::Error;
};

class TENON_API OutOfMemory : public Error {
 public:
  using Error::Error;
};

class TENON_API FileError : public Error {
 public:
  using Error::Error;
};

class TENON_API DeviceError : public Error {
 public:
  using Error::Error;
};

namespace detail {

/// A user's text as it goes into a message: quoted, short, and unable to forge a log line or drive a terminal.
inline std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 400;
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  std::string result = "\"";
  for (const char letter : text.substr(0, kLongest)) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < 0x20 || code == 0x7f) {
      result += {'\\', 'x', kHexDigits[code / 16U], kHexDigits[code % 16U]};
      continue;
    }
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter;
  }
  return result + (text.size() > kLongest ? "\"..." : "\"");
}

}  // namespace detail
}  // namespace tenon
