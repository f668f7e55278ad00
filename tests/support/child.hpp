// For tests that change the state of a process, or need it fresh.
#pragma once

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>

namespace tenon::test {

/// Forks, and fails unless the child runs `body` to its end without a failure. Gives false if `body` does, by which it
/// declines to run on this system.
inline bool try_in_child(const std::function<bool()>& body) {
  constexpr int kDeclined = 77;
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(600);  // a deadlock becomes a failure
    bool ran = true;
    EXPECT_NO_THROW(ran = body());
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure() ? 1 : ran ? 0 : kDeclined);
  }
  EXPECT_NE(child, -1);
  int status = -1;
  if (child != -1) waitpid(child, &status, 0);
  if (WIFEXITED(status) && WEXITSTATUS(status) == kDeclined) return false;
  EXPECT_EQ(status, 0);
  return true;
}

inline void in_child(const std::function<void()>& body) {
  try_in_child([&] {
    body();
    return true;
  });
}

}  // namespace tenon::test

#define TEST_IN_CHILD(Suite, Name)                            \
  void Suite##Name();                                         \
  TEST(Suite, Name) { ::tenon::test::in_child(Suite##Name); } \
  void Suite##Name()
