// How threads share a recurrent layer. No choice here changes a bit of the result.
#pragma once

#include <array>
#include <span>

#include "core/scratch.hpp"
#include "cpu/layers/recurrent_pass.hpp"

namespace tenon::cpu {

/// One of three ways; the others keep their defaults.
struct Split {
  // Each task runs whole sequences, and the tasks meet once a layer.
  int directions = 1;
  int groups = 1;
  // Each task runs some layers, one wave of steps behind the task before it.
  int stages = 1;
  int waves = 1;
  double wave_nanoseconds = 0;
  // The tasks share each pass.
  PassThreads in_pass = {};
  bool is_brief = false;  // as in Tasks

  int tasks() const { return directions * groups * stages; }
};

/// The way that should be quickest.
Split choose_split(const RecurrentPlan& plan);

/// Deals the slots, longest first, each to the group with the fewest tokens so far.
class Groups {
 public:
  Groups(const SequenceBatch& batch, int groups);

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
  int64_t* owners_ = nullptr;  // null if there is one group
  int64_t batch_size_;
};

}  // namespace tenon::cpu
