#include "runnel/core/base/thread_pool.h"

#include <atomic>
#include <mutex>
#include <set>
#include <stdexcept>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "runnel/core/base/cpu.h"
#include "runnel/core/base/file.h"
#include "runnel/testing/files.h"
#include "runnel/testing/status.h"

namespace runnel {
namespace {

TEST(ThreadShare, CoversEveryItemOnceForManyCallers) {
  ThreadShare share(3);
  std::atomic<int> mistakes = 0;
  std::vector<std::jthread> callers;
  callers.reserve(8);
  for (int caller = 0; caller < 8; ++caller) {
    callers.emplace_back([&] {
      for (int count = 0; count < 500; ++count) {
        std::vector<int> visits(count);
        share.ParallelFor(count, 1 << 20, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) ++visits[i];
        });
        mistakes += visits != std::vector<int>(count, 1);
      }
    });
  }
  callers.clear();
  EXPECT_EQ(mistakes, 0);
}

TEST(ThreadShare, SplitsByTheLimitAndTheCostAlone) {
  EXPECT_EQ(ThreadShare(7).TasksFor(1000, 1 << 20), 7);
  EXPECT_EQ(ThreadShare(7).TasksFor(3, 1 << 20), 3);
  EXPECT_EQ(ThreadShare(7).TasksFor(1000, 1), 1);
  EXPECT_EQ(ThreadShare(0).limit(), AvailableCpus());
}

TEST(ThreadShare, ALimitOfOneStaysOnTheCaller) {
  ThreadShare(1).Run(100, [caller = std::this_thread::get_id()](int) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
  });
}

TEST(ThreadShare, WakesASleepingWorker) {
  if (AvailableCpus() < 2) GTEST_SKIP() << "there is no worker";
  ThreadShare share(2);
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    // Neither task ends until both have begun, which takes two threads.
    std::atomic<int> begun = 0;
    std::mutex mutex;
    std::set<std::thread::id> threads;
    share.Run(2, [&](int) {
      for (++begun; begun < 2;) std::this_thread::yield();
      const std::lock_guard lock(mutex);
      threads.insert(std::this_thread::get_id());
    });
    EXPECT_EQ(threads.size(), 2U);
  }
}

TEST(ThreadShare, RunsNestedLoopsAndPassesOnExceptions) {
  ThreadShare share(2);
  std::atomic<int> total = 0;
  share.Run(4, [&](int) { share.Run(5, [&](int) { ++total; }); });
  EXPECT_EQ(total, 20);
  EXPECT_THROW(share.Run(4, [](int) { throw std::length_error("task"); }), std::length_error);
}

TEST(CgroupCpuQuota, IsTheTightestOnThePath) {
  const std::string mount = test::NewFolder();
  ASSERT_OK(CreateFolder(mount + "/a/b"));
  EXPECT_EQ(CgroupCpuQuota(mount, "/a/b"), 0);
  test::WriteBytes(mount + "/a/b/cpu.max", "max 100000\n");
  test::WriteBytes(mount + "/a/cpu.max", "250000 100000\n");
  test::WriteBytes(mount + "/cpu.max", "800000 100000\n");
  EXPECT_EQ(CgroupCpuQuota(mount, "/a/b"), 3);

  const std::string version1 = test::NewFolder();
  test::WriteBytes(version1 + "/cpu.cfs_period_us", "100000\n");
  test::WriteBytes(version1 + "/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(CgroupCpuQuota(version1, "/"), 0);
  test::WriteBytes(version1 + "/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(CgroupCpuQuota(version1, "/"), 1);
}

}  // namespace
}  // namespace runnel
