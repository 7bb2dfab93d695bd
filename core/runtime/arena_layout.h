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

// Plays the run through as an allocator would: before a buffer is placed, those whose last step is
// past are released, and it takes the smallest gap that fits. That is O(n log n). With equal sizes,
//
//   a: steps 0-1   b: steps 1-2   c: steps 2-3
//
// c takes the place of a. The buffers must be in order of their first step.
ArenaLayout LayOutArena(std::span<const BufferLifetime> buffers);

}  // namespace runnel
