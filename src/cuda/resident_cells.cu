// All the steps of a layer in one launch. A block keeps the recurrent weights of a few units in shared memory, and runs
// them for a group of sequences. The blocks of a group meet only in the output: each reads the step before from there,
// again and again until no element is kUnwritten. So a step costs one trip through the cache, and no barrier.
#include <algorithm>
#include <bit>
#include <cstdlib>

#include "cuda/cells.hpp"
#include "cuda/divisor.hpp"
#include "cuda/elements.hpp"

namespace tenon::cuda {
namespace {

constexpr int kLanes = 4;
using Floats = Pack<float, kLanes>;

/// A block takes this many of its sequences at a time.
constexpr int kMostSequences = 8;
constexpr int kMostUnits = kBlockThreads / kMostSequences;
constexpr int kBlocksTogether = 2;  // on a multiprocessor

// These two go to the cache that all blocks share. Each element is its own signal, so they need no order.

TENON_DEVICE void publish(float* to, float value) {
  *static_cast<volatile float*>(to) = std::bit_cast<std::uint32_t>(value) == kUnwritten ? NAN : value;
}

/// `count` floats, and zeros after them.
TENON_DEVICE Floats observe(const float* from, int count, [[maybe_unused]] bool aligned) {
  Floats values{};
#ifdef __CUDACC__
  if (aligned) {
    asm volatile("ld.relaxed.gpu.global.v4.f32 {%0, %1, %2, %3}, [%4];"
                 : "=f"(values.lanes[0]), "=f"(values.lanes[1]), "=f"(values.lanes[2]), "=f"(values.lanes[3])
                 : "l"(from));
    return values;
  }
#endif
  TENON_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) {
    if (lane < count) values.lanes[lane] = static_cast<const volatile float*>(from)[lane];
  }
  return values;
}

TENON_DEVICE bool is_pending(const Floats& values) {
  bool pending = false;
  TENON_UNROLL
  for (const float value : values.lanes) pending |= std::bit_cast<std::uint32_t>(value) == kUnwritten;
  return pending;
}

/// A block's shared memory, in packs.
struct Layout {
  Layout(const RecurrentShape& shape, int64_t units, int64_t sequences)
      : depth(static_cast<int>(ceil_div(shape.hidden_size, kLanes))),
        states(static_cast<int>(shape.gates() * units * depth)),
        sums(states + static_cast<int>(sequences) * depth),
        end(sums + static_cast<int>(sequences) * kBlockThreads) {}

  int64_t bytes() const { return end * int64_t{sizeof(Floats)}; }

  int depth;   // of a row of weights, or of a state; the weights come first, as [gate][pack][unit]
  int states;  // [sequence][pack]
  int sums;    // [sequence][thread], with a lane for each gate
  int end;
};

int64_t sequences_at_a_time(int64_t batch_size, int64_t groups) {
  return std::min<int64_t>(kMostSequences,
                           static_cast<int64_t>(std::bit_ceil(static_cast<size_t>(ceil_div(batch_size, groups)))));
}

template <Cell kCell>
struct ResidentCells {
  static constexpr int kResidentBlocks = kBlocksTogether;
  static constexpr int kGates = gates_of(kCell);

  /// What a block does in one step.
  struct Share {
    const Pass& pass;
    int first_unit;
    int64_t token;
    int continuing;  // the slots below this have had a step
    const float* previous;
    float* output;
  };

  /// One unit of one sequence.
  struct Unit {
    float of_input[kGates];
    float state_bias[kGates];
    float c;
    int place;
  };

  TENON_DEVICE int place_of(int slot) const {
    return tables.places != nullptr ? static_cast<int>(tables.places[slot]) : slot;
  }
  TENON_DEVICE int units() const { return 1 << unit_bits; }

  TENON_DEVICE void load_weights(const Share& share, Floats* weights, int thread) const {
    const int unit = share.first_unit + (thread & (units() - 1));
    for (int i = thread; i < layout.depth * units(); i += kBlockThreads) {
      const int column = (i >> unit_bits) * kLanes;
      Floats packs[kGates] = {};
      TENON_UNROLL
      for (int gate = 0; gate < kGates; ++gate) {
        TENON_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) {
          if (unit < size && column + lane < size)
            packs[gate].lanes[lane] = share.pass.weights.recurrent.weights[(gate * size + unit) * size + column + lane];
        }
      }
      TENON_UNROLL
      for (int gate = 0; gate < kGates; ++gate) weights[gate * layout.depth * units() + i] = packs[gate];
    }
  }

  TENON_DEVICE Unit load_unit(const Share& share, int slot, int unit) const {
    const Pass& pass = share.pass;
    Unit loaded{};
    TENON_UNROLL
    for (int gate = 0; gate < kGates; ++gate) {
      loaded.of_input[gate] = pass.from_input[((share.token + slot) * kGates + gate) * size + unit];
      loaded.state_bias[gate] = pass.weights.recurrent.bias[gate * size + unit];
    }
    loaded.place = place_of(slot);
    if constexpr (kCell == Cell::kLstm) {
      // The final c is also the running one.
      const Rows<const float> c = slot < share.continuing ? final_c.as_const() : initial_c;
      if (c.data != nullptr) loaded.c = c.at(pass.index, loaded.place)[unit];
    }
    return loaded;
  }

  /// The threads split evenly among the kCount sequences, of which `count` are live.
  template <int kCount>
  TENON_DEVICE void load_states(const Share& share, int first_slot, int count, Floats* states, int thread) const {
    constexpr int kThreads = kBlockThreads / kCount;
    constexpr int kInFlight = kCount > 2 ? 4 : 1;
    const int sequence = thread / kThreads;
    const int slot = first_slot + sequence * groups;
    const bool waits = slot < share.continuing;
    const float* from = nullptr;
    if (waits) {
      from = share.previous + slot * share.pass.output.batch_stride;
    } else if (sequence < count && initial_h.data != nullptr) {
      from = initial_h.at(share.pass.index, place_of(slot));
    }
    for (int first = thread % kThreads; first < layout.depth; first += kInFlight * kThreads) {
      Floats packs[kInFlight] = {};
      for (bool pending = from != nullptr; pending;) {
        TENON_UNROLL
        for (int i = 0; i < kInFlight; ++i) {
          const int column = (first + i * kThreads) * kLanes;
          if (column < size) packs[i] = observe(from + column, size - column, waits && aligned);
        }
        pending = false;
        TENON_UNROLL
        for (const Floats& pack : packs) pending |= waits && is_pending(pack);
#ifndef __CUDACC__
        if (pending) std::abort();  // on the host, every block has run the step before
#endif
      }
      TENON_UNROLL
      for (int i = 0; i < kInFlight; ++i) {
        if (first + i * kThreads < layout.depth) states[sequence * layout.depth + first + i * kThreads] = packs[i];
      }
    }
  }

  /// Each thread takes one unit, and a share of the depth.
  template <int kCount>
  TENON_DEVICE void multiply(Floats* memory, int thread) const {
    Floats sums[kCount] = {};
    const int gate_packs = layout.depth * units();
    TENON_KEEP_ROLLED
    for (int i = thread; i < gate_packs; i += kBlockThreads) {
      Floats weights[kGates];
      TENON_UNROLL
      for (int gate = 0; gate < kGates; ++gate) weights[gate] = memory[gate * gate_packs + i];
      TENON_UNROLL
      for (int sequence = 0; sequence < kCount; ++sequence) {
        const Floats state = memory[layout.states + sequence * layout.depth + (i >> unit_bits)];
        TENON_UNROLL
        for (int term = 0; term < kGates * kLanes; ++term) {
          float& sum = sums[sequence].lanes[term % kGates];
          sum = std::fma(weights[term % kGates].lanes[term / kGates], state.lanes[term / kGates], sum);
        }
      }
    }
    TENON_UNROLL
    for (int sequence = 0; sequence < kCount; ++sequence)
      memory[layout.sums + sequence * kBlockThreads + thread] = sums[sequence];
  }

  TENON_DEVICE void finish(const Share& share, const Floats* memory, int sequence, int slot, int unit,
                           Unit loaded) const {
    constexpr int kAtOnce = kBlockThreads / kMostUnits;
    const Floats* sums = memory + layout.sums + sequence * kBlockThreads + unit - share.first_unit;
    for (int first = 0; first < kBlockThreads; first += kAtOnce * units()) {
      TENON_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        const Floats part = sums[first + i * units()];
        TENON_UNROLL
        for (int gate = 0; gate < kGates; ++gate) loaded.state_bias[gate] += part.lanes[gate];
      }
    }
    float kept = loaded.c;
    if constexpr (kCell == Cell::kGru)
      kept = reinterpret_cast<const float*>(memory + layout.states + sequence * layout.depth)[unit];
    const float h = step_cell<kCell>(loaded.of_input, loaded.state_bias, kept);
    publish(share.output + slot * share.pass.output.batch_stride + unit, h);
    final_h.at(share.pass.index, loaded.place)[unit] = h;
    if constexpr (kCell == Cell::kLstm) final_c.at(share.pass.index, loaded.place)[unit] = kept;
  }

  template <int kCount>
  TENON_DEVICE void run(const Block& block, const Share& share, int first_slot, int count) const {
    auto* memory = block.shared<Floats>();
    const auto with_unit = [&](int thread, const auto& visit) {
      const int sequence = thread >> unit_bits;
      const int unit = share.first_unit + (thread & (units() - 1));
      if (sequence < count && unit < size) visit(sequence, first_slot + sequence * groups, unit);
    };
    PerThread<Unit> loaded;
    block.each_thread([&](int thread) {
      with_unit(thread, [&](int /*sequence*/, int slot, int unit) { loaded[thread] = load_unit(share, slot, unit); });
      load_states<kCount>(share, first_slot, count, memory + layout.states, thread);
    });
    block.each_thread([&](int thread) { multiply<kCount>(memory, thread); });
    block.each_thread([&](int thread) {
      with_unit(thread,
                [&](int sequence, int slot, int unit) { finish(share, memory, sequence, slot, unit, loaded[thread]); });
    });
  }

  TENON_DEVICE void operator()(const Block& block, int64_t done) const {
    int rest = block.index;
    const int first_unit = unit_blocks.peel(rest) << unit_bits;
    const int group = group_count.peel(rest);
    const Pass& pass = passes[rest];
    const auto token_at = [&](int64_t step) { return first_token(tables.first_rows, batch_size, step); };
    const auto live_at = [&](int64_t step) { return static_cast<int>(token_at(step + 1) - token_at(step)); };
    const auto output_at = [&](int64_t step) { return pass.output.at(step_position(tables.first_rows, step), 0); };
    const int64_t step = pass.reversed ? steps - 1 - done : done;
    const int64_t before = done == 0 ? step : pass.reversed ? step + 1 : step - 1;
    const int live = live_at(step);
    const Share share{
        pass,           first_unit, token_at(step), done == 0 ? 0 : std::min(live, live_at(before)), output_at(before),
        output_at(step)};
    if (done == 0) block.each_thread([&](int thread) { load_weights(share, block.shared<Floats>(), thread); });

    // A group has every `groups`-th slot, so that all shrink alike as sequences end.
    int left = live - group + groups - 1;
    group_count.peel(left);
    for (int slot = group; left > 0; slot += kMostSequences * groups, left -= kMostSequences) {
      if (left > 4) {
        run<kMostSequences>(block, share, slot, std::min(left, int{kMostSequences}));
      } else if (left > 2) {
        run<4>(block, share, slot, left);
      } else {
        left == 2 ? run<2>(block, share, slot, 2) : run<1>(block, share, slot, 1);
      }
    }
  }

  int64_t steps;
  Pass passes[2];
  BatchTables tables;
  Rows<const float> initial_h;
  Rows<const float> initial_c;
  Rows<float> final_h;
  Rows<float> final_c;
  int batch_size;
  int size;
  int unit_bits;
  int groups;
  Divisor<int> unit_blocks;
  Divisor<int> group_count;
  Layout layout;
  bool aligned;  // the output's rows
};

/// Estimates of cycles; none has been measured.
double cycles_of(const RecurrentPlan& plan, const Residence& residence, int64_t blocks_together) {
  constexpr double kTrip = 2000;
  const auto size = static_cast<double>(plan.shape.hidden_size);
  const auto gates = static_cast<double>(plan.shape.gates());
  const auto steps = static_cast<double>(plan.batch.steps);
  const double sequences = std::max(1.0, static_cast<double>(plan.batch.tokens) / steps / residence.groups);
  const double rounds = std::max(1.0, sequences / kMostSequences);
  const double weights = gates * residence.units * size;
  const double work = rounds * weights / 32 + sequences * (weights / 110 + size / 8 + 64);
  const double adding = rounds * 6 * kBlockThreads / residence.units;
  const auto launches = static_cast<double>(plan.shape.directions) / residence.passes;
  return launches * (weights / 4 + steps * (rounds * kTrip + adding + static_cast<double>(blocks_together) * work));
}

double stepwise_cycles(const RecurrentPlan& plan, const runtime::Capacity& capacity) {
  const RecurrentShape& shape = plan.shape;
  const auto weights = static_cast<double>(shape.gates() * shape.hidden_size * shape.hidden_size);
  const double work = static_cast<double>(plan.batch.tokens) *
                      (weights / 80 + static_cast<double>(shape.hidden_size) * 3) / capacity.multiprocessors;
  return static_cast<double>(shape.directions) * (static_cast<double>(plan.batch.steps * 14000) + work);
}

}  // namespace

std::optional<Residence> plan_residence(const RecurrentPlan& plan, const runtime::Capacity& capacity) {
  constexpr int64_t kLargest = 1 << 20;
  constexpr int64_t kReservedBytes = 1024;  // for each block, by the driver
  const RecurrentShape& shape = plan.shape;
  if (shape.proj_size > 0 || std::max(shape.hidden_size, plan.batch.size) > kLargest) return std::nullopt;
  std::optional<Residence> best;
  double fewest_cycles = stepwise_cycles(plan, capacity);
  for (int passes = 1; passes <= shape.directions; ++passes) {
    for (int units = kMostUnits; units >= 4; units /= 2) {
      for (int64_t together = 1; together <= kBlocksTogether; ++together) {
        const int64_t group_blocks = passes * ceil_div(shape.hidden_size, units);
        const int64_t groups = std::min(plan.batch.size, together * capacity.multiprocessors / group_blocks);
        if (groups == 0) continue;
        const int64_t bytes = Layout(shape, units, sequences_at_a_time(plan.batch.size, groups)).bytes();
        if (together * (bytes + kReservedBytes) > capacity.shared_bytes + kReservedBytes) continue;
        const Residence residence{units, static_cast<int>(groups), passes};
        const double cycles = cycles_of(plan, residence, together);
        if (cycles < fewest_cycles) best = residence;
        fewest_cycles = std::min(fewest_cycles, cycles);
      }
    }
  }
  return best;
}

void run_resident(const Queue& queue, const RecurrentPlan& plan, const BatchTables& tables, const Residence& residence,
                  std::span<const Pass> passes) {
  const int64_t size = plan.shape.hidden_size;
  const Divisor<int> unit_blocks(ceil_div(size, residence.units));
  const Layout layout(plan.shape, residence.units, sequences_at_a_time(plan.batch.size, residence.groups));
  const runtime::Grid grid{std::ssize(passes) * residence.groups * unit_blocks.size(), layout.bytes(),
                           plan.batch.steps > 1 && unit_blocks.size() > 1};
  const bool aligned = Alignment().of(passes[0].output.data).of(size * kFloatBytes).bytes() == sizeof(Floats);
  const auto run = [&]<Cell kCell>() {
    launch_blocks(queue, grid,
                  ResidentCells<kCell>{plan.batch.steps,
                                       {passes.front(), passes.back()},
                                       tables,
                                       plan.initial_h,
                                       plan.initial_c,
                                       plan.final_h,
                                       plan.final_c,
                                       static_cast<int>(plan.batch.size),
                                       static_cast<int>(size),
                                       std::countr_zero(static_cast<unsigned>(residence.units)),
                                       residence.groups,
                                       unit_blocks,
                                       Divisor<int>(residence.groups),
                                       layout,
                                       aligned});
  };
  plan.shape.cell == Cell::kLstm ? run.operator()<Cell::kLstm>() : run.operator()<Cell::kGru>();
}

}  // namespace tenon::cuda
