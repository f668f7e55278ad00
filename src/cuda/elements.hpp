// How kernels read and write elements: several in one access, or of a dtype that is known only at run time.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cuda/launch.hpp"
#include "tenon/core/dtype.hpp"

namespace tenon::cuda {

inline constexpr int64_t kWidestAccess = 16;

/// Adjacent elements that move in one access.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount) [[gnu::may_alias]] Pack {
  T lanes[kCount];
};

/// Finds the widest access, in bytes, that divides some addresses, strides and lengths.
class Alignment {
 public:
  Alignment& of(int64_t bytes) {
    bits_ |= static_cast<std::uint64_t>(bytes);
    return *this;
  }
  Alignment& of(const void* address) { return of(reinterpret_cast<std::intptr_t>(address)); }
  int64_t bytes() const { return static_cast<int64_t>(bits_ & (~bits_ + 1)); }

 private:
  std::uint64_t bits_ = kWidestAccess;
};

/// Calls `visitor` with a zero of a type that has this many bytes, a power of two up to kWidestAccess.
template <class Visitor>
void visit_word(int64_t bytes, const Visitor& visitor) {
  if (bytes == 1) return visitor(Pack<std::uint8_t, 1>{});
  if (bytes == 2) return visitor(Pack<std::uint16_t, 1>{});
  if (bytes == 4) return visitor(Pack<std::uint32_t, 1>{});
  return bytes == 8 ? visitor(Pack<std::uint32_t, 2>{}) : visitor(Pack<std::uint32_t, 4>{});
}

template <class To>
TENON_DEVICE To load_as(DType dtype, const void* data, int64_t offset) {
  return detail::visit_valid_dtype(dtype, [&](auto zero) {
    if constexpr (std::is_same_v<decltype(zero), bool>) {
      return convert<To>(static_cast<const std::uint8_t*>(data)[offset] != 0);  // foreign memory may hold any byte
    } else {
      return convert<To>(static_cast<const decltype(zero)*>(data)[offset]);
    }
  });
}

template <class From>
TENON_DEVICE void store_as(DType dtype, void* data, int64_t offset, From value) {
  detail::visit_valid_dtype(
      dtype, [&](auto zero) { static_cast<decltype(zero)*>(data)[offset] = convert<decltype(zero)>(value); });
}

}  // namespace tenon::cuda
