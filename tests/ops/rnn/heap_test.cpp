#include <atomic>
#include <cstdlib>
#include <new>

#include "ops/rnn/layers.hpp"
#include "support/budget.hpp"
#include "tenon/core/memory.hpp"
#include "tenon/ops/linear.hpp"

namespace {
constinit std::atomic<int> allocations = 0;
}

void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(bytes + 1);
}
void* operator new(std::size_t bytes) {
  if (void* block = operator new(bytes, std::nothrow)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }

namespace tenon::test {
namespace {

/// tenon's own blocks bypass operator new, but a fresh one would end up in the cache.
void expect_no_heap_once_warm(const std::function<void()>& call) {
  memory::deallocateReferences();
  call();
  const int64_t cached = memory::cachedBytes();
  const int before = allocations;
  for (int repeat = 0; repeat < 5; ++repeat) call();
  EXPECT_EQ(allocations - before, 0);
  EXPECT_EQ(memory::cachedBytes(), cached);
}

TEST(Heap, AWarmStepTakesNone) {
  Random random(1);
  for (const LayerSizes& sizes : {LayerSizes{true, 5, 9, 4, 3}, {false, 5, 9}, {true, 64, 400}}) {
    const AnyLayer layer(sizes, random_parameters(random, sizes));
    for (const int64_t batch : {1, 60}) {
      const Tensor input = random_tensor(random, {batch, sizes.input});
      const Tensor h = Tensor::zeros({sizes.layers, batch, sizes.output()});
      const Tensor c = Tensor::zeros({sizes.layers, batch, sizes.hidden});
      const Tensor out = Tensor::zeros({batch, sizes.output()});
      const Tensor strided = scrambled(random, out);
      expect_no_heap_once_warm([&] { layer.step_out(out, input, h, c); });
      expect_no_heap_once_warm([&] { layer.step_out(strided, input, h, c); });
    }
  }
}

TEST(Heap, AWarmLinearTakesNone) {
  const Linear layer({{"weight", Tensor::zeros({7, 7})}});
  const Tensor rows = Tensor::zeros({3, 7});
  const Tensor out = Tensor::zeros({3, 7});
  expect_no_heap_once_warm([&] { layer.forward_out(out, rows); });
  expect_no_heap_once_warm([&] { layer.forward_out(rows, rows); });
}

TEST(Heap, RunningOutLeavesTheStateAloneAndLeaksNothing) {
  Random random(2);
  // Large enough for its working memory to leave the stack.
  const LSTM lstm(random_parameters(random, {.input = 4, .hidden = 300, .layers = 2}));
  const Tensor input = random_tensor(random, {5, 4});
  const Tensor out = Tensor::empty({5, 300});
  const T_TensorTensor_T state = lstm.zero_state(5);
  const int64_t live = memory::totalBytes();
  int failures = 0;
  for (bool failed = true; failed; failures += failed ? 1 : 0) {
    ASSERT_TRUE(near(state.get0(), Tensor::zeros({2, 5, 300})));
    const Budget budget(int64_t{1024} * failures);
    try {
      lstm.step_out(out, input, state);
      failed = false;
    } catch (const OutOfMemory&) {
      EXPECT_EQ(memory::totalBytes(), live);
    }
  }
  EXPECT_GT(failures, 0);
}

}  // namespace
}  // namespace tenon::test
