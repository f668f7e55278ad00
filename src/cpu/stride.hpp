// Addressing many rows from few registers.
//
// Given `first + i * pitch` in an unrolled loop, a compiler keeps every offset apart, and so spills them. A store whose
// address comes from the stack then holds up all later loads, on any core that does not let loads pass such a store.
// Many virtual machines forbid it, against Spectre.
#pragma once

#include <type_traits>
#include <utility>

#include "core/math.hpp"

namespace tenon::cpu {

/// The same value, but the compiler knows nothing of how it arose.
template <class T>
[[gnu::always_inline]] inline T opaque(T value) {
  asm("" : "+r"(value));
  return value;
}

template <class T>
[[gnu::always_inline]] inline T* add_bytes(T* address, int64_t bytes) {
  using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
  return reinterpret_cast<T*>(reinterpret_cast<Byte*>(address) + bytes);
}

/// The distance between rows of T.
template <class T>
class Stride {
 public:
  explicit Stride(int64_t elements) : bytes_(opaque(elements * int64_t{sizeof(T)})) {}

  int64_t bytes() const { return bytes_; }

  template <class Pointer>
  [[gnu::always_inline]] Pointer skip(Pointer row, int64_t count) const {
    return opaque(add_bytes(row, count * bytes_));
  }

  /// Row i from where `cursor` started. Calls must count i up from 0; each second one moves `cursor` past both rows.
  template <class Pointer>
  [[gnu::always_inline]] Pointer walk(Pointer& cursor, int i) const {
    return i % 2 == 0 ? cursor : add_bytes(std::exchange(cursor, skip(cursor, 2)), bytes_);
  }

 private:
  int64_t bytes_;
};

}  // namespace tenon::cpu
