#include "runnel/core/base/memory.h"

#include "runnel/core/base/recent_cache.h"
#include "runnel/testing/status.h"

namespace runnel {
namespace {

constexpr int64_t kMegabyte = 1 << 20;

TEST(AllocateAligned, RefusesMoreThanTheMachineHas) {
  EXPECT_ERROR(kResourceExhausted, "cannot allocate", AllocateAligned(int64_t{1} << 50));
}

TEST(BufferPool, ReusesOnlyBlocksThatAreIdle) {
  const auto pool = std::make_shared<BufferPool>();
  const void* first = pool->Allocate(kMegabyte)->get();
  const std::shared_ptr<void> again = *pool->Allocate(kMegabyte - 100);
  EXPECT_EQ(again.get(), first);
  EXPECT_NE(pool->Allocate(kMegabyte)->get(), first);
}

TEST(BufferPool, StaysBoundedAsSizesGrow) {
  const auto pool = std::make_shared<BufferPool>();
  for (int64_t bytes = kMegabyte; bytes < 4 * kMegabyte; bytes += 4096)
    ASSERT_OK(pool->Allocate(bytes));
  EXPECT_LE(pool->idle_bytes(), 8 * kMegabyte);
}

TEST(BufferPool, BlocksOutliveIt) {
  const std::shared_ptr<void> block = *std::make_shared<BufferPool>()->Allocate(kMegabyte);
  static_cast<char*>(block.get())[kMegabyte - 1] = 7;
  EXPECT_EQ(reinterpret_cast<uintptr_t>(block.get()) % kAlignment, 0U);
}

TEST(RecentCache, DropsWhatWasUsedLongestAgo) {
  RecentCache<int> cache(2);
  std::vector<int> created;
  for (const int key : {1, 2, 1, 3, 1, 2}) {
    const auto entry = cache.GetOrCreate([&](int known) { return known == key; },
                                         [&]() -> StatusOr<std::shared_ptr<const int>> {
                                           created.push_back(key);
                                           return std::make_shared<int>(key);
                                         });
    EXPECT_EQ(**entry, key);
  }
  EXPECT_EQ(created, (std::vector{1, 2, 3, 2}));
}

}  // namespace
}  // namespace runnel
