// Keeps what is compiled for each set of shapes, within a budget of bytes.

#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "runnel/core/base/function_ref.h"
#include "runnel/core/base/status.h"
#include "runnel/core/framework/shape.h"

namespace runnel {

// The same in every process, so that what is evicted is too.
class ShapeHash {
 public:
  void Add(uint64_t number) {
    value_ = (value_ ^ number) * 0x9e3779b97f4a7c15;
    value_ ^= value_ >> 32;
  }
  void Add(const Shape& shape) {
    Add(shape.rank());
    for (const int64_t size : shape.dims()) Add(size);
  }

  uint64_t value() const { return value_; }

 private:
  uint64_t value_ = 1;
};

// A segmented LRU cache. An entry is on probation until its key comes again, and those on probation
// have a small budget of their own, so shapes that come once hold little memory and evict none that
// repeat. Entries carry their own keys. Thread-safe.
class ShapeCache {
 public:
  struct Entry {
    virtual ~Entry() = default;

    // An estimate of the memory that it alone holds.
    int64_t bytes = 0;
  };
  using Pointer = std::shared_ptr<const Entry>;
  using Matches = FunctionRef<bool(const Entry&)>;

  // Null if there is none.
  Pointer Find(uint64_t hash, Matches matches);
  // Threads that miss with one hash together create the entry once. They hold up no other.
  StatusOr<Pointer> GetOrCreate(uint64_t hash, Matches matches,
                                FunctionRef<StatusOr<Pointer>()> create);

 private:
  struct Slot {
    uint64_t hash;
    Pointer entry;
  };
  // The most recently used last.
  struct Segment {
    std::vector<Slot> slots;
    int64_t bytes = 0;
  };

  Pointer FindLocked(uint64_t hash, Matches matches, std::vector<Slot>& evicted);
  void Insert(Slot slot, bool has_repeated, std::vector<Slot>& evicted);

  std::mutex mutex_;
  Segment on_probation_;
  Segment repeated_;
  // The hashes of the entries that were evicted last, in order.
  std::vector<uint64_t> evicted_hashes_;
  std::vector<uint64_t> being_created_;
  std::condition_variable was_created_;
};

}  // namespace runnel
