#include "runnel/kernels/simd/elementwise.h"

#include <set>

#include "runnel/kernels/simd/loop_tables.h"

namespace runnel::simd {
namespace {

// Highway's choice can change while the process runs, as it does in tests.
std::array<const LoopTable*, 3> Tables() {
  return {&ArithmeticLoops(), &FunctionLoops(), &ScalarLoops()};
}

}  // namespace

const LoopEntry* FindLoop(std::string_view op, DType dtype) {
  for (const LoopTable* table : Tables()) {
    for (const LoopEntry& entry : *table) {
      if (entry.dtype == dtype && entry.op == op) return &entry;
    }
  }
  return nullptr;
}

std::vector<std::string_view> OpsWithLoops() {
  std::set<std::string_view> ops;
  for (const LoopTable* table : Tables()) {
    for (const LoopEntry& entry : *table) ops.insert(entry.op);
  }
  return {ops.begin(), ops.end()};
}

}  // namespace runnel::simd
