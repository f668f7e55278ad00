#include "tenon/containers/attrs.hpp"

#include <gtest/gtest.h>

#include <sstream>
#include <type_traits>
#include <unordered_set>

#include "tenon/fmt.hpp"

namespace tenon {
namespace {

using Args = FakeQuantWithMinMaxArgs;
using PerChannel = FakeQuantWithMinMaxVarsPerChannel;

template <class Op>
constexpr bool kHasRangeBuilders = requires { Op::Min(0).Max(1); };

static_assert(kHasRangeBuilders<Args> && kHasRangeBuilders<FakeQuantWithMinMaxArgsGradient>);
static_assert(!kHasRangeBuilders<FakeQuantWithMinMaxVars> && !kHasRangeBuilders<PerChannel>);
static_assert(!std::is_convertible_v<FakeQuantWithMinMaxVars::Attrs, PerChannel::Attrs>);
static_assert(!std::is_convertible_v<Args::Attrs, FakeQuantWithMinMaxArgsGradient::Attrs>);
static_assert(sizeof(PerChannel::Attrs) == 16 && sizeof(Args::Attrs) == 24);

template <class Op>
class EachAttrs : public testing::Test {};
using Ops = testing::Types<Args, FakeQuantWithMinMaxArgsGradient, FakeQuantWithMinMaxVars,
                           FakeQuantWithMinMaxVarsGradient, PerChannel, FakeQuantWithMinMaxVarsPerChannelGradient>;
TYPED_TEST_SUITE(EachAttrs, Ops);

TYPED_TEST(EachAttrs, IsAPlainValueWithTensorFlowsDefaults) {
  using Attrs = typename TypeParam::Attrs;
  static_assert(std::is_trivially_copyable_v<Attrs> && std::is_nothrow_default_constructible_v<Attrs>);
  static_assert(!std::is_aggregate_v<Attrs> && !std::is_constructible_v<Attrs, int>);
  constexpr Attrs kDefaults;
  EXPECT_EQ(kDefaults.num_bits_, 8);
  EXPECT_FALSE(kDefaults.narrow_range_);
}

TYPED_TEST(EachAttrs, BuildersGiveAChangedCopy) {
  constexpr auto kFour = TypeParam::NumBits(4);
  static_assert(kFour.num_bits_ == 4 && !kFour.narrow_range_);
  static_assert(kFour.NarrowRange(true) == TypeParam::NarrowRange(true).NumBits(4));
  auto attrs = kFour;
  EXPECT_EQ(attrs.NumBits(99).num_bits_, 99);
  EXPECT_EQ(attrs, kFour);
  attrs.narrow_range_ = true;
  EXPECT_EQ(attrs, kFour.NarrowRange(true));
}

TYPED_TEST(EachAttrs, ComparesAndHashesByValue) {
  static_assert(TypeParam::NumBits(4).NarrowRange(true) < TypeParam::NumBits(5));
  static_assert(TypeParam::NarrowRange(false) < TypeParam::NarrowRange(true));
  const std::unordered_set<typename TypeParam::Attrs> set = {
      {}, TypeParam::NumBits(8), TypeParam::NumBits(4), TypeParam::NarrowRange(true)};
  EXPECT_EQ(set.size(), 3U);
}

TEST(Attrs, ArgsCarryTheirRange) {
  static_assert(Args::Attrs().min_ == -6 && Args::Attrs().max_ == 6);
  static_assert(Args::Min(-1).Max(2).min_ == -1 && Args::Max(2).NumBits(3).max_ == 2);
  static_assert(Args::Min(-1) != Args::Attrs() && Args::Max(2) < Args::Attrs());
  const std::hash<Args::Attrs> hash;
  EXPECT_EQ(hash(Args::Min(0.0F)), hash(Args::Min(-0.0F)));
  EXPECT_NE(hash(Args::Max(1)), hash(Args::Max(2)));
}

TEST(Attrs, Prints) {
  std::ostringstream stream;
  stream << PerChannel::NumBits(4);
  EXPECT_EQ(stream.str(), "FakeQuantWithMinMaxVarsPerChannel::Attrs(num_bits=4, narrow_range=false)");
  EXPECT_EQ(fmt::format("{}", Args::Min(-0.5).NarrowRange(true)),
            "FakeQuantWithMinMaxArgs::Attrs(min=-0.5, max=6, num_bits=8, narrow_range=true)");
}

}  // namespace
}  // namespace tenon
