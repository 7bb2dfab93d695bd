// What the pass "lookups" tells the kernel of _Lookups.

#pragma once

#include <optional>

#include "runnel/core/framework/fused_op_params.h"

namespace runnel::fused {

// Each row of the result is some slices of each part in turn.
struct LookupsParams : FusedOpParams {
  // Which slices of a table are taken: a matrix of indices, with a row for each of the result.
  struct Picks {
    int input;
    int64_t offset;
    int64_t row_stride;
    int64_t column_stride;
    int64_t columns;
    // How many slices the table has.
    int64_t limit;
    // Whether a negative index counts from the end.
    bool wraps;
    // Of the gather, for errors.
    std::string name;
  };

  struct Part {
    int input;
    int64_t slice_bytes;
    // Without them, each row takes the next slice.
    std::optional<Picks> picks = {};
  };

  std::string ToString() const override;

  int64_t rows = 0;
  std::vector<Part> joined;
};

}  // namespace runnel::fused
