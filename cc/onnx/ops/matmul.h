// The matmul that several ops share.

#pragma once

#include "runnel/cc/graph/scope.h"

namespace runnel::onnx {

// As in NumPy: leading axes broadcast, and a vector is a row on the left or a column on the right.
Output MatMul(const Scope& s, const Output& a, const Output& b);

}  // namespace runnel::onnx
