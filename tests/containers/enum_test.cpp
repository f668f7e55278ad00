#include "tenon/containers/enum.hpp"

#include "support/errors.hpp"
#include "support/printing.hpp"
#include "tenon/containers/uff_input_order.hpp"
#include "tenon/fmt.hpp"

namespace tenon::test {
namespace {

using enum UffInputOrder;

static_assert(std::same_as<std::underlying_type_t<UffInputOrder>, std::int32_t>);
static_assert(value(kNCHW) == 0 && value(kNHWC) == 1 && value(kNC) == 2);
static_assert(values<UffInputOrder>().size() == 3 && ordinal(kNC) == 2 && kNCHW < kNHWC);
static_assert(valueOf<UffInputOrder>("kNHWC") == kNHWC && intern<UffInputOrder>(2) == kNC && name(kNC) == "kNC");

template <class Enum>
void expect_round_trips(const std::vector<std::string_view>& names) {
  ASSERT_EQ(values<Enum>().size(), names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    const Enum constant = values<Enum>()[i];
    EXPECT_EQ(ordinal(constant), i);
    EXPECT_EQ(toString(constant), names[i]);
    EXPECT_EQ(valueOf<Enum>(names[i]), constant);
    EXPECT_EQ(intern<Enum>(value(constant)), constant);
  }
}

TEST(Enum, NamesAndValuesRoundTrip) {
  expect_round_trips<UffInputOrder>({"kNCHW", "kNHWC", "kNC"});
  expect_round_trips<DeviceType>({"kCPU", "kCUDA"});
  expect_round_trips<DType>(
      {"kFloat32", "kFloat64", "kFloat16", "kBFloat16", "kUInt8", "kInt8", "kInt16", "kInt32", "kInt64", "kBool"});
}

TEST(Enum, ValueOfWantsTheExactName) {
  for (const char* wrong : {"", "NHWC", "knhwc", "kNHWC ", "kN"}) {
    EXPECT_ERROR(valueOf<UffInputOrder>(wrong), InvalidArgument, "is not one of kNCHW, kNHWC, kNC");
  }
}

TEST(Enum, AValueWithoutAConstantIsRefused) {
  EXPECT_ERROR(intern<UffInputOrder>(3), InvalidArgument, "value 3 is no UffInputOrder, whose values are 0 to 2");
  EXPECT_ERROR(intern<UffInputOrder>(-1), InvalidArgument, "value -1");
  EXPECT_ERROR(toString(static_cast<UffInputOrder>(7)), InvalidArgument, "value 7");
}

TEST(Enum, PrintsItsName) {
  EXPECT_EQ(streamed(kNHWC), "kNHWC");
  EXPECT_EQ(fmt::format("{:^7}", kNC), "  kNC  ");
}

}  // namespace
}  // namespace tenon::test
