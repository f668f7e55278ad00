// Running out of memory at each point, and how much a long life keeps.
#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <new>
#include <thread>

#include "ops/robustness/calls.hpp"
#include "support/budget.hpp"
#include "tenon/core/memory.hpp"
#include "tenon/ops/resize.hpp"

namespace {

constinit std::atomic<std::int64_t> heap_bytes = 0;
constinit thread_local std::int64_t heap_calls = 0;
constinit thread_local std::int64_t failing_call = -1;

void* take(std::size_t bytes, std::size_t alignment) noexcept {
  void* block = nullptr;
  if (heap_calls++ == failing_call || posix_memalign(&block, alignment, bytes + 1) != 0) return nullptr;
  heap_bytes += static_cast<std::int64_t>(malloc_usable_size(block));
  return block;
}

void give_back(void* block) noexcept {
  heap_bytes -= static_cast<std::int64_t>(malloc_usable_size(block));
  std::free(block);
}

}  // namespace

void* operator new(std::size_t bytes, std::align_val_t alignment) {
  if (void* block = take(bytes, static_cast<std::size_t>(alignment))) return block;
  throw std::bad_alloc();
}
void* operator new(std::size_t bytes) { return operator new(bytes, std::align_val_t{alignof(std::max_align_t)}); }
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return take(bytes, alignof(std::max_align_t));
}
void operator delete(void* block) noexcept { give_back(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { give_back(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { give_back(block); }
void operator delete(void* block, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept { give_back(block); }

namespace tenon::test {
namespace {

/// A call whose tensors are strided in odd trials, since those take the most working memory.
class Trial {
 public:
  Trial(const Function& function, int64_t number) {
    Dice dice(number, 3 + 9 * number);
    call_ = function.draw(dice);
    expected_ = call_.expected(call_.inputs);
    out_ = call_.run(call_.inputs)[0];
    if (number % 2 == 0) return;
    for (Tensor& input : call_.inputs) input = input.defined() ? scrambled(dice.random(), input) : input;
    out_ = scrambled(dice.random(), out_);
  }

  bool has_out() const { return static_cast<bool>(call_.run_out); }
  void run_out() const { call_.run_out(out_, call_.inputs); }
  void run(bool into_out) const { into_out ? run_out() : (void)call_.run(call_.inputs); }

  testing::AssertionResult is_right(bool into_out) const {
    if (!into_out) return agrees(call_.run(call_.inputs), expected_, call_.tolerance);
    run_out();
    return agrees(out_, expected_[0], call_.tolerance);
  }

 private:
  Call call_;
  Tensors expected_;
  Tensor out_;
};

/// The least budget that would have let through the allocation that a message names.
int64_t budget_for(const std::string& message) {
  const auto number_after = [&](std::string_view text) {
    return std::stoll(message.substr(message.find(text) + text.size()));
  };
  return number_after("allocate: ") + number_after("totalBytes = ");
}

TEST_P(EveryFunction, SurvivesTheBudgetEndingAtEachAllocation) {
  for (int64_t number = 0; number < 8; ++number) {
    const Trial trial(GetParam(), number);
    const bool into_out = number >= 4 && trial.has_out();
    const int64_t bytes = memory::totalBytes();
    const int64_t count = memory::totalCount();
    for (int64_t budget = bytes; budget != 0;) {
      memory::maxBytes(std::exchange(budget, 0));
      try {
        trial.run(into_out);
      } catch (const OutOfMemory& error) {
        budget = budget_for(error.what());
      }
      memory::maxBytes(0);
      ASSERT_EQ(memory::totalBytes(), bytes);
      ASSERT_EQ(memory::totalCount(), count);
    }
    ASSERT_TRUE(trial.is_right(into_out));
  }
}

TEST_P(EveryFunction, SurvivesTheHeapFailingAtEachAllocation) {
  for (int64_t number = 0; number < 4; ++number) {
    const Trial trial(GetParam(), number);
    const bool into_out = number >= 2 && trial.has_out();
    const int64_t bytes = memory::totalBytes();
    const int64_t heap = heap_bytes;
    bool failed = true;
    for (int64_t point = 0; failed; ++point) {
      // A thread of its own has no plans yet, and takes those that it makes with it.
      std::thread([&] {
        failing_call = point;
        try {
          trial.run(into_out);
        } catch (const OutOfMemory&) {  // NOLINT(bugprone-empty-catch): the one error allowed
        } catch (const std::exception& error) {
          ADD_FAILURE() << error.what() << " at allocation " << point << " of trial " << number;
        }
        failed = heap_calls > std::exchange(failing_call, -1);
        if (point % 16 == 0) {
          EXPECT_TRUE(trial.is_right(into_out));
        }
      }).join();
      if (HasFailure()) return;
      ASSERT_EQ(memory::totalBytes(), bytes);
      ASSERT_EQ(heap_bytes, heap) << "at allocation " << point << " of trial " << number;
    }
  }
}

TEST_P(EveryFunction, TakesNoMemoryFromTheSystemOnceWarm) {
  for (int64_t number = 0; number < 16; ++number) {
    const Trial trial(GetParam(), number);
    if (!trial.has_out()) return;
    memory::deallocateReferences();
    trial.run_out();
    const int64_t cached = memory::cachedBytes();  // a fresh block bypasses operator new, but would end up here
    const int64_t calls = heap_calls;
    trial.run_out();
    ASSERT_EQ(heap_calls, calls) << "trial " << number;
    ASSERT_EQ(memory::cachedBytes(), cached) << "trial " << number;
  }
}

/// The most heap that a new thread holds between its calls, all of which it must give back when it ends.
int64_t peak_heap(int64_t calls, const std::function<void(int64_t)>& call) {
  call(0);
  const int64_t before = heap_bytes;
  int64_t peak = 0;
  std::thread([&] {
    for (int64_t i = 0; i < calls; ++i) {
      call(i);
      peak = std::max(peak, heap_bytes - before);
    }
  }).join();
  EXPECT_EQ(heap_bytes, before);
  return peak;
}

TEST(Caches, KeepFewPlansOfAHundredThousandShapes) {
  const Tensor pixels = Tensor::zeros({1, 1, 100, 100}, DType::kUInt8);
  const auto resize = [&](int64_t i) {
    const Tensor image =
        Tensor::from_blob(pixels.const_data_ptr(), {1, 1, 1 + i % 100, 1 + i / 100 % 100}, {}, pixels.dtype());
    interpolate(image, kNearest, {.size = {1, 1 + i / 10'000}});
  };
  EXPECT_LT(peak_heap(100'000, resize), kMiB);
}

TEST(Caches, KeepLargePlansWithinTheirBytes) {
  const Tensor signal = Tensor::zeros({1, 1, 1, 50}, DType::kFloat64);
  const auto resize = [&](int64_t i) { interpolate(signal, kBicubic, {.size = {1, 40'000 + i}}); };
  const int64_t one_plan = peak_heap(1, resize);
  EXPECT_LT(peak_heap(80 * kMiB / one_plan, resize), 66 * kMiB);
}

TEST(Caches, KeepBlocksWithinTheirBytesOverAHundredThousandSizes) {
  Random random(1);
  const int64_t live = memory::totalBytes();
  int64_t peak = 0;
  for (int64_t i = 0; i < 100'000; ++i) {
    Tensor::empty(i % 1000 == 0 ? draw(random, kMiB, 300 * kMiB) : i, DType::kUInt8);
    peak = std::max(peak, memory::cachedBytes());
  }
  EXPECT_GT(peak, memory::kMaxCachedBytes / 2);
  EXPECT_LE(peak, memory::kMaxCachedBytes);
  EXPECT_EQ(memory::totalBytes(), live);
  memory::deallocateReferences();
  EXPECT_EQ(memory::cachedBytes(), 0);
}

/// As a static object's destructor would, on the main thread.
TEST(Caches, ServeACallFromADestructorAfterTheirOwn) {
  struct ResizesLast {
    static void resize() {
      const Tensor doubled = interpolate(tensor_of({1, 1, 2}, {1, 2}), kNearest, {.size = 4});
      EXPECT_THAT(values_of(doubled), testing::ElementsAre(1, 1, 2, 2));
    }
    ~ResizesLast() { resize(); }
  };
  const int64_t before = heap_bytes;
  std::thread([] {
    static thread_local const ResizesLast last;
    ResizesLast::resize();
  }).join();
  EXPECT_EQ(heap_bytes, before);
}

}  // namespace
}  // namespace tenon::test
