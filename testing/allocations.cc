#include "runnel/testing/allocations.h"

#include <atomic>
#include <cstdlib>
#include <new>

namespace {

constinit std::atomic<int64_t> total_count = 0;
constinit std::atomic<int64_t> total_bytes = 0;

}  // namespace

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++total_count;
  total_bytes += static_cast<int64_t>(bytes);
  return std::malloc(bytes);
}

void* operator new(size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}

// Inlined, it would look to GCC like a mismatch of new and free.
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }

void operator delete(void* memory, size_t /*bytes*/) noexcept { operator delete(memory); }

namespace runnel::test {

Allocations AllocationsSoFar() { return {total_count, total_bytes}; }

}  // namespace runnel::test
