// Rotary position embeddings.

#pragma once

#include "runnel/cc/onnx/node.h"

namespace runnel::onnx {

// Rotates pairs from the start of the last axis of `x`, as many as `cos` and `sin` have in theirs.
// A pair is adjacent if `is_interleaved`, and otherwise has one element in each half. All are 4-D.
Output Rotate(const Scope& s, const Output& x, const Output& cos, const Output& sin,
              bool is_interleaved);

}  // namespace runnel::onnx
