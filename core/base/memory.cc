#include "runnel/core/base/memory.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdlib>

#include "runnel/core/base/errors.h"

namespace runnel {
namespace {

// The C library recycles smaller blocks well, and per thread.
constexpr int64_t kMinPooledBytes = int64_t{64} << 10;
constexpr size_t kMaxIdleBlocks = 256;
constexpr int64_t kHugePageBytes = int64_t{2} << 20;

// Padding would hide small overruns from the sanitizer.
#ifdef __SANITIZE_ADDRESS__
constexpr int64_t kMaxPaddedBytes = 0;
#else
constexpr int64_t kMaxPaddedBytes = 896;
#endif

int64_t MachineBytes() {
  struct sysinfo info = {};
  sysinfo(&info);
  return static_cast<int64_t>((info.totalram + info.totalswap) * info.mem_unit);
}

}  // namespace

StatusOr<std::shared_ptr<void>> AllocateAligned(int64_t bytes) {
  // One call to malloc, for the memory and its count, is several times as fast as what follows.
  if (bytes < kMaxPaddedBytes) {
    size_t space = bytes + kAlignment;
    auto block = std::make_shared_for_overwrite<char[]>(space);
    void* start = block.get();
    std::align(kAlignment, bytes, start, space);
    return std::shared_ptr<void>(std::move(block), start);
  }
  // A kernel that overcommits would grant more, and kill the process when it is used.
  static const int64_t kMachineBytes = MachineBytes();
  void* memory = nullptr;
  if (bytes > kMachineBytes ||
      posix_memalign(&memory, bytes >= kHugePageBytes ? kHugePageBytes : kAlignment,
                     std::max<int64_t>(bytes, 1)) != 0) {
    return ResourceExhausted("cannot allocate ", bytes, " bytes");
  }
  // Fewer faults and misses of the TLB. A system without huge pages ignores it.
  if (bytes >= kHugePageBytes)
    madvise(memory, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
  return std::shared_ptr<void>(memory, std::free);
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
  RUNNEL_ASSIGN_OR_RETURN(Block block, Take(bytes));
  void* const memory = block.memory.get();
  return std::shared_ptr<void>(std::make_shared<Loan>(weak_from_this(), std::move(block)), memory);
}

StatusOr<BufferPool::Block> BufferPool::Take(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  auto best = idle_.end();
  for (auto block = idle_.begin(); block != idle_.end(); ++block) {
    const bool fits = block->bytes >= bytes && block->bytes / 2 <= bytes;
    if (fits && (best == idle_.end() || block->bytes <= best->bytes)) best = block;
  }
  Block taken = {.memory = nullptr, .bytes = bytes};
  if (best == idle_.end()) {
    idle_.reserve(kMaxIdleBlocks + 1);  // So that GiveBack, in a destructor, cannot throw.
    RUNNEL_ASSIGN_OR_RETURN(taken.memory, AllocateAligned(bytes));
  } else {
    taken = std::move(*best);
    idle_.erase(best);
    idle_bytes_ -= taken.bytes;
  }
  lent_bytes_ += taken.bytes;
  peak_lent_bytes_ = std::max(peak_lent_bytes_, lent_bytes_);
  return taken;
}

void BufferPool::GiveBack(Block block) {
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
