// Between padded batches, lists of sequences and packed sequences.
#include <algorithm>
#include <numeric>

#include "core/check.hpp"
#include "core/fail.hpp"
#include "cpu/copy/sequence_copy.hpp"
#include "cuda/ops.hpp"
#include "ops/packing/packed_layout.hpp"

namespace tenon {
namespace {

/// `leading`, then the sizes of `tensor` from `first_axis` on.
Dims with_trailing(Dims leading, const Tensor& tensor, int64_t first_axis) {
  for (int64_t axis = first_axis; axis < tensor.dim(); ++axis) leading.push_back(tensor.size(axis));
  return leading;
}

/// `tensor`, or a copy, in which the axes from `first_axis` on are contiguous.
Tensor with_dense_rows(const Tensor& tensor, int64_t first_axis) {
  int64_t expected = 1;
  for (int64_t axis = tensor.dim(); axis-- > first_axis; expected *= tensor.size(axis)) {
    if (tensor.size(axis) != 1 && tensor.stride(axis) != expected) return tensor.contiguous();
  }
  return tensor;
}

/// Zero without elements, where no address but the first is valid.
int64_t byte_stride(const Tensor& tensor, int64_t axis) {
  return tensor.numel() > 0 ? tensor.stride(axis) * element_size(tensor.dtype()) : 0;
}

std::byte* bytes_to(const Tensor& tensor) { return static_cast<std::byte*>(tensor.data_ptr()); }
const std::byte* bytes_from(const Tensor& tensor) { return static_cast<const std::byte*>(tensor.const_data_ptr()); }

/// Every function here ends in this call.
void run(std::string_view function, Device device, const SequenceCopyPlan& plan) {
  device == kCPU ? cpu::copy_sequences(plan) : cuda::copy_sequences({function, device}, plan);
}

/// A list of sequences that agree with each other, as the sources of a copy.
class SequenceList {
 public:
  SequenceList(std::string_view function, std::span<const Tensor> sequences) {
    if (sequences.empty()) fail(function, "sequences is empty, but needs at least one");
    const Tensor& first = sequences[0];
    copies_.reserve(sequences.size());
    for (const Tensor& sequence : sequences) {
      const size_t index = copies_.size();
      if (sequence.dim() == 0) fail(function, "sequences[{}] is undefined or 0-D, but needs an axis of steps", index);
      common_device(function, {{"sequences[0]", first}, {"another sequence", sequence}});
      if (sequence.dtype() != first.dtype()) {
        fail(function, "sequences[{}] has dtype {}, but sequences[0] has {}", index, sequence.dtype(), first.dtype());
      }
      if (!std::equal(sequence.sizes().begin() + 1, sequence.sizes().end(), first.sizes().begin() + 1,
                      first.sizes().end())) {
        fail(function, "sequences[{}] has sizes {} and sequences[0] has {}, but only the lengths may differ", index,
             sequence.sizes(), first.sizes());
      }
      const Tensor& dense = sequence.is_contiguous() ? sequence : staged_.emplace_back(with_dense_rows(sequence, 1));
      copies_.push_back({nullptr, 0, bytes_from(dense), byte_stride(dense, 0), dense.size(0)});
    }
  }

  std::span<SequenceCopy> copies() { return copies_; }

 private:
  std::vector<SequenceCopy> copies_;
  std::vector<Tensor> staged_;
};

/// `sources` are in the caller's order. A row has the dtype of `like`, and its sizes from `first_axis` on.
PackedSequence pack(std::string_view function, std::span<const SequenceCopy> sources, const Tensor& like,
                    int64_t first_axis, bool keep_indices) {
  int64_t tokens = 0;
  int64_t steps = 0;
  for (const SequenceCopy& source : sources) {
    if (__builtin_add_overflow(tokens, source.length, &tokens)) fail(function, "the sum of the lengths overflows");
    steps = std::max(steps, source.length);
  }
  const Tensor data = Tensor::empty(with_trailing(tokens, like, first_axis), like.dtype(), like.device());
  const Tensor batch_sizes = Tensor::empty(steps, DType::kInt64);
  const auto counts = batch_sizes.span<int64_t>();
  std::ranges::fill(counts, 0);
  for (const SequenceCopy& source : sources) ++counts.data()[source.length - 1];

  // A counting sort, which keeps ties in order: the sequences of a length come after all that are longer.
  std::vector<int64_t> starts(counts.size());
  std::exclusive_scan(counts.rbegin(), counts.rend(), starts.rbegin(), int64_t{0});
  const Tensor sorted = Tensor::empty(sources.size(), DType::kInt64);
  int64_t* places = sorted.span<int64_t>().data();
  const int64_t row_bytes = byte_stride(data, 0);
  std::byte* const first_row = bytes_to(data);
  std::vector<SequenceCopy> copies(sources.size());
  for (int64_t place = 0; const SequenceCopy& source : sources) {
    const int64_t slot = starts.data()[source.length - 1]++;
    places[slot] = place++;
    copies.data()[slot] = {first_row + slot * row_bytes, row_bytes, source.from, source.from_stride, source.length};
  }
  // Each start has moved past its own length's sequences, and so counts all that are live at that step.
  std::ranges::copy(starts, counts.begin());
  std::vector<int64_t> first_rows = std::move(starts);
  std::exclusive_scan(counts.begin(), counts.end(), first_rows.begin(), int64_t{0});
  run(function, like.device(), {.sequences = copies, .row_bytes = row_bytes, .to_first_rows = first_rows.data()});
  return {data, batch_sizes, keep_indices ? sorted : Tensor()};
}

/// `copies` have their sources, in the caller's order. A row is like one of `like`.
Tensor pad(std::string_view function, std::span<SequenceCopy> copies, const int64_t* from_first_rows,
           const Tensor& like, const PadOptions& options) {
  const int64_t longest = std::ranges::max(copies, {}, &SequenceCopy::length).length;
  const int64_t steps = options.total_length.value_or(longest);
  if (steps < longest) fail(function, "total_length is {}, but the longest sequence has {} steps", steps, longest);
  const Dims leading = options.batch_first ? Dims(copies.size(), steps) : Dims(steps, copies.size());
  Tensor padded = Tensor::empty(with_trailing(leading, like, 1), like.dtype(), like.device());
  if (padded.numel() == 0) return padded;
  const Tensor padding = Tensor::empty(with_trailing({}, like, 1), like.dtype(), like.device());
  padding.copy_(Tensor::from_blob(&options.padding_value, {}));

  const int64_t batch_stride = byte_stride(padded, options.batch_first ? 0 : 1);
  const int64_t step_stride = byte_stride(padded, options.batch_first ? 1 : 0);
  std::byte* to = bytes_to(padded);
  for (SequenceCopy& copy : copies) {
    copy.to = to;
    copy.to_stride = step_stride;
    to += batch_stride;
  }
  run(function, like.device(), {copies, padding.nbytes(), nullptr, from_first_rows, bytes_from(padding), steps});
  return padded;
}

/// The sources of a copy out of packed data with dense rows, in the caller's order.
std::vector<SequenceCopy> packed_sources(const Tensor& data, const SequenceBatch& batch) {
  const int64_t stride = byte_stride(data, 0);
  std::vector<SequenceCopy> copies(static_cast<size_t>(batch.size));
  for (int64_t slot = 0; slot < batch.size; ++slot) {
    copies.data()[batch.place(slot)] = {nullptr, 0, bytes_from(data) + slot * stride, stride, batch.length(slot)};
  }
  return copies;
}

}  // namespace

PackedSequence pack_padded_sequence(const Tensor& input, const Tensor& lengths, const PackOptions& options) try {
  constexpr std::string_view kFunction = "pack_padded_sequence";
  common_device(kFunction, {{"input", input}});
  if (input.dim() < 2)
    fail(kFunction, "input has sizes {}, but needs an axis of steps and a batch axis", input.sizes());
  if (lengths.device() != kCPU) fail<DeviceError>(kFunction, "lengths is on {}; call to(kCPU) first", lengths.device());
  const Tensor length_list = as_index_list(kFunction, "lengths", lengths);
  const int64_t step_axis = options.batch_first ? 1 : 0;
  const int64_t steps = input.size(step_axis);
  const int64_t batch = input.size(1 - step_axis);
  if (length_list.numel() != batch) {
    fail(kFunction, "lengths has {} entries, but input of sizes {} with batch_first {} holds {} sequences",
         length_list.numel(), input.sizes(), options.batch_first, batch);
  }
  if (batch == 0) fail(kFunction, "input has sizes {}, but needs at least one sequence", input.sizes());

  const Tensor dense = with_dense_rows(input, 2);
  const int64_t batch_stride = byte_stride(dense, 1 - step_axis);
  const int64_t step_stride = byte_stride(dense, step_axis);
  std::vector<SequenceCopy> sources(static_cast<size_t>(batch));
  const int64_t* each_length = length_list.span<const int64_t>().data();
  for (int64_t place = 0; place < batch; ++place) {
    const int64_t length = each_length[place];
    if (length < 1 || length > steps) {
      fail(kFunction, "lengths[{}] is {}, but must be 1 to the input's {} steps", place, length, steps);
    }
    if (options.enforce_sorted && place > 0 && length > each_length[place - 1]) {
      fail(kFunction, "lengths[{}] is {}, after {}, but with enforce_sorted the lengths must never rise", place, length,
           each_length[place - 1]);
    }
    sources.data()[place] = {nullptr, 0, bytes_from(dense) + place * batch_stride, step_stride, length};
  }
  return pack(kFunction, sources, input, 2, !options.enforce_sorted);
} catch (const std::bad_alloc&) {
  fail_without_heap("pack_padded_sequence");
}

PackedSequence pack_sequence(std::span<const Tensor> sequences) try {
  constexpr std::string_view kFunction = "pack_sequence";
  SequenceList list(kFunction, sequences);
  for (size_t index = 0; index < sequences.size(); ++index) {
    if (sequences[index].size(0) == 0) fail(kFunction, "sequences[{}] has length 0, but needs at least 1", index);
  }
  return pack(kFunction, list.copies(), sequences[0], 1, true);
} catch (const std::bad_alloc&) {
  fail_without_heap("pack_sequence");
}

T_TensorTensor_T pad_packed_sequence(const PackedSequence& sequence, const PadOptions& options) try {
  constexpr std::string_view kFunction = "pad_packed_sequence";
  const PackedLayout layout(kFunction, sequence);
  common_device(kFunction, {{"the sequence's data", sequence.data()}});
  const Tensor data = with_dense_rows(sequence.data(), 1);
  std::vector<SequenceCopy> copies = packed_sources(data, layout.batch());
  const Tensor lengths = Tensor::empty(copies.size(), DType::kInt64);
  std::ranges::transform(copies, lengths.span<int64_t>().begin(), &SequenceCopy::length);
  return {pad(kFunction, copies, layout.batch().first_rows, data, options), lengths};
} catch (const std::bad_alloc&) {
  fail_without_heap("pad_packed_sequence");
}

Tensor pad_sequence(std::span<const Tensor> sequences, const PadOptions& options) try {
  SequenceList list("pad_sequence", sequences);
  return pad("pad_sequence", list.copies(), nullptr, sequences[0], options);
} catch (const std::bad_alloc&) {
  fail_without_heap("pad_sequence");
}

std::vector<Tensor> unpack_sequence(const PackedSequence& sequence) try {
  constexpr std::string_view kFunction = "unpack_sequence";
  const PackedLayout layout(kFunction, sequence);
  const Device device = common_device(kFunction, {{"the sequence's data", sequence.data()}});
  const Tensor data = with_dense_rows(sequence.data(), 1);
  const int64_t row_bytes = data.nbytes() / data.size(0);
  std::vector<SequenceCopy> copies = packed_sources(data, layout.batch());
  std::vector<Tensor> sequences;
  sequences.reserve(copies.size());
  for (SequenceCopy& copy : copies) {
    copy.to =
        bytes_to(sequences.emplace_back(Tensor::empty(with_trailing(copy.length, data, 1), data.dtype(), device)));
    copy.to_stride = row_bytes;
  }
  run(kFunction, device, {.sequences = copies, .row_bytes = row_bytes, .from_first_rows = layout.batch().first_rows});
  return sequences;
} catch (const std::bad_alloc&) {
  fail_without_heap("unpack_sequence");
}

}  // namespace tenon
