#include "runnel/core/base/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/fork.h"
#include "runnel/core/base/memory_budget.h"

namespace runnel {

namespace {

// The C library recycles smaller blocks well, and per thread.
constexpr int64_t kMinPooledBytes = int64_t{64} << 10;
constexpr size_t kMaxIdleBlocks = 256;
constexpr int64_t kHugePageBytes = int64_t{2} << 20;
// No machine has this much, and a few times as much does not overflow.
constexpr int64_t kHopelessBytes = int64_t{1} << 56;

// Padding would hide small overruns from the sanitizer.
#ifdef __SANITIZE_ADDRESS__
constexpr int64_t kMaxPaddedBytes = 0;
#else
constexpr int64_t kMaxPaddedBytes = 896;
#endif

// Small blocks are claimed from the budget this many bytes at a time, by each thread.
constexpr int64_t kClaimedTogether = int64_t{256} << 10;
// With a small block come its count, a Tensor, and a place in whatever holds that.
constexpr int64_t kOverheadBytes = 256;

constinit thread_local int64_t unclaimed_bytes = 0;

Status CannotAllocate(int64_t bytes) {
  return ResourceExhausted("cannot allocate ", bytes, " bytes");
}

StatusOr<std::shared_ptr<void>> AllocateLarge(int64_t bytes) {
  MemoryBudget& budget = MemoryBudget::OfProcess();
  RUNNEL_RETURN_IF_ERROR(budget.Claim(bytes));
  void* memory = nullptr;
  if (posix_memalign(&memory, bytes >= kHugePageBytes ? kHugePageBytes : kAlignment, bytes) != 0)
    return CannotAllocate(bytes);
  // Fewer faults and misses of the TLB. A system without huge pages ignores it.
  if (bytes >= kHugePageBytes)
    madvise(memory, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
  std::shared_ptr<void> block(memory, [&budget](void* start) {
    budget.Forget(start);
    std::free(start);
  });
  budget.Watch(memory, bytes);
  return block;
}

}  // namespace

StatusOr<std::shared_ptr<void>> AllocateAligned(int64_t bytes) try {
  if (bytes >= kClaimedTogether) return AllocateLarge(bytes);
  unclaimed_bytes += bytes + kOverheadBytes;
  if (unclaimed_bytes >= kClaimedTogether)
    RUNNEL_RETURN_IF_ERROR(MemoryBudget::OfProcess().Claim(std::exchange(unclaimed_bytes, 0)));
  // One call to malloc, for the memory and its count, is several times as fast as what follows.
  if (bytes < kMaxPaddedBytes) {
    size_t space = bytes + kAlignment;
    auto block = std::make_shared_for_overwrite<char[]>(space);
    void* start = block.get();
    std::align(kAlignment, bytes, start, space);
    return std::shared_ptr<void>(std::move(block), start);
  }
  void* memory = nullptr;
  if (posix_memalign(&memory, kAlignment, std::max<int64_t>(bytes, 1)) != 0)
    return CannotAllocate(bytes);
  return std::shared_ptr<void>(memory, std::free);
} catch (const std::bad_alloc&) {
  return CannotAllocate(bytes);
}

struct BufferPool::Loan {
  Loan(std::weak_ptr<BufferPool> lender, Block lent)
      : pool(std::move(lender)), block(std::move(lent)) {}
  ~Loan() {
    if (const std::shared_ptr<BufferPool> lender = pool.lock()) lender->GiveBack(std::move(block));
  }

  std::weak_ptr<BufferPool> pool;
  Block block;
};

StatusOr<std::shared_ptr<void>> BufferPool::Allocate(int64_t bytes) {
  if (bytes < kMinPooledBytes) return AllocateAligned(bytes);
  std::unique_lock lock(mutex_);
  Block block = TakeIdle(bytes, 2 * std::min(bytes, kHopelessBytes) + 1);
  if (block.memory == nullptr) {
    RUNNEL_ASSIGN_OR_RETURN(block, TakeFresh(bytes));
  }
  NoteLent(block);
  lock.unlock();
  void* const memory = block.memory.get();
  return std::shared_ptr<void>(std::make_shared<Loan>(weak_from_this(), std::move(block)), memory);
}

StatusOr<BufferPool::Block> BufferPool::Take(int64_t bytes) {
  // Blocks whose sizes are further apart stay apart, lest a small run make a large one allocate.
  constexpr int64_t kSpread = 8;
  // Up to this size, a block that has grown gets room to grow further. Untouched pages are free.
  constexpr int64_t kModestBytes = int64_t{16} << 20;
  const std::lock_guard lock(mutex_);
  Block block = TakeIdle(bytes, kSpread * std::min(bytes, kHopelessBytes));
  if (block.memory == nullptr) {
    const bool has_grown = TakeIdle(bytes / kSpread, bytes).memory != nullptr;
    RUNNEL_ASSIGN_OR_RETURN(block,
                            TakeFresh(has_grown && bytes < kModestBytes ? 2 * bytes : bytes));
  }
  NoteLent(block);
  return block;
}

BufferPool::Block BufferPool::TakeIdle(int64_t bytes, int64_t most_bytes) {
  auto best = idle_.end();
  for (auto block = idle_.begin(); block != idle_.end(); ++block) {
    const bool fits = block->bytes >= bytes && block->bytes <= most_bytes;
    if (fits && (best == idle_.end() || block->bytes <= best->bytes)) best = block;
  }
  if (best == idle_.end()) return {};
  Block taken = std::move(*best);
  idle_.erase(best);
  idle_bytes_ -= taken.bytes;
  return taken;
}

StatusOr<BufferPool::Block> BufferPool::TakeFresh(int64_t bytes) {
  idle_.reserve(kMaxIdleBlocks + 1);  // So that GiveBack, in a destructor, cannot throw.
  StatusOr<std::shared_ptr<void>> fresh = AllocateAligned(bytes);
  if (!fresh.ok() && !idle_.empty()) {
    idle_.clear();
    idle_bytes_ = 0;
    fresh = AllocateAligned(bytes);
  }
  RUNNEL_RETURN_IF_ERROR(fresh.status());
  return Block{std::move(*fresh), bytes};
}

void BufferPool::NoteLent(const Block& block) {
  lent_bytes_ += block.bytes;
  peak_lent_bytes_ = std::max(peak_lent_bytes_, lent_bytes_);
}

void BufferPool::GiveBack(Block block) {
  const ForkGuard fork_guard;
  if (!fork_guard.status().ok()) return;
  const std::lock_guard lock(mutex_);
  lent_bytes_ -= block.bytes;
  idle_bytes_ += block.bytes;
  idle_.push_back(std::move(block));
  while (idle_bytes_ > 2 * peak_lent_bytes_ || idle_.size() > kMaxIdleBlocks) {
    idle_bytes_ -= idle_.front().bytes;
    idle_.erase(idle_.begin());
  }
}

int64_t BufferPool::idle_bytes() const {
  const std::lock_guard lock(mutex_);
  return idle_bytes_;
}

}  // namespace runnel
