#include <cstdlib>
#include <memory>
#include <thread>

#include "support/tensors.hpp"
#include "tenon/core/memory.hpp"
#include "tenon/core/pointer.hpp"

namespace tenon::test {
namespace {

struct Counted {
  static inline int alive = 0;
  static inline int room = 1000;

  Counted() {
    if (alive == room) throw std::length_error("no room");
    ++alive;
  }
  Counted(const Counted&) = delete;
  ~Counted() { --alive; }
};

TEST(PointerOwnership, CountsLiveHandlesFromOne) {
  auto first = Pointer<Counted>::allocate(3);
  EXPECT_EQ(first.referenceCount(), 1);
  auto second = first.retainReference();
  EXPECT_EQ(first.referenceCount(), 2);
  EXPECT_FALSE(first.releaseReference());
  EXPECT_TRUE(first.isNull());
  EXPECT_EQ(first.referenceCount(), 0);
  EXPECT_FALSE(first.releaseReference());
  EXPECT_EQ(Counted::alive, 3);
  EXPECT_TRUE(second.releaseReference());
  EXPECT_EQ(Counted::alive, 0);
}

TEST(PointerOwnership, EveryWayOfDroppingTheLastHandleFrees) {
  using Handle = Pointer<Counted>;
  const std::vector<void (*)(Handle&)> ways = {
      [](Handle& handle) { handle.close(); }, [](Handle& handle) { handle.setNull(); },
      [](Handle& handle) { handle.deallocate(); }, [](Handle& handle) { handle = {}; },
      [](Handle& handle) { const Pointer<void> erased(Handle(std::move(handle))); }};
  const int64_t before = memory::totalCount();
  for (const auto drop : ways) {
    auto handle = Handle::allocate(2).position(1).capacity(1);
    drop(handle);
    EXPECT_TRUE(handle.isNull());
    EXPECT_EQ(Counted::alive, 0);
    EXPECT_EQ(memory::totalCount(), before);
  }
}

TEST(PointerOwnership, AViewAndItsOwnerOutliveEachOther) {
  auto owner = Pointer<int>::of({1, 2});
  owner.getPointer(1).close();
  const auto view = owner.getPointer(1);
  owner.close();
  EXPECT_EQ(*view, 2);
}

TEST(PointerOwnership, MayBeAssignedAHandleThatItsArrayHolds) {
  struct Node {
    Pointer<Node> next;
    int value = 0;
  };
  auto list = Pointer<Node>::of({Node{Pointer<Node>::of({Node{{}, 2}}), 1}});
  list = list->next;
  EXPECT_EQ(list->value, 2);
  EXPECT_EQ(list.referenceCount(), 1);
}

TEST(PointerOwnership, AThrowingConstructorLeaksNothing) {
  const int64_t before = memory::totalBytes();
  Counted::room = 2;
  EXPECT_THROW(Pointer<Counted>::allocate(5), std::length_error);
  Counted::room = 1000;
  EXPECT_EQ(Counted::alive, 0);
  EXPECT_EQ(memory::totalBytes(), before);
}

TEST(PointerOwnership, ABorrowedHandleFreesNothing) {
  int number = 3;
  auto borrowed = Pointer<int>::borrow(&number, 1);
  EXPECT_EQ(borrowed.referenceCount(), 0);
  EXPECT_FALSE(borrowed.deallocator());
  EXPECT_FALSE(borrowed.releaseReference());
}

TEST(PointerOwnership, DeallocateRefusesWhileAnotherHandleLives) {
  auto pointer = Pointer<int>::of({1});
  const Pointer<void> other(pointer);
  EXPECT_ERROR(pointer.deallocate(), InvalidArgument, "the array has 2 handles");
  EXPECT_ERROR(pointer.deallocate(false), InvalidArgument, "the array has 2 handles");
  EXPECT_EQ(*pointer, 1);
}

TEST(PointerOwnership, DeallocateFalseLeavesTheArrayToTheCaller) {
  int runs = 0;
  auto adopted = Pointer<int>::withDeallocator(&runs, 1, [&](void*) { ++runs; });
  const Deallocator deallocator = adopted.deallocator();
  adopted.deallocate(false);
  EXPECT_EQ(adopted.referenceCount(), 0);
  adopted.close();
  EXPECT_EQ(runs, 0);
  deallocator(&runs);
  EXPECT_EQ(runs, 1);

  const int64_t before = memory::totalBytes();
  static auto kept = Pointer<int>::of({4});
  kept.deallocate(false);
  Pointer<int>::of({5});
  EXPECT_EQ(*kept, 4);
  EXPECT_EQ(memory::totalBytes(), before);
}

TEST(PointerOwnership, TheDeallocatorRunsOnceOnTheBaseAddress) {
  std::array<int, 4> numbers{};
  std::vector<void*> freed;
  auto pointer = Pointer<int>::withDeallocator(numbers.data(), 4, [&](void* data) { freed.push_back(data); });
  auto view = pointer.getPointer<std::byte>(4);
  pointer.close();
  EXPECT_TRUE(freed.empty());
  view.close();
  EXPECT_THAT(freed, testing::ElementsAre(numbers.data()));
}

TEST(PointerOwnership, AnyCallableIsADeallocator) {
  EXPECT_TRUE(Pointer<int>::withDeallocator(static_cast<int*>(std::malloc(4)), 1, std::free).releaseReference());
  Pointer<Counted>::withDeallocator(new Counted[2], 2, std::default_delete<Counted[]>());
  EXPECT_EQ(Counted::alive, 0);
  auto owner = std::make_unique<Counted>();
  Counted* data = owner.get();
  auto pointer = Pointer<const Counted>::withDeallocator(data, 1, [owner = std::move(owner)](void*) {});
  EXPECT_EQ(Counted::alive, 1);
  pointer.close();
  EXPECT_EQ(Counted::alive, 0);
}

TEST(PointerOwnership, TheDeallocatorRunsWhenAdoptionFails) {
  int runs = 0;
  EXPECT_THROW(Pointer<int>::withDeallocator(&runs, -1, [&](void*) { ++runs; }), InvalidArgument);
  EXPECT_EQ(runs, 1);
  EXPECT_ERROR(Pointer<int>::withDeallocator(&runs, 1, nullptr), InvalidArgument, "deallocator is empty");
}

TEST(PointerOwnership, ThreadsMayShareAnArray) {
  std::atomic<int> frees = 0;
  {
    auto pointer = Pointer<int>::of({1});
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&frees, mine = pointer]() mutable {
        for (int i = 0; i < 10'000; ++i) frees += mine.retainReference().releaseReference();
        frees += mine.releaseReference();
      });
    }
    frees += pointer.releaseReference();
  }
  EXPECT_EQ(frees, 1);
}

}  // namespace
}  // namespace tenon::test
