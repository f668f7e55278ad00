// Packs, pads and unpacks a whole batch in one launch. Adjacent threads move adjacent words of a row.
#include <vector>

#include "cuda/elements.hpp"
#include "cuda/memory.hpp"
#include "cuda/ops.hpp"
#include "ops/packing/sequence_plan.hpp"

namespace tenon::cuda {
namespace {

struct ListedSequence {
  SequenceCopy copy;
  int64_t first_row;  // among the rows that the launch writes
};

template <class Word>
struct CopyRows {
  TENON_DEVICE void operator()(int64_t row) const {
    const int64_t word = peel(row, words);
    const int64_t started = partition_point(count, [&](int64_t i) { return sequences[i].first_row <= row; });
    const SequenceCopy copy = sequences[started - 1].copy;
    const int64_t step = row - sequences[started - 1].first_row;
    const std::byte* from =
        step < copy.length ? copy.from + step_position(from_first_rows, step) * copy.from_stride : padding;
    std::byte* to = copy.to + step_position(to_first_rows, step) * copy.to_stride;
    reinterpret_cast<Word*>(to)[word] = reinterpret_cast<const Word*>(from)[word];
  }

  const ListedSequence* sequences;
  int64_t count;
  int64_t words;
  const int64_t* to_first_rows;
  const int64_t* from_first_rows;
  const std::byte* padding;
};

}  // namespace

void copy_sequences(Site site, const SequenceCopyPlan& plan) {
  if (plan.row_bytes == 0) return;
  const Queue queue(site);
  std::vector<ListedSequence> listed;
  listed.reserve(plan.sequences.size());
  Alignment alignment = Alignment().of(plan.row_bytes).of(plan.padding);
  int64_t rows = 0;
  int64_t longest = 0;
  for (const SequenceCopy& copy : plan.sequences) {
    listed.push_back({copy, rows});
    rows += std::max(copy.length, plan.padded_length);
    longest = std::max(longest, copy.length);
    alignment.of(copy.to).of(copy.to_stride).of(copy.from).of(copy.from_stride);
  }
  const auto steps_of = [&](const int64_t* table) {
    return std::as_bytes(std::span(table, table != nullptr ? static_cast<size_t>(longest) : 0));
  };
  const Buffer sequences(queue, std::as_bytes(std::span(listed)));
  const Buffer to_rows(queue, steps_of(plan.to_first_rows));
  const Buffer from_rows(queue, steps_of(plan.from_first_rows));
  const int64_t words = plan.row_bytes / alignment.bytes();
  visit_word(alignment.bytes(), [&]<class Word>(Word) {
    launch(queue, rows * words,
           CopyRows<Word>{sequences.get<ListedSequence>(), std::ssize(listed), words, to_rows.get<int64_t>(),
                          from_rows.get<int64_t>(), plan.padding});
  });
}

}  // namespace tenon::cuda
