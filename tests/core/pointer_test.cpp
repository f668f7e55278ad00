// The window, the elements and the casts. Ownership is in pointer_ownership_test.cpp.
#include "tenon/core/pointer.hpp"

#include <limits>
#include <numeric>

#include "support/printing.hpp"
#include "support/tensors.hpp"
#include "tenon/containers/modes.hpp"
#include "tenon/core/memory.hpp"
#include "tenon/fmt.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;

constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
constexpr int64_t kMin = std::numeric_limits<int64_t>::min();

template <class T>
concept GivesABuffer = requires(T&& pointer) { std::forward<T>(pointer).asBuffer(); };
template <class T, class U>
concept MadeOf = requires(U element) { Pointer<T>::of({element}); };
template <class T>
concept Assignable = requires(Pointer<T> pointer) { pointer.zero(); };

static_assert(GivesABuffer<Pointer<int>&> && !GivesABuffer<Pointer<int>> && !GivesABuffer<Pointer<void>&>);
static_assert(!GivesABuffer<decltype(Pointer<int>().position(0).limit(0).fill(1))>);
static_assert(MadeOf<float, int> && MadeOf<Float16, float> && !MadeOf<std::vector<int>, int>);
static_assert(Assignable<int> && !Assignable<const int> && !Assignable<void>);
static_assert(!std::is_convertible_v<Pointer<int>, Pointer<void>> &&
              !std::is_convertible_v<Pointer<int>, Pointer<float>>);
static_assert(!std::is_constructible_v<Pointer<UpsampleMode>, Pointer<std::byte>>);
static_assert(!std::is_constructible_v<Pointer<std::byte>, Pointer<UpsampleMode>>);
static_assert(!std::is_constructible_v<Pointer<bool>, Pointer<char>> &&
              !std::is_constructible_v<Pointer<int>, Pointer<const int>>);
static_assert(
    std::same_as<decltype(std::declval<Pointer<UpsampleMode>&>().asByteBuffer()), std::span<const std::byte>>);

template <class T>
std::vector<T> window_of(const Pointer<T>& pointer) {
  return {pointer.asBuffer().begin(), pointer.asBuffer().end()};
}

template <class T>
std::array<int64_t, 3> counts_of(const Pointer<T>& pointer) {
  return {pointer.position(), pointer.limit(), pointer.capacity()};
}

TEST(Pointer, NullRefusesEveryAccess) {
  Pointer<int> null;
  EXPECT_TRUE(null.isNull());
  EXPECT_EQ(null.address(), nullptr);
  EXPECT_THAT(counts_of(null), ElementsAre(0, 0, 0));
  EXPECT_TRUE(null.asBuffer().empty());
  EXPECT_ERROR(*null, OutOfRange, "the pointer is null");
  EXPECT_ERROR(null.put(1), OutOfRange, "null");
  EXPECT_ERROR(null.fill(1), OutOfRange, "null");
  EXPECT_TRUE(Pointer<float>(Pointer<void>(null)).isNull());
}

TEST(Pointer, AllocateBuildsAlignedDefaultElements) {
  for (const int64_t count : {0, 1, 3, 1000, 100'000}) {
    Pointer<int>::allocate(count).fill(7);  // so that the next one reuses a dirty block
    const auto numbers = Pointer<int>::allocate(count);
    EXPECT_FALSE(numbers.isNull());
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(numbers.address()) % 64, 0);
    EXPECT_THAT(counts_of(numbers), ElementsAre(0, count, count));
    EXPECT_EQ(std::ranges::count(numbers.asBuffer(), 0), count);
  }
  EXPECT_EQ(Pointer<UpsampleMode>::allocate(2)[1], kNearest);
  EXPECT_FALSE(Pointer<T_TensorTensor_T>::allocate(1)->get1().defined());
  EXPECT_ERROR(Pointer<int>::allocate(-1), InvalidArgument, "count is -1");
  EXPECT_ERROR(Pointer<int>::allocate(kMax), OutOfMemory, "overflow");
}

TEST(Pointer, OfTakesValuesNotASize) {
  EXPECT_THAT(window_of(Pointer<int>::of({2})), ElementsAre(2));
  EXPECT_THAT(window_of(Pointer<float>::of({1, 2})), ElementsAre(1.0F, 2.0F));
  EXPECT_THAT(window_of(Pointer<std::string>::of({"a", "bc"})), ElementsAre("a", "bc"));
  EXPECT_THAT(window_of(Pointer<UpsampleMode>::of({kLinear, kBicubic})), ElementsAre(kLinear, kBicubic));
}

TEST(Pointer, SettersKeepTheInequalityOrChangeNothing) {
  auto pointer = Pointer<int>::allocate(10);
  pointer.position(2).limit(6);
  for (const int64_t index : {kMin, int64_t{-1}, int64_t{7}, kMax}) EXPECT_THROW(pointer.position(index), OutOfRange);
  for (const int64_t index : {kMin, int64_t{0}, int64_t{1}, int64_t{11}, kMax}) {
    EXPECT_THROW(pointer.limit(index), OutOfRange);
    EXPECT_THROW(pointer.capacity(index), OutOfRange);
  }
  for (const int64_t offset : {kMin, int64_t{-3}, int64_t{5}, kMax}) {
    EXPECT_THROW(pointer.offsetAddress(offset), OutOfRange);
    EXPECT_THROW(pointer.getPointer(offset), OutOfRange);
  }
  EXPECT_ERROR(pointer.position(7), OutOfRange,
               "Pointer::position: index is 7, which is out of range with position 2, limit 6 and capacity 10");
  EXPECT_THAT(counts_of(pointer), ElementsAre(2, 6, 10));
  EXPECT_THAT(counts_of(pointer.capacity(4)), ElementsAre(2, 4, 4));
  EXPECT_THAT(counts_of(pointer.offsetAddress(-2).limit(0)), ElementsAre(0, 0, 4));
}

TEST(Pointer, AccessStaysInTheWindow) {
  const auto pointer = Pointer<int>::of({0, 10, 20, 30}).position(1).limit(3);
  EXPECT_EQ(*pointer, 10);
  EXPECT_EQ(pointer[1], 20);
  EXPECT_EQ(pointer.address()[0], 0);
  for (const int64_t offset : {kMin, int64_t{-1}, int64_t{2}, kMax}) EXPECT_THROW(pointer[offset], OutOfRange);
  EXPECT_THROW(*pointer.getPointer(2), OutOfRange);
}

TEST(Pointer, PutCopiesAWindowThatFits) {
  auto target = Pointer<int>::allocate(5).position(1).limit(4);
  target.put(Pointer<int>::of({7, 8, 9}).position(1));
  EXPECT_ERROR(target.put(Pointer<int>::of({1, 2, 3, 4})), OutOfRange, "the source's length is 4");
  target.position(3).put(5);
  EXPECT_THAT(window_of(target.position(0).limit(5)), ElementsAre(0, 8, 9, 5, 0));
}

TEST(Pointer, PutMayOverlap) {
  auto words = Pointer<std::string>::of({"a", "b", "c", "d"});
  words.getPointer(1).put(words.getPointer().limit(3));
  EXPECT_THAT(window_of(words), ElementsAre("a", "a", "b", "c"));
  words.put(words.getPointer(2)).put(words);
  EXPECT_THAT(window_of(words), ElementsAre("b", "c", "b", "c"));
}

TEST(Pointer, FillSetsWholeElementsOfTheWindow) {
  auto numbers = Pointer<int>::allocate(4).fill(258);
  numbers.getPointer(1).limit(3).zero();
  numbers.getPointer().limit(0).fill(9);
  EXPECT_THAT(window_of(numbers), ElementsAre(258, 0, 0, 258));
  EXPECT_THAT(window_of(Pointer<UpsampleMode>::allocate(2).fill(kBicubic)), ElementsAre(kBicubic, kBicubic));
}

TEST(Pointer, BuffersShowTheWindowAndBorrowIsTheWayBack) {
  const auto pointer = Pointer<std::int16_t>::of({1, 2, 3}).position(1);
  EXPECT_EQ(pointer.asByteBuffer().size(), 4);
  pointer.asByteBuffer()[0] = std::byte{5};
  const auto back = Pointer<std::int16_t>::borrow(pointer.asBuffer());
  EXPECT_EQ(back, pointer);
  EXPECT_THAT(window_of(back), ElementsAre(5, 3));
}

TEST(Pointer, CountsPast32Bits) {
  constexpr int64_t kCount = int64_t{3} << 30U;
  auto bytes = Pointer<char>::allocateUninitialized(kCount);  // only the page that is touched takes memory
  EXPECT_EQ(bytes.asBuffer().size(), kCount);
  bytes.position(kCount - 1).put('x');
  EXPECT_EQ(bytes.address()[kCount - 1], 'x');
}

TEST(Pointer, BorrowChecksWhatItCan) {
  std::array<int, 2> numbers{};
  EXPECT_ERROR(Pointer<int>::borrow(nullptr, 1), InvalidArgument, "data is null");
  EXPECT_ERROR(Pointer<int>::borrow(numbers.data(), -1), InvalidArgument, "count is -1");
  EXPECT_ERROR(Pointer<int>::borrow(numbers.data(), kMax), InvalidArgument, "address space");
}

TEST(Pointer, EqualityAndHashFollowTheCurrentElement) {
  auto pointer = Pointer<int>::allocate(3);
  const auto view = pointer.getPointer(1);
  EXPECT_NE(view, pointer);
  EXPECT_EQ(view, pointer.position(1));
  EXPECT_EQ(std::hash<Pointer<int>>()(view), std::hash<Pointer<int>>()(pointer));
  EXPECT_EQ(Pointer<int>(), Pointer<int>());
}

TEST(Pointer, PrintsItsAddressAndCounts) {
  const auto pointer = Pointer<char>::allocate(9).position(1).limit(4);
  const std::string expected =
      fmt::format("Pointer[address={},position=1,limit=4,capacity=9]", fmt::ptr(pointer.address()));
  EXPECT_EQ(streamed(pointer), expected);
  EXPECT_EQ(fmt::format("{}", pointer), expected);
}

TEST(PointerCast, RescalesTheCounts) {
  const auto words = Pointer<std::int32_t>::allocate(6).position(2).limit(4).fill(0x3f800000);
  EXPECT_THAT(counts_of(Pointer<std::byte>(words)), ElementsAre(8, 16, 24));
  EXPECT_THAT(counts_of(Pointer<void>(words)), ElementsAre(8, 16, 24));
  EXPECT_THAT(counts_of(Pointer<double>(words)), ElementsAre(1, 2, 3));
  EXPECT_THAT(counts_of(words.getPointer<std::int16_t>(1)), ElementsAre(5, 8, 12));
  EXPECT_EQ(*words.getPointer<std::uint8_t>(3), 0x3f);
}

TEST(PointerCast, ChecksSizeAndAlignment) {
  const auto bytes = memory::malloc(16);
  EXPECT_ERROR(Pointer<float>(bytes.getPointer(2)), InvalidArgument, "whole elements of float, but one is 2 bytes");
  EXPECT_ERROR(Pointer<float>(bytes.getPointer().limit(6)), InvalidArgument, "6 bytes");
  EXPECT_ERROR(Pointer<float>(Pointer<std::byte>::borrow(bytes.address() + 1, 8)), InvalidArgument, "not aligned");
}

TEST(PointerCast, VoidRemembersTheType) {
  const auto modes = Pointer<UpsampleMode>::of({kLinear, kBicubic}).position(1);
  const Pointer<void> erased(modes);
  EXPECT_EQ(*Pointer<UpsampleMode>(erased), kBicubic);
  EXPECT_EQ(*Pointer<const UpsampleMode>(erased), kBicubic);
  EXPECT_EQ(modes.referenceCount(), 2);
  EXPECT_ERROR(Pointer<EmbeddingBagMode>(erased), InvalidArgument, "the array holds tenon::Variant<");
  EXPECT_THROW(Pointer<std::byte>{erased}, InvalidArgument);
  EXPECT_THROW(Pointer<UpsampleMode>{Pointer<void>(memory::calloc(1, sizeof(UpsampleMode)))}, InvalidArgument);
}

TEST(PointerCast, ErasedNumbersComeBackAsThemselvesOrAsBytes) {
  const Pointer<void> floats(Pointer<float>::allocate(2));
  EXPECT_EQ(Pointer<std::byte>(floats).capacity(), 8);
  EXPECT_ERROR(Pointer<int>(floats), InvalidArgument, "holds float, which cannot be used as int");
  EXPECT_EQ(Pointer<int>(Pointer<void>(memory::malloc(8))).capacity(), 2);
  const Pointer<void> read_only(Pointer<const int>::of({1}));
  EXPECT_ERROR(Pointer<int>(read_only), InvalidArgument, "holds const int");
}

}  // namespace
}  // namespace tenon::test
