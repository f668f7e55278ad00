// The back end's own device memory.
#pragma once

#include <cstddef>
#include <span>

#include "cuda/queue.hpp"

namespace tenon::cuda {

/// Uninitialised working memory for one call, counted by tenon::memory. It is taken and given back in stream order,
/// so it may go as soon as its last kernel is enqueued.
class Buffer {
 public:
  Buffer(const Queue& queue, int64_t bytes);
  /// A copy of a table in pageable host memory, which may go as soon as this returns.
  Buffer(const Queue& queue, std::span<const std::byte> table);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  /// Null without bytes.
  template <class T = std::byte>
  T* get() const {
    return static_cast<T*>(data_);
  }

 private:
  runtime::Stream stream_;
  int64_t bytes_;
  void* data_ = nullptr;
};

/// A copy of host memory that outlives the call, and that any stream may use at once.
class Resident {
 public:
  /// Throws during a capture.
  Resident(const Queue& queue, std::span<const std::byte> contents);
  Resident(const Resident&) = delete;
  Resident& operator=(const Resident&) = delete;
  ~Resident();

  /// The address, for work on `queue`. Once a graph has captured it, the memory stays until the process ends.
  std::byte* use(const Queue& queue) const;

 private:
  Device device_;
  int64_t bytes_;
  void* data_ = nullptr;
  mutable bool captured_ = false;
};

/// Waits for the devices of the blocks that this thread could not free in stream order, and frees them.
/// Does nothing during a capture.
void release_retired() noexcept;

}  // namespace tenon::cuda
