// Byte counts as text.
#include <algorithm>
#include <limits>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "tenon/core/memory.hpp"

namespace tenon::memory {
namespace {

__extension__ using Wide = __int128;

constexpr std::string_view kUnits = "kmgt";

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

/// The unit's size in hundredths of a byte, which keeps a percentage exact; negative if it is no unit.
Wide hundredths_in(std::string unit, int64_t relative_to) {
  for (char& letter : unit) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  if (unit == "%") return relative_to;
  if (unit.empty() || unit == "b") return 100;
  const size_t power = kUnits.find(unit[0]);
  const std::string suffix = unit.substr(1);
  if (power == std::string_view::npos || !(suffix.empty() || suffix == "b" || suffix == "ib")) return -1;
  return Wide{100} << (10 * (power + 1));
}

}  // namespace

std::string formatBytes(int64_t bytes) {
  constexpr int64_t kStepUpAt = 102400;
  size_t power = 0;
  for (; power < kUnits.size() && bytes >= kStepUpAt; ++power) bytes /= 1024;
  return fmt::format("{}{}", bytes, power == 0 ? "" : std::string_view("KMGT").substr(power - 1, 1));
}

int64_t parseBytes(std::string_view text, int64_t relative_to) {
  if (relative_to < 0) fail("parseBytes", "relative_to is {}, but cannot be negative", relative_to);
  std::string_view rest = trim(text);
  const std::string_view whole = take_digits(rest);
  const bool has_point = rest.starts_with('.');
  const std::string_view fraction = has_point ? take_digits(rest = rest.substr(1)) : "";
  const Wide unit = hundredths_in(std::string(trim(rest)), relative_to);
  if (whole.empty() || (has_point && fraction.empty()) || unit < 0) {
    fail("parseBytes", "text {} is not a number followed by %, b, k, m, g or t", tenon::detail::quote(text));
  }

  constexpr Wide kTooLarge = (Wide{std::numeric_limits<int64_t>::max()} + 1) * 100;
  Wide total = 0;
  for (const char digit : whole) total = std::min(total * 10 + (digit - '0') * unit, kTooLarge);
  Wide part = 0;
  for (size_t i = fraction.size(); i-- > 0;) part = (part + (fraction[i] - '0') * unit) / 10;
  if (total + part >= kTooLarge) fail("parseBytes", "text {} overflows 63 bits", tenon::detail::quote(text));
  return static_cast<int64_t>((total + part) / 100);
}

}  // namespace tenon::memory
