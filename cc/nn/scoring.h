// What losses and metrics share.

#pragma once

#include "runnel/cc/nn/common.h"

namespace runnel::nn::internal {

// `targets` in that type. Unless it has the shape of `like`, it is an error now or when it is
// computed.
Output TargetsLike(const Scope& s, const Output& like, const Input& targets, DType dtype);

// Integer labels for the rows of `logits`, as a vector, and those rows as a matrix.
Output FlatLabels(const Scope& s, const Output& logits, const Input& labels);
Output FlatLogits(const Scope& s, const Output& logits);

}  // namespace runnel::nn::internal
