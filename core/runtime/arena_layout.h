// Places buffers in one block of memory, so that those alive at the same step do not overlap.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace runnel {

struct BufferLifetime {
  int64_t bytes;
  // Both steps are included.
  int first_step;
  int last_step;
};

struct ArenaLayout {
  // One for each buffer, aligned.
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

// Best fit, step by step, in O(n log n). The buffers must be in order of their first step.
ArenaLayout LayOutArena(std::span<const BufferLifetime> buffers);

}  // namespace runnel
