// The vectorized loop behind BlockForest.

#pragma once

#include <cstdint>
#include <span>

#include "runnel/trees/stored_forest.h"

namespace runnel::trees {

inline constexpr int64_t kBlockRows = 256;
inline constexpr int64_t kRowMultiple = 16;

struct alignas(64) BlockStack {
  float slots[kMaxTreeDepth + 1][kBlockRows];
};

// A split, which puts its value for each row into a slot. Its children that are splits have left
// theirs in that slot and the next.
struct Choice {
  // What sends a row right.
  enum Test : uint8_t { kAbove, kAboveOrMissing, kInSet, kInLargeSet };

  Test test;
  bool left_is_leaf;
  bool right_is_leaf;
  uint8_t slot;
  int32_t feature;
  float threshold;
  float left;
  float right;
  int32_t words;
  const uint32_t* set;
};

// Adds a tree's values to `sums`. A numeric feature's input is its floats. A categorical one's is a
// plane of kBlockRows for each word of a set, with the row's bit in one of them. For large sets it
// is one plane, of the bits' numbers.
void ApplyChoices(std::span<const Choice> choices, const void* const* inputs, int64_t rows,
                  BlockStack& stack, float* sums);

}  // namespace runnel::trees
