// What most translators use. Sizes and indices are int64, as in ONNX.

#pragma once

#include <string_view>

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/onnx/node.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel::onnx {

// For a node that breaks the standard.
template <typename... Pieces>
void Require(bool condition, const Pieces&... message) {
  if (!condition) throw StatusError(InvalidArgument(message...));
}

// For a valid node that Runnel cannot run.
[[noreturn]] void Unsupported(std::string_view what);

// The rank, which must be known when the model is loaded. Sizes need not be.
int RankOf(const Output& x);
// An axis in [-rank, rank) as one in [0, rank).
int AxisOf(int64_t axis, int rank);
// The same for an axis of `x`, whose rank matters only if it is negative.
int AxisOf(int64_t axis, const Output& x);
// begin, begin + 1, ..., end - 1.
Integers Iota(int64_t begin, int64_t end);

// The shape as a vector, and one size as a scalar. The axis may be negative.
Output ShapeOf(const Scope& s, const Output& x);
Output SizeAt(const Scope& s, const Output& x, int64_t axis);
// A vector of scalars, and of the elements of vectors, as in {SizeAt(s, x, 0), -1, sizes}.
Output Join(const Scope& s, const InputList& parts);
// A tensor of one element as a scalar.
Output AsScalar(const Scope& s, const Output& x);

// These add no op where none is needed.
Output CastTo(const Scope& s, const Output& x, DType dtype);
// Half and bfloat16 become float.
Output AtLeastFloat(const Scope& s, const Output& x);
Output Permute(const Scope& s, const Output& x, const Integers& order);
Output MoveAxis(const Scope& s, const Output& x, int rank, int from, int to);

// A scalar of the type of `like`.
Output ScalarLike(const Scope& s, double value, const Output& like);

// A weight or a constant of the file, of any size.
Output StoredConstant(const Scope& s, const StoredTensor& stored);

}  // namespace runnel::onnx
