#include "cpu/copy/sequence_copy.hpp"

#include <algorithm>
#include <cstring>

#include "core/parallel.hpp"

namespace tenon::cpu {
namespace {

// One side is usually ordered by step and the other by sequence. In a tile, short rows share cache lines on both.
constexpr size_t kTileSequences = 16;
constexpr int64_t kTileSteps = 32;

/// kRowBytes is 0 for rows of any size.
template <size_t kRowBytes>
void copy_steps(const SequenceCopyPlan& plan, SequenceCopy sequence, Range steps) {
  const size_t bytes = kRowBytes != 0 ? kRowBytes : static_cast<size_t>(plan.row_bytes);
  const int64_t* to_rows = plan.to_first_rows;
  const int64_t* from_rows = plan.from_first_rows;
  int64_t step = steps.begin;
  for (const int64_t end = std::min(steps.end, sequence.length); step < end; ++step) {
    std::memcpy(sequence.to + step_position(to_rows, step) * sequence.to_stride,
                sequence.from + step_position(from_rows, step) * sequence.from_stride, bytes);
  }
  for (const int64_t end = std::min(steps.end, plan.padded_length); step < end; ++step) {
    std::memcpy(sequence.to + step * sequence.to_stride, plan.padding, bytes);
  }
}

}  // namespace

void copy_sequences(const SequenceCopyPlan& plan) {
  if (plan.row_bytes == 0) return;
  const auto rows_of = [&](const SequenceCopy& sequence) { return std::max(sequence.length, plan.padded_length); };
  int64_t rows = 0;
  for (const SequenceCopy& sequence : plan.sequences) rows += rows_of(sequence);
  // Token ids and single samples are too short to be worth a call each.
  const auto copy = plan.row_bytes == 4 ? copy_steps<4> : plan.row_bytes == 8 ? copy_steps<8> : copy_steps<0>;

  const Tasks tasks = task_count(rows, static_cast<double>(rows) * (1 + static_cast<double>(plan.row_bytes) / 32));
  parallel_for(tasks, [&](int task) {
    for (size_t first = 0; first < plan.sequences.size(); first += kTileSequences) {
      const auto tile = plan.sequences.subspan(first, std::min(kTileSequences, plan.sequences.size() - first));
      const Range steps = share(rows_of(std::ranges::max(tile, {}, rows_of)), tasks, task);
      for (int64_t step = steps.begin; step < steps.end; step += kTileSteps) {
        for (const SequenceCopy& sequence : tile) copy(plan, sequence, {step, std::min(steps.end, step + kTileSteps)});
      }
    }
  });
}

}  // namespace tenon::cpu
