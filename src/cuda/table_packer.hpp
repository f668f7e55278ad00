#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/math.hpp"

namespace tenon::cuda {

/// Lays tables end to end, so that they reach a device in one copy.
class TablePacker {
 public:
  struct Place {
    /// In a copy of the packer's bytes. Null for an empty table.
    template <class T>
    const T* in(const std::byte* copy) const {
      return offset < 0 ? nullptr : reinterpret_cast<const T*>(copy + offset);
    }

    int64_t offset = -1;
  };

  template <class Table>
  Place add(const Table& table) {
    if (table.empty()) return {};
    const int64_t offset = round_up(std::ssize(bytes_), alignof(std::max_align_t));
    const auto added = std::as_bytes(std::span(table));
    bytes_.resize(static_cast<size_t>(offset));
    bytes_.insert(bytes_.end(), added.begin(), added.end());
    return {offset};
  }

  /// `table` may be null.
  Place add(const int64_t* table, int64_t count) {
    return add(std::span(table, table != nullptr ? static_cast<size_t>(count) : 0));
  }

  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::vector<std::byte> bytes_;
};

}  // namespace tenon::cuda
