#include "runnel/core/base/memory_budget.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/memory_limits.h"

namespace runnel {
namespace {

// Other processes, and what is allocated without a claim, take from the same room.
constexpr int64_t kPartsOfRoom = 8;
constexpr int64_t kMaxCredit = int64_t{1} << 30;

// Of the pages that lie wholly in the block.
int64_t AbsentBytes(const void* block, int64_t bytes) {
  const int64_t page_bytes = getpagesize();
  const int64_t lead = -reinterpret_cast<intptr_t>(block) & (page_bytes - 1);
  char* next = const_cast<char*>(static_cast<const char*>(block)) + lead;
  std::array<unsigned char, 4096> states;
  int64_t absent = 0;
  for (int64_t left = (bytes - lead) / page_bytes; left > 0;) {
    const int64_t pages = std::min(left, std::ssize(states));
    if (mincore(next, pages * page_bytes, states.data()) != 0) break;
    absent += std::count_if(states.begin(), states.begin() + pages,
                            [](unsigned char state) { return (state & 1) == 0; });
    next += pages * page_bytes;
    left -= pages;
  }
  return absent * page_bytes;
}

}  // namespace

MemoryBudget& MemoryBudget::OfProcess() {
  static auto* const kBudget = [] {
    // Any thread that makes or frees a tensor may hold the lock, so a fork waits for it.
    const auto unlock = [] { OfProcess().mutex_.unlock(); };
    pthread_atfork([] { OfProcess().mutex_.lock(); }, unlock, unlock);
    return new MemoryBudget("");
  }();
  return *kBudget;
}

Status MemoryBudget::Claim(int64_t bytes) {
  for (int64_t credit = credit_; credit >= bytes;) {
    if (credit_.compare_exchange_weak(credit, credit - bytes)) return OkStatus();
  }
  return CatchExceptions([&] {
    const std::lock_guard lock(mutex_);
    if (ClaimFromLimits(bytes, 0).ok()) return OkStatus();
    // What the C library keeps for later counts as used. It can return the pages, though it cannot
    // unmap those that lie between blocks.
    malloc_trim(0);
    return ClaimFromLimits(bytes, static_cast<int64_t>(mallinfo2().fordblks));
  });
}

Status MemoryBudget::ClaimFromLimits(int64_t bytes, int64_t mapped_but_free) {
  auto [resident, mapped] = ReadMemoryLimits(root_);
  mapped.bytes += mapped_but_free;
  int64_t unwritten = 0;
  for (const auto& [block, size] : watched_) unwritten += size;
  // Looking at the pages takes time, which only a tight fit is worth.
  if (unwritten + bytes > resident.bytes / 2) unwritten = CountUnwrittenBytes();
  resident.bytes -= unwritten;
  const MemoryRoom& room = resident.bytes < mapped.bytes ? resident : mapped;
  if (bytes > room.bytes) {
    credit_ = 0;
    return ResourceExhausted("cannot allocate ", bytes, " bytes: ", room.limit, " leaves ",
                             std::max<int64_t>(room.bytes, 0));
  }
  credit_ = std::min((room.bytes - bytes) / kPartsOfRoom, kMaxCredit);
  return OkStatus();
}

int64_t MemoryBudget::CountUnwrittenBytes() {
  int64_t total = 0;
  std::erase_if(watched_, [&](const auto& each) {
    const int64_t absent = AbsentBytes(each.first, each.second);
    total += absent;
    return absent == 0;
  });
  return total;
}

void MemoryBudget::Watch(const void* block, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  watched_[block] = bytes;
}

void MemoryBudget::Forget(const void* block) {
  const std::lock_guard lock(mutex_);
  watched_.erase(block);
}

}  // namespace runnel
