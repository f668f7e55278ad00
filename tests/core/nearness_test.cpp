#include "../../src/core/nearness.hpp"

#include <gtest/gtest.h>

namespace tenon::test {
namespace {

using std::chrono::milliseconds;
using std::chrono::nanoseconds;

constexpr Nearness::Clock::time_point kNow(std::chrono::hours(1));

void note_starts(Nearness& nearness, int count, nanoseconds delay) {
  for (int i = 0; i < count; ++i) nearness.note_start(kNow - delay, kNow);
}

TEST(Nearness, OnlyManyLateStartsInARowCountAgainstIt) {
  Nearness nearness;
  for (int round = 0; round < 9; ++round) {
    note_starts(nearness, 100, nanoseconds(700));
    EXPECT_TRUE(nearness.seems_near(kNow));
    note_starts(nearness, 1, nanoseconds(150));
  }
  note_starts(nearness, 150, nanoseconds(700));
  EXPECT_FALSE(nearness.seems_near(kNow));
}

TEST(Nearness, AVerdictLapsesOrEndsWithAPromptStart) {
  Nearness nearness;
  note_starts(nearness, 150, nanoseconds(700));
  EXPECT_FALSE(nearness.seems_near(kNow + milliseconds(50)));
  EXPECT_TRUE(nearness.seems_near(kNow + milliseconds(200)));
  note_starts(nearness, 1, nanoseconds(150));
  EXPECT_TRUE(nearness.seems_near(kNow));
}

}  // namespace
}  // namespace tenon::test
