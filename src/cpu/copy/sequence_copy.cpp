#include "cpu/copy/sequence_copy.hpp"

#include <algorithm>
#include <cstring>

#include "core/parallel.hpp"
#include "cpu/copy/row_copy.hpp"

namespace tenon::cpu {
namespace {

// One side is usually ordered by step and the other by sequence. In a tile, short rows share cache lines on both.
constexpr size_t kTileSequences = 16;
constexpr int64_t kTileSteps = 32;
constexpr size_t kFewestRowsInACall = 5;
constexpr int64_t kLargeCopyBytes = 4 << 20;

/// Which rows follow one another on both sides, and so go as one.
enum class Runs { kNone, kOfASequence, kOfAStep };

Runs find_runs(const SequenceCopyPlan& plan) {
  const int64_t row = plan.row_bytes;
  const auto is_dense = [&](const SequenceCopy& one) { return one.to_stride == row && one.from_stride == row; };
  const bool is_packed = plan.to_first_rows != nullptr || plan.from_first_rows != nullptr;
  if ((!is_packed || plan.sequences.size() == 1) && std::ranges::all_of(plan.sequences, is_dense)) {
    return Runs::kOfASequence;
  }
  const auto part = [&](const SequenceCopy& one, const SequenceCopy& next) {
    return next.length > one.length || next.length == 0 || next.to != one.to + row || next.from != one.from + row ||
           next.to_stride != one.to_stride || next.from_stride != one.from_stride;
  };
  const bool are_side_by_side = std::ranges::adjacent_find(plan.sequences, part) == plan.sequences.end();
  return are_side_by_side && plan.sequences.size() >= kFewestRowsInACall ? Runs::kOfAStep : Runs::kNone;
}

/// Its members are copies, which no store can alias.
template <class CopyRow>
class Copier {
 public:
  Copier(const SequenceCopyPlan& plan, CopyRow copy_row) : plan_(plan), copy_row_(copy_row) {}

  void by_tiles(Range steps) const {
    for (size_t first = 0; first < plan_.sequences.size(); first += kTileSequences) {
      const auto tile = plan_.sequences.subspan(first, std::min(kTileSequences, plan_.sequences.size() - first));
      const int64_t longest = std::max(std::ranges::max(tile, {}, &SequenceCopy::length).length, plan_.padded_length);
      for (int64_t step = steps.begin; step < std::min(steps.end, longest); step += kTileSteps) {
        for (const SequenceCopy& sequence : tile) copy_rows(sequence, {step, std::min(steps.end, step + kTileSteps)});
      }
    }
  }

  void by_sequences(Range steps) const {
    for (const SequenceCopy& sequence : plan_.sequences) {
      const int64_t live = std::clamp(sequence.length, steps.begin, steps.end) - steps.begin;
      copy_run(sequence, steps.begin, live, std::min(steps.end, plan_.padded_length) - steps.begin);
    }
  }

  void by_steps(Range steps) const {
    size_t live = plan_.sequences.size();
    for (int64_t step = steps.begin; step < steps.end; ++step) {
      while (live > 0 && plan_.sequences[live - 1].length <= step) --live;
      copy_run(plan_.sequences[0], step, static_cast<int64_t>(live),
               plan_.padded_length > 0 ? std::ssize(plan_.sequences) : 0);
    }
  }

 private:
  std::byte* to(const SequenceCopy& sequence, int64_t step) const {
    return sequence.to + step_position(plan_.to_first_rows, step) * sequence.to_stride;
  }
  const std::byte* from(const SequenceCopy& sequence, int64_t step) const {
    return sequence.from + step_position(plan_.from_first_rows, step) * sequence.from_stride;
  }

  [[gnu::always_inline]] void copy_rows(const SequenceCopy sequence, Range steps) const {
    int64_t step = steps.begin;
    for (const int64_t end = std::min(steps.end, sequence.length); step < end; ++step) {
      copy_row_(to(sequence, step), from(sequence, step));
    }
    for (const int64_t end = std::min(steps.end, plan_.padded_length); step < end; ++step) {
      copy_row_(sequence.to + step * sequence.to_stride, plan_.padding);
    }
  }

  /// Copies `live` adjacent rows, and pads them to `padded`.
  void copy_run(const SequenceCopy& first, int64_t step, int64_t live, int64_t padded) const {
    const int64_t row = plan_.row_bytes;
    if (live > 0) std::memcpy(to(first, step), from(first, step), static_cast<size_t>(live * row));
    if (padded <= live) return;
    // Each copy doubles the padding, while its source is still in the first cache.
    std::byte* padding = to(first, step) + live * row;
    copy_row_(padding, plan_.padding);
    const int64_t total = (padded - live) * row;
    for (int64_t done = row, piece = row; done < total; done += piece) {
      if (done <= 8 << 10) piece = done;
      std::memcpy(padding + done, padding, static_cast<size_t>(std::min(piece, total - done)));
    }
  }

  SequenceCopyPlan plan_;
  CopyRow copy_row_;
};

/// The later steps of packed data have fewer rows, so a large copy shares the rows evenly. A small one shares the steps
/// as padding does, so that from one call to the next its rows stay in the same cache.
Range share_of_steps(const SequenceCopyPlan& plan, int64_t steps, int64_t rows, int tasks, int task) {
  const int64_t* first_rows = plan.to_first_rows != nullptr ? plan.to_first_rows : plan.from_first_rows;
  if (plan.padded_length > 0 || first_rows == nullptr || rows * plan.row_bytes < kLargeCopyBytes)
    return share(steps, tasks, task);
  const auto step_of = [&](int64_t row) { return std::lower_bound(first_rows, first_rows + steps, row) - first_rows; };
  const Range mine = share(rows, tasks, task);
  return {step_of(mine.begin), step_of(mine.end)};
}

}  // namespace

void copy_sequences(const SequenceCopyPlan& plan) {
  if (plan.row_bytes == 0) return;
  int64_t rows = 0;
  int64_t steps = plan.padded_length;
  for (const SequenceCopy& sequence : plan.sequences) {
    rows += sequence.length;
    steps = std::max(steps, sequence.length);
  }
  const Runs runs = find_runs(plan);
  const double row_nanoseconds = (runs == Runs::kNone ? 0.7 : 0) + static_cast<double>(plan.row_bytes) / 48;
  // Padding counts only where it is most of the work. So packing and padding one batch take the same threads, and its
  // rows need not move between their caches.
  const int64_t work = std::max(rows, std::ssize(plan.sequences) * plan.padded_length / 2);
  const Tasks tasks = task_count(steps, static_cast<double>(work) * row_nanoseconds);
  parallel_for(tasks, [&](int task) {
    const Range mine = share_of_steps(plan, steps, rows, tasks, task);
    visit_row_copy(plan.row_bytes, [&](auto copy_row) {
      const Copier copier(plan, copy_row);
      if (runs == Runs::kNone) return copier.by_tiles(mine);
      runs == Runs::kOfAStep ? copier.by_steps(mine) : copier.by_sequences(mine);
    });
  });
}

}  // namespace tenon::cpu
