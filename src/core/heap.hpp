#pragma once

#include <new>
#include <string_view>

#include "core/fail.hpp"

namespace tenon {

/// What a function that uses the standard containers makes of a std::bad_alloc, once they are unwound.
[[noreturn]] inline void fail_without_heap(std::string_view function) {
  fail<OutOfMemory>(function, "the system refused working memory");
}

}  // namespace tenon
