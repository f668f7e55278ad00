#include "tenon/containers/variant.hpp"

#include <limits>
#include <memory>
#include <unordered_set>
#include <vector>

#include "support/errors.hpp"
#include "support/printing.hpp"
#include "tenon/containers/modes.hpp"
#include "tenon/containers/tuple.hpp"
#include "tenon/fmt.hpp"

namespace tenon::test {
namespace {

using Value = Variant<int, std::string>;
struct Opaque {
  int secret;
};

template <class... Ts>
constexpr bool kCostsNothing =
    sizeof(Variant<Ts...>) == sizeof(boost::variant2::variant<Ts...>) &&
    std::is_trivially_copyable_v<Variant<Ts...>> == std::is_trivially_copyable_v<boost::variant2::variant<Ts...>>;
static_assert(kCostsNothing<enumtype::kNearest, enumtype::kLinear, enumtype::kBilinear> &&
              kCostsNothing<char, double> && kCostsNothing<int, std::string> && kCostsNothing<UpsampleMode, int>);
static_assert(std::is_trivially_copyable_v<UpsampleMode> && std::is_trivially_destructible_v<UpsampleMode>);
static_assert(std::is_nothrow_move_constructible_v<Value> && !std::is_polymorphic_v<Value>);

// Only an alternative, or a variant over some of them, converts.
static_assert(std::is_convertible_v<enumtype::kBicubic, UpsampleMode>);
static_assert(!std::is_constructible_v<UpsampleMode, enumtype::kArea> && !std::is_constructible_v<UpsampleMode, int>);
static_assert(std::is_convertible_v<UpsampleMode, InterpolateMode>);
static_assert(!std::is_constructible_v<UpsampleMode, InterpolateMode>);
static_assert(!std::is_constructible_v<Variant<bool, std::string>, const char*>);

// A variant can do what all its alternatives can.
static_assert(std::totally_ordered<UpsampleMode> && !std::equality_comparable<Variant<int, Opaque>>);
static_assert(!std::is_default_constructible_v<std::hash<Variant<int, Opaque>>>);
static_assert(!detail::Streamable<Variant<int, Opaque>>);
static_assert(!std::is_copy_constructible_v<Variant<int, std::unique_ptr<int>>>);

// A temporary gives no reference.
static_assert(std::same_as<decltype(std::declval<Value&>().get1()), const std::string&>);
static_assert(std::same_as<decltype(Value::get1(std::declval<const Value&>())), const std::string&>);
static_assert(std::same_as<decltype(Value().get1()), std::string>);
static_assert(std::same_as<decltype(std::declval<const Value>().get<1>()), std::string>);
static_assert(std::same_as<decltype(Value::get1(Value())), std::string>);
static_assert(std::same_as<decltype(Value().put(1)), Value>);

static_assert(InterpolateMode(UpsampleMode(kLinear)).name() == "linear");  // visits a temporary, outside any function

// Each of these runs twice: in the compiler, and in a test.
constexpr bool starts_as_the_first_alternative() {
  const UpsampleMode mode;
  return mode.index() == 0 && mode.holds<enumtype::kNearest>() && !mode.holds<enumtype::kLinear>() &&
         Variant<int, char>().get0() == 0;
}

constexpr bool has_a_getter_for_each_alternative() {
  using Mode = InterpolateMode;
  return Mode(kNearest).get0() == kNearest && Mode(kLinear).get1() == kLinear && Mode(kBilinear).get2() == kBilinear &&
         Mode(kBicubic).get3() == kBicubic && Mode::get4(kTrilinear) == kTrilinear && Mode::get5(kArea) == kArea &&
         Mode::get6(kNearestExact) == kNearestExact && Mode::get7(kLanczos) == kLanczos;
}

constexpr bool put_replaces_what_is_held() {
  Variant<int, double> number;
  return &number.put(2.5) == &number && number.get1() == 2.5 && number.put(Variant<int, double>(7)).get0() == 7 &&
         UpsampleMode().put(kBicubic).index() == 3;
}

constexpr bool widens_by_type_not_by_index() {
  const Variant<char, double, int> wide = Variant<int, char>(5);
  return wide.index() == 2 && wide.get2() == 5 && InterpolateMode(UpsampleMode(kTrilinear)) == kTrilinear;
}

constexpr bool visits_what_is_held() {
  const auto size = [](auto held) { return sizeof(held); };
  return Variant<char, double>('a').visit(size) == 1 && Variant<char, double>(1.0).visit(size) == sizeof(double);
}

constexpr bool orders_by_index_then_value() {
  using Number = Variant<int, char>;
  return Number(1) < Number(2) && Number(1000) < Number('a') && Number(97) != Number('a') && Number(3) == Number(3) &&
         UpsampleMode(kLinear) < kBicubic;
}

constexpr bool names_round_trip() {
  return InterpolateMode::parse("nearest-exact") == kNearestExact && EmbeddingBagMode(kMean).name() == "mean";
}

TEST(Variant, WorksInConstantExpressionsAndAtRunTime) {
  constexpr std::array kChecks = {starts_as_the_first_alternative,
                                  has_a_getter_for_each_alternative,
                                  put_replaces_what_is_held,
                                  widens_by_type_not_by_index,
                                  visits_what_is_held,
                                  orders_by_index_then_value,
                                  names_round_trip};
  static_assert(std::ranges::all_of(kChecks, [](auto check) { return check(); }));
  for (size_t i = 0; i < kChecks.size(); ++i) EXPECT_TRUE(kChecks[i]()) << "check " << i;
}

TEST(Variant, TheWrongGetterNamesBothAlternatives) {
  const UpsampleMode mode = kBilinear;
  EXPECT_ERROR(mode.get3(), BadAlternative, "asked for alternative 3 (bicubic), but alternative 2 (bilinear) is held");
  EXPECT_ERROR(UpsampleMode::get0(mode), BadAlternative, "(nearest)");
  EXPECT_ERROR(Value(1).get1(), Error, "asked for alternative 1, but alternative 0 is held");
}

TEST(Variant, ModesHavePyTorchsNames) {
  size_t index = 0;
  for (const char* name :
       {"nearest", "linear", "bilinear", "bicubic", "trilinear", "area", "nearest-exact", "lanczos"}) {
    const auto mode = InterpolateMode::parse(name);
    EXPECT_EQ(mode.index(), index++);
    EXPECT_EQ(mode.name(), name);
  }
}

TEST(Variant, ParseListsTheValidNames) {
  EXPECT_ERROR(UpsampleMode::parse("area"), InvalidArgument,
               R"("area" is not one of nearest, linear, bilinear, bicubic, trilinear)");
  EXPECT_ERROR(EmbeddingBagMode::parse("Sum"), InvalidArgument, "sum, mean, max");
  EXPECT_ERROR(EmbeddingBagMode::parse("a\n\"b"), InvalidArgument, R"("a\x0a\"b")");
  EXPECT_LT(message_of<Error>([] { UpsampleMode::parse(std::string(100'000, 'x')); }).size(), 600);
}

TEST(Variant, HoldsWhatCanOnlyMove) {
  Variant<int, std::unique_ptr<int>> box;
  box.put(std::make_unique<int>(4));
  EXPECT_EQ(*box.get1(), 4);
  box.put(decltype(box)(std::make_unique<int>(5)));
  EXPECT_EQ(*std::move(box).get1(), 5);
}

TEST(Variant, DestroysWhatItReplaces) {
  const auto shared = std::make_shared<int>();
  Variant<std::shared_ptr<int>, int> holder = shared;
  holder.put(holder);
  EXPECT_EQ(shared.use_count(), 2);
  holder.put(1);
  EXPECT_EQ(shared.use_count(), 1);
}

TEST(Variant, VisitPassesReferencesThrough) {
  const Variant<std::string> text = std::string("a");
  EXPECT_EQ(&text.visit([](const std::string& held) -> const std::string& { return held; }), &text.get0());
}

TEST(Variant, NanIsUnordered) {
  const Variant<int, double> nan = std::numeric_limits<double>::quiet_NaN();
  EXPECT_TRUE((nan <=> nan) == std::partial_ordering::unordered);
}

TEST(Variant, HashesTheIndexAndTheValue) {
  const std::hash<Value> hash;
  EXPECT_EQ(hash(std::string("a")), hash(std::string("a")));
  EXPECT_NE(hash(1), hash(2));
  std::unordered_set<size_t> hashes;
  for (const UpsampleMode mode : std::vector<UpsampleMode>{kNearest, kLinear, kBilinear, kBicubic, kTrilinear}) {
    hashes.insert(std::hash<UpsampleMode>()(mode));
  }
  EXPECT_EQ(hashes.size(), 5);
}

TEST(Variant, LeavesStreamManipulatorsAlone) {
  std::ostringstream stream;
  using tenon::operator<<;
  stream << Value(3) << std::endl << Tuple(1, 2) << std::flush;  // NOLINT(performance-avoid-endl): it must compile
  EXPECT_EQ(stream.str(), "3\n(1, 2)");
}

TEST(Variant, PrintsWhatItHolds) {
  EXPECT_EQ(streamed(UpsampleMode(kBicubic)), "bicubic");
  EXPECT_EQ(streamed(kNearestExact), "nearest-exact");
  EXPECT_EQ(streamed(Value(12)), "12");
  EXPECT_EQ(fmt::format("{:>6}|{}|{}", EmbeddingBagMode(kMax), kArea, Value(std::string("{}"))), "   max|area|{}");
}

}  // namespace
}  // namespace tenon::test
