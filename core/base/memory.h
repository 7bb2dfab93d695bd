// Aligned blocks of memory, fresh or recycled.

#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel {

// A cache line, and the widest vector.
inline constexpr int64_t kAlignment = 64;

// Uninitialized memory, or RESOURCE_EXHAUSTED.
StatusOr<std::shared_ptr<void>> AllocateAligned(int64_t bytes);

// Recycles large blocks, which the C library would return to the kernel and fault in again.
// It keeps at most twice the bytes that were once in use together. Thread-safe; must be owned by a
// shared_ptr. Blocks may outlive it.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  struct Block {
    std::shared_ptr<void> memory;
    int64_t bytes = 0;
  };

  // It comes back by itself.
  StatusOr<std::shared_ptr<void>> Allocate(int64_t bytes);
  // A block to give back by hand, and soon. It may be much larger than was asked for, and a new one
  // replaces an idle one that is too small, so that one block serves runs of many sizes.
  StatusOr<Block> Take(int64_t bytes);
  void GiveBack(Block block);

  int64_t idle_bytes() const;

 private:
  struct Loan;

  // The smallest idle block of `bytes` to `most_bytes`, or else an empty one.
  Block TakeIdle(int64_t bytes, int64_t most_bytes);
  StatusOr<Block> TakeFresh(int64_t bytes);
  void NoteLent(const Block& block);

  mutable std::mutex mutex_;
  std::vector<Block> idle_;  // Longest idle first.
  int64_t idle_bytes_ = 0;
  int64_t lent_bytes_ = 0;
  int64_t peak_lent_bytes_ = 0;
};

}  // namespace runnel
