#pragma once

#include <array>

#include "core/scratch.hpp"

namespace tenon::cpu {

/// Uninitialised, 64-byte aligned elements for one call. A few lie on the stack, as even a cached block costs a small
/// call a good part of its time.
template <class T>
class Workspace {
 public:
  explicit Workspace(int64_t count) : large_(count > kOnStack ? count * int64_t{sizeof(T)} : 0) {}

  T* get() { return large_.get() != nullptr ? large_.get<T>() : small_.data(); }

 private:
  static constexpr int64_t kOnStack = 4096 / sizeof(T);

  alignas(64) std::array<T, kOnStack> small_;
  Scratch large_;
};

}  // namespace tenon::cpu
