// Shape functions and parts of definitions that several families share.

#pragma once

#include "runnel/core/framework/op.h"

namespace runnel {

Status NoOutputs(ShapeContext& c);
Status SameAsFirstInput(ShapeContext& c);
// All inputs have one shape, and so has the output.
Status SameAsAllInputs(ShapeContext& c);
// The inputs broadcast to the output's shape.
Status BroadcastInputs(ShapeContext& c);
// The first input is an integer vector that spells the output's shape.
Status SpeltByFirstInput(ShapeContext& c);

// The attribute T, of any floating-point type.
void FloatingT(OpBuilder& op);

// The value of a scalar integer input that picks one of `rank` axes, or -1 if either is unknown.
StatusOr<int> AxisFromInput(ShapeContext& c, int input, int rank);

// The shape of `params` with the dimension `axis` replaced by the shape of `indices`.
Shape GatheredShape(const Shape& params, const Shape& indices, int axis);

// The shape of the variable behind a handle, which must hold `dtype`. `action` completes the error
// "Trying to ... variable with wrong dtype".
StatusOr<Shape> VariableShapeOf(ShapeContext& c, int input, DType dtype, const char* action);

}  // namespace runnel
