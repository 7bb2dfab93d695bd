#include "runnel/core/base/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <cstring>
#include <fstream>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/base/memory_budget.h"
#include "runnel/core/base/recent_cache.h"
#include "runnel/testing/files.h"
#include "runnel/testing/status.h"

namespace runnel {
namespace {

constexpr int64_t kMegabyte = 1 << 20;

TEST(AllocateAligned, RefusesMoreThanTheMachineHas) {
  EXPECT_ERROR(kResourceExhausted, "cannot allocate", AllocateAligned(int64_t{1} << 50));
}

// The kernel's files, for a machine of 16 GiB.
class Limits : public testing::Test {
 protected:
  Limits() { SetMachine(/*available=*/8192, /*swap=*/0); }

  void Write(const std::string& path, const std::string& text) const {
    ASSERT_OK(CreateFolder(FolderOf(root + path)));
    test::WriteBytes(root + path, text);
  }
  // All sizes are in mebibytes.
  void Set(const std::string& file, int64_t size) const {
    Write("/sys/fs/cgroup/" + file, absl::StrCat(size * kMegabyte, "\n"));
  }
  void SetMachine(int64_t available, int64_t swap) const {
    Write("/proc/meminfo", absl::StrCat("MemTotal:       16777216 kB\nMemAvailable:    ",
                                        available << 10, " kB\nSwapFree: ", swap << 10, " kB\n"));
  }
  Status Claim(int64_t size) const { return MemoryBudget(root).Claim(size * kMegabyte); }

  const std::string root = test::NewFolder();
};

TEST_F(Limits, OfTheMachineCountWhatOthersUse) {
  EXPECT_OK(Claim(8000));
  EXPECT_ERROR(kResourceExhausted, "the machine's memory of 16384 MiB", Claim(8200));
  SetMachine(8192, 1000);
  EXPECT_OK(Claim(9000));
}

TEST_F(Limits, OfVersion2AreTheTightestOnThePath) {
  Write("/proc/self/cgroup", "0::/pod/job\n");
  Write("/sys/fs/cgroup/pod/job/memory.max", "max\n");
  EXPECT_OK(Claim(4000));
  Set("pod/job/memory.max", 500);
  Set("pod/job/memory.current", 100);
  EXPECT_OK(Claim(390));
  EXPECT_ERROR(kResourceExhausted, "the cgroup's limit of 500 MiB", Claim(400));

  Set("pod/memory.max", 1000);
  Set("pod/memory.current", 900);
  EXPECT_ERROR(kResourceExhausted, "the cgroup's limit of 1000 MiB", Claim(100));
  Write("/sys/fs/cgroup/pod/memory.stat",
        absl::StrCat("anon 1\ninactive_file ", 150 * kMegabyte, "\nactive_file ", 50 * kMegabyte));
  EXPECT_OK(Claim(290));
  EXPECT_FALSE(Claim(300).ok());

  SetMachine(8192, 1000);
  Set("pod/memory.swap.max", 50);
  EXPECT_OK(Claim(340));
  EXPECT_FALSE(Claim(350).ok());
}

TEST_F(Limits, OfVersion1AreFoundAtTheTopInAContainer) {
  Write("/proc/self/cgroup", "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/\n");
  Write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_OK(Claim(4000));
  Set("memory/memory.limit_in_bytes", 500);
  Set("memory/memory.usage_in_bytes", 400);
  Write("/sys/fs/cgroup/memory/memory.stat",
        absl::StrCat("inactive_file 0\ntotal_inactive_file ", 100 * kMegabyte, "\n"));
  EXPECT_OK(Claim(190));
  EXPECT_ERROR(kResourceExhausted, "the cgroup's limit of 500 MiB", Claim(200));

  SetMachine(8192, 1000);
  Set("memory/memory.memsw.limit_in_bytes", 600);
  Set("memory/memory.memsw.usage_in_bytes", 400);
  EXPECT_OK(Claim(290));
  EXPECT_ERROR(kResourceExhausted, "the cgroup's limit of 600 MiB", Claim(300));
}

TEST_F(Limits, CountPagesThatAreYetToBeWritten) {
  Write("/proc/self/cgroup", "0::/\n");
  Set("memory.max", 40);
  constexpr int64_t kBytes = 20 * kMegabyte;
  void* block = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  MemoryBudget budget(root);
  ASSERT_OK(budget.Claim(kBytes));
  budget.Watch(block, kBytes);
  EXPECT_FALSE(budget.Claim(kBytes).ok());
  // From here on, counting them is up to the kernel.
  std::memset(block, 1, kBytes);
  EXPECT_OK(budget.Claim(kBytes));
  munmap(block, kBytes);
}

TEST_F(Limits, StopManySmallClaimsInTime) {
  Write("/proc/self/cgroup", "0::/\n");
  Set("memory.max", 200);
  MemoryBudget budget(root);
  int used = 0;
  while (used < 300 && budget.Claim(kMegabyte).ok()) Set("memory.current", ++used);
  EXPECT_EQ(used, 192);
  Set("memory.current", 0);
  EXPECT_OK(budget.Claim(150 * kMegabyte));
}

// The sanitizers cannot live under such a limit.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
// Ends with 0 if, with 200 MiB to spare, idle blocks make way, small ones end in a Status, and what
// is freed then can be used again.
[[noreturn]] void FillTheAddressSpace() {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit limit = {pages * 4096 + 200 * kMegabyte, RLIM_INFINITY};
  setrlimit(RLIMIT_AS, &limit);
  const auto pool = std::make_shared<BufferPool>();
  for (const int64_t size : {100, 150}) {
    if (!pool->Allocate(size * kMegabyte).ok()) _exit(1);
  }
  std::vector<std::shared_ptr<void>> kept;
  kept.reserve(1 << 20);
  const auto fill = [&] {
    while (true) {
      const StatusOr<std::shared_ptr<void>> block = AllocateAligned(800);
      if (block.status().code() == StatusCode::kResourceExhausted) return kept.size();
      kept.push_back(*block);
    }
  };
  const size_t first = fill();
  // The last keeps the heap from shrinking.
  kept.erase(kept.begin(), kept.end() - 1);
  _exit(fill() > first / 2 ? 0 : 2);
}

TEST(AllocateAlignedDeathTest, GivesAStatusUnderALimitOnTheAddressSpace) {
  EXPECT_EXIT(FillTheAddressSpace(), testing::ExitedWithCode(0), "");
}
#endif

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
