#pragma once

#include <array>
#include <cstddef>

#include "core/math.hpp"
#include "tenon/core/block.hpp"

namespace tenon {

/// Uninitialised working memory for the tasks of one call, taken before they start so that they cannot fail. It comes
/// from the block cache, so a warm call does not reach the heap; or from the stack, as even a cached block costs a
/// small call a good part of its time.
class Scratch {
 public:
  explicit Scratch(int64_t bytes_per_task, int tasks = 1)
      : stride_(round_up(bytes_per_task, detail::kAlignment)),
        block_(stride_ > kOnStack || stride_ * tasks > kOnStack
                   ? detail::allocate_block(tasks, static_cast<size_t>(stride_))
                   : nullptr),
        data_(block_.get() != nullptr ? static_cast<std::byte*>(block_.get()->data) : small_.data()) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  /// 64-byte aligned; null if no bytes were asked for.
  template <class T = std::byte>
  T* get(int task = 0) const {
    return stride_ == 0 ? nullptr : reinterpret_cast<T*>(data_ + task * stride_);
  }

 private:
#ifdef __SANITIZE_ADDRESS__
  static constexpr int64_t kOnStack = 0;  // so that it sees where each request ends
#else
  static constexpr int64_t kOnStack = 4096;
#endif

  alignas(detail::kAlignment) std::array<std::byte, kOnStack> small_;
  int64_t stride_;
  detail::BlockHandle block_;
  std::byte* data_;
};

}  // namespace tenon
