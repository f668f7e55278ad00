// Runs the passes of a recurrent layer in an order that their dependences allow.
#include "cpu/layers/recurrent.hpp"

#include "core/scratch.hpp"
#include "cpu/layers/recurrent_pass.hpp"
#include "cpu/layers/recurrent_split.hpp"

namespace tenon::cpu {

void recurrent(const RecurrentPlan& plan) {
  constexpr int64_t kFloatBytes = sizeof(float);
  const RecurrentShape& shape = plan.shape;
  const Split split = choose_split(plan);
  const Groups groups(plan.batch, split.groups);
  const PassSetup setup(plan, split.in_pass);
  const Scratch memory(setup.memory_size * kFloatBytes, split.tasks());

  // The layers write to this and to the output in turn, ending on the output.
  const Scratch spare(shape.layers > 1 ? plan.batch.tokens * shape.directions * shape.output_size() * kFloatBytes : 0);
  const auto output_of = [&](int64_t layer) {
    Rows<float> output = plan.output;
    if ((shape.layers - layer) % 2 == 0) output.data = spare.get<float>();
    return output;
  };
  Lockstep lockstep(split.is_brief);
  const auto run = [&](int task, int64_t layer, int64_t direction, int group, Range steps) {
    const Rows<const float> input = layer == 0 ? plan.input : output_of(layer - 1).as_const();
    groups.for_each_run(group, [&](std::span<const int64_t> slots) {
      run_pass(setup, {layer, direction, steps, slots, input, output_of(layer), memory.get<float>(task), lockstep});
    });
  };

  if (split.stages > 1) {
    for (int round = 0; round < split.waves + split.stages - 1; ++round) {
      const auto run_stage = [&](int stage) {
        if (round < stage || round - stage >= split.waves) return;
        const Range layers = share(shape.layers, split.stages, stage);
        const Range steps = share(plan.batch.steps, split.waves, round - stage);
        for (int64_t layer = layers.begin; layer < layers.end; ++layer) run(stage, layer, 0, 0, steps);
      };
      lockstep.run(split.stages, split.wave_nanoseconds, run_stage);
    }
    return;
  }
  for (int64_t layer = 0; layer < shape.layers; ++layer) {
    const auto run_sequences = [&](int task) {
      for (int64_t direction = task % split.directions; direction < shape.directions; direction += split.directions) {
        run(task, layer, direction, task / split.directions, {0, plan.batch.steps});
      }
    };
    // A state that decays would otherwise spend many slow steps among the subnormals.
    parallel_for({split.tasks(), split.is_brief}, run_sequences, Subnormals::kFlush);
  }
}

}  // namespace tenon::cpu
