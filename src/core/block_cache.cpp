#include "core/block_cache.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>

#include "cuda/device.hpp"
#include "tenon/core/memory.hpp"

// Clang's copy of this header comes with its sanitizers, in a package of their own.
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

namespace tenon {
namespace {

constexpr int64_t kSmallestBlock = 256;
constexpr int64_t kMappedFrom = int64_t{128} << 10U;  // a mapping really goes back to the system when freed
constexpr int64_t kHugePagesFrom = int64_t{4} << 20U;
constexpr size_t kClassesPerDoubling = 4;
constexpr size_t kSlotsPerClass = 32;

struct SizeClass {
  size_t index;
  int64_t bytes;
};

constexpr SizeClass size_class_at(size_t index) {
  const auto steps = static_cast<int64_t>(kClassesPerDoubling + index % kClassesPerDoubling);
  return {index, (steps * kSmallestBlock / int64_t{kClassesPerDoubling}) << (index / kClassesPerDoubling)};
}

constexpr SizeClass size_class_for(int64_t bytes) {
  if (bytes <= kSmallestBlock) return size_class_at(0);
  const auto last = static_cast<size_t>(bytes - 1);
  const auto doublings = static_cast<size_t>(std::bit_width(last / kSmallestBlock)) - 1;
  const size_t steps = (last >> doublings) / (kSmallestBlock / kClassesPerDoubling) - kClassesPerDoubling + 1;
  return size_class_at(doublings * kClassesPerDoubling + steps);
}

constexpr size_t kClasses = size_class_for(memory::kMaxCachedBytes).index + 1;

// A slot changes hands in one atomic step, so there is no list to corrupt and no lock for fork to strand.
constinit std::array<std::array<std::atomic<void*>, kSlotsPerClass>, kClasses> slots{};
constinit std::atomic<int64_t> cached_bytes = 0;
constinit std::atomic<size_t> next_victim = 0;

// Blocks too large to cache gain nothing from rounding.
int64_t block_size(int64_t bytes) { return bytes > memory::kMaxCachedBytes ? bytes : size_class_for(bytes).bytes; }

void give_back(void* block, int64_t size) {
  ASAN_UNPOISON_MEMORY_REGION(block, static_cast<size_t>(size));
  if (size >= kMappedFrom) {
    munmap(block, static_cast<size_t>(size));
  } else {
    std::free(block);
  }
}

void* take(SizeClass size_class) {
  for (std::atomic<void*>& slot : slots[size_class.index]) {
    if (slot.load(std::memory_order_relaxed) == nullptr) continue;
    if (void* block = slot.exchange(nullptr, std::memory_order_acquire)) {
      cached_bytes.fetch_sub(size_class.bytes, std::memory_order_relaxed);
      return block;
    }
  }
  return nullptr;
}

// Sweeps the classes in turn, so that sizes no longer in use cannot hold the cache for ever.
void shrink_to(int64_t bytes) {
  const auto over = [&] { return cached_bytes.load(std::memory_order_relaxed) > bytes; };
  const size_t first = next_victim.load(std::memory_order_relaxed);
  for (size_t step = 1; step <= kClasses && over(); ++step) {
    const SizeClass victim = size_class_at((first + step) % kClasses);
    next_victim.store(victim.index, std::memory_order_relaxed);
    for (void* block = nullptr; over() && (block = take(victim)) != nullptr;) give_back(block, victim.bytes);
  }
}

bool keep(void* block, SizeClass size_class) {
  const int64_t room = memory::kMaxCachedBytes - size_class.bytes;
  if (cached_bytes.load(std::memory_order_relaxed) > room) shrink_to(room);
  if (cached_bytes.fetch_add(size_class.bytes, std::memory_order_relaxed) <= room) {
    ASAN_POISON_MEMORY_REGION(block, static_cast<size_t>(size_class.bytes));
    for (std::atomic<void*>& slot : slots[size_class.index]) {
      void* held = slot.load(std::memory_order_relaxed);
      if (held == nullptr && slot.compare_exchange_strong(held, block, std::memory_order_release)) return true;
    }
  }
  cached_bytes.fetch_sub(size_class.bytes, std::memory_order_relaxed);
  return false;
}

}  // namespace

void* block_cache::reuse(int64_t bytes) noexcept {
  void* block = bytes <= memory::kMaxCachedBytes ? take(size_class_for(bytes)) : nullptr;
  if (block != nullptr) ASAN_UNPOISON_MEMORY_REGION(block, static_cast<size_t>(bytes));
  return block;
}

void* block_cache::allocate(int64_t bytes) noexcept {
  const int64_t size = block_size(bytes);
  const auto length = static_cast<size_t>(size);
  void* block = size < kMappedFrom ? std::aligned_alloc(detail::kAlignment, length)
                                   : mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == nullptr || block == MAP_FAILED) return nullptr;
  if (size >= kHugePagesFrom) madvise(block, length, MADV_HUGEPAGE);
  ASAN_POISON_MEMORY_REGION(static_cast<std::byte*>(block) + bytes, static_cast<size_t>(size - bytes));
  return block;
}

void block_cache::recycle(void* block, int64_t bytes) noexcept {
  if (bytes > memory::kMaxCachedBytes || !keep(block, size_class_for(bytes))) give_back(block, block_size(bytes));
}

int64_t memory::cachedBytes() noexcept { return cached_bytes.load(std::memory_order_relaxed); }

void memory::deallocateReferences() noexcept {
  shrink_to(0);
  cuda::trim();
}

}  // namespace tenon
