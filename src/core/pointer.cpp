// The part of Pointer that does not depend on its element type.
#include "tenon/core/pointer.hpp"

#include <cxxabi.h>

#include <cstdlib>

#include "core/fail.hpp"
#include "core/math.hpp"

namespace tenon::detail {
namespace {

std::string type_name(const ElementType& type) {
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(type.info->name(), nullptr, nullptr, nullptr),
                                                    std::free);
  return fmt::format("{}{}", type.read_only ? "const " : "", name ? name.get() : type.info->name());
}

/// Numbers may be read as other numbers; but an erased array comes back only as what it was, or as bytes.
bool is_compatible(const ElementType& held, const ElementType& to, bool from_void) {
  if (held.read_only && !to.read_only) return false;
  if (*held.info == *to.info) return true;
  return held.plain_bits && to.plain_bits && (!from_void || held.size == 1 || to.size == 1);
}

void check_aligned(const char* function, const void* data, const ElementType& type) {
  if (reinterpret_cast<std::uintptr_t>(data) % static_cast<size_t>(type.alignment) != 0) {
    fail(function, "address {} is not aligned to the {} bytes that {} needs", data, type.alignment, type_name(type));
  }
}

}  // namespace

Window checked_window(const char* function, const void* data, int64_t count, const ElementType& type) {
  int64_t bytes = 0;
  if (count < 0 || __builtin_mul_overflow(count, type.size, &bytes)) {
    fail(function, "count is {}, but must be 0 or more, and fit the address space", count);
  }
  if (data == nullptr && count != 0) fail(function, "data is null, but count is {}", count);
  check_aligned(function, data, type);
  return {const_cast<void*>(data), 0, count, count, &type};
}

Window cast_window(Window window, bool from_void, const ElementType& to, bool to_void) {
  constexpr const char* kFunction = "Pointer cast";
  if (window.base == nullptr) return {};
  const ElementType& held = *window.type;
  const int64_t from_size = from_void ? 1 : held.size;
  if (!to_void) {
    if (!is_compatible(held, to, from_void)) {
      fail(kFunction, "the array holds {}, which cannot be used as {}", type_name(held), type_name(to));
    }
    check_aligned(kFunction, window.base, to);
    window.type = &to;
  }
  for (int64_t* count : {&window.position, &window.limit, &window.capacity}) {
    const int64_t bytes = *count * from_size;
    if (bytes % to.size != 0) {
      fail(kFunction, "position, limit and capacity must be whole elements of {}, but one is {} bytes", type_name(to),
           bytes);
    }
    *count = bytes / to.size;
  }
  return window;
}

void print_window(std::ostream& stream, const Window& window) {
  stream << fmt::format("Pointer[address={},position={},limit={},capacity={}]", window.base, window.position,
                        window.limit, window.capacity);
}

void throw_outside(const char* function, const char* argument, int64_t value, const Window& window) {
  const std::string where = fmt::format("Pointer::{}", function);
  if (window.base == nullptr) fail<OutOfRange>(where, "{} is {}, but the pointer is null", argument, value);
  fail<OutOfRange>(where, "{} is {}, which is out of range with position {}, limit {} and capacity {}", argument, value,
                   window.position, window.limit, window.capacity);
}

void check_sole_handle(const char* function, int64_t handles) {
  if (handles > 1) fail(function, "the array has {} handles, and the others would dangle; close them first", handles);
}

}  // namespace tenon::detail
