// Batches of sequences of different lengths, without their padding.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <ostream>
#include <span>
#include <vector>

#include "tenon/core/tensor.hpp"

namespace tenon {

/// Step 0 of every sequence, then step 1 of those that have one, and so on. Each sequence keeps one slot in all its
/// steps, and the slots run from the longest sequence to the shortest.
class TENON_API PackedSequence {
 public:
  using FormatAsStreamed = void;

  /// All four parts are undefined.
  PackedSequence() = default;
  /// Throws unless the parts agree. The last three are kept as int64 on the CPU, and `unsorted_indices` is derived if
  /// it alone is left out.
  PackedSequence(Tensor data, Tensor batch_sizes, Tensor sorted_indices = {}, Tensor unsorted_indices = {});

  /// (tokens, trailing sizes...)
  const Tensor& data() const& noexcept { return data_; }
  Tensor data() const&& { return data_; }
  /// For each step, how many sequences reach it.
  const Tensor& batch_sizes() const& noexcept { return batch_sizes_; }
  Tensor batch_sizes() const&& { return batch_sizes_; }
  /// For each slot, its sequence's place in the caller's batch. Undefined if the caller's order is the slots'.
  const Tensor& sorted_indices() const& noexcept { return sorted_indices_; }
  Tensor sorted_indices() const&& { return sorted_indices_; }
  /// For each place in the caller's batch, its slot.
  const Tensor& unsorted_indices() const& noexcept { return unsorted_indices_; }
  Tensor unsorted_indices() const&& { return unsorted_indices_; }

  /// The same sequences with other values, such as the embeddings of these token ids: one row for each token.
  PackedSequence with_data(Tensor data) const;

 private:
  Tensor data_;
  Tensor batch_sizes_;
  Tensor sorted_indices_;
  Tensor unsorted_indices_;
};

TENON_API std::ostream& operator<<(std::ostream& stream, const PackedSequence& sequence);

using T_PackedSequenceTensor_T = Tuple<PackedSequence, Tensor>;
using T_PackedSequenceT_TensorTensor_T_T = Tuple<PackedSequence, T_TensorTensor_T>;

struct PackOptions {
  bool batch_first = false;
  bool enforce_sorted = false;  // refuse lengths that rise, and keep no indices
};

struct PadOptions {
  bool batch_first = false;
  double padding_value = 0;
  std::optional<std::int64_t> total_length = {};  // unset: the longest length
};

/// `input` is (T, B, ...), or (B, T, ...) with batch_first. Sequences of equal length keep their order.
TENON_API PackedSequence pack_padded_sequence(const Tensor& input, const Tensor& lengths,
                                              const PackOptions& options = {});

/// Each sequence is (its length, ...).
TENON_API PackedSequence pack_sequence(std::span<const Tensor> sequences);
inline PackedSequence pack_sequence(std::initializer_list<Tensor> sequences) {
  return pack_sequence(std::span(sequences));
}

/// (padded, lengths), both in the caller's order.
TENON_API T_TensorTensor_T pad_packed_sequence(const PackedSequence& sequence, const PadOptions& options = {});

TENON_API Tensor pad_sequence(std::span<const Tensor> sequences, const PadOptions& options = {});
inline Tensor pad_sequence(std::initializer_list<Tensor> sequences, const PadOptions& options = {}) {
  return pad_sequence(std::span(sequences), options);
}

/// A new tensor for each sequence, in the caller's order.
TENON_API std::vector<Tensor> unpack_sequence(const PackedSequence& sequence);

}  // namespace tenon
