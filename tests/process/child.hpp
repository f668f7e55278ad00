// The tests here change the state of a process, or need it fresh, so each runs in a child of its own.
#pragma once

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

namespace tenon::test {

/// Forks, and fails unless the child runs `body` to its end without a failure.
inline void in_child(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  ASSERT_NE(child, -1);
  if (child == 0) {
    alarm(600);  // a deadlock becomes a failure
    EXPECT_NO_THROW(body());
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace tenon::test

#define TEST_IN_CHILD(Suite, Name)                            \
  void Suite##Name();                                         \
  TEST(Suite, Name) { ::tenon::test::in_child(Suite##Name); } \
  void Suite##Name()
