// A chain is a sequence of elementwise ops on floats, each of which works on the result of the one
// before. That result stays in vector registers. On a few vectors this is several times as fast as
// a loop of elementwise.h for each op, and it gives the same bits. On more, the loops are faster.

#pragma once

#include <cstdint>

namespace runnel::simd {

// Rows of elements in memory.
struct Tile {
  char* data;
  int64_t row_bytes;
};

// One op of a chain.
struct Link {
  enum Op : uint8_t {
    // These have an operand, which is the second of a binary op.
    kLoad,
    kAdd,
    kSub,
    kMul,
    kDiv,
    kMaximum,
    kMinimum,
    // The same, for an operand that has one element for each row.
    kPerRow,
    // To the operand.
    kStore = 2 * kPerRow,
    kNeg,
    kAbs,
    kSquare,
    kSqrt,
    kReciprocal,
    kRelu,
    kExp,
    kTanh,
    kSigmoid,
    kErf,
    // It follows the last link.
    kEnd,
  };

  bool has_operand() const { return op <= kStore; }

  Op op;
  // An index into the tiles.
  int operand = 0;
};

struct Chains {
  int64_t lanes;
  // It takes one or two vectors at a time through all the links. So tiles that are stored to must
  // not overlap others, except element for element.
  void (*run)(const Link* links, const Tile* tiles, int64_t rows, int64_t columns);
};

// For the best instruction set that the CPU has.
const Chains& GetChains();

}  // namespace runnel::simd
