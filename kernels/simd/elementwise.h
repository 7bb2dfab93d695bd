// The table of one-dimensional elementwise loops, for the best instruction set that the CPU has.

#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "runnel/core/framework/dtype.h"

namespace runnel::simd {

inline constexpr int kMaxOperands = 3;

struct LoopArgs {
  std::array<const void*, kMaxOperands> inputs = {};
  // An input that repeats is a single element.
  std::array<bool, kMaxOperands> repeats = {};
  // May be one of the inputs that do not repeat.
  void* output = nullptr;
  int64_t count = 0;
  // The attribute of that name, for the ops that have one.
  float alpha = 0;
};

using Loop = void (*)(const LoopArgs&);

// Several rows like `row`, that many bytes apart.
struct BlockArgs {
  LoopArgs row;
  int64_t rows = 0;
  std::array<int64_t, kMaxOperands> input_strides = {};
  int64_t output_stride = 0;
};

// What an element of a polynomial such as Exp costs, in additions.
inline constexpr int kFunctionCost = 8;

// Folds a row of at least one element into `*total`.
using FoldLoop = void (*)(const void* row, int64_t count, void* total);

// What a loop needs of an operand. Its caller must check.
enum class Domain { kAny, kNotZero, kNotNegative };

// A row of the table. `op` is the op that it implements, and `dtype` is the op's T.
struct LoopEntry {
  std::string_view op;
  DType dtype;
  Loop loop;
  // Only for ops that reductions are made of.
  FoldLoop fold = nullptr;
  Domain second_operand = Domain::kAny;
  // Only for ops so cheap that a call for each short row would show.
  void (*block)(const BlockArgs&) = nullptr;
  int cost = 1;
};

// Null if there is none.
const LoopEntry* FindLoop(std::string_view op, DType dtype);

// Each once. A row in the table is all that it takes to give an op a kernel.
std::vector<std::string_view> OpsWithLoops();

// The loop that the op runs if it is elementwise. Some ops are other names for one.
std::string_view LoopNameOf(std::string_view op);

// The type whose SelectV2 loop moves elements of this one.
DType CarrierOf(DType dtype);

void ApplyToBlock(const LoopEntry& entry, const BlockArgs& block);

// Fills a row with one element of 1, 2, 4 or 8 bytes.
void Repeat(const void* element, int64_t bytes, void* row, int64_t count);

// output[i] = op(a[i], b[i]).
inline void Apply(Loop loop, const void* a, const void* b, void* output, int64_t count) {
  loop({.inputs = {a, b}, .output = output, .count = count});
}

}  // namespace runnel::simd
