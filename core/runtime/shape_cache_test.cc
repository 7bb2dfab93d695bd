#include "runnel/core/runtime/shape_cache.h"

#include <atomic>
#include <latch>
#include <thread>

#include "runnel/core/base/errors.h"
#include "runnel/testing/status.h"

namespace runnel {
namespace {

constexpr int64_t kMegabyte = 1 << 20;

// Keys are their own hashes.
class Cache {
 public:
  // Returns whether the entry had to be created.
  bool Use(uint64_t key, int64_t bytes, const std::function<void()>& while_creating = [] {}) {
    bool was_created = false;
    EXPECT_OK(cache_.GetOrCreate(
        key, [](const ShapeCache::Entry&) { return true; },
        [&]() -> StatusOr<ShapeCache::Pointer> {
          while_creating();
          was_created = true;
          auto entry = std::make_shared<ShapeCache::Entry>();
          entry->bytes = bytes;
          return entry;
        }));
    return was_created;
  }

  Status Fail(uint64_t key) {
    return cache_
        .GetOrCreate(
            key, [](const ShapeCache::Entry&) { return true; },
            []() -> StatusOr<ShapeCache::Pointer> { return InvalidArgument("no plan"); })
        .status();
  }

 private:
  ShapeCache cache_;
};

TEST(ShapeCache, KeysThatComeOnceEvictNoneThatRepeats) {
  Cache cache;
  EXPECT_TRUE(cache.Use(0, kMegabyte));
  EXPECT_FALSE(cache.Use(0, kMegabyte));
  for (uint64_t key = 1; key < 1000; ++key) EXPECT_TRUE(cache.Use(key, kMegabyte));
  EXPECT_FALSE(cache.Use(0, kMegabyte));
  EXPECT_FALSE(cache.Use(998, kMegabyte));
  EXPECT_TRUE(cache.Use(990, kMegabyte));
}

TEST(ShapeCache, KeepsKeysThatComeInTurnFromTheirSecondTime) {
  for (const auto& [keys, bytes] : {std::pair(8, 100 * kMegabyte), std::pair(200, kMegabyte / 8)}) {
    Cache cache;
    for (int round = 0; round < 4; ++round) {
      int created = 0;
      for (int key = 0; key < keys; ++key) created += cache.Use(key, bytes) ? 1 : 0;
      EXPECT_EQ(created > 0, round < 2) << keys << " keys, round " << round;
    }
  }
}

TEST(ShapeCache, AKeyThatIsBeingCreatedDelaysNoOther) {
  Cache cache;
  std::latch has_begun(1);
  std::latch may_end(1);
  std::atomic<int> created = 0;
  {
    const std::jthread slow([&] {
      created += cache.Use(1, 1, [&] {
        has_begun.count_down();
        may_end.wait();
      });
    });
    has_begun.wait();
    const std::jthread same([&] { created += cache.Use(1, 1); });
    EXPECT_TRUE(cache.Use(2, 1));
    may_end.count_down();
  }
  EXPECT_EQ(created, 1);
}

TEST(ShapeCache, AFailureIsNotKept) {
  Cache cache;
  EXPECT_ERROR(kInvalidArgument, "no plan", cache.Fail(1));
  EXPECT_TRUE(cache.Use(1, 1));
}

}  // namespace
}  // namespace runnel
