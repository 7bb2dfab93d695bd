// Loops whose bodies know the shapes of their values.

#pragma once

#include "runnel/cc/onnx/ops/containers.h"
#include "runnel/core/base/function_ref.h"

namespace runnel::onnx {

struct Iteration {
  // Bool scalar: whether to go on. It is empty unless the loop has a condition.
  Output condition = {};
  std::vector<Value> carried = {};
  // From a body, tensors. From the loop, the sequences of them.
  std::vector<Value> emitted = {};
};

// It may be called a few times, until what it is told of `carried` holds in every iteration.
using IterationBody =
    FunctionRef<Iteration(const Scope& in, const Output& index, const std::vector<Value>& carried)>;

// Runs `body` for each int64 index below `count`, while the condition holds. One may be empty.
Iteration Iterate(const Scope& s, const Output& count, const Output& condition,
                  const std::vector<Value>& initial, IterationBody body);

}  // namespace runnel::onnx
