// The matmul that several ops share.

#pragma once

#include "runnel/cc/graph/scope.h"
#include "runnel/core/base/function_ref.h"

namespace runnel::onnx {

// As in NumPy: leading axes broadcast, and a vector is a row on the left or a column on the right.
Output MatMul(const Scope& s, const Output& a, const Output& b);

// The same by another op, which takes operands of rank 2 or more as BatchMatMulV2 does.
using MatrixProduct = FunctionRef<Output(const Output& a, const Output& b)>;
Output MatMulBy(const Scope& s, const Output& a, const Output& b, MatrixProduct multiply);

}  // namespace runnel::onnx
