#include "cpu/recurrent_pass.hpp"

#include <algorithm>
#include <array>

namespace tenon::cpu {
namespace {

// A band is one strip's width of units, and so has a strip for each gate. The gates follow the product after this
// many, while its sums are still in the nearest caches.
constexpr int64_t kBandsPerBlock = 4;

// Each step sweeps the weights the opposite way to the last, and so starts with those that are still in the cache.
// Counting steps across calls gives streamed steps the same gain. The order changes no result.
constinit thread_local int64_t sweeps = 0;

/// Rows at a pitch that is an odd number of cache lines do not evict one another.
int64_t pitch_for(int64_t floats) { return floats == 0 ? 0 : (ceil_div(floats, 16) | 1) * 16; }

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
    for (int64_t done = pass_.steps.begin; done < steps_;) {
      const int64_t window = gather_window(done);
      float* u = pass_.memory;
      for (int64_t i = 0; i < window; ++i, ++done) {
        step(done, live_.data()[i], u, i == 0);
        u += live_.data()[i] * setup_.u_pitch;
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

  /// Lists the inputs of as many steps as one product takes, and gives the number of steps.
  int64_t gather_window(int64_t first) {
    tokens_ = 0;
    int64_t live = count_;
    int64_t done = first;
    for (; done < steps_; ++done) {
      while (length(live - 1) <= time(done)) --live;
      while (live < count_ && length(live) > time(done)) ++live;
      if (tokens_ + live > kRowsPerProduct) break;
      live_.data()[done - first] = live;
      for (int64_t row = 0; row < live; ++row) inputs_.data()[tokens_++] = pass_.input.at(position(done), slot(row));
    }
    return done - first;
  }

  void step(int64_t done, int64_t live, float* u, bool opens_window) {
    const bool projects = plan_.shape.proj_size > 0;
    float* const output = pass_.output.at(position(done), 0) + pass_.direction * plan_.shape.output_size();
    const auto output_row = [&](int64_t row) { return output + slot(row) * pass_.output.batch_stride; };
    for (int64_t row = 0; row < live; ++row) {
      hidden_.data()[row] =
          projects ? pass_.memory + setup_.unprojected_offset + row * setup_.carry_pitch : output_row(row);
    }

    const bool backwards = (done + setup_.parity) % 2 == 1;
    const double nanoseconds = setup_.product.nanoseconds(weights_.recurrent, live) +
                               setup_.product.nanoseconds(weights_.input, opens_window ? tokens_ : 0);
    in_shares(bands_, nanoseconds, [&](int task, Range bands) {
      const int64_t blocks = ceil_div(bands.end - bands.begin, kBandsPerBlock);
      for (int64_t block = 0; block < blocks; ++block) {
        const int64_t first = bands.begin + (backwards ? blocks - 1 - block : block) * kBandsPerBlock;
        advance({first, std::min(bands.end, first + kBandsPerBlock)}, live, u, task, backwards, opens_window);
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
    const int tasks =
        setup_.unit_tasks == 1 ? 1 : std::min(setup_.unit_tasks, Lockstep::tasks_for(pieces, nanoseconds));
    if (tasks == 1) return work(0, {0, pieces});
    pass_.lockstep.run(tasks, nanoseconds, [&](int task) { work(task, share(pieces, tasks, task)); });
  }

  void advance(Range bands, int64_t live, float* u, int task, bool backwards, bool opens_window) const {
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
    const Product inputs{
        &weights_.input, strips,   inputs_.data(), opens_window ? tokens_ : 0, pass_.memory + strips.begin * width,
        setup_.u_pitch,  backwards};
    const Product recurrent{&weights_.recurrent, strips, h_.data(), started, v, setup_.v_pitch, backwards};
    setup_.product.multiply(backwards ? recurrent : inputs);
    setup_.product.multiply(backwards ? inputs : recurrent);
    apply_gates({0, started}, v, setup_.v_pitch);
    apply_gates({started, live}, weights_.recurrent.bias + strips.begin * width, 0);  // their h is zero
  }

  const float* project(int64_t live, bool backwards) const {
    const ProductKernel& product = setup_.product;
    const Affine& weights = weights_.projection;
    float* projected = pass_.memory + setup_.projected_offset;
    in_shares(product.strips(weights), product.nanoseconds(weights, live), [&](int /*task*/, Range strips) {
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
  // The window: the steps whose input products are ready.
  int64_t tokens_ = 0;
  std::array<const float*, kRowsPerProduct> inputs_;
  std::array<int64_t, kRowsPerProduct> live_;
};

}  // namespace

PassSetup::PassSetup(const RecurrentPlan& given, int tasks)
    : plan(given),
      product(product_kernel()),
      gates(gate_kernel(plan.shape.cell)),
      unit_tasks(tasks),
      parity(sweeps % 2),
      rows(std::min(plan.batch.size, kPassRows)),
      u_pitch(pitch_for(product.columns(plan.weights->recurrent) + product.lanes)),
      v_pitch(
          std::min(u_pitch, pitch_for(kBandsPerBlock * plan.shape.gates() * product.strip_width() + product.lanes))),
      carry_pitch(pitch_for(plan.shape.hidden_size)),
      projected_pitch(pitch_for(product.columns(plan.weights->projection))),
      v_offset(std::min(plan.batch.tokens, kRowsPerProduct) * u_pitch),
      carry_offset(v_offset + tasks * rows * v_pitch),
      unprojected_offset(carry_offset + rows * carry_pitch),
      projected_offset(unprojected_offset + (plan.shape.proj_size > 0 ? rows * carry_pitch : 0)),
      memory_size(projected_offset + rows * projected_pitch) {
  sweeps += plan.batch.steps;
}

void run_pass(const PassSetup& setup, const Pass& pass) { Runner(setup, pass).run(); }

}  // namespace tenon::cpu
