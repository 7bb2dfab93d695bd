// Linux grants more memory than there is, and kills the process that uses it. So memory is claimed
// here before it is allocated.

#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "runnel/core/base/status.h"

namespace runnel {

// Each reading of the limits gives credit for a part of the room that they leave, so most claims
// are one subtraction. Thread-safe.
class MemoryBudget {
 public:
  static MemoryBudget& OfProcess();

  // `root` is as for ReadMemoryLimits.
  explicit MemoryBudget(std::string root) : root_(std::move(root)) {}

  // RESOURCE_EXHAUSTED, naming the limit, if that many more bytes do not fit. Nothing is given
  // back: the next reading shows what was freed.
  Status Claim(int64_t bytes);

  // The kernel counts a page only once it is written. Those of a watched block count from now on.
  void Watch(const void* block, int64_t bytes);
  // Before it is freed.
  void Forget(const void* block);

 private:
  Status ClaimFromLimits(int64_t bytes, int64_t mapped_but_free);
  // Also stops watching the blocks that have no such pages.
  int64_t CountUnwrittenBytes();

  const std::string root_;
  // A small program never reads the limits.
  std::atomic<int64_t> credit_ = int64_t{4} << 20;
  std::mutex mutex_;
  std::map<const void*, int64_t> watched_;
};

}  // namespace runnel
