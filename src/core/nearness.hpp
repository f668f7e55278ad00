#pragma once

#include <chrono>

namespace tenon {

/// Whether the pool's threads share a cache with their caller, which shows in how soon a task starts. The system may
/// move them at any time, so a verdict against them soon lapses.
class Nearness {
 public:
  using Clock = std::chrono::steady_clock;

  bool seems_near(Clock::time_point now) const { return now >= far_until_; }

  void note_start(Clock::time_point asked, Clock::time_point started) {
    if (started - asked < kLongestNearStart) {
      *this = {};
    } else if (++late_starts_ == kLateStartsForAVerdict) {
      late_starts_ = 0;
      far_until_ = started + kVerdictLasts;
    }
  }

 private:
  static constexpr std::chrono::nanoseconds kLongestNearStart{400};  // a Zen 3 takes 150 within a cluster, else 520
  static constexpr int kLateStartsForAVerdict = 128;                 // a thread that has just woken is late too
  static constexpr std::chrono::milliseconds kVerdictLasts{100};

  Clock::time_point far_until_;
  int late_starts_ = 0;
};

}  // namespace tenon
