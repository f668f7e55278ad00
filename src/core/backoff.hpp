#pragma once

#include <algorithm>
#include <chrono>

namespace tenon {

/// On a crowded machine a join can wait a whole time slice for a thread that has no core, which makes a short job
/// hundreds of times slower. After such a wait, this says to work alone for a while.
class Backoff {
 public:
  using Clock = std::chrono::steady_clock;

  bool allows_threads(Clock::time_point now) const { return now >= until_; }

  /// A join has just returned, whose work was or should have been done at `due`.
  void note_join(Clock::time_point due) {
    const Clock::time_point now = Clock::now();
    if (now - due < kLongestWakeUp) return;
    patience_ = due - until_ > kForgottenAfter ? 1 : std::min(2 * patience_, kMostPatience);
    until_ = now + patience_ * std::min<Clock::duration>(now - due, kLongestTimeSlice);
  }

 private:
  static constexpr std::chrono::microseconds kLongestWakeUp{500};
  static constexpr std::chrono::milliseconds kLongestTimeSlice{10};
  static constexpr std::chrono::milliseconds kForgottenAfter{50};
  static constexpr int kMostPatience = 32;

  Clock::time_point until_;
  int patience_ = 1;  // how many times as long as the wait
};

}  // namespace tenon
