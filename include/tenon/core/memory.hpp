// The counted, caching allocator behind every Pointer and Tensor, and C's memory functions with bounds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "tenon/containers/error.hpp"
#include "tenon/core/pointer.hpp"

namespace tenon::memory {

TENON_API Pointer<std::byte> malloc(std::int64_t bytes);
TENON_API Pointer<std::byte> calloc(std::int64_t count, std::int64_t size);
/// As in C, `p = realloc(p, n)`: the contents move to the result, and `pointer` becomes null. Both this and free throw,
/// and change nothing, while another handle lives.
TENON_API Pointer<std::byte> realloc(Pointer<std::byte>& pointer, std::int64_t bytes);
TENON_API void free(Pointer<std::byte>& pointer);
inline Pointer<std::byte> realloc(Pointer<std::byte>&& pointer, std::int64_t bytes) { return realloc(pointer, bytes); }
inline void free(Pointer<std::byte>&& pointer) { free(pointer); }

/// Live allocations, tensors included.
TENON_API std::int64_t totalBytes() noexcept;
TENON_API std::int64_t totalCount() noexcept;

/// The budget for totalBytes; 0 for none. It starts as TENON_MAX_BYTES.
TENON_API std::int64_t maxBytes();
TENON_API void maxBytes(std::int64_t bytes);
/// The budget for physicalBytes; 0 for none. It starts as TENON_MAX_PHYSICAL_BYTES.
TENON_API std::int64_t maxPhysicalBytes();
TENON_API void maxPhysicalBytes(std::int64_t bytes);

/// This process's resident memory, less its shared pages.
TENON_API std::int64_t physicalBytes();
inline std::int64_t physicalBytesInaccurate() { return physicalBytes(); }
TENON_API std::int64_t totalPhysicalBytes();
TENON_API std::int64_t availablePhysicalBytes();

/// Freed blocks are kept for reuse, up to this many bytes.
inline constexpr std::int64_t kMaxCachedBytes = std::int64_t{512} << 20U;
TENON_API std::int64_t cachedBytes() noexcept;
/// Gives the cached blocks back to the system.
TENON_API void deallocateReferences() noexcept;

/// Whole units of 1024, stepping up at 102400: "102399", "100K", "1024M".
TENON_API std::string formatBytes(std::int64_t bytes);
/// Reads "512", "64k", "1.5 GiB", or "50%" of `relative_to`.
TENON_API std::int64_t parseBytes(std::string_view text, std::int64_t relative_to = 0);

namespace detail {

/// Throws unless `bytes` is whole elements inside a window of `available` bytes.
TENON_API void check_bytes(const char* function, std::int64_t bytes, std::size_t available, std::size_t element_size);

template <class T>
std::byte* window_bytes(const char* function, const Pointer<T>& pointer, std::int64_t bytes, std::size_t unit = 1) {
  const std::span<const std::byte> window = pointer.asByteBuffer();
  check_bytes(function, bytes, window.size(), unit);
  return const_cast<std::byte*>(window.data());
}

template <class T>
concept Writable = std::is_trivially_copyable_v<T> && !std::is_const_v<T>;

/// Bytes may move between equal types, or into a type that any bits make a value of.
template <class From, class To>
concept BytesFor = Writable<To> && std::is_trivially_copyable_v<From> &&
                   (tenon::detail::PlainBits<To> || std::is_same_v<std::remove_const_t<From>, To>);

template <class To, class From>
void move_bytes(const char* function, const Pointer<To>& to, const Pointer<From>& from, std::int64_t bytes) {
  std::byte* target = window_bytes(function, to, bytes, tenon::detail::PlainBits<To> ? 1 : sizeof(To));
  const std::byte* source = window_bytes(function, from, bytes);
  if (bytes > 0) std::memmove(target, source, static_cast<std::size_t>(bytes));
}

}  // namespace detail

// As in C, these count bytes. They start at each position, and throw OutOfRange rather than leave a window.

template <class To, detail::BytesFor<To> From>
void memmove(const Pointer<To>& to, const Pointer<From>& from, std::int64_t bytes) {
  detail::move_bytes("memmove", to, from, bytes);
}

/// Unlike C's, this is safe when the two overlap.
template <class To, detail::BytesFor<To> From>
void memcpy(const Pointer<To>& to, const Pointer<From>& from, std::int64_t bytes) {
  detail::move_bytes("memcpy", to, from, bytes);
}

template <detail::Writable T>
  requires tenon::detail::PlainBits<T>
void memset(const Pointer<T>& to, int byte, std::int64_t bytes) {
  std::byte* target = detail::window_bytes("memset", to, bytes);
  if (bytes > 0) std::memset(target, byte, static_cast<std::size_t>(bytes));
}

template <class A, class B>
int memcmp(const Pointer<A>& a, const Pointer<B>& b, std::int64_t bytes) {
  const std::byte* first = detail::window_bytes("memcmp", a, bytes);
  const std::byte* second = detail::window_bytes("memcmp", b, bytes);
  return bytes > 0 ? std::memcmp(first, second, static_cast<std::size_t>(bytes)) : 0;
}

/// A view from the element in which `byte` first occurs, or null.
template <class T>
Pointer<T> memchr(const Pointer<T>& in, int byte, std::int64_t bytes) {
  const std::byte* start = detail::window_bytes("memchr", in, bytes);
  const void* found = bytes > 0 ? std::memchr(start, byte, static_cast<std::size_t>(bytes)) : nullptr;
  if (found == nullptr) return {};
  constexpr std::int64_t kSize = sizeof(tenon::detail::Stored<T>);
  return in.getPointer((static_cast<const std::byte*>(found) - start) / kSize);
}

}  // namespace tenon::memory
