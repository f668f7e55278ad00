#include "tenon/containers/list.hpp"

#include <limits>
#include <list>
#include <vector>

#include "support/errors.hpp"
#include "support/printing.hpp"
#include "tenon/fmt.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;

static_assert(!std::is_constructible_v<Dims, double> && !std::is_constructible_v<Dims, int, float>);
static_assert(!std::is_constructible_v<Dims, std::vector<float>> && !std::is_constructible_v<Dims, const int*>);
static_assert(std::is_convertible_v<int, List<double>> && std::is_nothrow_move_constructible_v<Dims>);
static_assert(std::ranges::contiguous_range<const Dims>);

static_assert(Dims().empty() && Dims(224).size() == 1 && Dims{1, 2U, std::size_t{3}}[2] == 3);
static_assert(Dims(std::array{1, 2}) == Dims(1, 2) && Dims(1, 2) != Dims(1) && Dims(1, 2) < Dims(2) &&
              Dims(1) < Dims(1, 0));
static_assert(Dims(1, 2, 3, 4, 5, 6, 7, 8, 9)[8] == 9);

TEST(List, TakesANumberBracesOrARange) {
  struct Step {  // like cv::Mat's
    operator std::size_t() const { return 1920; }
  };
  EXPECT_THAT(Dims(224), ElementsAre(224));
  EXPECT_THAT((Dims{Step(), 3, std::uint8_t{1}}), ElementsAre(1920, 3, 1));
  EXPECT_THAT(Dims(std::list<unsigned>{4, 5}), ElementsAre(4, 5));
  EXPECT_THAT((List<float>{0.5, 2}), ElementsAre(0.5F, 2.0F));
  EXPECT_THAT(List<double>(Dims(1, 2)), ElementsAre(1.0, 2.0));
}

TEST(List, KeepsEightEntriesInItself) {
  const Dims dims(1, 2, 3, 4, 5, 6, 7, 8);
  const auto* self = reinterpret_cast<const std::int64_t*>(&dims);
  EXPECT_TRUE(std::less_equal<>()(self, dims.data()) && std::less<>()(dims.data(), self + sizeof(dims) / 8));
}

TEST(List, CopiesMovesAndGrowsAtEveryLength) {
  std::vector<std::int64_t> expected;
  for (Dims grown; grown.size() < 70;) {
    Dims copy = grown;
    EXPECT_THAT(copy, ElementsAreArray(expected));
    expected.push_back(static_cast<std::int64_t>(expected.size() * 3));
    copy.push_back(expected.back());
    grown = std::move(copy);
    EXPECT_THAT(grown, ElementsAreArray(expected));
  }
  Dims shrunk = expected;
  shrunk = {1, 2};
  EXPECT_THAT(shrunk, ElementsAre(1, 2));
}

TEST(List, RefusesWhatDoesNotFit) {
  EXPECT_ERROR(Dims(std::numeric_limits<std::uint64_t>::max()), OutOfRange, "18446744073709551615 does not fit");
  EXPECT_ERROR(Dims(1, 2)[2], OutOfRange, "index 2 is past its 2 entries");
}

TEST(List, HashesAndPrints) {
  EXPECT_EQ(std::hash<Dims>()({1, 2}), std::hash<Dims>()({1, 2}));
  EXPECT_NE(std::hash<Dims>()({1, 2}), std::hash<Dims>()({2, 1}));
  EXPECT_EQ(streamed(Dims()), "[]");
  EXPECT_EQ(streamed(List<float>(0.5, 2)), "[0.5, 2]");
  EXPECT_EQ(fmt::format("{}", Dims(3, -1)), "[3, -1]");
}

}  // namespace
}  // namespace tenon::test
