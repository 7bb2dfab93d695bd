#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel {

// A small, bounded cache that drops what was used longest ago. Entries carry their own keys and
// are searched from the most recent, so a hit builds no key and usually compares once.
// Thread-safe.
template <typename Entry>
class RecentCache {
 public:
  using Pointer = std::shared_ptr<const Entry>;

  explicit RecentCache(size_t capacity) : capacity_(capacity) {}

  // The entry that `matches`, or else the StatusOr<Pointer> that `create` returns. Threads that
  // miss together create it once, and do not hold up those that hit.
  template <typename Matches, typename Create>
  StatusOr<Pointer> GetOrCreate(const Matches& matches, const Create& create) {
    if (Pointer found = Find(matches)) return found;
    const std::lock_guard creating(creation_mutex_);
    if (Pointer found = Find(matches)) return found;
    RUNNEL_ASSIGN_OR_RETURN(Pointer created, create());
    Pointer evicted;  // Destroyed outside the lock.
    const std::lock_guard lock(mutex_);
    if (entries_.size() == capacity_) {
      evicted = std::move(entries_.back());
      entries_.pop_back();
    }
    entries_.insert(entries_.begin(), created);
    return created;
  }

 private:
  template <typename Matches>
  Pointer Find(const Matches& matches) {
    const std::lock_guard lock(mutex_);
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      if (!matches(**entry)) continue;
      std::rotate(entries_.begin(), entry, entry + 1);
      return entries_.front();
    }
    return nullptr;
  }

  const size_t capacity_;
  std::mutex creation_mutex_;
  std::mutex mutex_;
  std::vector<Pointer> entries_;  // Most recently used first.
};

}  // namespace runnel
