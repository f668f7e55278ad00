#include "cpu/layers/recurrent_pass.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/cache.hpp"

namespace tenon::cpu {
namespace {

// A band is one strip's width of units, and so has a strip for each gate. The gates follow the product after this
// many, while its sums are still in the nearest caches.
constexpr int64_t kBandsPerBlock = 4;

// Each step sweeps the weights the opposite way to the last, and so starts with those that are still in the cache.
// Counting steps across calls gives streamed steps the same gain. The order changes no result.
constinit thread_local int64_t sweeps = 0;

int64_t pitch_for(int64_t floats) { return floats == 0 ? 0 : odd_pitch(floats * 4) / 4; }

/// Consecutive steps whose inputs are multiplied together.
struct Window {
  float* u;
  Range steps;  // in the pass's own order
  int64_t tokens;
  std::array<const float*, kRowsPerProduct> inputs;
  std::array<int64_t, kRowsPerProduct> live;  // for each step, its number of rows
};

class Runner {
 public:
  Runner(const PassSetup& setup, const Pass& pass)
      : setup_(setup),
        pass_(pass),
        plan_(setup.plan),
        state_index_(pass.layer * plan_.shape.directions + pass.direction),
        weights_(plan_.weights[state_index_]),
        count_(std::ranges::count_if(pass.slots,
                                     [&](int64_t slot) { return plan_.batch.length(slot) > pass.steps.begin; })),
        steps_(std::min(length(0), pass.steps.end)),
        bands_(setup.product.strips_for(plan_.shape.hidden_size)),
        strips_(setup.product.strips(weights_.recurrent)) {}

  void run() {
    if (count_ == 0) return;
    load_state();
    if (setup_.threads.lookahead > 0) {
      run_with_lookahead();
    } else {
      Window window;
      window.u = pass_.memory;
      for (int64_t done = pass_.steps.begin; done < steps_; done = window.steps.end) {
        gather(window, done, kRowsPerProduct);
        run_window(window, &window);
      }
    }
    store_state();
  }

 private:
  int64_t slot(int64_t row) const { return pass_.slots.data()[row]; }
  int64_t length(int64_t row) const { return plan_.batch.length(slot(row)); }
  int64_t place(int64_t row) const { return plan_.batch.place(slot(row)); }
  int64_t time(int64_t done) const { return pass_.direction == 0 ? done : steps_ - 1 - done; }
  int64_t position(int64_t done) const { return step_position(plan_.batch.first_rows, time(done)); }
  float* carry(int64_t row) const { return pass_.memory + setup_.carry_offset + row * setup_.carry_pitch; }

  Range strips_of(Range bands) const {
    return {bands.begin * plan_.shape.gates(), std::min(bands.end * plan_.shape.gates(), strips_)};
  }

  void load_state() {
    const bool resumes = pass_.steps.begin > 0;
    const Rows<const float> h = resumes ? plan_.final_h.as_const() : plan_.initial_h;
    const Rows<const float> c = resumes ? plan_.final_c.as_const() : plan_.initial_c;
    const Rows<const float>& carried = plan_.shape.cell == Cell::kLstm ? c : h;
    std::fill_n(carry(0), count_ * setup_.carry_pitch, 0.F);
    started_ = h.data != nullptr ? count_ : 0;
    for (int64_t row = 0; row < started_; ++row) h_.data()[row] = h.at(state_index_, place(row));
    if (carried.data == nullptr) return;
    for (int64_t row = 0; row < count_; ++row) {
      std::copy_n(carried.at(state_index_, place(row)), plan_.shape.hidden_size, carry(row));
    }
  }

  void store_state() const {
    for (int64_t row = 0; row < count_; ++row) {
      std::copy_n(h_.data()[row], plan_.shape.output_size(), plan_.final_h.at(state_index_, place(row)));
      if (plan_.shape.cell != Cell::kLstm) continue;
      std::copy_n(carry(row), plan_.shape.hidden_size, plan_.final_c.at(state_index_, place(row)));
    }
  }

  void gather(Window& window, int64_t first, int64_t most_tokens) const {
    int64_t tokens = 0;
    int64_t live = count_;
    int64_t done = first;
    for (; done < steps_; ++done) {
      while (length(live - 1) <= time(done)) --live;
      while (live < count_ && length(live) > time(done)) ++live;
      if (tokens + live > most_tokens) break;
      window.live.data()[done - first] = live;
      for (int64_t row = 0; row < live; ++row)
        window.inputs.data()[tokens++] = pass_.input.at(position(done), slot(row));
    }
    window.steps = {first, done};
    window.tokens = tokens;
  }

  void multiply_inputs(const Window& window, Range strips, bool backwards) const {
    float* u = window.u + strips.begin * setup_.product.strip_width();
    setup_.product.multiply(
        {&weights_.input, strips, window.inputs.data(), window.tokens, u, setup_.u_pitch, backwards});
  }

  /// The first step also multiplies the inputs of `pending`, unless that is null.
  void run_window(const Window& window, const Window* pending) {
    float* u = window.u;
    for (int64_t done = window.steps.begin; done < window.steps.end; ++done) {
      const int64_t live = window.live.data()[done - window.steps.begin];
      step(done, live, u, std::exchange(pending, nullptr));
      u += live * setup_.u_pitch;
    }
  }

  void run_with_lookahead() {
    const int64_t tokens = setup_.threads.lookahead;
    const double nanoseconds = static_cast<double>(tokens) * (setup_.product.nanoseconds(weights_.recurrent, 1) +
                                                              setup_.product.row_nanoseconds(weights_.input));
    Window ready{};
    Window ahead{};
    ahead.u = pass_.memory;
    ready.u = pass_.memory + tokens * setup_.u_pitch;
    for (gather(ahead, 0, tokens); ahead.tokens > 0; gather(ahead, ready.steps.end, tokens)) {
      pass_.lockstep.run(2, nanoseconds, [&](int task) {
        return task == 0 ? run_window(ready, nullptr) : multiply_inputs(ahead, {0, strips_}, false);
      });
      std::swap(ready, ahead);
    }
    run_window(ready, nullptr);
  }

  void step(int64_t done, int64_t live, float* u, const Window* pending) {
    const bool projects = plan_.shape.proj_size > 0;
    float* const output = pass_.output.at(position(done), 0) + pass_.direction * plan_.shape.output_size();
    const auto output_row = [&](int64_t row) { return output + slot(row) * pass_.output.batch_stride; };
    for (int64_t row = 0; row < live; ++row) {
      hidden_.data()[row] =
          projects ? pass_.memory + setup_.unprojected_offset + row * setup_.carry_pitch : output_row(row);
    }

    const bool backwards = (done + setup_.parity) % 2 == 1;
    const double nanoseconds = setup_.product.nanoseconds(weights_.recurrent, live) +
                               setup_.product.nanoseconds(weights_.input, pending != nullptr ? pending->tokens : 0);
    in_shares(bands_, nanoseconds, [&](int task, Range bands) {
      const int64_t blocks = ceil_div(bands.end - bands.begin, kBandsPerBlock);
      for (int64_t block = 0; block < blocks; ++block) {
        const int64_t first = bands.begin + (backwards ? blocks - 1 - block : block) * kBandsPerBlock;
        advance({first, std::min(bands.end, first + kBandsPerBlock)}, live, u, task, backwards, pending);
      }
    });

    if (projects) {
      const float* projected = project(live, backwards);
      for (int64_t row = 0; row < live; ++row) {
        std::copy_n(projected + row * setup_.projected_pitch, plan_.shape.proj_size, output_row(row));
      }
    }
    for (int64_t row = 0; row < live; ++row) h_.data()[row] = output_row(row);
    started_ = std::max(started_, live);
  }

  template <class Work>
  void in_shares(int64_t pieces, double nanoseconds, const Work& work) const {
    const int most = setup_.threads.unit_tasks;
    const int tasks = most == 1 ? 1 : std::min(most, Lockstep::tasks_for(pieces, nanoseconds));
    if (tasks == 1) return work(0, {0, pieces});
    pass_.lockstep.run(tasks, nanoseconds, [&](int task) { work(task, share(pieces, tasks, task)); });
  }

  void advance(Range bands, int64_t live, float* u, int task, bool backwards, const Window* pending) const {
    const int64_t width = setup_.product.strip_width();
    const Range strips = strips_of(bands);
    const int64_t first_unit = bands.begin * width;
    const int64_t units = std::min(bands.end * width, plan_.shape.hidden_size) - first_unit;
    const auto apply_gates = [&](Range rows, const float* v, int64_t v_pitch) {
      if (rows.begin == rows.end) return;
      setup_.gates({rows.end - rows.begin, first_unit, units, u + rows.begin * setup_.u_pitch + strips.begin * width,
                    setup_.u_pitch, v, v_pitch, carry(rows.begin) + first_unit, setup_.carry_pitch,
                    hidden_.data() + rows.begin});
    };
    const int64_t started = std::min(started_, live);
    float* v = pass_.memory + setup_.v_offset + task * setup_.rows * setup_.v_pitch;
    if (pending != nullptr && !backwards) multiply_inputs(*pending, strips, backwards);
    setup_.product.multiply({&weights_.recurrent, strips, h_.data(), started, v, setup_.v_pitch, backwards});
    if (pending != nullptr && backwards) multiply_inputs(*pending, strips, backwards);
    apply_gates({0, started}, v, setup_.v_pitch);
    apply_gates({started, live}, weights_.recurrent.bias + strips.begin * width, 0);  // their h is zero
  }

  const float* project(int64_t live, bool backwards) const {
    const ProductKernel& product = setup_.product;
    const Affine& weights = weights_.projection;
    float* projected = pass_.memory + setup_.projected_offset;
    in_shares(product.pieces(weights), product.nanoseconds(weights, live), [&](int /*task*/, Range pieces) {
      const Range strips = product.strips_of(weights, pieces);
      product.multiply({&weights, strips, hidden_.data(), live, projected + strips.begin * product.strip_width(),
                        setup_.projected_pitch, backwards});
    });
    return projected;
  }

  const PassSetup& setup_;
  const Pass& pass_;
  const RecurrentPlan& plan_;
  int64_t state_index_;
  const CellWeights& weights_;
  int64_t count_;
  int64_t steps_;
  int64_t bands_;
  int64_t strips_;

  int64_t started_ = 0;                    // the rows that have an h; for the others it is zero
  std::array<const float*, kPassRows> h_;  // in the initial state, and then in the output
  std::array<float*, kPassRows> hidden_;
};

}  // namespace

PassSetup::PassSetup(const RecurrentPlan& given, PassThreads sharing)
    : plan(given),
      product(product_kernel()),
      gates(gate_kernel(plan.shape.cell)),
      threads(sharing),
      parity(sweeps % 2),
      rows(std::min(plan.batch.size, kPassRows)),
      u_pitch(pitch_for(product.columns(plan.weights->recurrent) + product.lanes)),
      v_pitch(
          std::min(u_pitch, pitch_for(kBandsPerBlock * plan.shape.gates() * product.strip_width() + product.lanes))),
      carry_pitch(pitch_for(plan.shape.hidden_size)),
      projected_pitch(pitch_for(product.columns(plan.weights->projection))),
      v_offset(std::max(std::min(plan.batch.tokens, kRowsPerProduct), 2 * threads.lookahead) * u_pitch),
      carry_offset(v_offset + threads.unit_tasks * rows * v_pitch),
      unprojected_offset(carry_offset + rows * carry_pitch),
      projected_offset(unprojected_offset + (plan.shape.proj_size > 0 ? rows * carry_pitch : 0)),
      memory_size(projected_offset + rows * projected_pitch) {
  sweeps += plan.batch.steps;
}

void run_pass(const PassSetup& setup, const Pass& pass) { Runner(setup, pass).run(); }

}  // namespace tenon::cpu
