#include "runnel/core/runtime/arena_layout.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/memory.h"

namespace runnel {
namespace {

// The gaps below the top of an address range that grows on demand. No two gaps touch, and none
// touches the top: Release merges them.
class FreeSpace {
 public:
  // The start of the smallest gap that fits, or else the top.
  int64_t Take(int64_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit == by_size_.end()) return std::exchange(top_, top_ + bytes);
    const auto [size, offset] = *fit;
    Remove(offset, size);
    if (size > bytes) Add(offset + bytes, size - bytes);
    return offset;
  }

  void Release(int64_t offset, int64_t bytes) {
    RUNNEL_DCHECK(offset >= 0 && offset + bytes <= top_);
    if (const auto next = by_offset_.find(offset + bytes); next != by_offset_.end()) {
      bytes += next->second;
      Remove(next->first, next->second);
    }
    if (const auto next = by_offset_.lower_bound(offset); next != by_offset_.begin()) {
      const auto [previous, size] = *std::prev(next);
      if (previous + size == offset) {
        Remove(previous, size);
        offset = previous;
        bytes += size;
      }
    }
    if (offset + bytes == top_) {
      top_ = offset;
    } else {
      Add(offset, bytes);
    }
  }

  int64_t top() const { return top_; }

 private:
  void Add(int64_t offset, int64_t bytes) {
    RUNNEL_DCHECK(bytes > 0 && offset + bytes < top_ && !by_offset_.contains(offset));
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }
  void Remove(int64_t offset, int64_t bytes) {
    by_offset_.erase(offset);
    by_size_.erase({bytes, offset});
  }

  // The same gaps twice: from offset to size, and as (size, offset).
  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t top_ = 0;
};

// An empty buffer takes room too, so that each has an address of its own.
int64_t PaddedBytes(const BufferLifetime& buffer) {
  return RoundUp(std::max<int64_t>(buffer.bytes, 1), kAlignment);
}

}  // namespace

ArenaLayout LayOutArena(std::span<const BufferLifetime> buffers) {
  RUNNEL_DCHECK(std::ranges::is_sorted(buffers, {}, &BufferLifetime::first_step));
  // No machine has this much. Stopping here keeps the sums from overflowing.
  constexpr int64_t kHopelessBytes = int64_t{1} << 60;
  ArenaLayout layout;
  FreeSpace space;
  std::multimap<int, size_t> alive;  // By last step.
  for (size_t i = 0; i < buffers.size() && layout.bytes < kHopelessBytes; ++i) {
    while (!alive.empty() && alive.begin()->first < buffers[i].first_step) {
      const size_t dead = alive.extract(alive.begin()).mapped();
      space.Release(layout.offsets[dead], PaddedBytes(buffers[dead]));
    }
    layout.offsets.push_back(space.Take(PaddedBytes(buffers[i])));
    layout.bytes = std::max(layout.bytes, space.top());
    alive.emplace(buffers[i].last_step, i);
  }
  layout.offsets.resize(buffers.size());
  return layout;
}

}  // namespace runnel
