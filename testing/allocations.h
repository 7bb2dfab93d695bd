// Counts what a program allocates. Linking this replaces operator new, so only a test program of
// its own should.

#pragma once

#include <cstdint>

namespace runnel::test {

// A tensor counts through its reference count, but its elements are not among the bytes.
struct Allocations {
  int64_t count;
  int64_t bytes;
};

// By all threads, freed or not.
Allocations AllocationsSoFar();

}  // namespace runnel::test
