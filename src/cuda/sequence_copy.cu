// Packs, pads and unpacks a whole batch in one launch. A block takes a part of one sequence, and adjacent threads move
// adjacent words of a row.
#include <utility>
#include <vector>

#include "cuda/divisor.hpp"
#include "cuda/elements.hpp"
#include "cuda/memory.hpp"
#include "cuda/ops.hpp"
#include "cuda/table_packer.hpp"
#include "ops/packing/sequence_plan.hpp"

namespace tenon::cuda {
namespace {

constexpr int kThreadWords = 4;
constexpr int64_t kBlockWords = kThreadWords * kBlockThreads;

template <class Word>
struct CopyRows {
  TENON_DEVICE void operator()(const Block& block) const {
    int sequence = block.index;
    int part = 0;
    if (first_blocks == nullptr) {
      part = blocks_each.peel(sequence);
    } else {
      sequence =
          static_cast<int>(partition_point(count, [&](int64_t i) { return first_blocks[i] <= block.index; })) - 1;
      part = block.index - static_cast<int>(first_blocks[sequence]);
    }
    const SequenceCopy copy = sequences[sequence];
    block.each_thread([&](int thread) {
      Word held[kThreadWords];
      Word* places[kThreadWords] = {};
      TENON_UNROLL
      for (int i = 0; i < kThreadWords; ++i) {
        int64_t step = part * kBlockWords + i * kBlockThreads + thread;
        const int64_t word = row_words.peel(step);
        if (step >= std::max(copy.length, padded_length)) continue;
        const std::byte* from =
            step < copy.length ? copy.from + step_position(from_first_rows, step) * copy.from_stride : padding;
        places[i] = reinterpret_cast<Word*>(copy.to + step_position(to_first_rows, step) * copy.to_stride) + word;
        held[i] = reinterpret_cast<const Word*>(from)[word];
      }
      TENON_UNROLL
      for (int i = 0; i < kThreadWords; ++i) {
        if (places[i] != nullptr) *places[i] = held[i];
      }
    });
  }

  const SequenceCopy* sequences;
  int64_t count;
  const int64_t* first_blocks;  // null if each sequence has as many
  Divisor<int> blocks_each;
  Divisor<int64_t> row_words;
  const int64_t* to_first_rows;
  const int64_t* from_first_rows;
  const std::byte* padding;
  int64_t padded_length;
};

}  // namespace

void copy_sequences(Site site, const SequenceCopyPlan& plan) {
  Alignment alignment = Alignment().of(plan.row_bytes).of(plan.padding);
  int64_t longest = 0;
  for (const SequenceCopy& copy : plan.sequences) {
    longest = std::max(longest, copy.length);
    alignment.of(copy.to).of(copy.to_stride).of(copy.from).of(copy.from_stride);
  }
  const int64_t words = plan.row_bytes / alignment.bytes();
  const auto blocks_of = [&](int64_t length) {
    return ceil_div(std::max(length, plan.padded_length) * words, kBlockWords);
  };
  std::vector<int64_t> first_blocks;
  int64_t blocks = 0;
  for (const SequenceCopy& copy : plan.sequences)
    first_blocks.push_back(std::exchange(blocks, blocks + blocks_of(copy.length)));
  if (blocks == 0) return;
  if (blocks == blocks_of(longest) * std::ssize(first_blocks)) first_blocks.clear();

  const Queue queue(site);
  TablePacker packer;
  const auto sequences = packer.add(plan.sequences);
  const auto starts = packer.add(first_blocks);
  const auto to_rows = packer.add(plan.to_first_rows, longest);
  const auto from_rows = packer.add(plan.from_first_rows, longest);
  const Buffer tables(queue, packer.bytes());
  const std::byte* base = tables.get();
  visit_word(alignment.bytes(), [&]<class Word>(Word) {
    launch_blocks(queue, {blocks},
                  CopyRows<Word>{sequences.in<SequenceCopy>(base), std::ssize(plan.sequences), starts.in<int64_t>(base),
                                 Divisor<int>(blocks_of(longest)), Divisor<int64_t>(words), to_rows.in<int64_t>(base),
                                 from_rows.in<int64_t>(base), plan.padding, plan.padded_length});
  });
}

}  // namespace tenon::cuda
