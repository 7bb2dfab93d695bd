// Post-ops on a block of sums that are already stored, in one pass.

#pragma once

#include <cstdint>
#include <span>

namespace runnel::simd {

// Each step is rounded to float.
struct BlockStep {
  enum Kind {
    // The operand is a float for each column, or if it is null, `scale` serves for all.
    kAdd,
    kMultiply,
    // The operand is laid out as the whole result is. A byte stands for (it - zero_point) * scale.
    kAddFloats,
    kAddUnsignedBytes,
    kAddSignedBytes,
    kClamp,
    // round(x * scale) + zero_point, and then the clamp. Only here is NaN lost: it becomes `low`.
    kQuantize,
    // (x - zero_point) * scale.
    kDequantize,
  };

  Kind kind = kClamp;
  const void* operand = nullptr;
  float scale = 1;
  float zero_point = 0;
  float low = 0;
  float high = 0;
};

struct BlockSteps {
  // kByte keeps the low 8 bits of an integer, so it serves for both signs.
  enum Type { kInt32, kFloat, kByte };

  // kInt32 or kFloat.
  Type from = kFloat;
  // It may be kInt32 only if `from` is, and there are no steps.
  Type to = kFloat;
  // For each column, or null. It is added before integers become floats.
  const int32_t* integer_bias = nullptr;
  std::span<const BlockStep> steps = {};
};

// Strides are in elements. `source` and `target` are the same, or do not overlap.
struct StoredBlock {
  const void* source;
  int64_t source_stride;
  void* target;
  int64_t target_stride;
  int64_t rows;
  int64_t columns;
  // Where it is in the whole result, and that result's stride, for the steps' operands.
  int64_t offset;
  int64_t first_column;
  int64_t result_stride;
};

void ApplySteps(const BlockSteps& steps, const StoredBlock& block);

}  // namespace runnel::simd
