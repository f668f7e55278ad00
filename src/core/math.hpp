#pragma once

#include <cstddef>
#include <cstdint>

namespace tenon {

using std::int64_t;
using std::size_t;

/// For a >= 0 and b > 0.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace tenon
