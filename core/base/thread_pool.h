// Parallel loops on the one pool of worker threads that the process has.

#pragma once

#include <atomic>
#include <cstdint>

#include "runnel/core/base/function_ref.h"

namespace runnel {

// A share of the pool: workers join its loops only while fewer than `limit` threads, callers
// included, are inside them. How work is split depends on the limit alone, never on which workers
// were free, so results repeat bit for bit. Thread-safe.
class ThreadShare {
 public:
  // A limit of 0 means every CPU that the process may use.
  explicit ThreadShare(int limit);

  int limit() const { return limit_; }

  // Calls `task` for each index in [0, count), on this thread and on idle workers. A loop inside
  // a task runs inline. If tasks throw, one of their exceptions is thrown here.
  void Run(int count, FunctionRef<void(int index)> task);

  // How many tasks `count` items deserve, each costing about as much as `cost` float additions.
  int TasksFor(int64_t count, int64_t cost) const;

  // Calls `body` on TasksFor(count, cost) ranges that cover [0, count).
  void ParallelFor(int64_t count, int64_t cost, FunctionRef<void(int64_t begin, int64_t end)> body);

 private:
  // Takes up to `wanted` of the places that the limit leaves.
  int ReserveHelpers(int wanted);

  const int limit_;
  std::atomic<int> busy_ = 0;
};

}  // namespace runnel
