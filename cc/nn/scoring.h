// What losses and metrics share. `callee` is the name by which the user calls one.

#pragma once

#include "runnel/cc/nn/checks.h"
#include "runnel/cc/nn/losses.h"

namespace runnel::nn::internal {

// Whether an optional argument is set.
inline bool IsGiven(const Input& input) {
  return input.literal() != nullptr || !input.output().empty();
}

// `numbers` in that type. If they are written in the program, they keep the precision of `like`.
Output NumbersLike(const Scope& s, std::string_view callee, std::string_view role,
                   const Output& like, const Input& numbers, DType dtype);

// The same for `targets`, which must have the shape of `like`.
Output TargetsLike(const Scope& s, std::string_view callee, const Output& like,
                   const Input& targets, DType dtype);

// `logits`, if they are floating-point numbers with a dimension of classes.
Output CheckedLogits(const Scope& s, std::string_view callee, const Output& logits);

// Integer labels for the rows of `logits`, as a vector, and those rows as a matrix.
Output FlatLabels(const Scope& s, const Output& logits, const Output& labels);
Output FlatLogits(const Scope& s, const Output& logits);

struct Losses {
  Output values;
  // Whether an example's loss is the mean of a row of `values`, and not one of them.
  bool has_rows = false;
  // Each is empty, or has a number for each of `values`: its class's weight, and whether it counts,
  // as 1 or 0.
  Output class_weights = {};
  Output counts = {};
};

Output Reduce(const Scope& s, std::string_view callee, const Losses& losses,
              const LossOptions& options);

}  // namespace runnel::nn::internal
