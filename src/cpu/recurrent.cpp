// Shares the work of a recurrent layer among threads.
#include "cpu/recurrent.hpp"

#include <algorithm>
#include <array>

#include "core/scratch.hpp"
#include "cpu/recurrent_pass.hpp"

namespace tenon::cpu {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);
constexpr double kJoinNanoseconds = 2'000;
// The gates of a vector of units take about as long as this much more depth in the product.
constexpr int64_t kGateDepth = 24;

/// Either `directions * groups` tasks run whole sequences and never meet, or `units` tasks join after every step.
struct Split {
  int directions = 1;
  int groups = 1;
  int units = 1;
};

/// Estimates both ways from the last layer, and takes the quicker. The choice changes no bit of the result.
Split choose_split(const RecurrentPlan& plan) {
  const ProductKernel& product = product_kernel();
  const SequenceBatch& batch = plan.batch;
  const int64_t directions = plan.shape.directions;
  const CellWeights& weights = plan.weights[(plan.shape.layers - 1) * directions];
  Affine recurrent = weights.recurrent;
  recurrent.depth += kGateDepth;
  const auto inputs_time = [&](int64_t tokens) { return product.nanoseconds(weights.input, tokens); };
  const auto step_time = [&](int64_t tokens) {
    const int64_t rows = ceil_div(tokens, batch.steps);
    return product.nanoseconds(recurrent, rows) + product.nanoseconds(weights.projection, rows);
  };
  const auto steps = static_cast<double>(batch.steps);
  const auto pass_time = [&](int64_t tokens) { return inputs_time(tokens) + steps * step_time(tokens); };

  const int64_t bands = ceil_div(plan.shape.hidden_size, product.strip_width());
  const double whole = static_cast<double>(directions) * pass_time(batch.tokens);
  if (task_count(std::max(bands, directions * batch.size), whole) == 1) return {};

  const int tasks = task_count(directions * batch.size, whole);
  const int direction_tasks = tasks % directions == 0 ? static_cast<int>(directions) : 1;
  const auto groups = static_cast<int>(std::min<int64_t>(tasks / direction_tasks, batch.size));
  const int64_t busiest = std::max(batch.steps, ceil_div(batch.size, groups) * (batch.tokens / batch.size));
  const double by_sequences = static_cast<double>(directions) / direction_tasks * pass_time(busiest);

  const int unit_tasks = task_count(bands, whole);
  const int step_tasks = task_count(bands, step_time(batch.tokens));
  const double shared_step = step_time(batch.tokens) / step_tasks + (step_tasks > 1 ? kJoinNanoseconds : 0);
  const double by_units =
      static_cast<double>(directions) * (inputs_time(batch.tokens) / unit_tasks + steps * shared_step);
  return by_units < by_sequences ? Split{.units = unit_tasks} : Split{direction_tasks, groups};
}

/// Deals the slots, longest first, each to the group with the fewest tokens so far.
class Groups {
 public:
  Groups(const SequenceBatch& batch, int groups)
      : memory_(groups > 1 ? (batch.size + 2 * groups) * int64_t{sizeof(int64_t)} : 0),
        sizes_(memory_.get<int64_t>()),
        batch_size_(batch.size) {
    if (groups == 1) return;
    int64_t* tokens = sizes_ + groups;
    owners_ = tokens + groups;
    std::fill(sizes_, owners_, 0);
    for (int64_t slot = 0; slot < batch.size; ++slot) {
      owners_[slot] = std::min_element(tokens, tokens + groups) - tokens;
      tokens[owners_[slot]] += batch.length(slot);
      ++sizes_[owners_[slot]];
    }
  }

  /// Calls `run` with the group's slots, in runs of nearly equal size that one pass can take.
  template <class Run>
  void for_each_run(int group, const Run& run) const {
    std::array<int64_t, kPassRows> slots;
    int64_t next = 0;
    for (int64_t left = owners_ != nullptr ? sizes_[group] : batch_size_; left > 0;) {
      const auto count = static_cast<size_t>(ceil_div(left, ceil_div(left, kPassRows)));
      for (size_t filled = 0; filled < count; ++next) {
        if (owners_ == nullptr || owners_[next] == group) slots[filled++] = next;
      }
      run(std::span(slots).first(count));
      left -= static_cast<int64_t>(count);
    }
  }

 private:
  Scratch memory_;
  int64_t* sizes_;
  int64_t* owners_ = nullptr;
  int64_t batch_size_;
};

}  // namespace

void recurrent(const RecurrentPlan& plan) {
  const RecurrentShape& shape = plan.shape;
  const Split split = choose_split(plan);
  const int tasks = split.directions * split.groups;
  const Groups groups(plan.batch, split.groups);
  const PassSetup setup(plan, split.units);
  const Scratch memory(setup.memory_size * kFloatBytes, tasks);
  // The layers write to this and to the output in turn, ending on the output.
  const Scratch spare(shape.layers > 1 ? plan.batch.tokens * shape.directions * shape.output_size() * kFloatBytes : 0);

  Rows<const float> input = plan.input;
  for (int64_t layer = 0; layer < shape.layers; ++layer) {
    Rows<float> output = plan.output;
    if ((shape.layers - layer) % 2 == 0) output.data = spare.get<float>();
    const auto run_task = [&](int task) {
      for (int64_t direction = task % split.directions; direction < shape.directions; direction += split.directions) {
        groups.for_each_run(task / split.directions, [&](std::span<const int64_t> slots) {
          run_pass(setup, {layer, direction, slots, input, output, memory.get<float>(task)});
        });
      }
    };
    // A state that decays would otherwise spend many slow steps among the subnormals.
    parallel_for(tasks, run_task, Subnormals::kFlush);
    input = {output.data, output.outer_stride, output.batch_stride};
  }
}

}  // namespace tenon::cpu
