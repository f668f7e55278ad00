// PackedSequence itself, and the rules that its four parts keep.
#include "ops/packing/packed_layout.hpp"

#include <algorithm>
#include <utility>

#include "core/check.hpp"

namespace tenon {
namespace {

constexpr std::string_view kConstructor = "PackedSequence";

void check_rows(std::string_view function, const Tensor& data, int64_t tokens) {
  if (data.dim() == 0 || data.size(0) != tokens) {
    fail(function, "data has sizes {}, but needs a row for each of the {} tokens in batch_sizes", data.sizes(), tokens);
  }
}

SequenceBatch checked_counts(std::string_view function, const PackedSequence& sequence) {
  check_defined(function, "the sequence's data", sequence.data());
  const auto counts = sequence.batch_sizes().span<const int64_t>();
  if (counts.empty()) fail(function, "batch_sizes is empty, but needs an entry for each step");
  int64_t tokens = 0;
  for (size_t step = 0; step < counts.size(); ++step) {
    if (counts[step] < 1 || (step > 0 && counts[step] > counts[step - 1])) {
      fail(function, "batch_sizes[{}] is {}, but the entries must be positive and never rise", step, counts[step]);
    }
    if (__builtin_add_overflow(tokens, counts[step], &tokens)) fail(function, "the sum of batch_sizes overflows");
  }
  check_rows(function, sequence.data(), tokens);
  return {std::ssize(counts), counts[0], tokens};
}

/// Unsorted indices that undo the sorted ones prove both to be permutations.
void check_indices(std::string_view function, const PackedSequence& sequence, int64_t batch) {
  const auto sorted = sequence.sorted_indices().span<const int64_t>();
  const auto unsorted = sequence.unsorted_indices().span<const int64_t>();
  if (std::ssize(sorted) != batch || std::ssize(unsorted) != batch) {
    fail(function, "sorted_indices has {} entries and unsorted_indices {}, but batch_sizes counts {} sequences",
         sorted.size(), unsorted.size(), batch);
  }
  for (int64_t slot = 0; slot < batch; ++slot) {
    const int64_t place = sorted.data()[slot];
    if (place < 0 || place >= batch || unsorted.data()[place] != slot) {
      fail(function, "sorted_indices[{}] is {}, but it must hold 0 to {} once each, with unsorted_indices its inverse",
           slot, place, batch - 1);
    }
  }
}

/// Entries out of range are left for check_indices to report.
Tensor inverse_of(const Tensor& permutation) {
  Tensor inverse = Tensor::zeros(permutation.sizes(), DType::kInt64);
  const auto slots = inverse.span<int64_t>();
  int64_t slot = 0;
  for (const int64_t place : permutation.span<const int64_t>()) {
    if (place >= 0 && place < std::ssize(slots)) slots.data()[place] = slot;
    ++slot;
  }
  return inverse;
}

}  // namespace

Tensor as_index_list(std::string_view function, std::string_view name, const Tensor& tensor) {
  check_dtype(function, name, tensor, {DType::kInt32, DType::kInt64});
  if (tensor.dim() != 1) fail(function, "{} has sizes {}, but must be 1-D", name, tensor.sizes());
  return tensor.to(kCPU).to(DType::kInt64).contiguous();
}

PackedSequence::PackedSequence(Tensor data, Tensor batch_sizes, Tensor sorted_indices, Tensor unsorted_indices)
    : data_(std::move(data)),
      batch_sizes_(std::move(batch_sizes)),
      sorted_indices_(std::move(sorted_indices)),
      unsorted_indices_(std::move(unsorted_indices)) {
  batch_sizes_ = as_index_list(kConstructor, "batch_sizes", batch_sizes_);
  const int64_t batch = checked_counts(kConstructor, *this).size;
  if (!sorted_indices_.defined() && !unsorted_indices_.defined()) return;
  sorted_indices_ = as_index_list(kConstructor, "sorted_indices", sorted_indices_);
  unsorted_indices_ = unsorted_indices_.defined() ? as_index_list(kConstructor, "unsorted_indices", unsorted_indices_)
                                                  : inverse_of(sorted_indices_);
  check_indices(kConstructor, *this, batch);
}

PackedSequence PackedSequence::with_data(Tensor data) const {
  constexpr std::string_view kFunction = "PackedSequence::with_data";
  check_defined(kFunction, "the sequence's data", data_);
  check_defined(kFunction, "data", data);
  check_rows(kFunction, data, data_.size(0));
  PackedSequence result = *this;
  result.data_ = std::move(data);
  return result;
}

std::ostream& operator<<(std::ostream& stream, const PackedSequence& sequence) {
  const auto print = [&](std::string_view label, const Tensor& part) {
    if (part.defined()) {
      stream << label << part;
    } else {
      stream << label << "None";
    }
  };
  print("PackedSequence(data=", sequence.data());
  print(", batch_sizes=", sequence.batch_sizes());
  print(", sorted_indices=", sequence.sorted_indices());
  print(", unsorted_indices=", sequence.unsorted_indices());
  return stream << ')';
}

PackedLayout::PackedLayout(std::string_view function, const PackedSequence& sequence)
    : batch_(checked_counts(function, sequence)),
      first_rows_(Pointer<int64_t>::allocateUninitialized(batch_.steps + 1)),
      lengths_(Pointer<int64_t>::allocateUninitialized(batch_.size)) {
  if (sequence.sorted_indices().defined()) {
    check_indices(function, sequence, batch_.size);
    batch_.places = sequence.sorted_indices().span<const int64_t>().data();
  }
  const int64_t* counts = sequence.batch_sizes().span<const int64_t>().data();
  int64_t* first_rows = first_rows_.address();
  int64_t* lengths = lengths_.address();
  first_rows[0] = 0;
  for (int64_t step = 0; step < batch_.steps; ++step) {
    first_rows[step + 1] = first_rows[step] + counts[step];
    const int64_t continuing = step + 1 < batch_.steps ? counts[step + 1] : 0;
    std::fill(lengths + continuing, lengths + counts[step], step + 1);
  }
  batch_.first_rows = first_rows;
  batch_.lengths = lengths;
}

}  // namespace tenon
