// How much more memory this process can have, as Linux tells it.

#pragma once

#include <cstdint>
#include <string>

namespace runnel {

// What the tightest of some limits leaves, less a margin for code, stacks and small objects. Caches
// that the kernel would drop count as free.
struct MemoryRoom {
  int64_t bytes = int64_t{1} << 60;
  // As in "the cgroup's limit of 512 MiB".
  std::string limit = "the address space";
};

struct MemoryLimits {
  // To write to: of the machine, and of the process's cgroup and its ancestors, in either version.
  MemoryRoom resident;
  // To map, whether written or not: under `ulimit -v`.
  MemoryRoom mapped;
};

// From /proc and /sys/fs/cgroup under `root`. What cannot be read sets no limit.
MemoryLimits ReadMemoryLimits(const std::string& root);

}  // namespace runnel
