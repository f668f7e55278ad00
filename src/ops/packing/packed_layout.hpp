#pragma once

#include <string_view>

#include "ops/packing/sequence_plan.hpp"
#include "tenon/ops/packed_sequence.hpp"

namespace tenon {

/// A 1-D tensor of int32 or int64, as contiguous int64 on the CPU.
Tensor as_index_list(std::string_view function, std::string_view name, const Tensor& tensor);

/// Checks a PackedSequence and tabulates it. Every use checks again, as whoever shares its tensors can change them.
class PackedLayout {
 public:
  PackedLayout(std::string_view function, const PackedSequence& sequence);

  /// Valid while this and the sequence live.
  const SequenceBatch& batch() const { return batch_; }

 private:
  SequenceBatch batch_;
  Pointer<int64_t> first_rows_;
  Pointer<int64_t> lengths_;
};

}  // namespace tenon
