#include "tenon/containers/tuple.hpp"

#include <gmock/gmock.h>

#include <memory>
#include <vector>

#include "support/printing.hpp"
#include "tenon/containers/modes.hpp"
#include "tenon/fmt.hpp"

namespace tenon::test {
namespace {

using Entry = Tuple<int, std::string>;
struct NeedsArgument {
  explicit NeedsArgument(int /*unused*/) {}
};

static_assert(sizeof(Tuple<int, int, int>) == 3 * sizeof(int));
static_assert(sizeof(Tuple<Tuple<int, int>, Tuple<int, int>>) == 4 * sizeof(int));
static_assert(sizeof(Tuple<int, enumtype::kSum>) == sizeof(int));
static_assert(sizeof(T_TensorTensorTensorTensor_T) == 4 * sizeof(Tensor));
static_assert(sizeof(T_TensorT_TensorTensor_T_T) == 3 * sizeof(Tensor));
static_assert(std::is_trivially_copyable_v<Tuple<int, UpsampleMode>>);
static_assert(std::is_nothrow_move_constructible_v<T_TensorTensorTensorTensor_T>);

// A tuple can do what all its elements can.
static_assert(std::totally_ordered<Entry> && !std::equality_comparable<T_TensorTensor_T>);
static_assert(!std::is_default_constructible_v<std::hash<T_TensorTensor_T>>);
static_assert(!std::is_default_constructible_v<Tuple<int, NeedsArgument>>);
static_assert(!detail::Streamable<Tuple<int, NeedsArgument>>);
static_assert(!std::is_copy_constructible_v<Tuple<std::unique_ptr<int>>>);

// A temporary gives no reference.
static_assert(std::same_as<decltype(std::declval<Entry&>().get1()), std::string&>);
static_assert(std::same_as<decltype(std::declval<const Entry&>().get1()), const std::string&>);
static_assert(std::same_as<decltype(Entry::get1(std::declval<Entry&>())), std::string&>);
static_assert(std::same_as<decltype(Entry().get1()), std::string>);
static_assert(std::same_as<decltype(std::declval<const Entry>().get<1>()), std::string>);
static_assert(std::same_as<decltype(Entry::get1(Entry())), std::string>);
static_assert(std::same_as<decltype(Entry().put({})), Entry>);
static_assert(std::same_as<decltype(T_TensorT_TensorTensor_T_T().get1().get0()), Tensor>);

static_assert(std::same_as<decltype(Tuple(1, 'a')), Tuple<int, char>>);
static_assert(std::same_as<decltype(Tuple(std::tuple(1, 'a'))), Tuple<int, char>>);

// Each of these runs twice: in the compiler, and in a test.
constexpr bool starts_as_zeros() {
  const Tuple<int, double> tuple;
  return tuple.get0() == 0 && tuple.get1() == 0;
}

constexpr bool has_a_getter_for_each_element() {
  using Eight = Tuple<int, int, int, int, int, int, int, int>;
  const Eight all(0, 1, 2, 3, 4, 5, 6, 7);
  return all.get0() == 0 && all.get1() == 1 && all.get2() == 2 && all.get3() == 3 && Eight::get4(all) == 4 &&
         Eight::get5(all) == 5 && Eight::get6(all) == 6 && Eight::get7(all) == 7;
}

constexpr bool getters_and_put_write() {
  using Pair = Tuple<int, char>;
  Pair pair(1, 'a');
  pair.get0() = 2;
  Pair::get1(pair) = 'b';
  return pair == Pair(2, 'b') && &pair.put({3, 'c'}) == &pair && pair.get<0>() == 3;
}

constexpr bool binds_by_reference_and_by_value() {
  Tuple<int, Tuple<int, int>> nested(1, {2, 3});
  auto& [first, rest] = nested;
  auto [second, third] = rest;
  first = 10;
  second = 20;
  return nested.get0() == 10 && nested.get1().get0() == 2 && second + third == 23;
}

constexpr bool converts_to_and_from_the_standards() {
  const Tuple<int, char> ours = std::tuple(1, 'a');
  const std::tuple<int, char> theirs = ours;
  return theirs == std::tuple(1, 'a') && ours.apply([](int a, char b) { return a + b; }) == 98;
}

constexpr bool orders_like_words() { return Tuple(1, 9) < Tuple(2, 0) && Tuple(1, 1) < Tuple(1, 2); }

TEST(Tuple, WorksInConstantExpressionsAndAtRunTime) {
  constexpr std::array kChecks = {starts_as_zeros,
                                  has_a_getter_for_each_element,
                                  getters_and_put_write,
                                  binds_by_reference_and_by_value,
                                  converts_to_and_from_the_standards,
                                  orders_like_words};
  static_assert(std::ranges::all_of(kChecks, [](auto check) { return check(); }));
  for (size_t i = 0; i < kChecks.size(); ++i) EXPECT_TRUE(kChecks[i]()) << "check " << i;
}

TEST(Tuple, HoldsWhatCanOnlyMove) {
  using Box = Tuple<std::unique_ptr<int>, int>;
  Box box;
  box.put({std::make_unique<int>(4), 5});
  std::tuple<std::unique_ptr<int>, int> standard = std::move(box);
  auto [pointer, number] = Box(std::move(standard));
  EXPECT_EQ(*pointer + number, 9);
}

TEST(Tuple, HoldsReferences) {
  int number = 1;
  Tuple<int&, char> tuple(number, 'a');
  tuple.get0() = 2;
  EXPECT_EQ(number, 2);
}

TEST(Tuple, AChainOfGettersOnATemporaryDoesNotDangle) {
  const std::string text(100, 'x');
  auto&& inner = Tuple<int, Entry>(1, {2, text}).get1().get1();
  EXPECT_EQ(inner, text);
}

TEST(Tuple, HashesEveryElementInOrder) {
  const std::hash<Tuple<int, int>> hash;
  EXPECT_EQ(hash({1, 2}), hash({1, 2}));
  EXPECT_NE(hash({1, 2}), hash({2, 1}));
  EXPECT_NE(hash({1, 2}), hash({1, 3}));
}

TEST(Tuple, PrintsInParentheses) {
  const Tuple<UpsampleMode, Entry, Dims> nested(kLinear, {1, "a"}, {2, 3});
  EXPECT_EQ(streamed(nested), "(linear, (1, a), [2, 3])");
  EXPECT_EQ(fmt::format("{}", nested), "(linear, (1, a), [2, 3])");
  EXPECT_EQ(fmt::format("{:*<4}", Tuple<>()), "()**");
  EXPECT_EQ(fmt::format("{}", Tuple(std::vector{1, 2}, 3)), "([1, 2], 3)");  // an element that only fmt can print
}

}  // namespace
}  // namespace tenon::test
