// What tenon's threads do to the process around them.
#include "tenon/core/threads.hpp"

#include <sched.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <thread>

#include "support/child.hpp"
#include "support/executors.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

using namespace std::chrono_literals;
using Task = std::function<void(int)>;

/// Large enough for several threads.
void convert_a_large_tensor() {
  const Tensor result = Tensor::of({3}).expand(1 << 20).to(DType::kFloat32);
  EXPECT_EQ(result.at<float>(0) + result.at<float>(-1), 6);
}

std::vector<pid_t> pool_threads() {
  std::vector<pid_t> threads;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(entry.path() / "comm") >> name;
    if (name == "tenon") threads.push_back(std::stoi(entry.path().filename()));
  }
  return threads;
}

/// With the caller. A thread that was joined may stay listed for a moment.
bool pool_settles_at(int threads) {
  for (int wait = 0; wait < 500 && std::ssize(pool_threads()) + 1 != threads; ++wait) std::this_thread::sleep_for(10ms);
  return std::ssize(pool_threads()) + 1 == threads;
}

int cores_of(pid_t thread) {
  cpu_set_t cores{};
  sched_getaffinity(thread, sizeof(cores), &cores);
  return CPU_COUNT(&cores);
}

void pin_this_thread() {
  cpu_set_t one{};
  CPU_SET(static_cast<size_t>(sched_getcpu()), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
}

TEST_IN_CHILD(Threads, TheCountIsChecked) {
  EXPECT_ERROR(set_num_threads(0), InvalidArgument, "count is 0, but must be 1 to 1024");
  EXPECT_ERROR(set_num_threads(1025), InvalidArgument, "count is 1025");
  set_num_threads(3);
  EXPECT_EQ(get_num_threads(), 3);
}

TEST_IN_CHILD(Threads, TheDefaultFollowsTheAffinityMask) {
  pin_this_thread();
  EXPECT_EQ(get_num_threads(), 1);
}

TEST_IN_CHILD(Threads, StartOnlyForLargeWorkAndNeverOutnumberTheCores) {
  const int cores = get_num_threads();
  set_num_threads(4 * cores);
  Tensor::zeros(1000).to(DType::kInt8);
  EXPECT_TRUE(pool_threads().empty());
  convert_a_large_tensor();
  EXPECT_TRUE(pool_settles_at(cores));
}

TEST_IN_CHILD(Threads, DoNotInheritTheFirstCallersPinning) {
  std::jthread([] {
    pin_this_thread();
    convert_a_large_tensor();
    EXPECT_EQ(cores_of(0), 1);
  }).join();
  EXPECT_TRUE(pool_settles_at(get_num_threads()));
  for (const pid_t thread : pool_threads()) EXPECT_EQ(cores_of(thread), cores_of(0));
}

TEST_IN_CHILD(Threads, LeaveTheHostsSignalsToTheHost) {
  convert_a_large_tensor();
  sigset_t wanted{};
  sigaddset(&wanted, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &wanted, nullptr);
  kill(getpid(), SIGTERM);  // fatal, if one of tenon's threads takes it
  std::this_thread::sleep_for(20ms);
  EXPECT_EQ(sigwaitinfo(&wanted, nullptr), SIGTERM);
}

TEST_IN_CHILD(Threads, SpinForUnder50MillisecondsEachAndThenSleep) {
  const auto cpu_milliseconds_in = [](auto pause) {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(pause);
    return static_cast<double>(std::clock() - before) * 1000 / CLOCKS_PER_SEC;
  };
  convert_a_large_tensor();
  const int others = get_num_threads() - 1;
  EXPECT_LT(cpu_milliseconds_in(1s), 50 * others + 2);  // CPU time, which a busy machine does not stretch
  EXPECT_LT(cpu_milliseconds_in(200ms), 2);
}

TEST_IN_CHILD(Threads, StartAfreshInAChildForkedInTheMiddleOfACall) {
  const Tensor source = Tensor::zeros(1 << 20);
  const Tensor target = source.clone();
  std::atomic<bool> started = false;
  const std::jthread busy([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); started = true) target.copy_(source);
  });
  while (!started) std::this_thread::yield();
  for (int round = 0; round < 5; ++round) {
    in_child([] {
      convert_a_large_tensor();
      EXPECT_TRUE(pool_settles_at(get_num_threads()));
    });
  }
}

TEST_IN_CHILD(Executor, ServesOnlyItsThreadWhileItLives) {
  std::string calls;
  const auto named = [&](char name) {
    return [&calls, name](int tasks, const Task& task) {
      calls += name;
      run_backwards(tasks, task);
    };
  };
  {
    const ExecutorGuard outer(2, named('o'));
    {
      const ExecutorGuard inner(2, named('i'));
      convert_a_large_tensor();
    }
    convert_a_large_tensor();
    EXPECT_TRUE(pool_threads().empty());
    std::jthread(convert_a_large_tensor).join();
  }
  convert_a_large_tensor();
  EXPECT_EQ(calls, "io");
}

TEST_IN_CHILD(Executor, MayCallTenonWhileItWaits) {
  int calls = 0;
  const ExecutorGuard guard(2, [&](int tasks, const Task& task) {
    if (++calls == 1) convert_a_large_tensor();
    run_backwards(tasks, task);
  });
  convert_a_large_tensor();
  EXPECT_EQ(calls, 1);
}

TEST_IN_CHILD(Executor, MayThrowAndIsUsedAgain) {
  const ExecutorGuard guard(2, [](int, const Task&) { throw std::length_error("the queue is full"); });
  EXPECT_THROW(convert_a_large_tensor(), std::length_error);
  EXPECT_THROW(convert_a_large_tensor(), std::length_error);
}

TEST_IN_CHILD(Executor, ChecksItsArguments) {
  EXPECT_ERROR(ExecutorGuard(0, [](int, const Task&) {}), InvalidArgument, "workers is 0");
  EXPECT_ERROR(ExecutorGuard(2, {}), InvalidArgument, "run is empty");
}

}  // namespace
}  // namespace tenon::test
