#pragma once

#include "core/math.hpp"
#include "tenon/core/block.hpp"

namespace tenon {

/// Uninitialised working memory for the tasks of one call, taken before they start so that they cannot fail.
/// It comes from the block cache, and so a warm call does not reach the heap.
class Scratch {
 public:
  explicit Scratch(int64_t bytes_per_task, int tasks = 1)
      : stride_(round_up(bytes_per_task, detail::kAlignment)),
        block_(stride_ > 0 ? detail::allocate_block(tasks, static_cast<size_t>(stride_)) : nullptr) {}

  /// 64-byte aligned; null if no bytes were asked for.
  template <class T = std::byte>
  T* get(int task = 0) const {
    if (stride_ == 0) return nullptr;
    return reinterpret_cast<T*>(static_cast<std::byte*>(block_.get()->data) + task * stride_);
  }

 private:
  int64_t stride_;
  detail::BlockHandle block_;
};

}  // namespace tenon
