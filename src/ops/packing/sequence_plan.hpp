// Where the steps of a batch of sequences lie, and a copy of them. Both back ends read these; every table is in host
// memory.
#pragma once

#include <span>

#include "core/math.hpp"

namespace tenon {

/// The shape of a batch. Slots run from the longest sequence to the shortest. A padded batch needs no tables.
struct SequenceBatch {
  int64_t steps;
  int64_t size;
  int64_t tokens;
  const int64_t* first_rows = nullptr;  // [steps + 1]: the packed row at which each step starts
  const int64_t* lengths = nullptr;     // [size], by slot
  const int64_t* places = nullptr;      // [size]: each slot's place in the caller's batch

  constexpr int64_t length(int64_t slot) const { return lengths != nullptr ? lengths[slot] : steps; }
  constexpr int64_t place(int64_t slot) const { return places != nullptr ? places[slot] : slot; }
};

/// How many strides a step lies past step 0. Only packed data has `first_rows`.
constexpr int64_t step_position(const int64_t* first_rows, int64_t step) {
  return first_rows != nullptr ? first_rows[step] : step;
}

struct SequenceCopy {
  std::byte* to;
  int64_t to_stride;  // in bytes
  const std::byte* from;
  int64_t from_stride;
  int64_t length;
};

/// Packs, pads or unpacks: each step of each sequence is one row of adjacent bytes.
struct SequenceCopyPlan {
  std::span<const SequenceCopy> sequences;
  int64_t row_bytes;
  const int64_t* to_first_rows = nullptr;
  const int64_t* from_first_rows = nullptr;
  const std::byte* padding = nullptr;  // one row, which follows each sequence as far as `padded_length`
  int64_t padded_length = 0;
};

}  // namespace tenon
