// LSTM and GRU. Each layer multiplies all its inputs at once, and then runs its steps.
#include <algorithm>

#include "cuda/cells.hpp"
#include "cuda/copy.hpp"
#include "cuda/ops.hpp"
#include "cuda/table_packer.hpp"

namespace tenon::cuda {
namespace {

/// The working memory of one call.
class Recurrence {
 public:
  Recurrence(const Queue& queue, const RecurrentPlan& plan)
      : queue_(queue),
        plan_(plan),
        shape_(plan_.shape),
        batch_(plan_.batch),
        residence_(plan_residence(plan, queue.capacity())),
        passes_together_(residence_ ? residence_->passes : 1),
        pass_floats_(round_up(batch_.tokens * shape_.gates() * shape_.hidden_size, 4)),
        multiply_(queue),
        from_input_(queue, passes_together_ * pass_floats_ * kFloatBytes) {
    send_tables(residence_ ? batch_.steps + 1 : 0);
    if (residence_ && plan.initial_h.data == plan.final_h.data) copy_initial_h();
  }

  /// `input` has a row for each token, step by step.
  void run(int64_t layer, const Matrix& input, Rows<float> output) const {
    if (residence_ && batch_.steps > 1) {
      CopyPlan marks = copy_of_floats(output.data, reinterpret_cast<const float*>(&kUnwritten));
      fill(queue_, marks.add({batch_.tokens * shape_.directions * shape_.output_size(), 1, 0}).finish());
    }
    std::array<Pass, 2> passes{};
    for (int64_t direction = 0; direction < shape_.directions; ++direction) {
      const int64_t index = layer * shape_.directions + direction;
      const int64_t place = direction % passes_together_;
      float* from_input = from_input_.get<float>() + place * pass_floats_;
      multiply_(from_input, input, plan_.weights[index].input, plan_.weights[index].input.bias);
      passes[static_cast<size_t>(place)] = {plan_.weights[index], from_input, output, index, direction == 1};
      output.data += shape_.output_size();
      if (!residence_) {
        run_stepwise(queue_, multiply_, plan_, tables_, passes[0]);
      } else if (place + 1 == passes_together_) {
        run_resident(queue_, plan_, tables_, *residence_, std::span(passes).first(static_cast<size_t>(place + 1)));
      }
    }
  }

 private:
  void send_tables(int64_t first_row_count) {
    TablePacker packer;
    const auto first_rows = packer.add(batch_.first_rows, first_row_count);
    const auto places = packer.add(batch_.places, batch_.size);
    const std::byte* base = table_bytes_.emplace(queue_, packer.bytes()).get();
    tables_ = {first_rows.in<int64_t>(base), places.in<int64_t>(base)};
  }

  void copy_initial_h() {
    const int64_t size = shape_.hidden_size;
    const int64_t count = shape_.layers * shape_.directions;
    const Rows<const float> from = plan_.initial_h;
    float* to = initial_h_.emplace(queue_, count * batch_.size * size * kFloatBytes).get<float>();
    CopyPlan plan = copy_of_floats(to, from.data).add({size, 1, 1}).add({batch_.size, size, from.batch_stride});
    copy_within(queue_, plan.add({count, batch_.size * size, from.outer_stride}).finish());
    plan_.initial_h = {to, batch_.size * size, size};
  }

  const Queue& queue_;
  RecurrentPlan plan_;
  const RecurrentShape& shape_;
  const SequenceBatch& batch_;
  std::optional<Residence> residence_;
  int64_t passes_together_;
  int64_t pass_floats_;
  Multiplier multiply_;
  Buffer from_input_;
  std::optional<Buffer> table_bytes_;
  std::optional<Buffer> initial_h_;
  BatchTables tables_{};
};

}  // namespace

void recurrent(Site site, const RecurrentPlan& plan) {
  const Queue queue(site);
  const RecurrentShape& shape = plan.shape;
  const SequenceBatch& batch = plan.batch;
  const bool packed = batch.first_rows != nullptr;
  const EvenRows first_input(queue, plan.input, packed ? batch.tokens : batch.steps, packed ? 1 : batch.size,
                             shape.input_size);
  const Recurrence recurrence(queue, plan);
  // Two layers' outputs, as a layer's second direction still reads the one before.
  const int64_t width = shape.directions * shape.output_size();
  const Buffer between(queue, std::min<int64_t>(shape.layers - 1, 2) * batch.tokens * width * kFloatBytes);

  Matrix input = first_input.matrix();
  for (int64_t layer = 0; layer < shape.layers; ++layer) {
    Rows<float> output = plan.output;
    if (layer + 1 < shape.layers) {
      output = {between.get<float>() + layer % 2 * batch.tokens * width, packed ? width : batch.size * width, width};
    }
    recurrence.run(layer, input, output);
    input = {output.data, batch.tokens, width};
  }
}

}  // namespace tenon::cuda
