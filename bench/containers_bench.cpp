// The containers beside what they wrap: each pair of cases should take the same time.
#include <benchmark/benchmark.h>

#include <random>
#include <vector>

#include "tenon/containers/modes.hpp"
#include "tenon/ops/reorder.hpp"

namespace tenon {
namespace {

constexpr int kCount = 1024;

struct Ours {
  using Sum = Variant<int, float, double>;
  using Product = Tuple<int, float, double>;
  static double visit(const Sum& sum) {
    return sum.visit([](auto held) { return static_cast<double>(held); });
  }
  static int first(const Sum& sum) { return sum.get0(); }
};

struct Bare {
  using Sum = boost::variant2::variant<int, float, double>;
  using Product = std::tuple<int, float, double>;
  static double visit(const Sum& sum) {
    return boost::variant2::visit([](auto held) { return static_cast<double>(held); }, sum);
  }
  static int first(const Sum& sum) { return boost::variant2::get<0>(sum); }
};

/// Times `body` on each of `items`, which the optimiser can neither foresee nor discard.
template <class Item, class Body>
void for_each(benchmark::State& state, std::vector<Item> items, Body body) {
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(items.data());
    for (Item& item : items) {
      auto result = body(item);
      benchmark::DoNotOptimize(result);
    }
    benchmark::ClobberMemory();
  }
  state.SetItemsProcessed(state.iterations() * kCount);
}

template <class Kind, class Sum = typename Kind::Sum>
void variant_make(benchmark::State& state) {
  for_each(state, std::vector<Sum>(kCount), [](Sum& sum) { return &(sum = Sum(1.5F)); });
}

template <class Kind, class Sum = typename Kind::Sum>
void variant_visit(benchmark::State& state) {
  const std::array<Sum, 3> choices = {1, 2.0F, 3.0};
  std::minstd_rand random(1);
  std::vector<Sum> sums(kCount);
  for (Sum& sum : sums) sum = choices[random() % choices.size()];
  for_each(state, sums, [](const Sum& sum) { return Kind::visit(sum); });
}

template <class Kind, class Sum = typename Kind::Sum>
void variant_read(benchmark::State& state) {
  for_each(state, std::vector<Sum>(kCount), [](const Sum& sum) { return Kind::first(sum); });
}

template <class Kind, class Product = typename Kind::Product>
void tuple_make(benchmark::State& state) {
  for_each(state, std::vector<Product>(kCount), [](Product& product) { return &(product = Product(1, 2.0F, 3.0)); });
}

template <class Kind, class Product = typename Kind::Product>
void tuple_read(benchmark::State& state) {
  for_each(state, std::vector<Product>(kCount), [](const Product& product) {
    const auto& [first, second, third] = product;
    return first + static_cast<double>(second) + third;
  });
}

// What a call costs when there is next to nothing to do.
void tiny_call(benchmark::State& state) {
  const Tensor input = Tensor::zeros({1, 2, 2, 3});
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(reorder(input, UffInputOrder::kNHWC, UffInputOrder::kNCHW));
  }
}

void tiny_call_out(benchmark::State& state) {
  const Tensor input = Tensor::zeros({1, 2, 2, 3});
  const Tensor out = Tensor::zeros({1, 3, 2, 2});
  for ([[maybe_unused]] auto iteration : state) reorder_out(out, input, UffInputOrder::kNHWC, UffInputOrder::kNCHW);
}

BENCHMARK(variant_make<Ours>);
BENCHMARK(variant_make<Bare>);
BENCHMARK(variant_visit<Ours>);
BENCHMARK(variant_visit<Bare>);
BENCHMARK(variant_read<Ours>);
BENCHMARK(variant_read<Bare>);
BENCHMARK(tuple_make<Ours>);
BENCHMARK(tuple_make<Bare>);
BENCHMARK(tuple_read<Ours>);
BENCHMARK(tuple_read<Bare>);
BENCHMARK(tiny_call);
BENCHMARK(tiny_call_out);

}  // namespace
}  // namespace tenon
