// Shape functions and parts of definitions that several families share.

#pragma once

#include <optional>
#include <vector>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/inference.h"
#include "runnel/core/framework/op.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {

using Integers = std::vector<int64_t>;

// Shape functions.

Status NoOutputs(ShapeContext& c);
// Every input is a scalar, and so is every output.
Status AllScalars(ShapeContext& c);
Status SameAsFirstInput(ShapeContext& c);
Status ForwardFirstInput(ShapeContext& c);
// All inputs have one shape, and so has the output.
Status SameAsAllInputs(ShapeContext& c);
// The inputs broadcast to the output's shape.
Status BroadcastInputs(ShapeContext& c);
// The first input is an integer vector that spells the output's shape.
Status SpeltByFirstInput(ShapeContext& c);
// The second input lists axes of the first, which go unless the attribute `keep_dims` is set.
Status ReductionShape(ShapeContext& c);

// Parts of definitions. The first three are the attribute T, with narrow types widened.

void FloatingT(OpBuilder& op);
void IntegerT(OpBuilder& op);
void NumberT(OpBuilder& op);
void OneInputOfAnyType(OpBuilder& op);

// Pieces of shape functions.

// The input's shape, which must have that rank.
StatusOr<Shape> ShapeOfRank(ShapeContext& c, int input, int rank);
// The same for at least that rank, which may stay unknown.
StatusOr<Shape> ShapeOfRankAtLeast(ShapeContext& c, int input, int rank);
// The shape that the inputs in [begin, end) must all have.
StatusOr<Shape> CommonShape(ShapeContext& c, int begin, int end);
// Requires the inputs in [begin, end) to be scalars.
Status RequireScalars(ShapeContext& c, int begin, int end);
Status RequireShape(ShapeContext& c, int input, Shape expected);

// The values of an integer input, if they are known.
std::optional<Integers> KnownIntegers(ShapeContext& c, int input);
// The value of a scalar integer input, which must not be negative, or kUnknownDim.
StatusOr<int64_t> SizeFromInput(ShapeContext& c, int input);
// The value of a scalar integer input that picks one of `rank` axes, or -1 if either is unknown.
StatusOr<int> AxisFromInput(ShapeContext& c, int input, int rank);
// The shape that an integer vector spells, which must have that rank.
StatusOr<Shape> SpeltShapeOfRank(ShapeContext& c, int input, int rank);
// `rank` unknown dimensions, where `rank` comes from a vector's length and may be past the limit.
StatusOr<Shape> UnknownDims(int64_t rank);

// What is known of a short integer vector or a scalar, without making the shapes depend on it.
// Negative values count as unknown. The rank is unknown for any other input.
Shape PartialValue(const ShapeContext& c, int input);
// Passes that on to the first output, whose shape must be set and hold as many elements.
void SetPartialValue(ShapeContext& c, const Shape& values);
Status SetIntegerOutput(ShapeContext& c, int output, const Shape& shape,
                        std::span<const int64_t> values);

// These two leave an unknown rank unknown.
Shape DropFirst(const Shape& shape, int count);
Shape DropLast(const Shape& shape, int count);
// The shape of `params` with the dimension `axis` replaced by the shape of `indices`.
Shape GatheredShape(const Shape& params, const Shape& indices, int axis);
// The same where the first `batch_dims` dimensions of both go together. It may be negative.
StatusOr<Shape> BatchGatheredShape(const Shape& params, const Shape& indices, int axis,
                                   int64_t batch_dims);
// The shape of the slices of `params` that the innermost vectors of `indices` point at.
StatusOr<Shape> IndexedSlicesShape(const Shape& params, const Shape& indices);
// What is left of the shape of input `data` after that of input `prefix`, which it must begin with.
StatusOr<Shape> ShapeAfterPrefix(ShapeContext& c, int data, int prefix);

// The shape of the variable behind a handle, which must hold `dtype`. `action` completes the error
// "Trying to ... variable with wrong dtype".
StatusOr<Shape> VariableShapeOf(ShapeContext& c, int input, DType dtype, const char* action);

}  // namespace runnel
