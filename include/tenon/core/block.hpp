// The shared ownership behind Pointer. Nothing here is for direct use.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>

#include "tenon/containers/error.hpp"

namespace tenon {

/// Frees adopted memory. It runs exactly once, and must not throw.
using Deallocator = std::function<void(void*)>;

namespace detail {

inline constexpr std::size_t kAlignment = 64;

/// The control block of one array.
struct Block {
  std::atomic<std::int64_t> handles = 1;
  void* data = nullptr;
  std::int64_t bytes = 0;
  void (*destroy_elements)(void* data, std::int64_t bytes) = nullptr;
  const Deallocator* deallocator = nullptr;  // null for memory from tenon's allocator
  bool disowned = false;
};

/// Counted, uninitialised memory for `count` elements.
TENON_API Block* allocate_block(std::int64_t count, std::size_t element_size);
/// Takes over `data`, and runs `deallocator` on it even when this throws.
TENON_API Block* adopt_block(void* data, Deallocator deallocator);
TENON_API void destroy_block(Block* block) noexcept;

/// One counted reference to a Block, or none.
class BlockHandle {
 public:
  constexpr BlockHandle() noexcept = default;
  explicit BlockHandle(Block* block) noexcept : block_(block) {}
  BlockHandle(const BlockHandle& other) noexcept : block_(other.block_) {
    if (block_ != nullptr) block_->handles.fetch_add(1, std::memory_order_relaxed);
  }
  BlockHandle(BlockHandle&& other) noexcept : block_(std::exchange(other.block_, nullptr)) {}
  BlockHandle& operator=(BlockHandle other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  ~BlockHandle() { release(); }

  /// Says whether that freed the array.
  bool release() noexcept {
    Block* block = std::exchange(block_, nullptr);
    if (block == nullptr || block->handles.fetch_sub(1, std::memory_order_acq_rel) != 1) return false;
    destroy_block(block);
    return true;
  }

  Block* get() const noexcept { return block_; }
  std::int64_t count() const noexcept {
    return block_ != nullptr ? block_->handles.load(std::memory_order_acquire) : 0;
  }

 private:
  Block* block_ = nullptr;
};

}  // namespace detail
}  // namespace tenon
