#include "cpu/layers/recurrent_split.hpp"

#include <algorithm>
#include <cmath>

namespace tenon::cpu {
namespace {

constexpr double kJoinNanoseconds = 2'000;
// The gates of a vector of units take about as long as this much more depth in the product.
constexpr int64_t kGateDepth = 24;
// A shorter wave would spend its time reading the input weights.
constexpr int64_t kFewestTokensInAWave = 12;

struct Option {
  Split split;
  double nanoseconds;
};

/// Rough times in nanoseconds, for one direction.
class Estimate {
 public:
  explicit Estimate(const RecurrentPlan& plan) : plan_(plan), batch_(plan.batch), product_(product_kernel()) {
    Affine with_gates = plan.weights->recurrent;
    with_gates.depth += kGateDepth;
    recurrent_row_ = product_.row_nanoseconds(with_gates) + product_.row_nanoseconds(plan.weights->projection);
  }

  double whole() const { return directions() * layers_time(all_layers(), batch_.tokens, 1); }

  Option by_sequences() const {
    const Tasks tasks = task_count(plan_.shape.directions * batch_.size, whole(), kNothingMoved);
    const int direction_tasks = tasks % plan_.shape.directions == 0 ? static_cast<int>(plan_.shape.directions) : 1;
    const auto groups = static_cast<int>(std::min<int64_t>(tasks / direction_tasks, batch_.size));
    const int64_t busiest = std::max(batch_.steps, ceil_div(batch_.size, groups) * (batch_.tokens / batch_.size));
    return {{direction_tasks, groups},
            directions() / direction_tasks * layers_time(all_layers(), busiest, groups) +
                static_cast<double>(plan_.shape.layers) * kJoinNanoseconds};
  }

  Option by_layers() const {
    const int stages = task_count(plan_.shape.layers, whole(), kNothingMoved);
    const int64_t most_waves = std::min(batch_.steps, batch_.tokens / kFewestTokensInAWave);
    if (plan_.shape.directions > 1 || stages == 1 || most_waves < 2) return {{}, whole()};
    double slowest = 0;
    for (int stage = 0; stage < stages; ++stage) {
      slowest = std::max(slowest, layers_time(share(plan_.shape.layers, stages, stage), batch_.tokens, 1));
    }
    // More waves fill the pipeline sooner, and join more often.
    const double waves = std::clamp(std::floor(std::sqrt(slowest * (stages - 1) / kJoinNanoseconds)), 2.0,
                                    static_cast<double>(most_waves));
    return {{.stages = stages, .waves = static_cast<int>(waves), .wave_nanoseconds = whole() / waves},
            (waves + stages - 1) * (slowest / waves + kJoinNanoseconds)};
  }

  Option by_units() const {
    const int64_t bands = product_.strips_for(plan_.shape.hidden_size);
    const auto steps = static_cast<double>(batch_.steps);
    const auto layers = static_cast<double>(plan_.shape.layers);
    const double step = recurrent_time(batch_.tokens, 1) / steps;
    const double inputs = inputs_time(all_layers(), batch_.tokens) / layers;
    const auto shared = [&](double nanoseconds) {
      const int tasks = Lockstep::tasks_for(bands, nanoseconds);
      return tasks == 1 ? nanoseconds
                        : nanoseconds * static_cast<double>(ceil_div(bands, tasks)) / static_cast<double>(bands) +
                              kJoinNanoseconds;
    };
    const double windows = std::min(steps, static_cast<double>(ceil_div(batch_.tokens, kRowsPerProduct)));
    return {{.in_pass = {.unit_tasks = task_count(bands, whole(), kNothingMoved)}},
            directions() * layers * (windows * shared(inputs / windows + step) + (steps - windows) * shared(step))};
  }

  Option by_lookahead() const {
    if (batch_.size > kPassRows) return {{}, whole()};
    const auto layers = static_cast<double>(plan_.shape.layers);
    const auto tokens = static_cast<double>(batch_.tokens);
    const double inputs = inputs_time(all_layers(), batch_.tokens) / layers;
    const double steps = recurrent_time(batch_.tokens, 1);
    // A shorter window starts the second task sooner, and joins more often.
    const double shorter = std::min(inputs, steps);
    const auto best = static_cast<int64_t>(tokens * std::sqrt(kJoinNanoseconds / shorter));
    const int64_t window = std::clamp(best, std::max(batch_.size, kFewestTokensInAWave), kPassRows);
    const auto windows = static_cast<double>(ceil_div(batch_.tokens, window));
    return {{.in_pass = {.lookahead = window}},
            directions() * layers * (std::max(inputs, steps) + shorter / windows + windows * kJoinNanoseconds)};
  }

 private:
  double directions() const { return static_cast<double>(plan_.shape.directions); }
  Range all_layers() const { return {0, plan_.shape.layers}; }

  double inputs_time(Range layers, int64_t tokens) const {
    double sum = 0;
    for (int64_t layer = layers.begin; layer < layers.end; ++layer) {
      sum += product_.nanoseconds(plan_.weights[layer * plan_.shape.directions].input, tokens);
    }
    return sum;
  }

  /// Of one layer, for the group with the longest sequence. Its steps with one or two rows wait for the weights.
  double recurrent_time(int64_t tokens, int64_t groups) const {
    const auto length = [&](int64_t slot) { return static_cast<double>(slot < batch_.size ? batch_.length(slot) : 0); };
    const double second = length(2 * groups - 1);
    const double third = length(2 * groups);
    const double idle_rows = (kRowsPerRead - 1) * (length(0) - second) + (kRowsPerRead - 2) * (second - third);
    return recurrent_row_ * (static_cast<double>(tokens) + idle_rows);
  }

  double layers_time(Range layers, int64_t tokens, int64_t groups) const {
    return inputs_time(layers, tokens) +
           static_cast<double>(layers.end - layers.begin) * recurrent_time(tokens, groups);
  }

  const RecurrentPlan& plan_;
  const SequenceBatch& batch_;
  const ProductKernel& product_;
  double recurrent_row_;
};

}  // namespace

Split choose_split(const RecurrentPlan& plan) {
  const Estimate estimate(plan);
  const Tasks tasks = task_count(2, estimate.whole(), kNothingMoved);
  if (tasks == 1) return {};
  const std::array options = {estimate.by_sequences(), estimate.by_layers(), estimate.by_units(),
                              estimate.by_lookahead()};
  Split split = std::ranges::min_element(options, {}, &Option::nanoseconds)->split;
  split.is_brief = tasks.is_brief;
  return split;
}

Groups::Groups(const SequenceBatch& batch, int groups)
    : memory_(groups > 1 ? (batch.size + 2 * int64_t{groups}) * int64_t{sizeof(int64_t)} : 0),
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

}  // namespace tenon::cpu
