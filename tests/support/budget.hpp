#pragma once

#include <cstdint>

#include "tenon/core/memory.hpp"

namespace tenon::test {

inline constexpr std::int64_t kMiB = std::int64_t{1} << 20U;

/// While it lives, tenon may allocate only this much on top of what is live already.
class Budget {
 public:
  explicit Budget(std::int64_t bytes) { memory::maxBytes(memory::totalBytes() + bytes); }
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget() { memory::maxBytes(before_); }

 private:
  std::int64_t before_ = memory::maxBytes();
};

}  // namespace tenon::test
