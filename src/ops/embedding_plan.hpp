// What a back end needs to run embedding, embedding_bag and its gradient. Strides count elements.
// The op has checked sizes and dtypes. The back end checks the values of indices and offsets before it writes.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/convert.hpp"
#include "core/math.hpp"
#include "tenon/core/dtype.hpp"

namespace tenon {

/// Adjacent integers.
struct IndexList {
  const void* data = nullptr;
  int64_t count = 0;
  bool wide = true;  // int64, else int32

  TENON_HOST_DEVICE int64_t operator[](int64_t i) const {
    return wide ? static_cast<const int64_t*>(data)[i] : static_cast<const std::int32_t*>(data)[i];
  }
};

struct RowTable {
  const void* data;
  DType dtype;
  int64_t rows;
  int64_t width;
  int64_t row_stride;
  int64_t column_stride;
};

/// Rows of adjacent elements, of the table's dtype and width, apart from all that is read.
struct OutRows {
  void* data;
  int64_t row_stride;
};

/// The first entry of a list that breaks its rule.
struct IndexFault {
  enum List { kIndices, kOffsets, kOffset2Bag, kMaxIndices };
  List list;
  int64_t position;
};

enum class Pooling { kSum, kMean, kMax };

/// What rows of T are summed in.
template <class T>
using Accumulator = std::conditional_t<std::is_same_v<T, double>, double, float>;

inline constexpr int64_t kNoPadding = -1;

struct EmbeddingPlan {
  OutRows out;
  RowTable table;
  IndexList indices;
};

/// What the forward and the backward pass both know of the bags.
struct Bags {
  int64_t count;
  IndexList indices;
  Pooling pooling;
  const void* sample_weights;  // null, or one of the table's dtype for each index, adjacent
  int64_t padding_row;
};

/// Each bag's rows are taken in their order. In max mode a row wins only where it is strictly greater.
struct EmbeddingBagPlan {
  OutRows out;
  RowTable table;
  Bags bags;
  IndexList offsets;  // one for each bag, and perhaps one more; or none, if the bags are of one length
  // Dense, or null if not wanted. With `max_indices`, the table's rows can be counted in an int32.
  void* offset2bag = nullptr;
  void* bag_size = nullptr;
  void* max_indices = nullptr;
  bool wide_results = true;  // of these three

  /// For a bag from 0 to bags.count, inclusive.
  TENON_HOST_DEVICE int64_t start(int64_t bag) const {
    if (bag == bags.count) return bags.indices.count;
    return offsets.count > 0 ? offsets[bag] : bag * (bags.indices.count / bags.count);
  }

  TENON_HOST_DEVICE bool is_valid_offset(int64_t position) const {
    const int64_t offset = offsets[position];
    if (position == bags.count && offset != bags.indices.count) return false;
    return position == 0 ? offset == 0 : offsets[position - 1] <= offset && offset <= bags.indices.count;
  }
};

/// Each element of the result sums its terms in the order of the indices (in max mode, of the bags).
struct EmbeddingBagBackwardPlan {
  void* out;                // (rows, width), dense, apart from all that is read
  const void* grad_output;  // (bags.count, width), dense
  DType dtype;
  int64_t rows;
  int64_t width;
  Bags bags;
  IndexList offset2bag;
  IndexList bag_size;
  IndexList max_indices;  // in max mode
  bool scale_by_frequency;
};

}  // namespace tenon
