// How each family's time and memory grow with its input, and what threads do to its small calls. The figures are the
// counters.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <functional>
#include <thread>
#include <vector>

#include "noise.hpp"
#include "tenon/tenon.hpp"

namespace tenon {
namespace {

using std::int64_t;
using Call = std::function<void()>;
/// Prepares a call on an input of this many elements, roughly.
using Family = Call (*)(int64_t elements);

constexpr int64_t kUsualElements = 300'000;

/// What the caches alone do to the time.
Call bare_copy(int64_t elements) {
  return [input = noise(elements)] {
    const Tensor result = Tensor::empty(input.sizes());
    std::ranges::copy(input.span<const float>(), result.span<float>().begin());
  };
}

Call resize(int64_t elements) {
  const int64_t side = std::max<int64_t>(std::lround(std::sqrt(elements / 4)), 2);
  return [side, input = noise({1, 4, side, side})] { interpolate(input, kBilinear, {.size = side * 3 / 2}); };
}

Call photo(int64_t elements) {
  const int64_t side = std::max<int64_t>(std::lround(std::sqrt(elements / 3)), 2);
  return [side, input = noisy_bytes({side, side, 3})] { preprocess(input, {.size = side / 2}); };
}

Call layout(int64_t elements) {
  return [input = noise({1, 24, elements / 24, 1})] { reorder(input, UffInputOrder::kNCHW, UffInputOrder::kNHWC); };
}

Call convert(int64_t elements) {
  return [input = noise(elements)] { input.to(DType::kFloat16); };
}

Call fake_quant(int64_t elements) {
  return [input = noise({elements / 16, 16}), min = noise(16, -2, -1), max = noise(16, 1, 2)] {
    fake_quant_with_min_max_vars_per_channel(input, min, max);
  };
}

std::vector<Tensor> sentences(int64_t elements) {
  std::vector<Tensor> result;
  for (int64_t i = 1; i <= 8; ++i) result.push_back(noise({1 + elements * i / (36 * 64), 64}));
  return result;
}

Call packing(int64_t elements) {
  return [input = sentences(elements)] { pad_packed_sequence(pack_sequence(input)); };
}

Call lstm(int64_t elements) {
  const Tensor weight = noise({256, 64}, -0.1, 0.1);
  return [layer = LSTM({{"weight_ih_l0", weight}, {"weight_hh_l0", weight}}),
          input = pack_sequence(sentences(elements))] { layer.forward_with_packed_input(input); };
}

Call linear(int64_t elements) {
  return [layer = Linear({{"weight", noise({64, 64})}}), input = noise({elements / 64, 64})] { layer.forward(input); };
}

Call bags(int64_t elements) {
  return [table = noise({10'000, 16}), indices = noise({elements / 160, 10}, 0, 10'000, DType::kInt64)] {
    embedding_bag(table, indices, {}, kSum);
  };
}

double median_seconds(const Call& call, std::chrono::milliseconds pause) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  call();
  for (const auto end = Clock::now() + std::chrono::milliseconds(30); times.size() < 5 || Clock::now() < end;) {
    std::this_thread::sleep_for(pause);
    const auto start = Clock::now();
    call();
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// The least budget under which the call runs, above what is live already.
double peak_bytes(const Call& call) {
  int64_t refused = 0;
  int64_t enough = int64_t{1} << 32U;
  while (enough - refused > 1) {
    const int64_t bytes = (refused + enough) / 2;
    memory::maxBytes(memory::totalBytes() + bytes);
    try {
      call();
      enough = bytes;
    } catch (const OutOfMemory&) {
      refused = bytes;
    }
  }
  memory::maxBytes(0);
  return static_cast<double>(enough);
}

struct Setting {
  const Call& call;
  int threads;
};

/// The first one's time over the second's. They take turns, since a shared machine's speed drifts.
double time_ratio(Setting first, Setting second, std::chrono::milliseconds pause = {}) {
  const int threads = get_num_threads();
  std::array<double, 2> best = {INFINITY, INFINITY};
  for (size_t turn = 0; turn < 10; ++turn) {
    const Setting setting = turn % 2 == 0 ? first : second;
    set_num_threads(setting.threads);
    best[turn % 2] = std::min(best[turn % 2], median_seconds(setting.call, pause));
  }
  set_num_threads(threads);
  return best[0] / best[1];
}

void growth(benchmark::State& state, Family family) {
  for ([[maybe_unused]] auto iteration : state) {
    const Call usual = family(kUsualElements);
    const Call tenfold = family(10 * kUsualElements);
    state.counters["memory"] = peak_bytes(tenfold) / peak_bytes(usual);
    state.counters["time"] = time_ratio({tenfold, 1}, {usual, 1});
    state.counters["time_again"] = time_ratio({family(100 * kUsualElements), 1}, {tenfold, 1});

    // All threads' time over one thread's, at its worst. In a pause they fall asleep, and the caches go cold.
    for (const auto& [name, pause] : {std::pair("threads", 0), std::pair("threads_after_a_pause", 50)}) {
      double worst = 0;
      for (int64_t elements = kUsualElements / 64; elements <= 4 * kUsualElements; elements *= 2) {
        const Call call = family(elements);
        worst = std::max(worst, time_ratio({call, get_num_threads()}, {call, 1}, std::chrono::milliseconds(pause)));
      }
      state.counters[name] = worst;
    }
  }
}

BENCHMARK_CAPTURE(growth, memcpy, bare_copy)->Iterations(1);
BENCHMARK_CAPTURE(growth, resize, resize)->Iterations(1);
BENCHMARK_CAPTURE(growth, preprocess, photo)->Iterations(1);
BENCHMARK_CAPTURE(growth, reorder, layout)->Iterations(1);
BENCHMARK_CAPTURE(growth, to, convert)->Iterations(1);
BENCHMARK_CAPTURE(growth, fake_quant, fake_quant)->Iterations(1);
BENCHMARK_CAPTURE(growth, packing, packing)->Iterations(1);
BENCHMARK_CAPTURE(growth, lstm, lstm)->Iterations(1);
BENCHMARK_CAPTURE(growth, linear, linear)->Iterations(1);
BENCHMARK_CAPTURE(growth, bags, bags)->Iterations(1);

}  // namespace
}  // namespace tenon
