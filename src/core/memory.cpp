// C's allocation functions over Pointer, and the machine's memory figures.
#include "tenon/core/memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>

#include "core/fail.hpp"
#include "core/math.hpp"

namespace tenon::memory {

Pointer<std::byte> malloc(int64_t bytes) { return Pointer<std::byte>::allocateUninitialized(bytes); }

Pointer<std::byte> calloc(int64_t count, int64_t size) {
  if (count < 0 || size < 0) fail("calloc", "count is {} and size {}, but neither can be negative", count, size);
  int64_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes)) {
    fail<OutOfMemory>("calloc", "{} elements of {} bytes overflow the address space", count, size);
  }
  return Pointer<std::byte>::allocate(bytes);
}

Pointer<std::byte> realloc(Pointer<std::byte>& pointer, int64_t bytes) {
  tenon::detail::check_sole_handle("realloc", pointer.referenceCount());
  Pointer<std::byte> result = malloc(bytes);
  std::copy_n(pointer.address(), std::min(bytes, pointer.capacity()), result.address());
  pointer.close();
  return result;
}

void free(Pointer<std::byte>& pointer) {
  tenon::detail::check_sole_handle("free", pointer.referenceCount());
  pointer.close();
}

void detail::check_bytes(const char* function, int64_t bytes, size_t available, size_t element_size) {
  if (bytes < 0 || static_cast<size_t>(bytes) > available) {
    fail<OutOfRange>(function, "bytes is {}, but the window holds {}", bytes, available);
  }
  if (static_cast<size_t>(bytes) % element_size != 0) {
    fail(function, "bytes is {}, which splits an element of {} bytes", bytes, element_size);
  }
}

int64_t physicalBytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  int64_t shared = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> shared;
  return (resident - shared) * sysconf(_SC_PAGESIZE);
}

int64_t totalPhysicalBytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

int64_t availablePhysicalBytes() {
  // Unlike sysconf's figure, this one includes the page cache that the kernel would give up.
  std::ifstream file("/proc/meminfo");
  std::string field;
  int64_t kibibytes = 0;
  while (file >> field >> kibibytes && field != "MemAvailable:") file.ignore(std::numeric_limits<int>::max(), '\n');
  return kibibytes * 1024;
}

}  // namespace tenon::memory
