// Control blocks, and the counters and budgets that they are charged to.
#include "core/allocator.hpp"

#include <atomic>
#include <cstdlib>
#include <new>

#include "core/block_cache.hpp"
#include "core/fail.hpp"
#include "tenon/core/memory.hpp"

namespace tenon {
namespace {

constexpr int64_t kHeaderBytes = detail::kAlignment;  // an allocated array follows its control block
constexpr int64_t kLargestAllocation = int64_t{1} << 60U;
static_assert(sizeof(detail::Block) <= kHeaderBytes);

class Budget {
 public:
  constexpr explicit Budget(const char* variable) : variable_(variable) {}

  int64_t get() {
    int64_t bytes = bytes_.load(std::memory_order_relaxed);
    if (bytes != kUnread) return bytes;
    bytes_.compare_exchange_strong(bytes, from_environment());
    return bytes_.load();
  }

  void set(const char* function, int64_t bytes) {
    if (bytes < 0) fail(function, "bytes is {}, but must be positive, or 0 for no budget", bytes);
    bytes_.store(bytes);
  }

 private:
  static constexpr int64_t kUnread = -1;

  int64_t from_environment() const {
    const char* text = std::getenv(variable_);
    if (text == nullptr || *text == '\0') return 0;
    try {
      return memory::parseBytes(text, memory::totalPhysicalBytes());
    } catch (const Error& error) {
      fail(variable_, "{}", error.what());
    }
  }

  const char* variable_;
  std::atomic<int64_t> bytes_ = kUnread;
};

constinit Budget max_bytes("TENON_MAX_BYTES");
constinit Budget max_physical_bytes("TENON_MAX_PHYSICAL_BYTES");
constinit std::atomic<int64_t> total_bytes = 0;
constinit std::atomic<int64_t> total_count = 0;

struct AdoptedBlock : detail::Block {
  Deallocator function;
};

void check_physical_budget(int64_t bytes) {
  const int64_t budget = max_physical_bytes.get();
  if (budget == 0 || memory::physicalBytes() + bytes <= budget) return;
  memory::deallocateReferences();
  if (const int64_t resident = memory::physicalBytes(); resident + bytes > budget) {
    fail<OutOfMemory>("allocate", "{} bytes on top of physicalBytes = {} would pass maxPhysicalBytes = {}", bytes,
                      resident, budget);
  }
}

void* obtain(int64_t bytes) {
  check_physical_budget(bytes);
  if (void* block = block_cache::reuse(kHeaderBytes + bytes)) return block;
  if (void* block = block_cache::allocate(kHeaderBytes + bytes)) return block;
  memory::deallocateReferences();
  if (void* block = block_cache::allocate(kHeaderBytes + bytes)) return block;
  fail<OutOfMemory>("allocate", "the system refused {} bytes", bytes);
}

}  // namespace

void reserve_bytes(int64_t bytes) {
  const int64_t budget = max_bytes.get();
  int64_t live = total_bytes.load(std::memory_order_relaxed);
  do {
    if (budget != 0 && bytes > budget - live) {
      fail<OutOfMemory>("allocate", "{} bytes on top of totalBytes = {} would pass maxBytes = {}", bytes, live, budget);
    }
  } while (!total_bytes.compare_exchange_weak(live, live + bytes, std::memory_order_relaxed));
  total_count.fetch_add(1, std::memory_order_relaxed);
}

void release_bytes(int64_t bytes) noexcept {
  total_bytes.fetch_sub(bytes, std::memory_order_relaxed);
  total_count.fetch_sub(1, std::memory_order_relaxed);
}

detail::Block* detail::allocate_block(int64_t count, size_t element_size) {
  if (count < 0) fail("allocate", "count is {}, but cannot be negative", count);
  int64_t bytes = 0;
  if (__builtin_mul_overflow(count, element_size, &bytes) || bytes > kLargestAllocation) {
    fail<OutOfMemory>("allocate", "{} elements of {} bytes overflow the address space", count, element_size);
  }
  reserve_bytes(bytes);
  try {
    auto* memory = static_cast<std::byte*>(obtain(bytes));
    return ::new (memory) Block{.data = memory + kHeaderBytes, .bytes = bytes};
  } catch (...) {
    release_bytes(bytes);
    throw;
  }
}

detail::Block* detail::adopt_block(void* data, Deallocator deallocator) {
  if (!deallocator) fail("Pointer::withDeallocator", "deallocator is empty; use borrow for memory that needs none");
  auto* block = new (std::nothrow) AdoptedBlock;
  if (block == nullptr) {
    deallocator(data);
    fail<OutOfMemory>("Pointer::withDeallocator", "the system refused {} bytes", sizeof(AdoptedBlock));
  }
  block->data = data;
  block->function = std::move(deallocator);
  block->deallocator = &block->function;
  return block;
}

void detail::destroy_block(Block* block) noexcept {
  if (block->deallocator != nullptr) {
    if (!block->disowned) (*block->deallocator)(block->data);
    delete static_cast<AdoptedBlock*>(block);
    return;
  }
  const int64_t bytes = block->bytes;
  release_bytes(bytes);
  if (block->disowned) return;
  if (block->destroy_elements != nullptr) block->destroy_elements(block->data, bytes);
  block_cache::recycle(block, kHeaderBytes + bytes);
}

int64_t memory::totalBytes() noexcept { return total_bytes.load(std::memory_order_relaxed); }
int64_t memory::totalCount() noexcept { return total_count.load(std::memory_order_relaxed); }
int64_t memory::maxBytes() { return max_bytes.get(); }
void memory::maxBytes(int64_t bytes) { max_bytes.set("maxBytes", bytes); }
int64_t memory::maxPhysicalBytes() { return max_physical_bytes.get(); }
void memory::maxPhysicalBytes(int64_t bytes) { max_physical_bytes.set("maxPhysicalBytes", bytes); }

}  // namespace tenon
