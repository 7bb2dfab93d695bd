// A fused loop: elementwise ops and reductions over one space of rows and columns, as a list of
// instructions that each compute one value from earlier ones. FusedLoopRunner runs them a tile at a
// time, so that what one hands to the next stays in the first-level cache.
//
// Broadcasting takes no instruction. A bias is an input whose rows have a stride of 0, and a row's
// mean is a `per_row` value.

#pragma once

#include <array>
#include <string>
#include <vector>

#include "runnel/core/framework/dtype.h"

namespace runnel::fused {

struct RowAxis {
  int64_t size;
  int64_t stride;

  friend bool operator==(const RowAxis&, const RowAxis&) = default;
};

// Where the elements of an input are. Within a row they are adjacent, or all the same one.
struct Access {
  int64_t offset = 0;
  // Innermost first. There is at least one.
  std::vector<RowAxis> rows = {};

  friend bool operator==(const Access&, const Access&) = default;
};

struct FusedLoop {
  // Rows up to this long, 64 KiB of floats, can be reduced and the result used, since a tile then
  // holds whole rows.
  static constexpr int64_t kLongestWholeRow = 16384;

  struct Value {
    DType dtype;
    // It has one element for each row, not one for each column.
    bool per_row = false;
    // The input of the node that it is, or the output, or -1.
    int input = -1;
    Access access = {};
    int output = -1;
    // It is in the in-place operand: memory that the caller gives, which the loop may both read and
    // write. That is a tile of the result of a matmul or a convolution, or a variable.
    bool is_in_place = false;
  };

  enum class Action {
    // A row of the table of loops.
    kLoop,
    // Also copies, and repeats a per_row value along the row.
    kCast,
    kSoftmax,
    // `loop` says how.
    kFoldEachRow,
    // The results of these two are outputs, which no instruction reads.
    kSumEachColumn,
    kSumAll,
  };

  struct Instruction {
    Action action;
    std::string_view loop = {};
    // Indices into `values`. If the result is not per_row, only a binary or ternary loop may have
    // per_row operands, and then at least one of its operands is not.
    std::vector<int> operands = {};
    int result = -1;
    float alpha = 0;
    // What the result of a reduction is divided by.
    int64_t divisor = 1;
  };

  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<Value> values = {};
  std::vector<Instruction> instructions = {};

  // Returns its index.
  int Add(Value value);
  // Whether it reduces along rows, which therefore cannot be split.
  bool NeedsWholeRows() const;
  bool SumsAcrossRows() const;
  // Whether the value is an input that is read in order, from its beginning.
  bool IsDenseInput(int value) const;
  // Whether the input is read in order, and for the last time before the output is written.
  bool MayOverwrite(int output, int input) const;
  std::string ToString() const;
};

}  // namespace runnel::fused
