#include "tenon/core/memory.hpp"

#include <sys/resource.h>

#include <limits>
#include <thread>

#include "support/tensors.hpp"
#include "tenon/containers/modes.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace tenon::test {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

template <class To, class From>
concept Copies = requires(Pointer<To> to, Pointer<From> from) { memory::memcpy(to, from, 0); };
template <class T>
concept Sets = requires(Pointer<T> to) { memory::memset(to, 0, 0); };
static_assert(Copies<float, std::byte> && Copies<UpsampleMode, const UpsampleMode> && Copies<char, UpsampleMode>);
static_assert(!Copies<UpsampleMode, char> && !Copies<std::string, std::string> && !Copies<const int, int>);
static_assert(Sets<float> && !Sets<UpsampleMode> && !Sets<bool>);

class Memory : public testing::Test {
  void TearDown() override {
    memory::maxBytes(0);
    memory::maxPhysicalBytes(0);
  }
};

TEST_F(Memory, CountsLiveAllocations) {
  const int64_t bytes = memory::totalBytes();
  const int64_t count = memory::totalCount();
  {
    auto raw = memory::malloc(10);
    const auto numbers = Pointer<double>::allocate(5);
    const Tensor view = Tensor::empty({2, 3}).select(0, 1);
    EXPECT_EQ(memory::totalBytes() - bytes, 10 + 40 + 24);
    memory::free(raw);
    EXPECT_TRUE(raw.isNull());
    memory::free(raw);
    EXPECT_EQ(memory::totalCount() - count, 2);
  }
  EXPECT_EQ(memory::totalBytes(), bytes);
  EXPECT_EQ(memory::totalCount(), count);
}

TEST_F(Memory, CallocZeroesAReusedBlock) {
  memory::malloc(600).fill(std::byte{1});
  const auto zeros = memory::calloc(200, 3);
  EXPECT_EQ(std::ranges::count(zeros.asBuffer(), std::byte{0}), 600);
  EXPECT_ERROR(memory::calloc(-1, -1), InvalidArgument, "negative");
  EXPECT_ERROR(memory::calloc(int64_t{1} << 32U, int64_t{1} << 32U), OutOfMemory, "overflow");
}

TEST_F(Memory, ReallocKeepsTheContentsOrChangesNothing) {
  auto bytes = memory::realloc(Pointer<std::byte>(), 4).fill(std::byte{7});
  bytes = memory::realloc(bytes, 1000);
  bytes = memory::realloc(bytes, 3);
  EXPECT_EQ(std::ranges::count(bytes.asBuffer(), std::byte{7}), 3);
  EXPECT_THROW(memory::realloc(bytes, -1), InvalidArgument);
  const auto other = bytes.retainReference();
  EXPECT_ERROR(memory::realloc(bytes, 8), InvalidArgument, "realloc: the array has 2 handles");
  EXPECT_ERROR(memory::free(bytes), InvalidArgument, "free: the array has 2 handles");
  EXPECT_EQ(bytes, other);
}

TEST_F(Memory, TheFunctionsOfCWorkOnWindows) {
  const auto text = Pointer<char>::of({'a', 'b', 'c', 'd', 'e'});
  memory::memmove(text.getPointer(1), text, 3);
  memory::memcpy(text, text.getPointer(3), 1);
  memory::memset(text.getPointer(4), 'z', 1);
  EXPECT_EQ(std::string_view(text.address(), 5), "cabcz");
  EXPECT_EQ(memory::memcmp(text, text.getPointer(3), 1), 0);
  EXPECT_LT(memory::memcmp(text, text.getPointer(3), 2), 0);
  EXPECT_EQ(memory::memchr(text.getPointer(1), 'c', 4), text.getPointer(3));
  EXPECT_TRUE(memory::memchr(text, 'z', 4).isNull());
  EXPECT_EQ(memory::memchr(Pointer<int>::of({1, 2, 0x300}), 3, 12).position(), 2);
}

TEST_F(Memory, TheFunctionsOfCStayInTheirWindows) {
  const auto large = memory::calloc(8, 1);
  const auto small = large.getPointer(2).limit(6);
  EXPECT_ERROR(memory::memcpy(small, large, 5), OutOfRange, "memcpy: bytes is 5, but the window holds 4");
  EXPECT_ERROR(memory::memmove(large, small, 5), OutOfRange, "memmove: bytes is 5");
  EXPECT_ERROR(memory::memset(small, 1, -1), OutOfRange, "memset: bytes is -1");
  EXPECT_ERROR(memory::memcmp(large, small, 5), OutOfRange, "memcmp");
  EXPECT_ERROR(memory::memchr(Pointer<char>(), 0, 1), OutOfRange, "memchr");
  const auto pairs = Pointer<Variant<int, float>>::allocate(2);
  EXPECT_ERROR(memory::memcpy(pairs, pairs.getPointer(1), 1), InvalidArgument, "splits an element");
}

TEST_F(Memory, TheBudgetRefusesWithExactFigures) {
  const int64_t before = memory::totalBytes();
  memory::maxBytes(before + 100);
  auto most = memory::malloc(60);
  EXPECT_ERROR(Tensor::empty(41, DType::kUInt8), OutOfMemory,
               "41 bytes on top of totalBytes = " + std::to_string(before + 60) +
                   " would pass maxBytes = " + std::to_string(before + 100));
  EXPECT_EQ(memory::malloc(40).capacity(), 40);
  most.close();
  EXPECT_EQ(memory::malloc(100).capacity(), 100);
  EXPECT_ERROR(memory::maxBytes(-1), InvalidArgument, "bytes is -1");
}

TEST_F(Memory, RacingThreadsNeverPassTheBudget) {
  const int64_t before = memory::totalBytes();
  memory::maxBytes(before + 3000);
  std::atomic<int> faults = 0;
  {
    std::vector<std::jthread> threads(4);
    for (int id = 0; std::jthread& thread : threads) {
      thread = std::jthread([&, mark = static_cast<std::byte>(id++)] {
        for (int i = 0; i < 1000; ++i) {
          try {
            const auto block = memory::malloc(1000).fill(mark);
            faults += memory::totalBytes() > before + 3000 || std::ranges::count(block.asBuffer(), mark) != 1000;
          } catch (const OutOfMemory&) {
            std::this_thread::yield();
          }
        }
      });
    }
  }
  EXPECT_EQ(faults, 0);
  EXPECT_EQ(memory::totalBytes(), before);
}

TEST_F(Memory, ARefusalByTheSystemLeavesTheCountsAlone) {
  const int64_t before = memory::totalBytes();
  EXPECT_ERROR(memory::malloc(int64_t{1} << 59U), OutOfMemory, "the system refused");
  EXPECT_EQ(memory::totalBytes(), before);
}

TEST_F(Memory, PhysicalBytesFollowTouchedPages) {
  memory::deallocateReferences();
  const int64_t before = memory::physicalBytes();
  const auto block = memory::malloc(32 * kMebibyte);
  memory::memset(block, 1, block.capacity());
  EXPECT_GE(memory::physicalBytesInaccurate() - before, 30 * kMebibyte);
  EXPECT_GT(memory::availablePhysicalBytes(), 0);
  EXPECT_GT(memory::totalPhysicalBytes(), memory::availablePhysicalBytes());

  memory::maxPhysicalBytes(memory::physicalBytes() + 16 * kMebibyte);
  EXPECT_ERROR(memory::malloc(32 * kMebibyte), OutOfMemory, "would pass maxPhysicalBytes");
  EXPECT_EQ(memory::malloc(100).capacity(), 100);
}

TEST_F(Memory, AWarmLoopTakesNoPageFaults) {
  const auto touch_and_count_faults = [] {
    memory::memset(memory::malloc(3 * kMebibyte), 1, 3 * kMebibyte);
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
  };
  const auto warm = touch_and_count_faults();
  EXPECT_LT(touch_and_count_faults() - warm, 100);  // a new block would take 768
}

TEST_F(Memory, TheCacheIsBoundedAndCanBeEmptied) {
  Random random(1);
  for (int i = 0; i < 200; ++i) {
    memory::malloc(draw(random, 0, int64_t{1} << draw(random, 1, 27)));
    ASSERT_LE(memory::cachedBytes(), memory::kMaxCachedBytes);
  }
  EXPECT_GT(memory::cachedBytes(), 0);
  memory::deallocateReferences();
  EXPECT_EQ(memory::cachedBytes(), 0);
}

#ifdef __SANITIZE_ADDRESS__
TEST_F(Memory, AddressSanitizerSeesThroughTheCache) {
  auto block = memory::malloc(100);
  const std::byte* address = block.address();
  EXPECT_FALSE(__asan_address_is_poisoned(address + 99));
  EXPECT_TRUE(__asan_address_is_poisoned(address + 100));
  block.close();
  EXPECT_TRUE(__asan_address_is_poisoned(address));
}
#endif

TEST(ByteCounts, FormatStepsUpAt102400) {
  const std::vector<std::pair<int64_t, std::string>> cases = {{0, "0"},
                                                              {-5, "-5"},
                                                              {102399, "102399"},
                                                              {102400, "100K"},
                                                              {100 * kMebibyte - 1, "102399K"},
                                                              {100 * kMebibyte, "100M"},
                                                              {1 << 30, "1024M"},
                                                              {int64_t{1} << 40U, "1024G"},
                                                              {std::numeric_limits<int64_t>::max(), "8388607T"}};
  for (const auto& [bytes, text] : cases) EXPECT_EQ(memory::formatBytes(bytes), text);
}

TEST(ByteCounts, ParseReadsEveryUnit) {
  const std::vector<std::pair<std::string, int64_t>> cases = {
      {"0", 0},
      {"512", 512},
      {"512B", 512},
      {"2k", 2048},
      {" 2 KiB\n", 2048},
      {"3Mb", 3 * kMebibyte},
      {"1.5g", 1536 * kMebibyte},
      {"1T", int64_t{1} << 40U},
      {"0.001k", 1},
      {"50%", 500},
      {"12.5 %", 125},
      {"9223372036854775807", std::numeric_limits<int64_t>::max()}};
  for (const auto& [text, bytes] : cases) EXPECT_EQ(memory::parseBytes(text, 1000), bytes) << text;
}

TEST(ByteCounts, ParseRefusesNonsenseAndOverflow) {
  for (const char* text : {"", " ", "k", "-1", "+1", "1.", ".5", "1x", "1kk", "1ib", "1 2", "1e3", "1%b"}) {
    EXPECT_ERROR(memory::parseBytes(text), InvalidArgument, "is not a number followed by") << text;
  }
  for (const std::string& text :
       {std::string("16777216t"), std::string("9223372036854775808"), std::string(500, '9')}) {
    EXPECT_ERROR(memory::parseBytes(text), InvalidArgument, "overflows");
  }
}

}  // namespace
}  // namespace tenon::test
