#include "runnel/core/runtime/shape_cache.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"

namespace runnel {
namespace {

// A segment keeps `fewest` entries whatever their size.
struct Limits {
  size_t fewest;
  size_t most;
  int64_t bytes;
};
constexpr Limits kOnProbation = {.fewest = 1, .most = 128, .bytes = int64_t{4} << 20};
constexpr Limits kRepeated = {.fewest = 8, .most = 256, .bytes = int64_t{64} << 20};

void Remember(uint64_t hash, std::vector<uint64_t>& evicted_hashes) {
  constexpr size_t kMostKept = 256;
  if (evicted_hashes.size() == kMostKept) evicted_hashes.erase(evicted_hashes.begin());
  evicted_hashes.push_back(hash);
}

}  // namespace

ShapeCache::Pointer ShapeCache::Find(uint64_t hash, Matches matches) {
  std::vector<Slot> evicted;  // Destroyed outside the lock.
  const std::lock_guard lock(mutex_);
  return FindLocked(hash, matches, evicted);
}

StatusOr<ShapeCache::Pointer> ShapeCache::GetOrCreate(uint64_t hash, Matches matches,
                                                      FunctionRef<StatusOr<Pointer>()> create) {
  std::vector<Slot> evicted;
  std::unique_lock lock(mutex_);
  while (true) {
    if (Pointer found = FindLocked(hash, matches, evicted)) return found;
    if (std::ranges::count(being_created_, hash) == 0) break;
    was_created_.wait(lock);
  }
  being_created_.push_back(hash);
  const absl::Cleanup wake = [&] {
    if (!lock.owns_lock()) lock.lock();
    std::erase(being_created_, hash);
    was_created_.notify_all();
  };
  // An entry that is over the budget by itself would go anyway, so the new one can have its memory.
  if (on_probation_.bytes > kOnProbation.bytes) {
    const Slot& only = evicted.emplace_back(std::move(on_probation_.slots.front()));
    on_probation_ = {};
    Remember(only.hash, evicted_hashes_);
  }
  lock.unlock();
  evicted.clear();
  RUNNEL_ASSIGN_OR_RETURN(Pointer created, create());
  lock.lock();
  Insert({hash, created}, /*has_repeated=*/std::erase(evicted_hashes_, hash) > 0, evicted);
  return created;
}

ShapeCache::Pointer ShapeCache::FindLocked(uint64_t hash, Matches matches,
                                           std::vector<Slot>& evicted) {
  const auto is_wanted = [&](const Slot& slot) {
    return slot.hash == hash && matches(*slot.entry);
  };
  std::vector<Slot>& slots = repeated_.slots;
  if (const auto found = std::find_if(slots.rbegin(), slots.rend(), is_wanted);
      found != slots.rend()) {
    std::rotate(found.base() - 1, found.base(), slots.end());
    return slots.back().entry;
  }
  const auto found = std::ranges::find_if(on_probation_.slots, is_wanted);
  if (found == on_probation_.slots.end()) return nullptr;
  Insert(*found, /*has_repeated=*/true, evicted);
  on_probation_.bytes -= found->entry->bytes;
  on_probation_.slots.erase(found);
  return slots.back().entry;
}

void ShapeCache::Insert(Slot slot, bool has_repeated, std::vector<Slot>& evicted) {
  const Limits& limits = has_repeated ? kRepeated : kOnProbation;
  auto& [slots, bytes] = has_repeated ? repeated_ : on_probation_;
  bytes += slots.emplace_back(std::move(slot)).entry->bytes;
  while (slots.size() > limits.fewest && (slots.size() > limits.most || bytes > limits.bytes)) {
    const Slot& oldest = evicted.emplace_back(std::move(slots.front()));
    slots.erase(slots.begin());
    bytes -= oldest.entry->bytes;
    Remember(oldest.hash, evicted_hashes_);
  }
}

}  // namespace runnel
